import io

import pandas as pd
import pytest

from churn.data.reading.frames import type_frame
from churn.data.reading.schema import LINE
from churn.errors import Refusal

KINDS = {
    "spend": "number",
    "area": "category",
    "joined": "date",
    "auto": "category",
    "gone": "number",
}
FILE = (
    "id,spend,area,joined,auto,churn\n9,1.5,415,2026-01-31,True,1\n3, ,,,False,0\n5,#,408,,True,\n"
)


@pytest.mark.parametrize("id_name", ["id", ""])
@pytest.mark.parametrize(
    "options", [{}, {"dtype": str}, {"parse_dates": ["joined"]}, {"dtype": "category"}]
)
def test_a_frame_is_typed_as_its_file_is(desk, id_name, options):
    content = FILE.replace("True", "on").replace("False", "off") + "7,2,408,,on,1\n"
    typed = type_frame(pd.read_csv(io.StringIO(content), **options), desk.schema(KINDS, id=id_name))
    expected = desk.rows(content, KINDS, id=id_name)
    del expected[LINE]
    assert typed.to_pydict() == expected


def test_without_its_id_column_a_frame_is_keyed_by_its_features(desk):
    frame = pd.read_csv(io.StringIO(FILE)).drop(columns="id")
    assert (
        type_frame(frame, desk.schema(KINDS)).to_pydict()["#key"]
        == desk.rows(FILE, KINDS, id="")["#key"]
    )


@pytest.mark.parametrize(("cell", "value"), [("1.234", 1.234), ("$1,5", 1.5), ("#", None), (2, 2)])
def test_one_value_alone_is_read(desk, cell, value):
    typed = type_frame(pd.DataFrame({"Spend": [cell]}), desk.schema(KINDS))
    assert typed["spend"].to_pylist() == [value]


@pytest.mark.parametrize("cells", [{"spend": ["lots"]}, {"joined": ["01/02/2026"]}])
def test_a_value_that_cannot_be_read_is_refused(desk, cells):
    with pytest.raises(Refusal, match=next(iter(cells))):
        type_frame(pd.DataFrame(cells), desk.schema(KINDS))
