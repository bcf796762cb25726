"""The ledger: each published month's promise beside what is known to have come of it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from churn.buckets import ParallelMap, on_threads
from churn.campaign.effect import estimate
from churn.campaign.records import Accuracy, Arms, Effect, LedgerEntry
from churn.data.outcomes.sources import knows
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
    """What came of one month. It is kept for as long as `cause` is the same."""

    cause: str = ""
    accuracy: Accuracy | None = None
    arms: Arms | None = None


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
    month, schema = summary.month, timeline.schema
    end, segment = shift(month, timeline.outcome.horizon), workspace.settings.columns.segment
    path = workspace.result(month)
    if not knows(timeline, month):
        needed = {shift(month, step) for step in range(timeline.outcome.horizon + 1)}
        # What was measured from extracts that have since been deleted stands.
        gone = end <= timeline.month and not needed <= timeline.extracts.keys()
        return (load_if_there(path, MonthResult) if gone else None) or MonthResult()
    cause = digest_of(
        [summary.scoring, timeline.outcome, segment, sorted(schema.churned)],
        [content_of(each, schema) for m, each in timeline.extracts.items() if month <= m <= end],
        timeline.cancellations and timeline.cancellations.months[end],
        [path.name for each, path in timeline.sent.items() if each < end],
        *([timeline.bridged[end].digest] if end in timeline.bridged else []),
    )
    if (result := load_if_there(path, MonthResult)) and result.cause == cause:
        return result
    # Imported late: `churn status` gets here only when something has changed.
    from churn.campaign.accuracy import measure
    from churn.campaign.arms import arms_in

    comparable = summary.evaluation.kind != "snapshot" and summary.outcome == timeline.outcome
    accuracy = None
    if comparable:
        buckets = Scoring.load(workspace, summary.scoring).buckets
        accuracy = measure(
            timeline, month, risks_folder(workspace, summary.scoring), buckets, segment
        )
    arms = arms_in(timeline, month, sent.plan.terms.settings, pmap) if sent else None
    result = MonthResult(cause=cause, accuracy=accuracy, arms=arms)
    with suppress(OSError):  # A reader without the right to write can still ask for status.
        save(path, result)
    return result
