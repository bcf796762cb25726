import io
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def parquet(columns, **options):
    data = io.BytesIO()
    pq.write_table(pa.table(columns), data, **options)
    return data.getvalue()


@pytest.mark.parametrize("coded", [False, True])
def test_nested_text_is_read_across_row_groups(desk, coded):
    names = pa.array(["basic", "plus", "plus"] * 200)
    cells = names.dictionary_encode() if coded else names
    columns = {
        "id": range(600),
        "plan": pa.StructArray.from_arrays([cells], ["name"]),
        "tags": pa.ListArray.from_arrays(list(range(601)), cells),
    }
    kinds = {"plan.name": "category", "tags": "number"}
    rows = desk.rows(parquet(columns, row_group_size=250), kinds)
    assert (rows["plan.name"], rows["tags"]) == (names.to_pylist(), [1] * 600)


def test_sparks_dates_far_from_today_do_not_wrap(desk):
    days = [date(9999, 12, 31), date(2026, 1, 31), date(1, 1, 1)]
    ends = pa.array([datetime(each.year, each.month, each.day, 23) for each in days])
    content = parquet(
        {"id": range(3), "ends": ends}, use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert desk.rows(content, {"ends": "date"})["ends"] == days
