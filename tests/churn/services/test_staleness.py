from hypothesis import given
from hypothesis import strategies as st

from churn.services.staleness import (
    MonthState,
    backfill_plan,
    missing_extracts,
    to_build,
    why_stale,
)
from churn.summary import Summary

THEN = {"the extract of 2025-02": "a", "the extract of 2025-03": "b", "the champion": "c"}
MARCH = Summary.model_construct(month="2025-03", fingerprint=THEN, proposal="first")
YEAR = [f"2025-{number:02}" for number in range(1, 13)]


def state(number, state="published", **fields):
    due = state in ("stale", "pending")
    return MonthState(month=YEAR[number - 1], state=state, **{"due": due} | fields)


def test_a_month_is_stale_for_a_change_another_sent_list_or_an_altered_file():
    assert why_stale(MARCH, THEN, None, []) is why_stale(MARCH, THEN, "first", []) is None
    now = THEN | {"the champion": "d", "the sent list of 2025-02": "e"}
    assert why_stale(MARCH, now, None, []).endswith(": the champion, the sent list of 2025-02.")
    assert "was sent is an earlier one" in why_stale(MARCH, THEN, "other", [])
    assert why_stale(MARCH, THEN, None, ["report.html"]) == "Not as published: report.html."


def test_only_the_extracts_that_a_month_read_can_seal_it():
    assert missing_extracts(MARCH, ["2025-02", "2025-03"]) == []
    assert missing_extracts(MARCH, ["2025-01", "2025-03"]) == ["2025-02"]
    assert missing_extracts(MARCH, ["2025-02"]) == ["2025-03"]


def test_the_plan_checks_a_refused_month_without_promising_to_build_it():
    plan = backfill_plan([state(1), state(2, "refused", due=True), state(3, "pending")], YEAR)
    assert [each.month for each in plan] == ["2025-02", "2025-03"]
    assert to_build(plan) == ["2025-03"]


def test_a_month_that_rests_on_a_champion_follows_any_month_that_may_replace_it():
    def built(*earlier):
        return to_build(backfill_plan([*earlier, state(4, champion_since="2025-02")], YEAR))

    assert built(state(1, "stale")) == ["2025-01"]
    assert built(state(2, "stale")) == ["2025-02", "2025-04"]
    assert built(state(3, "pending")) == ["2025-03", "2025-04"]
    assert built(state(3, "stale", training=False)) == ["2025-03"]


@given(st.lists(st.tuples(*[st.booleans()] * 3), max_size=12), st.booleans())
def test_no_plan_holds_a_month_that_is_sealed_or_out_of_range(facts, force):
    states = [
        state(number, due=due, sealed=sealed, champion_since="")
        for number, (due, sealed, _) in enumerate(facts, 1)
    ]
    months = [month for month, (*_, wanted) in zip(YEAR, facts, strict=False) if wanted]
    allowed = [each for each in states if each.month in months and not each.sealed]
    planned = {each.month for each in backfill_plan(states, months, force)}
    assert {e.month for e in allowed if e.due or force} <= planned <= {e.month for e in allowed}
