"""Lists with several offers, or with costs that differ between customers."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from churn.buckets import on_threads
from churn.campaign.arms import arms_by_offer
from churn.campaign.effect import estimate
from churn.campaign.planning import choose
from churn.campaign.records import Plan
from churn.campaign.terms import offer_terms
from churn.errors import UsageError
from churn.store.config import config_text, parse_settings
from tests.churn.campaign.in_memory import scored_of, terms_of

TWO = {
    "offers.discount.incentive": "10% of bill",
    "offers.discount.save_rate": 0.4,
    "offers.call.incentive": 0,
    "offers.call.contact_cost": 20,
    "offers.call.save_rate": 0.2,
}


def campaign_of(given):
    return parse_settings("", [f"{key}={value}" for key, value in given.items()]).campaign


def listing_of(scored, given, trusted=True, **more):
    campaign = campaign_of(given)
    offers = tuple(offer_terms(campaign, name) for name in campaign.offers or [campaign.offer])
    terms = terms_of(**more).model_copy(update={"settings": campaign, "offers": offers})
    return choose(scored, terms, {}, trusted, on_threads)


def crowd(size, seed=0, buckets=2):
    random = np.random.default_rng(seed)
    return scored_of(random.beta(1, 3, size), bill=random.lognormal(6, 1, size), buckets=buckets)


def targets_of(listing, scored):
    bills = scored.table.to_pandas().set_index("#id")["bill"]
    rows = listing.table.to_pandas().query("action == 'target'")
    bill = bills[rows["customer_id"]].to_numpy()
    return rows.assign(cost=np.where(rows["offer"] == "call", 20, 0.1 * bill + 0.5))


def test_each_customer_gets_the_offer_that_pays_best_or_none():
    scored = scored_of([0.8, 0.8, 0.05, 0.8], bill=pa.array([100.0, 3000.0, 1000.0, None]))
    listing = listing_of(scored, TWO | {"campaign.control_share": 0, "campaign.explore_share": 0})
    rows = listing.table.to_pandas().set_index("customer_id")
    assert rows["offer"].to_dict() == {"c0": "discount", "c1": "call", "c3": "call"}
    assert rows["expected_profit"]["c0"] == pytest.approx(0.8 * 0.4 * 490 - 0.2 * 10 - 0.5)
    assert listing.plan.highest_cost == 10.5 + 20 + 20
    assert "'bill' is blank or negative for 1 " in " ".join(listing.plan.advice)


def test_a_customer_whose_only_offer_has_no_known_cost_is_not_listed():
    scored = scored_of([0.9, 0.9], bill=pa.array([100.0, None]))
    given = {"campaign.incentive": "10% of bill", "campaign.control_share": 0}
    plan = listing_of(scored, given | {"campaign.min_contacts": 2}).plan
    assert (plan.targets, plan.highest_cost, plan.suppressed) == (1, 10.5, {"ineligible": 1})


@settings(max_examples=25)
@given(
    size=st.integers(0, 1500),
    budget=st.none() | st.integers(0, 20_000),
    cap=st.none() | st.integers(0, 600),
    calls=st.none() | st.integers(0, 200),
    least=st.sampled_from([0, 0, 50, 2000]),
    explore=st.sampled_from([0, 0.05, 0.5]),
    trusted=st.booleans(),
)
def test_the_budget_and_capacities_are_never_exceeded(
    size, budget, cap, calls, least, explore, trusted
):
    scored = crowd(size, size)
    limits = {"campaign.budget": budget, "campaign.max_contacts": cap}
    limits |= {"campaign.min_contacts": least, "campaign.explore_share": explore}
    limits |= {} if calls is None else {"offers.call.max_contacts": calls}
    listing = listing_of(scored, TWO | limits, trusted)
    targets, plan = targets_of(listing, scored), listing.plan
    assert plan.highest_cost == pytest.approx(targets["cost"].sum())
    assert budget is None or plan.highest_cost <= budget + 1e-6
    assert cap is None or len(targets) <= cap
    assert calls is None or (targets["offer"] == "call").sum() <= calls
    assert listing.table["customer_id"].to_pandas().is_unique
    if budget is None and cap is None:
        assert len(targets) >= min(least, size // 2)
    assert Plan.model_validate_json(plan.model_dump_json()) == plan


def test_the_list_is_the_same_for_any_buckets():
    given = TWO | {"campaign.budget": 9000, "offers.call.max_contacts": 100}
    one, many = (listing_of(crowd(4000, buckets=n), given) for n in (1, 7))
    assert (one.plan, one.table, one.unlisted) == (many.plan, many.table, many.unlisted)


def test_leaving_out_those_far_from_the_line_costs_nothing(monkeypatch):
    scored, given = crowd(30_000), TWO | {"campaign.budget": 9000, "campaign.explore_share": 0}
    whole = listing_of(scored, given).plan
    monkeypatch.setattr("churn.campaign.offer_lists._MANY", 0)
    monkeypatch.setattr("churn.campaign.offer_lists._SAMPLE", 5000)
    pruned = listing_of(scored, given).plan
    assert pruned.expected_profit == pytest.approx(whole.expected_profit, rel=0.002)


def test_exploration_takes_its_share_and_the_promise_pays_for_it():
    scored = crowd(30_000)
    bare, plan = (listing_of(scored, TWO | e).plan for e in ({"campaign.explore_share": 0}, {}))
    assert plan.explored / plan.targets == pytest.approx(0.05, abs=0.006)
    assert plan.exploration_cost > 0
    assert plan.expected_profit == pytest.approx(bare.expected_profit - plan.exploration_cost)
    assert plan.budget_curve[-1].profit == pytest.approx(bare.expected_profit, rel=0.02)


@pytest.mark.parametrize("horizon", [1, 3])
def test_the_stored_chances_make_each_offers_comparison_fair(horizon):
    scored = crowd(60_000)
    listing = listing_of(scored, TWO | {"campaign.explore_share": 0.3}, horizon=horizon)
    tables = [each for each in (listing.table, listing.unlisted) if each is not None]
    drawn = pa.concat_tables(tables, promote_options="default")
    rows = drawn.to_pandas()
    arm = rows["offer"].where(rows["action"] == "target", "control")
    chances = rows[[f"chance of {each}" for each in ("discount", "call", "control")]]
    expected = chances.div(chances.sum(axis=1), axis=0).sum()
    for name, count in arm.value_counts().items():
        assert count == pytest.approx(expected[f"chance of {name}"], rel=0.05)

    true = {"discount": 0.5, "call": -0.1, "control": 0}
    risk = rows["churn_probability"] * (1 - arm.map(true))
    left = (np.random.default_rng(0).random(len(rows)) < risk).to_numpy(np.int8)
    drawn = drawn.append_column("contacted", pa.array(arm != "control"))
    for name, strata in arms_by_offer(drawn, left, listing.plan.terms.settings).items():
        measured = estimate(strata).save_rate
        assert measured.low < true[name] < measured.high < measured.low + 0.25


def test_offers_take_what_they_leave_out_from_the_campaign_and_survive_churn_toml():
    settings = parse_settings(
        "", ["offers.Gift box.incentive=5% of bill", "campaign.save_rate=0.3"]
    )
    offer = offer_terms(settings.campaign, "Gift box")
    assert (offer.share, offer.contact_cost, offer.assumed) == ((0.05, "bill"), 0.5, 0.3)
    assert parse_settings(config_text(settings, {})).campaign == settings.campaign


@pytest.mark.parametrize(
    "setting",
    [
        *("campaign.incentive=10%", "campaign.incentive=-1", "offers.a.incentive=nan"),
        *("offers.Control.incentive=1", "offers.a.budget=5", "columns.treatment=arm"),
    ],
)
def test_a_wrong_setting_of_an_offer_is_named(setting):
    with pytest.raises(UsageError, match=setting.partition(".")[0]):
        parse_settings("", [setting])
