from datetime import date, timedelta

import pytest

from churn.data.reading.labels import canonical
from churn.data.reading.schema import ID
from churn.errors import Refusal


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,234.50", 1234.5),
        ("1.234,50", 1234.5),
        ("12,34,567", 1234567),
        ("(12.5)", -12.5),
        ("-$3", -3),
        ("$-3", -3),
        ("−3,5", -3.5),
        ("12.5-", -12.5),
        ("12,-", 12),
        ("12.- CHF", 12),
        (" $-   ", 0),
        ("AED 3.50", 3.5),
        ("7 %", 0.07),
        ("1.5E+3", 1500),
        ("0,125", 0.125),
        ("１２", 12),
        ("inf", None),
        ("1,2,3", None),
    ],
)
def test_numbers_are_read_as_people_write_them(desk, cell, value):
    assert desk.column([cell, "1"], "number") == [value, 1]


@pytest.mark.parametrize(
    "cell",
    [
        *["2026-01-31", "31/1/26", "1/31/2026", "31 Jan 2026", "January 31st, 2026", "20260131"],
        *["2026-01-31 23:59:59.123+01:00", "Sat, 31 Jan 2026 10:00:00 GMT", "31. Januar 2026"],
        *["46053", "1769817600", "1769817600000", "1769817600.5", "/Date(1769817600000)/"],
        *["31JAN2026:10:00:00", "31-JAN-26 10.00.00.000000 AM", "2026-01-31-10.00.00.000000"],
        *["20260131100000", "Sat Jan 31 10:00:00 UTC 2026", "2026-01-31 10:00 Europe/Berlin"],
    ],
)
def test_dates_are_read_as_people_write_them(desk, cell):
    assert desk.column([cell], "date") == [date(2026, 1, 31)]


@pytest.mark.parametrize(
    ("cell", "kind", "setting", "readings"),
    [
        ("1,234", "number", "decimal", {".": 1234, ",": 1.234}),
        ("1.234", "number", "decimal", {".": 1.234, ",": 1234}),
        (
            "01/02/2026",
            "date",
            "dates",
            {"day_first": date(2026, 2, 1), "month_first": date(2026, 1, 2)},
        ),
    ],
)
def test_an_ambiguous_cell_is_refused_until_the_setting_settles_it(
    desk, cell, kind, setting, readings
):
    with pytest.raises(Refusal, match=rf"Column 'x'.*line 3.*reading\.{setting}"):
        desk.column(["", cell], kind)
    for choice, value in readings.items():
        assert desk.column([cell], kind, **{setting: choice}) == [value]


def test_a_columns_own_cells_outrank_the_setting(desk):
    assert desk.column(["1.234", "0.5"], "number", decimal=",") == [1.234, 0.5]


def test_other_columns_settle_an_ambiguous_one(desk):
    rows = desk.rows("id;a;b\n1;1.234;2,5\n", {"a": "number", "b": "number"})
    assert rows["a"] == [1234]


def test_dates_in_both_orders_settle_nothing(desk):
    with pytest.raises(Refusal, match=r"reading\.dates"):
        desk.column(["13/01/2026", "01/13/2026", "01/02/2026"], "date")


@pytest.mark.usefixtures("small_blocks")
def test_the_last_row_can_settle_all_before_it(desk):
    assert desk.column(["1.234"] * 400 + ["0,5"], "number") == [1234] * 400 + [0.5]


def test_a_few_junk_tokens_become_counted_blanks(desk):
    cells = ["#", "oops", "Unknown", "", *map(str, range(40))]
    content = "id,x\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(cells))
    column = desk.extract(content, {"x": "number"}).profile.columns["x"]
    assert (column.filled, column.junk) == (40, 3)


@pytest.mark.parametrize("cell", ["#DIV/0!", "(null)", "inf", "00.00.0000"])
def test_a_programs_word_for_no_value_is_a_blank_however_often(desk, cell):
    assert desk.column([cell] * 9 + [1], "number") == [None] * 9 + [1]


def test_many_junk_tokens_are_refused(desk):
    with pytest.raises(Refusal, match=r"Column 'x'.* 10 of 50 cells \(lines 42, 43"):
        desk.column([*range(40), *["12 GB"] * 10], "number")


def test_ids_stay_as_typed_and_na_is_a_region(desk):
    rows = desk.rows(
        "id,x\n007,NA\n7,None\n12345678901234567891,NULL\nNA, EU \n", {"x": "category"}
    )
    assert rows[ID] == ["007", "7", "12345678901234567891", "NA"]
    assert rows["x"] == ["NA", "None", None, "EU"]


@pytest.mark.parametrize(
    ("meaning", "spellings"),
    [
        ("yes", ["Yes", " yes ", "1", "1.0", "True.", "Sim", "Churned", "Attrited Customer"]),
        ("no", ["No", "0", "0,0", "False.", "Não", "Stayed", "Active", "Not churned"]),
        ("", ["", " ", "NULL", "n/a", "-"]),
        ("onhold", ["On Hold"]),
        ("-1", ["-1"]),
        ("10", ["10"]),
    ],
)
def test_labels_have_one_canonical_spelling(meaning, spellings):
    assert {canonical(each) for each in [*spellings, meaning]} == {meaning}


@pytest.mark.parametrize("spelling", ["%y-%m-%d", "%y/%m/%d", "%d.%m.%y", "%m/%d/%y"])
def test_a_two_digit_year_is_found_at_either_end(desk, spelling):
    days = [date(2019, 1, 1) + timedelta(13 * step) for step in range(200)]
    assert desk.column([day.strftime(spelling) for day in days], "date") == days


def test_amounts_in_several_currencies_are_refused_and_one_in_two_spellings_is_not(desk):
    assert desk.column(["$5", "7 USD", "9"], "number") == [5, 7, 9]
    with pytest.raises(Refusal) as caught:
        desk.column(["$5", "€7", "$6", "¥900"], "number")
    assert caught.value.findings[0].check == "not_numbers"


def test_bytes_that_the_encoding_lacks_are_refused(desk):
    rows = "".join(f"{i},São Paulo\n" for i in range(9))
    broken = f"id,city\n{rows}".encode() + b"9,S\xc3\n"
    assert desk.refusal(broken, {"city": "category"}, {"encoding": "utf-8"}).check == "encoding"


@pytest.mark.parametrize("padding", range(3))
def test_a_character_across_the_end_of_the_files_head_is_not_broken(desk, padding):
    cells = ["x" * padding + "京", *["京" * 500] * 60]
    assert desk.column(cells, "category") == cells
