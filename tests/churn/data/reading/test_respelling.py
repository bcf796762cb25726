"""However an extract is spelt, it gives the same roles, values and digests."""

import csv
import gzip
import io
import json
import random
import zipfile
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from churn.data.reading.ingest import ingest
from churn.data.reading.schema import ID, LEFT, schema_of
from churn.errors import ChurnError
from churn.settings import Reading
from churn.spelling import category_key, name_key

_chance = random.Random(4)
CUSTOMERS = [
    {
        "customer id": f"{i * 37:06}",
        "region": _chance.choice(["NA", "EMEA", "São Paulo", 'Zürich, "Nord"']),
        "total charges": None if i == 3 else _chance.randrange(-5_000, 900_000) / 100,
        "minutes": _chance.randrange(5_000),
        "joined": date(2020, 1, 1) + timedelta(_chance.randrange(2_000)),
        "churn": _chance.random() < 0.3,
    }
    for i in range(40)
]

LABELS = [("Yes", "No"), ("1", "0"), ("1.0", "0.0"), ("True.", "False."), ("Sim", "Não")]
LABELS += [("Churned", "Stayed"), ("TRUE", "FALSE"), ("y", "n")]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%Y%m%d"]
DATES += ["%Y-%m-%dT00:00:00Z", "%m/%d/%y 12:30 PM", "%Y/%m/%d"]
MARKS = [(".", ""), (".", ","), (",", ""), (",", "."), (",", " "), (",", "\xa0"), (".", "'")]
MONEY = ["{}", "${}", "{} €", "R$ {}", "{} EUR", " {} "]
CASES = [str, str.upper, str.title, lambda text: f" {text} ", lambda text: text.replace(" ", "  ")]
NAMES = [*CASES, lambda name: name.replace(" ", "_"), lambda name: name.title().replace(" ", "")]


@st.composite
def tables(draw, native):
    """A header and rows. With `native`, numbers and dates keep their types."""
    choose = lambda options: draw(st.sampled_from(options))  # noqa: E731
    labels, day, money, case = choose(LABELS), choose(DATES), choose(MONEY), choose(CASES)
    mark, thousands = choose(MARKS)
    marks = str.maketrans({".": mark, ",": thousands})
    spell = {"region": case, "churn": lambda left: labels[not left]}
    if not native:
        blank = choose(["", " ", "NULL", "NA"])
        spell |= {
            "total charges": lambda x: (
                blank if x is None else money.format(f"{x:,.2f}".translate(marks))
            ),
            "minutes": lambda x: f"{x:,}".translate(marks),
            "joined": lambda x: x.strftime(day),
        }
    order = draw(st.permutations(list(CUSTOMERS[0])))
    rows = [
        [spell.get(name, lambda x: x)(customer[name]) for name in order]
        for customer in random.Random(draw(st.integers(0, 99))).sample(CUSTOMERS, len(CUSTOMERS))
    ]
    return list(map(choose(NAMES), order)), rows


@st.composite
def text_files(draw):
    choose = lambda options: draw(st.sampled_from(options))  # noqa: E731
    header, rows = draw(tables(native=False))
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=choose(",;\t|"),
        lineterminator=choose(["\n", "\r\n", "\r"]),
        quoting=choose([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    title = choose([[], [["Customers, January"], []], [["Report"] + [""] * 5]])
    gap = choose([[], [[]], [[""] * 6], [header]])
    footer = choose([[], [[]], [[], ["(40 rows affected)"]]])
    writer.writerows([*title, header, *rows[:9], *gap, *rows[9:], *footer])
    data = text.getvalue().encode(choose(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"]))
    return choose([bytes, gzip.compress, zipped])(data)


def zipped(data):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/customers.csv", data)
        archive.writestr("README.txt", "About these customers")
    return packed.getvalue()


def as_workbook(header, rows):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("About").write_column(0, 0, ["Customers", "January"])
        sheet = book.add_worksheet("Data")
        sheet.write(0, 1, "Customers in January")
        for number, row in enumerate([header, *rows], 2):
            sheet.write_row(number, 1, row)
    return data.getvalue()


def as_parquet(header, rows):
    data = io.BytesIO()
    pq.write_table(pa.table(list(map(list, zip(*rows, strict=True))), header), data, 15)
    return data.getvalue()


def records(header, rows):
    return [dict(zip(header, row, strict=True)) for row in rows]


def as_json(header, rows):
    return json.dumps({"count": 40, "data": records(header, rows)}, default=str, indent=1)


def as_json_lines(header, rows):
    return "".join(json.dumps(each, default=str) + "\n" for each in records(header, rows))


FORMATS = [as_workbook, as_parquet, as_json, as_json_lines]


def read(desk, content):
    path = desk.file(content)
    return ingest(path, schema_of(desk.discover(path).columns, Reading()), desk.path("typed"))[""]


def digests(extract):
    profile = extract.profile
    columns = {name_key(name): each.digest for name, each in profile.columns.items()}
    return profile.rows, profile.repeated, profile.id_digest, profile.label_digest, columns


@pytest.fixture(scope="module")
def plain(desk):
    return digests(read(desk, as_json(list(CUSTOMERS[0]), [each.values() for each in CUSTOMERS])))


def assert_same(extract, plain):
    table = extract.read().sort_by(ID)
    values = {name_key(name): table[name].to_pylist() for name in table.column_names}
    values |= {"customerid": values[ID], "churn": values[LEFT]}
    for name in CUSTOMERS[0]:
        fold = category_key if name == "region" else lambda x: x
        assert list(map(fold, values[name_key(name)])) == [fold(each[name]) for each in CUSTOMERS]
    assert digests(extract) == plain


@settings(max_examples=100)
@given(text_files())
def test_any_spelling_of_a_text_file_reads_the_same(desk, plain, content):
    assert_same(read(desk, content), plain)


@given(st.booleans().flatmap(tables), st.sampled_from(FORMATS))
def test_any_format_reads_the_same(desk, plain, table, write):
    assert_same(read(desk, write(*table)), plain)


@given(tables(native=False), tables(native=False))
def test_parts_may_differ_in_the_order_and_spelling_of_columns(desk, first, second):
    folder = desk.path("parts")
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    for number, (header, rows) in enumerate([first, second]):
        at = list(map(name_key, header)).index("customerid")
        with (folder / f"000{number}_0").open("w", newline="", encoding="utf-8") as part:
            csv.writer(part).writerows([header, *(r for r in rows if int(r[at]) % 2 == number)])
    table = desk.extract(folder, {}, id="Customer ID").read().sort_by(ID)
    assert table[ID].to_pylist() == [each["customer id"] for each in CUSTOMERS]
    assert table[LEFT].to_pylist() == [each["churn"] for each in CUSTOMERS]


@settings(max_examples=80)
@given(
    text_files() | st.builds(lambda t, write: write(*t), tables(True), st.sampled_from(FORMATS)),
    st.floats(0, 1),
    st.none() | st.binary(min_size=1, max_size=4),
)
def test_a_damaged_file_loses_no_row_or_is_explained(desk, content, where, noise):
    data = content.encode() if isinstance(content, str) else content
    at = int(where * len(data))
    damaged = data[:at] + (noise + data[at + len(noise) :] if noise else b"")
    try:
        rows = read(desk, damaged).profile.rows
    except ChurnError as error:
        assert error.status in (2, 3)
        return
    # Only plain text can be cut at a line end unseen. Each id that is left in it is still a row.
    ids = [each["customer id"].encode() for each in CUSTOMERS]
    if not data.startswith((b"PK", b"PAR1", b"\x1f\x8b")):
        ids = [each for each in ids if each in damaged.replace(b"\0", b"")]
    assert len(ids) <= rows <= len(ids) + 3
