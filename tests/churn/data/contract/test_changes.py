import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.churn.data.contract.company import checks, customers, month_after

FIRST = customers()
SECOND = month_after(FIRST)
THIRD = month_after(SECOND, 2)


def test_an_ordinary_month_links_and_counts_its_new_leavers(compare):
    result = compare(FIRST, SECOND)
    known = SECOND[SECOND.customer_id.isin(FIRST.customer_id)]
    assert (result.findings, result.conversions, result.linked) == ((), (), True)
    assert result.leaver_rate == pytest.approx((known.churn == "yes").mean())


@pytest.mark.parametrize(
    ("frame", "note"),
    [
        (SECOND.assign(plan=SECOND.plan.mask(SECOND.index % 5 == 0, "Family")), "'Family'"),
        (SECOND.assign(price=(SECOND.price * 1.05).round(2)), "'price' rose by about 5%"),
        (SECOND.assign(price=(SECOND.price * 1.3).round(2)), "'price' rose by about 30%"),
        (SECOND.assign(minutes=(SECOND.minutes * 1.8).round(1)), "'minutes' rose"),
        (SECOND.assign(price=SECOND.price + 5), "'price' rose by about"),
        (SECOND.assign(app_logins=1), "'app_logins' is not used until"),
        (pd.concat([SECOND, customers(1500, 7)]), "The base grew by"),
        (pd.concat([SECOND, SECOND.head(3)]), "3 rows were dropped"),
        (SECOND.assign(price=["#", "?", *SECOND.price[2:]]), "'price' had no number in"),
    ],
)
def test_ordinary_life_passes_with_a_note(compare, frame, note):
    result = compare(FIRST, frame)
    assert not result.findings
    assert any(note in each for each in result.notes), result.notes


def test_notes_name_no_rare_category(compare):
    result = compare(FIRST, SECOND.assign(plan=SECOND.plan.mask(SECOND.index < 5, "Staff")))
    assert "'plan' has new categories that few customers hold." in result.notes
    assert "Staff" not in str(result.notes)


def test_respelling_and_reordering_change_nothing(compare):
    respelt = SECOND.assign(plan=SECOND.plan.str.upper()).iloc[::-1, ::-1]
    assert compare(FIRST, respelt) == compare(FIRST, SECOND)


def test_a_young_base_may_double_its_tenure_and_its_total(compare):
    def aged(frame, months):
        return frame.assign(tenure=months + (frame.price > 100), total=frame.price * months)

    assert not compare(aged(FIRST, 1), aged(SECOND, 2)).findings


def test_under_a_third_of_the_rows_is_refused(compare):
    assert checks(compare(FIRST, SECOND.head(499))) == [("too_few_rows", None)]
    assert checks(compare(FIRST, SECOND.head(500))) == [("file_cut", None)]


@pytest.mark.parametrize("factor", [100, 60, 1 / 1024, 0.01])
@pytest.mark.parametrize("column", ["price", "minutes"])
def test_a_changed_unit_is_refused_with_its_factor(compare, column, factor):
    result = compare(FIRST, SECOND.assign(**{column: SECOND[column] * factor}))
    assert checks(result) == [("unit_changed", column)]
    assert result.conversions[0].factor == pytest.approx(factor, rel=0.01)
    assert result.findings[0].lines == (2, 3, 4, 5, 6)


def test_a_changed_unit_shows_through_wild_variation(compare):
    wild = month_after(FIRST, noise=1.5)
    assert not compare(FIRST, wild).findings
    result = compare(FIRST, wild.assign(minutes=wild.minutes * 60))
    assert result.conversions[0].factor == 60


def test_recoded_categories_are_refused_with_their_new_spellings(compare):
    codes = {"Basic": "P1", "Plus": "P2", "Max": "P3"}
    result = compare(FIRST, SECOND.assign(plan=SECOND.plan.map(codes)))
    assert checks(result) == [("categories_recoded", "plan")]
    assert result.conversions[0].categories == {"basic": "P1", "plus": "P2", "max": "P3"}


def test_swapped_codes_are_refused(compare):
    swapped = THIRD.assign(
        plan=THIRD.plan.replace({"Plus": "Max", "Max": "Plus"}), autopay=1 - THIRD.autopay
    )
    result = compare(FIRST, SECOND, swapped)
    assert {column for _, column in checks(result)} == {"plan", "autopay"}
    plans = next(each for each in result.conversions if each.column == "plan")
    assert plans.categories == {"plus": "Max", "max": "Plus"}


def test_a_category_that_varies_freely_is_not_taken_for_recoded(compare):
    shuffled = SECOND.assign(region=SECOND.region.sample(frac=1, random_state=0).to_numpy())
    assert not compare(FIRST, shuffled).findings


def test_codes_that_are_new_every_month_stop_being_refused(compare):
    frames = [
        frame.assign(offer=frame.plan + str(step))
        for step, frame in enumerate([FIRST, SECOND, THIRD, month_after(THIRD, 3)])
    ]
    assert [len(each.findings) for each in compare(*frames, every=True)] == [0, 1, 1, 0]


def test_any_earlier_file_sent_again_is_refused(compare):
    again = compare(FIRST, SECOND, FIRST.iloc[::-1]).findings[0]
    assert (again.check, again.acceptable) == ("sent_again", True)
    assert "2026-01" in again.found


def test_only_a_future_flag_file_is_the_same_with_other_labels(compare):
    relabelled = FIRST.assign(churn=FIRST.churn.mask(FIRST.index < 30, "yes"))
    assert not compare(FIRST, relabelled).findings
    assert checks(compare(FIRST, relabelled, source="future_flag")) == [("sent_again", None)]


@pytest.mark.parametrize(
    ("rate", "expected"),
    [(0.3, ["too_many_leavers"]), (0, ["too_few_leavers"]), (0.08, []), (0.02, [])],
)
def test_leavers_are_held_to_the_history(compare, rate, expected):
    result = compare(FIRST, SECOND, month_after(SECOND, 2, rate))
    assert [each.check for each in result.findings] == expected


def test_an_inverted_label_is_refused_with_no_history(compare):
    assert checks(compare(FIRST, month_after(FIRST, rate=0.96))) == [("too_many_leavers", "churn")]


def test_leavers_who_stay_in_the_file_are_not_counted_again(compare):
    kept = pd.concat([SECOND, FIRST[FIRST.churn == "yes"]])
    assert compare(FIRST, kept).leaver_rate == pytest.approx(compare(FIRST, SECOND).leaver_rate)


def test_half_a_file_is_not_read_as_mass_churn(compare):
    assert not compare(FIRST, SECOND, source="absence").findings
    half = compare(FIRST, SECOND.head(750), source="absence")
    assert checks(half) == [("too_many_leavers", None)]


def test_leavers_gather_over_missing_months(compare):
    later = SECOND.sample(frac=0.96**5, random_state=0)
    assert compare(FIRST, SECOND, later, source="absence").findings
    result = compare(FIRST, SECOND, later, source="absence", months=[0, 1, 6])
    assert not result.findings
    assert result.leaver_rate == pytest.approx(0.04, abs=0.001)


def test_a_future_flag_that_is_filled_in_for_one_outcome_is_not_believed(compare):
    partly = SECOND.assign(churn=SECOND.churn.where(SECOND.churn == "yes"))
    result = compare(FIRST, partly, source="future_flag")
    assert checks(result) == [("too_many_leavers", "churn")]
    unfilled = compare(FIRST, SECOND.assign(churn="no"), source="future_flag")
    assert checks(unfilled) == [("too_few_leavers", "churn")]


def test_flagged_customers_who_come_back_hint_at_a_future_flag(compare):
    result = compare(FIRST, month_after(FIRST.assign(churn="no")))
    assert any("future_flag" in note for note in result.notes)


def test_ids_must_go_on_carrying_over_once_they_have(compare):
    assert not compare(FIRST, customers(seed=5)).findings
    renamed = THIRD.assign(customer_id="X" + THIRD.customer_id)
    shuffled = THIRD.assign(customer_id=np.roll(THIRD.customer_id, 700))
    for frame in (renamed, shuffled):
        assert ("ids_changed", "customer_id") in checks(compare(FIRST, SECOND, frame))


def test_row_numbers_link_only_if_they_stay_with_their_customers(compare):
    def numbered(frame):
        return frame.assign(customer_id=np.arange(len(frame)) + 1)

    by_region = [numbered(frame.sort_values(["region", "minutes"])) for frame in (FIRST, SECOND)]
    assert not compare(*by_region).linked
    assert not compare(numbered(FIRST), numbered(SECOND)).linked
    assert compare(numbered(FIRST), numbered(FIRST.assign(tenure=FIRST.tenure + 1))).linked


def test_without_ids_only_a_gross_change_of_distribution_is_refused(compare):
    first, other = (each.drop(columns="customer_id") for each in (FIRST, customers(seed=5)))
    assert not compare(first, other.assign(minutes=other.minutes * 2.5)).findings
    result = compare(first, other.assign(price=other.price * 100, plan="x" + other.plan))
    assert set(checks(result)) == {("unit_changed", "price"), ("categories_recoded", "plan")}
    assert [(each.column, each.factor) for each in result.conversions] == [("price", 100)]


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.integers(150, 600), st.sampled_from(["flag", "absence"]))
def test_chance_alone_refuses_no_small_company(compare, seed, count, source):
    frames = [customers(count, seed)]
    for step in (1, 2):
        frames.append(month_after(frames[-1], seed + step, joiners=10))
    assert not any(each.findings for each in compare(*frames, source=source, every=True))


def test_all_sixteen_real_months_pass(compare, public_data):
    files = sorted((public_data / "cdnow").glob("*.csv"))
    results = compare(*files, source="future_flag", every=True, label="lapses", churned="yes")
    assert [each.findings for each in results] == [()] * 16
    assert all(each.linked for each in results[1:])
    assert results[0].leaver_rate == pytest.approx(0.77, abs=0.01)
    assert results[-1].leaver_rate is None


def test_a_sum_for_the_year_and_the_months_number_may_start_over(compare):
    december = FIRST.assign(billed_ytd=FIRST.price * 12, month=12)
    assert not compare(december, SECOND.assign(billed_ytd=SECOND.price, month=1)).findings
    in_cents = SECOND.assign(billed_ytd=SECOND.price * 1300, month=1)
    assert checks(compare(december, in_cents)) == [("unit_changed", "billed_ytd")]


def test_cents_for_some_customers_are_refused_and_never_converted(compare):
    north = SECOND.region == "North"
    result = compare(FIRST, SECOND.assign(price=SECOND.price.mask(north, SECOND.price * 100)))
    assert (checks(result), result.conversions) == ([("units_mixed", "price")], ())
    assert result.findings[0].lines == tuple(SECOND.index[north][:5] + 2)


def test_two_columns_under_each_others_headings_are_refused(compare):
    result = compare(FIRST, SECOND.rename(columns={"tenure": "price", "price": "tenure"}))
    assert (checks(result), result.conversions) == ([("columns_swapped", "price")], ())


def test_a_column_that_holds_last_months_value_of_another_is_no_swap(compare):
    first = FIRST.assign(last_minutes=FIRST.minutes.to_numpy()[::-1])
    assert not checks(compare(first, first.assign(last_minutes=first.minutes)))


def test_a_column_that_became_one_value_is_refused(compare):
    result = compare(FIRST, SECOND.assign(minutes=0, region="North"))
    assert checks(result) == [("column_flat", "minutes"), ("column_flat", "region")]


def test_a_new_date_of_export_does_not_make_a_file_new(compare):
    result = compare(FIRST.assign(as_of="2026-01-31"), FIRST.assign(as_of="2026-02-28"))
    assert ("sent_again", None) in checks(result)


@pytest.mark.parametrize("factor", [150, 7.45, 1 / 12, 1 / 1300])
@pytest.mark.parametrize("share", [0.03, 0.25, 0.8])
def test_any_large_factor_for_a_part_of_the_customers_is_refused(compare, factor, share):
    part = SECOND.index < share * len(SECOND)
    result = compare(FIRST, SECOND.assign(price=SECOND.price.mask(part, SECOND.price * factor)))
    assert (checks(result), result.conversions) == ([("units_mixed", "price")], ())


@pytest.mark.parametrize("dropped", [[], ["customer_id"]])
def test_a_regions_unit_shows_in_a_varying_column_and_without_ids(compare, dropped):
    minutes = SECOND.minutes.mask(SECOND.region == "North", SECOND.minutes * 150)
    frames = (each.drop(columns=dropped) for each in (FIRST, SECOND.assign(minutes=minutes)))
    assert checks(compare(*frames)) == [("units_mixed", "minutes")]


def test_introductory_prices_and_yearly_bills_are_no_change_of_unit(compare):
    assert not compare(FIRST.assign(price=FIRST.price.mask(FIRST.index < 200, 1)), SECOND).findings

    def billed(frame):
        return frame.assign(price=frame.price.mask(frame.tenure % 12 == 0, frame.price * 12))

    assert not compare(billed(FIRST), billed(SECOND)).findings


@pytest.mark.parametrize(("column", "factor"), [("minutes", 2.5), ("minutes", 0.1), ("price", 1.5)])
def test_what_could_be_a_season_or_a_price_is_never_converted(compare, column, factor):
    result = compare(FIRST, SECOND.assign(**{column: SECOND[column] * factor}))
    assert (checks(result), result.conversions) == ([("unit_changed", column)], ())


def test_a_seasonal_swing_in_lumpy_sales_passes(compare, public_data):
    sales = pd.read_csv(public_data.parent / "cases/lumpy_sales.csv")
    frames = [frame.drop(columns="month") for _, frame in sales.groupby("month")]
    results = compare(*frames, source="absence", every=True)
    assert [(each.findings, each.conversions) for each in results] == [((), ())] * 4
