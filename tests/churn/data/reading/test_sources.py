import io

import pytest
import xlsxwriter

from churn.buckets import on_threads
from churn.data.reading.cells import as_text, single_chunk
from churn.data.reading.sources import Source
from churn.settings import Reading

NAMES = "id,fee,churn\nGlobex Inc,1,0\nInitech,2,1\nHooli Labs,3,0\n"


def first_columns(path, **options):
    blocks = Source(path, Reading(), **options).scan(lambda _, raw: raw, on_threads)
    return [(raw.column_names[0], as_text(single_chunk(raw[0])).to_pylist()) for raw, _ in blocks]


@pytest.mark.parametrize("rest", [",,", ""])
@pytest.mark.parametrize("gap", ["", "\n"])
@pytest.mark.parametrize("last", ["Acme Ltd", "Acme Trading Ltd", "Total", "Re: Source"])
def test_with_every_row_nothing_is_a_footer(desk, last, gap, rest):
    path = desk.file(f"id,why,when\nC1,a,b\nC2,a,b\n{gap}{last}{rest}\n")
    assert first_columns(path, every_row=True) == [("id", ["C1", "C2", last])]


def test_with_every_row_each_sheet_is_read_under_its_own_header(desk):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["id", "why", "when"], ["C1", "a", "b"], ["Acme and Co"]]):
            sheet.write_row(number, 0, row)
        book.add_worksheet()
        hidden = book.add_worksheet()
        hidden.write_column(0, 0, ["customer", 7, 8])
        hidden.hide()
    assert first_columns(desk.file(data.getvalue()), every_row=True) == [
        ("id", ["C1", "Acme and Co"]),
        ("customer", ["7", "8"]),
    ]


@pytest.mark.parametrize("below", ["", "\n", "Total,6,\n", "\nMade by our system,,\n"])
@pytest.mark.parametrize("last", ["Acme Ltd", "Acme Trading Ltd", "Total"])
def test_a_last_row_with_only_an_id_like_the_others_is_a_customer(desk, last, below):
    assert desk.rows(f"{NAMES}{last},,\n{below}", {})["#id"][3:] == [last]


def test_such_a_row_without_its_separators_is_refused(desk):
    assert desk.refusal(f"{NAMES}Acme Trading Ltd\n").check == "ragged_rows"


def test_a_sentence_under_codes_is_a_footer(desk):
    content = "id,fee,churn\nC1,1,0\nC2,2,1\nMade by our system,,\n"
    assert desk.rows(content, {})["#id"] == ["C1", "C2"]
