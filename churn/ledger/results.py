"""The ledger: each published month's promise beside what is known to have come of it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from churn.buckets import Spread, on_threads
from churn.campaign.effect import estimate
from churn.campaign.records import Accuracy, Arms, Effect, LedgerEntry
from churn.months import Month, shift
from churn.outcomes.timeline import Timeline
from churn.record import Record, digest_of
from churn.summary import Summary
from churn.workspace import log
from churn.workspace.files import load_if_there, save
from churn.workspace.intake import content_of
from churn.workspace.workspace import Workspace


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
    spread: Spread = on_threads,
) -> Ledger:
    """The `published` months, with the outcomes that were known at the end of the timeline."""
    sent, entries, campaigns = log.sent_lists(workspace), [], []
    for month, summary in published.items():
        plan = sent[month].plan if month in sent else summary.campaign
        result = _result(workspace, timeline, summary, sent.get(month), spread)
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
    spread: Spread,
) -> MonthResult:
    month, schema = summary.month, timeline.schema
    end, segment = shift(month, timeline.outcome.horizon), workspace.settings.columns.segment
    path = workspace.state / "ledger" / f"{month}.json"
    if not timeline.knows(month):
        needed = {shift(month, step) for step in range(timeline.outcome.horizon + 1)}
        # What was measured from extracts that have since been deleted stands.
        gone = end <= timeline.month and not needed <= timeline.extracts.keys()
        return (load_if_there(path, MonthResult) if gone else None) or MonthResult()
    cause = digest_of(
        [summary.scoring, timeline.outcome, segment, sorted(schema.churned)],
        [content_of(each, schema) for m, each in timeline.extracts.items() if month <= m <= end],
        timeline.cancellations and timeline.cancellations.months[end],
        [path.name for each, path in timeline.sent.items() if each < end],
    )
    if (result := load_if_there(path, MonthResult)) and result.cause == cause:
        return result
    # Imported late: `churn status` gets here only when something has changed.
    from churn.ledger.accuracy import measure
    from churn.ledger.arms import arms_in

    comparable = summary.evaluation.kind != "snapshot" and summary.outcome == timeline.outcome
    result = MonthResult(
        cause=cause,
        accuracy=measure(workspace, timeline, summary.scoring) if comparable else None,
        arms=arms_in(timeline, sent, spread) if sent else None,
    )
    with suppress(OSError):  # A reader without the right to write can still ask for status.
        save(path, result)
    return result
