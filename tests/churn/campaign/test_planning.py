import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from churn.campaign.planning import choose
from churn.campaign.records import Plan
from churn.hashing import draw, keys_of
from tests.churn.campaign.in_memory import ids_for, keys_for, listing_of, scored_of, terms_of


def crowd(size, seed=0, buckets=3):
    random = np.random.default_rng(seed)
    return scored_of(
        random.random(size).round(1),
        gone=random.random(size) < 0.1,
        clv=random.choice([200.0, 500.0, 3000.0], size),
        buckets=buckets,
    )


def walk(scored, suppressed, cap, least, share, by="worth"):
    """The list by a plain loop, at the default incentive, contact cost and save rate."""
    rows = scored.table.to_pandas()
    keys, p = rows["#key"].to_numpy(), rows.churn_probability
    rows["worth"] = p * 0.1 * (rows.clv - 50) - (1 - p) * 50 - 0.5
    rows["tie"], rows["held"] = draw(keys, "tie"), draw(keys, "control 2026-01") < share
    rows = rows[~rows.gone & ~np.isin(keys, suppressed)].sort_values(
        [by, "tie"], ascending=[False, True]
    )
    listed, targets = [], 0
    for row in rows.to_dict("records"):
        if targets == cap or (row["worth"] <= 0 and targets >= least):
            break
        listed.append((row["#id"], "control" if row["held"] else "target", row["worth"]))
        targets += not row["held"]
    while listed and listed[-1][1] == "control" and (listed[-1][2] <= 0 or not targets):
        listed.pop()
    return listed


@given(
    st.integers(0, 3000),
    st.none() | st.integers(0, 1500),
    st.integers(0, 1500),
    st.sampled_from([0, 0.1, 0.5]),
    st.integers(1, 6),
)
def test_the_list_is_a_plain_walk_down_the_base(size, cap, least, share, buckets):
    scored, suppressed = crowd(size, size, buckets), keys_for(ids_for(size // 5))
    settings = {"max_contacts": cap, "min_contacts": least, "control_share": share}
    listing = listing_of(scored, {"cooldown": suppressed}, value_column="clv", **settings)
    expected, plan = walk(scored, suppressed, cap, least, share), listing.plan
    listed = list(
        zip(*listing.table.select(["customer_id", "action"]).to_pydict().values(), strict=True)
    )
    assert listed == [row[:2] for row in expected]
    worths = [worth for _, action, worth in expected if action == "target"]
    assert (plan.targets, plan.controls) == (len(worths), len(expected) - len(worths))
    assert plan.expected_profit == pytest.approx(sum(worths))
    by_risk = walk(scored, suppressed, plan.targets, plan.targets, share, by="churn_probability")
    assert plan.profit_by_risk == pytest.approx(sum(w for _, a, w in by_risk if a == "target"))
    assert Plan.model_validate_json(plan.model_dump_json()) == plan


def test_the_plan_is_the_same_for_any_buckets_and_on_workers_that_get_pickles():
    def far_away(work, items):
        return [
            pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(work))(item)))
            for item in pickle.loads(pickle.dumps(items))
        ]

    terms = terms_of(revenue_column="clv", segment_column="clv", budget=50_000)
    one, many = (choose(crowd(9000, buckets=n), terms, {}, True, far_away) for n in (1, 11))
    assert one.plan == many.plan
    assert one.table == many.table


def test_the_promise_follows_from_the_targets():
    plan = listing_of(scored_of([0.9, 0.7, 0.2]), control_share=0).plan
    assert plan.expected_profit == pytest.approx(35 + 16)
    assert plan.expected_saves == pytest.approx(0.16)
    assert plan.expected_cost == pytest.approx(1 + 50 * (0.1 + 0.3 + 0.16))
    assert (plan.highest_cost, plan.limited_by) == (101, None)
    curve = [(each.contacts, each.leavers, each.value_at_risk) for each in plan.curve]
    assert curve == [(0, 0, 0), (2, 1.6, 800)]


def test_one_giant_customer_cannot_take_the_range_beyond_what_can_happen():
    scored = scored_of([0.9] * 20, spend=[1e8] + [1000.0] * 19)
    plan = listing_of(scored, value_column="spend", control_share=0, save_rate=0.5).plan
    assert plan.profit_range.low == -20 * 50.5
    assert plan.profit_range.high == 1e8 + 19 * 1000 - 20 * 50.5


def test_the_profit_range_holds_95_percent_of_simulated_campaigns():
    random = np.random.default_rng(0)
    settings = {"save_rate": 0.3, "save_rate_doubt": 0.03, "control_share": 0}
    listing = listing_of(scored_of(random.uniform(0.4, 0.9, 300)), **settings)
    leaves = random.random((4000, 300)) < listing.table["churn_probability"].to_numpy()
    saved = leaves & (random.random(leaves.shape) < random.normal(0.3, 0.03, (4000, 1)))
    profits = (450 * saved - 50 * ~leaves - 0.5).sum(axis=1)
    promised = listing.plan.profit_range
    assert 0.935 < np.mean((promised.low < profits) & (profits < promised.high)) < 0.965


@pytest.mark.parametrize(
    ("settings", "targets", "limited_by"),
    [
        ({"budget": 504.99}, 9, "budget"),
        ({"budget": 0.3, "incentive": 0, "contact_cost": 0.1}, 3, "budget"),
        ({"budget": 0, "incentive": 0, "contact_cost": 0, "max_contacts": 7}, 7, "max_contacts"),
        ({"min_contacts": 70}, 70, "min_contacts"),
        ({"min_contacts": 70, "max_contacts": 60}, 60, "max_contacts"),
        ({"min_contacts": 70, "budget": 101}, 2, "budget"),
        ({"budget": 1e9}, 50, None),
    ],
)
def test_the_tightest_cap_wins_even_over_the_minimum(settings, targets, limited_by):
    plan = listing_of(scored_of([0.9, 0.1] * 50), control_share=0, **settings).plan
    assert (plan.targets, plan.limited_by) == (targets, limited_by)


@pytest.mark.parametrize(
    "flags",
    [
        pa.array(["Yes", "TRUE", "no", None, "Inactive"]).dictionary_encode(),
        pa.array([1.0, 1.0, 0.0, None, 7.0]),
    ],
)
def test_only_a_clear_yes_is_eligible_and_each_customer_has_one_reason(flags):
    suppressed = {
        "cooldown": keys_for(["c0"]),
        "do_not_contact": keys_for(["c0", "c2", "stranger"]),
    }
    listing = listing_of(
        scored_of([0.9] * 5, ok=flags), suppressed, eligible_column="ok", control_share=0
    )
    assert listing.table["customer_id"].to_pylist() == ["c1"]
    assert listing.plan.suppressed == {"do_not_contact": 2, "ineligible": 2}


def test_an_untrusted_model_lists_only_the_minimum_and_says_why():
    for least in (0, 5):
        plan = listing_of(scored_of([0.9] * 100), trusted=False, min_contacts=least).plan
        assert plan.targets == least
        assert "no better than the overall churn rate" in plan.advice[0]


def test_identical_rows_without_ids_are_listed_once_each_and_within_the_cap():
    scored = scored_of([0.9] * 900, keys=keys_of(pa.array(["a", "b", "c"] * 300)))
    ids = listing_of(scored, max_contacts=400, control_share=0).table["customer_id"].to_pylist()
    assert len(ids) == len(set(ids)) == 400


def test_segments_join_spellings_and_pool_small_groups_and_the_long_tail():
    names = ["North"] * 30 + [" north"] * 10 + [None] * 35 + ["Jo Bloggs"] * 19
    names += [f"town {number:02}" for number in range(15)] * 20
    scored = scored_of([0.9] * 40 + [0.1] * 354, region=pa.array(names).dictionary_encode())
    segments = listing_of(scored, segment_column="region", control_share=0).plan.segments
    assert [(each.name, each.customers, each.targets) for each in segments] == [
        ("North", 40, 40),
        ("(blank)", 35, 0),
        *((f"town {number:02}", 20, 0) for number in range(10)),
        ("other", 119, 0),
    ]
    assert (segments[0].mean_risk, segments[0].expected_profit) == (0.9, 40 * 35)


@given(st.integers(1, 2000), st.integers(1, 6))
def test_a_person_is_listed_once_by_their_best_row_and_drawn_as_a_whole(size, buckets):
    random = np.random.default_rng(size)
    risk, accounts = random.random(size), random.integers(1, size // 3 + 2, size=size).astype(str)
    rows = pd.DataFrame({"risk": risk, "account": accounts}, index=ids_for(size))

    def actions(risk):
        scored = scored_of(risk, account=accounts, buckets=buckets)
        table = listing_of(scored, control_share=0.5, min_contacts=size).table.to_pandas()
        return table.set_index("customer_id")["action"]

    listed, other = actions(risk), actions(1 - risk)
    assert set(listed.index) <= set(rows.groupby("account")["risk"].idxmax())
    both = [each.set_axis(rows["account"][each.index]) for each in (listed, other)]
    assert set(both[0].index[both[0] == "target"]) == set(both[1].index[both[1] == "target"])
