"""Each sent list's follow-up, which is kept for as long as its cause is the same."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from churn.buckets import ParallelMap
from churn.campaign.follow_up import MONTHS, FollowUp, Relapse
from churn.campaign.records import Plan
from churn.campaign.relapse import relapse_in, worth_of
from churn.data.outcomes.sources import knows, source_of
from churn.data.outcomes.spells import month_by_month
from churn.data.outcomes.timeline import Timeline
from churn.files import load_if_there, save
from churn.months import Month, ordinal, shift
from churn.record import Interval, Record, digest_of
from churn.services.history import content_of
from churn.store import log
from churn.store.scorings import Scoring, risks_folder
from churn.store.workspace import Workspace
from churn.summary import Summary


class Stored(Record):
    cause: str = ""
    follow_up: FollowUp | None = None


@dataclass(frozen=True)
class Lasting:
    follow_ups: dict[Month, FollowUp]
    relapse: dict[str, Relapse]
    """By `campaign.offer`."""
    worth: dict[Month, Interval]
    """The share of their planned value that each sent list's saves turn out to have."""


def lasting_of(
    workspace: Workspace, timeline: Timeline, published: Mapping[Month, Summary], pmap: ParallelMap
) -> Lasting:
    """Of the `published` months' lists, as far as was known at the end of the timeline."""
    sent = log.sent_lists(workspace)
    plans = {month: each.plan for month, each in sent.items() if month in timeline.sent}
    followed = _follow_ups(workspace, timeline, published, plans, pmap)
    offers = {month: plan.terms.settings.offer for month, plan in plans.items()}
    relapse = {
        offer: found
        for offer in set(offers.values())
        if (found := relapse_in([each for m, each in followed.items() if offers[m] == offer]))
    }
    worth = {
        month: worth_of(followed.get(month), plans[month].terms.relapse, relapse[offer])
        for month, offer in offers.items()
        if offer in relapse
    }
    return Lasting({month: each.shown for month, each in followed.items()}, relapse, worth)


def _follow_ups(
    workspace: Workspace,
    timeline: Timeline,
    published: Mapping[Month, Summary],
    plans: Mapping[Month, Plan],
    pmap: ParallelMap,
) -> dict[Month, FollowUp]:
    found, due, causes = {}, {}, {}
    alike = {m: each.scoring for m, each in published.items() if _same_outcome(timeline, each)}
    for month in [each for each in plans if each in published]:
        stored = load_if_there(workspace.follow_up(month), Stored) or Stored()
        months = _months_known(timeline, published[month])
        shown = stored.follow_up.months if stored.follow_up else ()
        shown = shown[: ordinal(timeline.month) - ordinal(month)]
        needed = {shift(month, step) for step in range(len(shown) + 1)}
        # What deleted extracts showed stands, as does what other [outcome] settings did.
        stands = shown and months < len(shown) and not needed <= timeline.extracts.keys()
        if stands or month not in alike:
            if stored.follow_up and shown:
                found[month] = stored.follow_up.model_copy(update={"months": shown})
        elif months and (cause := _cause(timeline, month, months, alike)) != stored.cause:
            due[month], causes[month] = months, cause
        elif months and stored.follow_up:
            found[month] = stored.follow_up
    if due:
        for month, follow_up in _follow(workspace, timeline, due, plans, alike, pmap).items():
            with suppress(OSError):  # A reader without the right to write can still ask for status.
                save(workspace.follow_up(month), Stored(cause=causes[month], follow_up=follow_up))
            found |= {month: follow_up} if follow_up else {}
    return dict(sorted(found.items()))


def _follow(
    workspace: Workspace,
    timeline: Timeline,
    due: Mapping[Month, int],
    plans: Mapping[Month, Plan],
    scorings: Mapping[Month, str],
    pmap: ParallelMap,
) -> dict[Month, FollowUp | None]:
    # Imported late: `churn status` gets here only when something has changed.
    from churn.campaign.following import Scored, follow

    read = {shift(month, step) for month, months in due.items() for step in range(months)}
    scored = {
        month: Scored(risks_folder(workspace, build), Scoring.load(workspace, build).buckets)
        for month, build in scorings.items()
        if month in read
    }
    return follow(timeline, due, {m: plans[m] for m in plans if m in read}, scored, pmap)


def _same_outcome(timeline: Timeline, summary: Summary) -> bool:
    """Whether leaving in a given month means what it did. Only in a shop is the horizon in that."""
    now, then = timeline.outcome, summary.outcome
    return now == then or (now.source == then.source != "inactivity")


def _months_known(timeline: Timeline, summary: Summary) -> int:
    labelled = source_of(timeline.outcome).labels_later and timeline.outcome.horizon > 1
    if summary.evaluation.kind == "snapshot" or (
        labelled and not (summary.forecast and summary.forecast.months_followed)
    ):
        return 0  # Nothing shows the month in which a customer left.
    monthly, months = month_by_month(timeline), (shift(summary.month, k) for k in range(MONTHS))
    return len(list(takewhile(lambda month: knows(monthly, month), months)))


def _cause(timeline: Timeline, month: Month, months: int, scorings: Mapping[Month, str]) -> str:
    schema, end = timeline.schema, shift(month, months)
    return digest_of(
        [build for m, build in scorings.items() if month <= m < end],
        [month_by_month(timeline).outcome, sorted(schema.churned)],
        [content_of(each, schema) for m, each in timeline.extracts.items() if month <= m <= end],
        timeline.cancellations and timeline.cancellations.months.get(end),
        [path.name for each, path in timeline.sent.items() if month <= each < end],
        [each.digest for m, each in timeline.bridged.items() if month < m <= end],
    )
