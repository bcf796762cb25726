"""The ledger: each published month's promise beside what is known to have come of it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from churn.buckets import ParallelMap, on_threads
from churn.campaign.effect import estimate
from churn.campaign.records import Accuracy, Arms, Effect, LedgerEntry
from churn.data.outcomes.sources import Inactivity, knows, source_of
from churn.data.outcomes.timeline import Timeline
from churn.files import load_if_there, save
from churn.months import Month, shift
from churn.record import Record, digest_of
from churn.services.history import content_of
from churn.store import log
from churn.store.scorings import Scoring, risks_folder
from churn.store.workspace import Workspace
from churn.summary import Summary


class MonthResult(Record):
    """What came of one month. Each part is kept for as long as its cause is the same."""

    cause: str = ""
    accuracy: Accuracy | None = None
    arms_cause: str = ""
    arms: Arms | None = None
    """Over the horizon that the list was planned with."""


@dataclass(frozen=True)
class Ledger:
    entries: tuple[LedgerEntry, ...]
    pooled: Effect | None
    """Over the measured campaigns of the offer that was asked for."""


def ledger(
    workspace: Workspace,
    timeline: Timeline,
    published: Mapping[Month, Summary],
    offer: str,
    pmap: ParallelMap = on_threads,
) -> Ledger:
    """The `published` months, with the outcomes that were known at the end of the timeline."""
    sent, entries, campaigns = log.sent_lists(workspace), [], []
    for month, summary in published.items():
        plan = sent[month].plan if month in sent else summary.campaign
        result = _result(workspace, timeline, summary, sent.get(month), pmap)
        if result.arms and plan.terms.settings.offer == offer:
            campaigns.append(result.arms)
        entry = LedgerEntry(
            month=month,
            targets=plan.targets,
            promised_profit=None if plan.terms.snapshot else plan.expected_profit,
            sent=month in sent,
            accuracy=result.accuracy,
            effect=estimate([result.arms]) if result.arms else None,
        )
        entries.append(entry)
    return Ledger(tuple(entries), estimate(campaigns))


def _result(
    workspace: Workspace,
    timeline: Timeline,
    summary: Summary,
    sent: log.Sent | None,
    pmap: ParallelMap,
) -> MonthResult:
    month, segment = summary.month, workspace.settings.columns.segment
    stored = load_if_there(workspace.result(month), MonthResult) or MonthResult()
    result, accuracy, arms = stored, None, None
    if knows(timeline, month):
        cause = _cause(timeline, month, summary.scoring, segment)
        if cause != stored.cause:
            accuracy = _accuracy(workspace, timeline, summary)
            result = result.model_copy(update={"cause": cause, "accuracy": accuracy})
        accuracy = result.accuracy
    elif _deleted(timeline, month):
        accuracy = stored.accuracy
    if sent:
        horizon = sent.plan.terms.horizon
        planned = replace(
            timeline, outcome=timeline.outcome.model_copy(update={"horizon": horizon})
        )
        if horizon != timeline.outcome.horizon and _one_horizon(timeline):
            arms = stored.arms if shift(month, horizon) <= timeline.month else None
        elif knows(planned, month):
            if (cause := _cause(planned, month)) != stored.arms_cause:
                # Imported late: `churn status` gets here only when something has changed.
                from churn.campaign.arms import arms_in

                arms = arms_in(planned, month, sent.plan.terms.settings, pmap)
                result = result.model_copy(update={"arms_cause": cause, "arms": arms})
            arms = result.arms
        elif _deleted(planned, month):
            arms = stored.arms
    if result is not stored:
        with suppress(OSError):  # A reader without the right to write can still ask for status.
            save(workspace.result(month), result)
    return MonthResult(accuracy=accuracy, arms=arms)


def _accuracy(workspace: Workspace, timeline: Timeline, summary: Summary) -> Accuracy | None:
    if summary.evaluation.kind == "snapshot" or summary.outcome != timeline.outcome:
        return None
    from churn.campaign.accuracy import measure  # Late, for the sake of `churn status`.

    folder = risks_folder(workspace, summary.scoring)
    buckets = Scoring.load(workspace, summary.scoring).buckets
    return measure(timeline, summary.month, folder, buckets, workspace.settings.columns.segment)


def _one_horizon(timeline: Timeline) -> bool:
    """Whether the extracts show leaving over today's horizon alone."""
    source = source_of(timeline.outcome)
    return source.labels_later or isinstance(source, Inactivity)


def _deleted(timeline: Timeline, month: Month) -> bool:
    """Whether an extract that the month's outcomes need is gone. What it showed then stands."""
    needed = [shift(month, step) for step in range(timeline.outcome.horizon + 1)]
    return needed[-1] <= timeline.month and not {*needed} <= timeline.extracts.keys()


def _cause(
    timeline: Timeline, month: Month, scoring: str | None = None, segment: str | None = None
) -> str:
    schema, end = timeline.schema, shift(month, timeline.outcome.horizon)
    return digest_of(
        [scoring, timeline.outcome, segment, sorted(schema.churned)],
        [content_of(each, schema) for m, each in timeline.extracts.items() if month <= m <= end],
        timeline.cancellations and timeline.cancellations.months[end],
        [path.name for each, path in timeline.sent.items() if each < end],
        *([timeline.bridged[end].digest] if end in timeline.bridged else []),
    )
