"""A file loses the rows that are to go and keeps all else, or is left alone."""

import gzip
import io
import zipfile
from datetime import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from churn.store.quotes import without_quoted
from churn.store.rewriting.formats import mentioned_in, without_rows
from churn.store.rewriting.mentions import Mentions
from churn.store.rewriting.rules import Rule
from tests.traces import traces

GONE = "C0007"


def swept(folder, data, name="file"):
    """What was found, and the copy's bytes."""

    def select(rows):
        named = "id" if "id" in rows.column_names else 0 if rows.num_columns == 1 else None
        return {} if named is None else {"id": rows[named].cast(pa.string())}

    def goes(rows):
        return np.asarray(pc.equal(rows["id"], GONE).fill_null(False))

    (folder / name).write_bytes(data)
    (copy := folder / "out" / "copy").parent.mkdir(exist_ok=True)
    copy.unlink(missing_ok=True)
    rule = Rule(select, goes, mentions=Mentions([GONE]), unattributed=Mentions([GONE]))
    found = without_rows(folder / name, copy, rule)
    return found, copy.read_bytes() if found.rows and not found.obstacle else None


notes = st.sampled_from(["", "1,50", '"two\nlines"', '"a ""quote"";"', "Müller & Söhne", " 007 "])


@given(
    st.lists(st.tuples(st.booleans(), notes), min_size=3, max_size=12),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_the_other_lines_keep_their_bytes(tmp_path_factory, rows, end, encoding):
    rows = [(True, "x"), *rows, (False, "y")]
    lines = [f"{GONE if goes else f'C1{n}'};{note};1.10" for n, (goes, note) in enumerate(rows)]

    def file(lines):
        return end.join(["Export of March", "", "id;note;bill", *lines, ""]).encode(encoding)

    found, copy = swept(tmp_path_factory.mktemp("text"), file(lines))
    assert copy == file([line for line in lines if not line.startswith(GONE)])
    assert found.rows == sum(goes for goes, _ in rows)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"\xef\xbb\xbfC0007\nC0008\n", b"\xef\xbb\xbfC0008\n"),
        (b"C0007", b""),
        (b"id,n\nC1,M\xfcller\nC0007,2", b"id,n\nC1,M\xfcller\n"),
        (b'{"id": "C0007"}\n{"id": "C1", "n": 1.10}\n', b'{"id": "C1", "n": 1.10}\n'),
        (b'{"id": "C0007"}\n{"id": "C0007"}\n', b""),
        (
            b'{"of": "[{", "rows": [\n {"id": "C1", "n": 1e3},\n {"id": "C0007"}\n], "v": 1}',
            b'{"of": "[{", "rows": [\n {"id": "C1", "n": 1e3}\n], "v": 1}',
        ),
    ],
)
def test_lists_and_json_keep_theirs(tmp_path, before, after):
    assert swept(tmp_path, before)[1] == after


def test_archives_are_packed_again_with_their_other_members(tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("parts/a.csv.gz", gzip.compress(b"id,n\nC0007,1\nC1,2\n"))
        archive.writestr("README.md", "Two parts.")
        archive.writestr("parts/b.csv", "id,n\nC2,3\n")
    archive = zipfile.ZipFile(io.BytesIO(swept(tmp_path, packed.getvalue())[1]))
    first, *others = map(archive.read, archive.namelist())
    assert (gzip.decompress(first), others) == (b"id,n\nC1,2\n", [b"Two parts.", b"id,n\nC2,3\n"])


def test_parquet_keeps_its_types_and_loses_the_value_from_its_dictionary(tmp_path):
    table = pa.table(
        {
            "id": ["C1", GONE, "C2"],
            "name": pa.array(["Bo", "Ada Lovelace", "Cy"]).dictionary_encode(),
            "plan": [{"price": Decimal("1.10"), "extras": [1, 2]}, None, None],
            "since": pa.array([1, 2, 3], pa.timestamp("ns", "Europe/Oslo")),
        }
    ).replace_schema_metadata({"made by": "us"})
    pq.write_table(table, data := io.BytesIO(), row_group_size=2, compression="zstd")
    copy = pq.read_table(io.BytesIO(swept(tmp_path, data.getvalue())[1]))
    assert copy.schema.equals(pq.read_table(data).schema, check_metadata=True)
    for name in table.column_names:
        kind = pa.string() if name == "name" else table[name].type
        assert copy[name].cast(kind).equals(table[name].cast(kind).take([0, 2]))
    assert traces(tmp_path / "out", GONE, "Ada Lovelace") == []


def workbook(change=lambda sheet: None):
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        day = book.add_format({"num_format": "yyyy-mm-dd"})
        for sheet in book.add_worksheet("Now"), book.add_worksheet("Hidden"):
            rows = [["id", "name", "since"], ["C1", "Bo"], [GONE, "Ada Lovelace"], ["C2", "Bo"]]
            for place, row in enumerate(rows):
                sheet.write_row(place + 1, 1, row)
                if place:
                    sheet.write_datetime(place + 1, 3, datetime(2020, 1, place), day)
        sheet.hide()
        change(sheet)
    return data.getvalue()


def test_every_sheet_of_a_workbook_closes_up(tmp_path):
    book = CalamineWorkbook.from_filelike(io.BytesIO(swept(tmp_path, workbook())[1]))
    for name in ("Now", "Hidden"):
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        assert [(who, day.day) for who, _, day in rows[1:]] == [("C1", 1), ("C2", 3)]
    assert traces(tmp_path / "out", GONE, "Ada Lovelace") == []


def test_rows_that_a_formula_refers_to_stay_in_their_places(tmp_path):
    copy = swept(tmp_path, workbook(lambda sheet: sheet.write_formula("D9", "=D5")))[1]
    sheet = zipfile.ZipFile(io.BytesIO(copy)).read("xl/worksheets/sheet2.xml").decode()
    assert ('r="D5"' in sheet, 'r="D4"' in sheet, "<f>D5</f>" in sheet) == (True, False, True)


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (workbook(lambda sheet: sheet.write_comment("C4", "She rang")), "comments"),
        (workbook(lambda sheet: sheet.write_formula("D4", "=D3")), "formulas"),
        (b'{"id": ["C1", "C0007"], "n": [1, 2]}', "no list of records"),
        (b"id,n,m\nC1,1,1\nC2,1,1\nC0007,1,2,3,4\nC3,1,1\n", "cannot be read"),
        (workbook()[:-40], "cannot be read"),
    ],
)
def test_what_cannot_be_rewritten_faithfully_is_not(tmp_path, data, why):
    assert why in swept(tmp_path, data)[0].obstacle


@pytest.mark.parametrize(
    ("text", "mentioned"),
    [("C1,referred by C0007.", True), ("C1,C00071", False), ("C0007,C0007", False)],
)
def test_an_id_in_another_customers_row_is_reported(tmp_path, text, mentioned):
    assert swept(tmp_path, f"id,note\n{text}\nC2,none\n".encode())[0].mentioned is mentioned


def test_only_a_quoted_id_is_struck_from_a_message():
    text = "It's 7 rows: '7' is now 'C7', &#39;7&#39; and '77'."
    struck = "It's 7 rows: '(erased)' is now '(erased)', &#39;(erased)&#39; and '77'."
    assert without_quoted(text, {"7"}) == struck


def test_a_cells_address_is_no_id(tmp_path):
    (file := tmp_path / "book").write_bytes(workbook(lambda sheet: sheet.write("C1234", "C4321")))
    assert [mentioned_in(file, Mentions([each])) for each in ("C1234", "C4321")] == [False, True]
