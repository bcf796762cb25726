import gzip
import io
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from churn.data.reading import limits
from churn.errors import UsageError

KINDS = {"spend": "number"}
FILE = "id,spend,churn\n" + "".join(
    f"secret{i},{i},{'No' if i % 4 else 'Yes'}\n" for i in range(200)
)


def workbook(**sheets):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for place, value in cells.items():
                sheet.write(place, value)
    return data.getvalue()


@pytest.mark.parametrize("content", ["", "\n\n", "id,spend\n", "id,spend", "id,spend\n,\n", "[]"])
def test_a_file_without_rows_is_refused(desk, content):
    assert desk.refusal(content).check == "no_rows"


def test_a_missing_file_is_a_usage_error(desk):
    with pytest.raises(UsageError, match=r"nowhere\.csv"):
        desk.extract(desk.path("nowhere.csv"), KINDS)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("tail", "check", "lines"),
    [
        ("secret200", "cut_off", (202,)),
        ("secret200,1", "cut_off", (202,)),
        ('secret200,1,"Ye', "cut_off", (202,)),
        ("secret200,1\nsecret201,1,No\n", "ragged_rows", (202,)),
        ("secret200,1,200,\nsecret201,1,No\n", "ragged_rows", (202,)),
        ("secret5,6,No\n", "conflicting_rows", (7, 202)),
        ("secret5,5,Yes\n", "conflicting_rows", (7, 202)),
        ("\n ,1,No\n", "blank_id", (203,)),
    ],
)
def test_a_broken_row_is_refused_by_its_line_and_never_by_its_id(desk, tail, check, lines):
    finding = desk.refusal(FILE + tail, KINDS)
    assert (finding.check, finding.lines) == (check, lines)
    assert "secret" not in str(finding)


def test_a_cut_in_the_last_cell_is_told_from_a_missing_line_end(desk):
    for tail in ("x,1,", "x,1,Ye"):
        assert desk.refusal(FILE + tail, KINDS).check == "cut_off"
    assert desk.extract(FILE + "x,1,Yes", KINDS).profile.rows == 201


def test_other_formats_that_are_cut_off_are_refused(desk):
    parquet = io.BytesIO()
    pq.write_table(pa.table({"id": ["a"]}), parquet)
    packed = [gzip.compress(FILE.encode()), parquet.getvalue(), workbook(a={"A1": "id"})]
    assert {desk.refusal(content[:-30]).check for content in packed} == {"unreadable"}
    assert desk.refusal('{"id": 1}\n{"id": 2}\n{"id"').lines == (3,)


def test_a_lost_id_column_is_refused(desk):
    finding = desk.refusal(FILE.replace("id,", "key,"), KINDS)
    assert (finding.check, finding.column) == ("id_missing", "id")


def test_a_row_without_its_month_is_refused(desk):
    assert desk.refusal("id,month\na,2026-01\nb,\n", month="month").lines == (3,)


def test_a_name_used_twice_is_refused(desk):
    assert desk.refusal("id,Spend,spend\n1,2,3\n").check == "repeated_column"


def test_parts_with_different_columns_are_refused(desk):
    folder = desk.file(FILE).parent
    (folder / "more.csv").write_text("id,churn\nx,No\n")
    assert "'spend'" in desk.refusal(folder, KINDS).found


def test_two_likely_sheets_need_the_setting(desk):
    content = workbook(May={"A1": "id", "A2": "a"}, June={"A1": "id", "A2": "b"})
    assert "reading.sheet" in desk.refusal(content).remedy
    assert desk.rows(content, {}, {"sheet": "june"})["#id"] == ["b"]


def zip_of_zeros():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", bytes(limits.FREELY_UNPACKED + 1))
    return data.getvalue()


@pytest.mark.parametrize(
    ("make", "unit"),
    [
        (lambda: ",".join(f"c{i}" for i in range(limits.COLUMNS + 1)), "columns"),
        (lambda: "id,note\n1," + "x" * (limits.CELL_BYTES + 1) + "\n", "bytes in a cell"),
        (lambda: '{"a":' * 30 + "1" + "}" * 30 + "\n{}\n", "nesting"),
        (lambda: "[" * 100_000, "nesting"),
        (lambda: gzip.compress(b"id,x\n" + b"1,2\n" * (limits.FREELY_UNPACKED // 4)), "unpacked"),
        (zip_of_zeros, "unpacked"),
        (lambda: workbook(a={"A1": "id", "XFD1000000": 1}), "used range"),
    ],
)
def test_a_file_past_a_limit_is_refused(desk, make, unit):
    finding = desk.refusal(make())
    assert finding.check == "over_limit"
    assert unit in finding.expected


def test_a_cell_beyond_the_header_is_refused_where_a_separator_ends_each_row(desk):
    finding = desk.refusal("id,spend\na,1,\nb,1,200\nc,3,\n", KINDS)
    assert (finding.check, finding.lines) == ("ragged_rows", (3,))


def test_stray_quotes_lose_no_customers(desk):
    finding = desk.refusal(FILE.replace(",5,", ',"5,').replace(",9,", ',"9,'), KINDS)
    assert (finding.check, finding.column, finding.lines) == ("stray_quote", "spend", (7,))


@pytest.mark.parametrize("content", [b"%PDF-1.4\n" + FILE.encode(), "<html><table>", bytes(99)])
def test_another_format_is_refused(desk, content):
    assert desk.refusal(content).check == "unreadable"


def test_an_unknown_encoding_is_a_usage_error(desk):
    with pytest.raises(UsageError, match=r"reading\.encoding is 'ansii'"):
        desk.extract(FILE, KINDS, {"encoding": "ansii"})
