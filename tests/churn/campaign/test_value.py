import pyarrow as pa
import pytest

from churn.campaign.value import lifetime
from churn.errors import UsageError
from tests.churn.campaign.in_memory import listing_of, scored_of, terms_of


def test_with_nobody_leaving_a_lifetime_is_an_annuity_up_to_the_cap():
    monthly = 1.1 ** (1 / 12) - 1
    assert lifetime(terms_of(), 0, 0) == pytest.approx((1 - 1.1**-3) / monthly)


def test_a_saved_customer_faces_one_period_at_the_leavers_risk_and_then_the_bases():
    terms = terms_of(discount_rate=0, lifetime_cap_months=4)
    assert lifetime(terms, 0.1, 0.5) == pytest.approx(1 + 0.5 + 0.45 + 0.405)


@pytest.mark.parametrize(("period", "months"), [({"horizon": 3}, 3), ({"snapshot": True}, 12)])
def test_risks_over_a_longer_period_are_taken_by_the_month(period, months):
    risk = 1 - 0.96**months
    assert lifetime(terms_of(**period), risk, risk) == pytest.approx(
        lifetime(terms_of(), 0.04, 0.04)
    )


def test_value_is_revenue_times_margin_times_the_lifetime_of_those_still_there():
    scored = scored_of([0.2, 0.6, 1], gone=[False, False, True], fee=[1000.0, 2000.0, 9.0])
    terms = {"discount_rate": 0, "lifetime_cap_months": 3, "min_contacts": 2, "control_share": 0}
    listing = listing_of(scored, revenue_column="fee", margin=0.5, **terms)
    # The mean risk is 0.4, and that of the leavers is (0.04 + 0.36) / 0.8.
    assert listing.plan.lifetime_months == 1 + 0.5 + 0.5 * 0.6
    assert listing.table["value"].to_pylist() == pytest.approx([1800, 900])


def test_blank_and_negative_values_count_as_nothing_and_are_reported():
    scored = scored_of([0.9] * 4, worth=[None, -800.0, float("inf"), 800.0])
    listing = listing_of(scored, value_column="worth", control_share=0)
    assert listing.table["customer_id"].to_pylist() == ["c3"]
    assert (listing.plan.unvalued, listing.plan.mean_value) == (3, 800)
    assert "'worth' is blank or negative for 3" in " ".join(listing.plan.advice)


def test_a_value_column_of_words_is_a_usage_error():
    scored = scored_of([0.9], tier=pa.array(["gold"]).dictionary_encode())
    with pytest.raises(UsageError, match=r"columns\.value is 'tier'"):
        listing_of(scored, value_column="tier")
