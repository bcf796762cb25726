"""Whether a published month is stale or sealed, and what a backfill builds. No file is read."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from pydantic import Field

from churn.data.outcomes.sources import source_of
from churn.data.outcomes.timeline import Timeline
from churn.months import Month
from churn.record import Record
from churn.services.fingerprint import OLDER, months_read
from churn.summary import Summary

State = Literal["published", "stale", "pending", "refused", "skipped"]


class MonthState(Record):
    month: Month
    state: State
    reason: str | None = None
    sealed: bool = False
    """Whether an extract that it was built from is gone, so that it is never built again."""
    due: bool = Field(False, exclude=True)
    """Whether a backfill has work to do on it."""
    training: bool = Field(True, exclude=True)
    """Whether building it again trains a model."""
    champion_since: Month | None = Field(None, exclude=True)
    """If it rests on a champion, that one's month or, with none, "". A newer may replace it."""


def missing_extracts(summary: Summary, present: Collection[Month]) -> list[Month]:
    """The months that it was built from, its own included, that have no file. Any one seals it."""
    return [month for month in months_read(summary.fingerprint) if month not in present]


def why_stale(
    summary: Summary, now: Mapping[str, str], sent_proposal: str | None, altered: Sequence[str]
) -> str | None:
    """From today's fingerprint, the list that was sent and the files that are not as published."""
    then = summary.fingerprint
    # Only a model with a forecast has read older extracts.
    names = [
        name
        for name in sorted({*then, *now})
        if not name.startswith(OLDER) or (summary.forecast and name in now)
    ]
    if changed := [name for name in names if then.get(name) != now.get(name)]:
        return f"Changed since it was built: {', '.join(changed)}."
    if sent_proposal not in (None, summary.proposal):
        return "The list that was sent is an earlier one than the list that is published."
    return f"Not as published: {', '.join(altered)}." if altered else None


def backfill_plan(
    states: Sequence[MonthState], months: Collection[Month], force: bool = False
) -> list[MonthState]:
    """Those of `months` that a backfill works on, oldest first, each with the reason."""
    plan: list[MonthState] = []
    for each in states:
        if each.month not in months or each.sealed:
            continue
        if each.due or force:
            plan.append(each)
        elif rivals := _may_become_champion(plan, each.champion_since):
            reason = f"It is built again if the new model of {rivals[-1]} changes its champion."
            plan.append(each.model_copy(update={"reason": reason}))
    return plan


def _may_become_champion(plan: Sequence[MonthState], since: Month | None) -> list[Month]:
    trained = to_build([each for each in plan if each.training])
    return [] if since is None else [month for month in trained if month >= since]


def to_build(plan: Sequence[MonthState]) -> list[Month]:
    """The months that should end up published. The others are only checked, or tried again."""
    return [each.month for each in plan if each.state not in ("refused", "skipped")]


def same_customers(then: Timeline, now: Timeline) -> bool:
    """Whether risks that were stored `then` still belong to the month's extract as it is `now`."""
    if now.month not in now.extracts or now.outcome != then.outcome:
        return False
    old, new = then.extract.profile, now.extract.profile
    features = set(then.schema.features) & set(now.schema.features)
    return (
        old.id_digest == new.id_digest
        and (old.label_digest == new.label_digest or not source_of(now.outcome).flags_leavers)
        and all(old.columns[name].digest == new.columns[name].digest for name in features)
    )
