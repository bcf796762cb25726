import pandas as pd
import pytest

from churn.data.tables.loading import prune
from churn.errors import Refusal
from tests.churn.data.tables.made_up import Raw, orders, subscriptions, written

ORDERS = orders(12_000)
DAY = ORDERS["order_date"]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    return Raw(written(folder / "orders", orders=ORDERS), folder / "work", horizon=2)


def like(raw, folder, *exports, accepted=False):
    name = raw.definition.table
    files = {f"{name}_2025-{number:02}": rows for number, rows in enumerate(exports, 1)}
    return Raw(
        written(folder / name, **files), folder / "work", raw.tables, raw.definition, accepted
    )


def checks(raw):
    return {month: [each.check for each in found] for month, found in raw.coverage.faults.items()}


def test_a_month_that_is_cut_short_is_refused_but_a_closed_weekend_is_not(whole, tmp_path):
    cut = like(whole, tmp_path / "cut", ORDERS[DAY < "2025-06-28"]).coverage
    assert cut.months[-1] == "2025-05"
    assert [each.check for each in cut.findings("2025-06")] == ["table_cut_short"]
    weekdays = ORDERS[(DAY.dt.day_of_week < 5) & (DAY < "2024-12-01")]
    assert like(whole, tmp_path, weekdays).coverage.months[-1] == "2024-11"


def test_one_mistyped_date_covers_no_month(whole, tmp_path):
    strays = ORDERS[:2].assign(order_date=pd.to_datetime(["1970-01-01", "2026-06-30"]))
    coverage = like(whole, tmp_path, pd.concat([ORDERS, strays])).coverage
    assert coverage.months == whole.coverage.months and not coverage.faults


def test_a_hole_is_found_in_each_month_whose_customers_it_hides(whole, tmp_path):
    holed = like(whole, tmp_path / "hole", ORDERS[~DAY.between("2025-03-10", "2025-03-18")])
    assert checks(holed) == {"2025-03": ["hole_in_table"], "2025-04": ["hole_in_table"]}
    thin = like(whole, tmp_path, ORDERS[(DAY < "2025-06-01") | (ORDERS.index % 4 == 0)])
    assert checks(thin) == {"2025-06": ["too_few_rows"]}


def test_a_christmas_rush_and_closure_pass(whole, tmp_path):
    rush = orders(4_000, first="2024-11-15", last="2024-12-22", seed=1)
    shop = pd.concat([ORDERS[~DAY.between("2024-12-23", "2025-01-06")], rush])
    assert checks(like(whole, tmp_path, shop)) == {}


@pytest.mark.parametrize("since", [0, 5_000, 10_000])
def test_a_later_export_may_repeat_all_old_rows_some_or_none(whole, tmp_path, since):
    raw = like(whole, tmp_path, ORDERS[:10_000], ORDERS[since:])
    assert raw.coverage.digests == whole.coverage.digests
    assert raw.arrow("2025-06").equals(whole.arrow("2025-06"))


def test_a_late_or_corrected_row_makes_only_the_months_from_its_own_stale(whole, tmp_path):
    row = ORDERS.index == DAY.searchsorted(pd.Timestamp("2025-02-10"))
    corrected = like(whole, tmp_path / "a", ORDERS, ORDERS.assign(total=ORDERS["total"] + row))
    assert len(corrected.loaded["orders"]) == len(ORDERS)
    before, after = whole.coverage.digests, corrected.coverage.digests
    assert [m for m in before if before[m] != after[m]] == [m for m in before if m >= "2025-02"]
    new = DAY >= "2025-06-01"
    assert like(whole, tmp_path, ORDERS[~new & ~row], ORDERS[new | row]).coverage.digests == before


def test_a_full_export_that_has_lost_customers_is_refused_until_accepted(whole, tmp_path):
    fewer = ORDERS[ORDERS["customer_id"] < "C7"]
    with pytest.raises(Refusal, match="Check that the export is complete"):
        _ = like(whole, tmp_path, ORDERS, fewer).loaded
    loaded = like(whole, tmp_path, ORDERS, fewer, accepted=True).loaded
    assert len(loaded["orders"]) == pytest.approx(len(fewer), abs=5)


def test_ends_that_move_with_the_export_make_no_past_month_stale(tmp_path):
    rows = subscriptions()

    def exported(day):
        known = rows[rows["start_date"] <= day]
        return known.assign(end_date=known["end_date"].where(known["end_date"] < day, day))

    april, june = (exported(pd.Timestamp(day)) for day in ("2025-04-02", "2025-06-02"))
    first = Raw(written(tmp_path / "plans", plans=april), tmp_path / "first")
    second = like(first, tmp_path / "second", april, june)
    assert (first.coverage.months[-1], second.coverage.months[-1]) == ("2025-03", "2025-05")
    assert first.coverage.digests.items() <= second.coverage.digests.items()


def test_tables_that_start_later_or_stop_sooner(tmp_path):
    calls = orders(2_000, first="2024-07-01", last="2025-05-31", seed=1).iloc[:, 1:3]
    old = orders(2_000, last="2024-05-31", seed=2).iloc[:, 1:3]
    raw = Raw(written(tmp_path / "in", orders=ORDERS, calls=calls, visits=old), tmp_path / "work")
    assert raw.tables["visits"].kind == "none" and raw.coverage.months[-1] == "2025-05"
    assert raw.extract("2024-06")["calls so far"].isna().all()
    assert raw.extract("2024-07")["calls so far"].notna().all()


def test_ids_that_are_spelt_differently_in_two_tables_are_refused(tmp_path):
    calls = ORDERS.iloc[:, 1:3].assign(customer_id=ORDERS["customer_id"].str.lower())
    raw = Raw(written(tmp_path / "in", orders=ORDERS, calls=calls), tmp_path / "work")
    with pytest.raises(Refusal, match="letter case"):
        _ = raw.coverage


def test_a_later_export_of_customers_changes_opt_outs_and_no_past_fact(tmp_path):
    people = pd.DataFrame({"customer_id": [f"C{i}" for i in range(400)], "town": ["a", "b"] * 200})
    folder = written(tmp_path / "in", orders=ORDERS, customers=people.assign(do_not_contact="no"))
    first = Raw(folder, tmp_path / "work")
    digests = first.coverage.digests
    written(folder, customers_v2=people.assign(town="c", do_not_contact="yes"))
    second = Raw(folder, tmp_path / "work", first.tables, first.definition)
    prune(second.loaded, second.work)
    assert second.coverage.digests == digests
    extract = second.extract("2025-06")
    assert (set(extract["town"]), set(extract["do_not_contact"])) == ({"a", "b"}, {"yes"})


def test_a_closed_book_still_covers_a_month_when_all_after_it_is_deleted(public_data, tmp_path):
    file = public_data / "tables" / "savings_policies.parquet"
    raw, policies = Raw(file, tmp_path / "work"), pd.read_parquet(file)
    ends = policies["termination.date"]
    known = like(raw, tmp_path, policies.assign(**{"termination.date": ends[ends < "2007-04"]}))
    assert known.coverage.months[-1] == "2007-03"
    assert known.arrow("2007-03").equals(raw.arrow("2007-03"))
