"""The ledger: each published month's promise beside what is known to have come of it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from churn.buckets import ParallelMap, on_threads
from churn.campaign.effect import arms_of, estimate
from churn.campaign.follow_up import Relapse
from churn.campaign.records import Accuracy, Arms, Effect, LedgerEntry
from churn.campaign.relapse import revalued
from churn.data.outcomes.sources import Inactivity, knows, source_of
from churn.data.outcomes.timeline import Timeline
from churn.files import load_if_there, save
from churn.months import Month, shift
from churn.record import Interval, Record, digest_of
from churn.services.following import Lasting, lasting_of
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
    offers: dict[str, tuple[Arms, ...]] | None = None
    """The same for each offer, in strata. The first release, with its one offer, stored none."""

    def at(self, worth: Interval | None) -> "MonthResult":
        """With its saves counted at that share of their planned value."""
        if not (worth and self.arms and self.offers is not None):
            return self
        offers = {name: tuple(revalued(x, worth) for x in own) for name, own in self.offers.items()}
        return self.model_copy(update={"arms": revalued(self.arms, worth), "offers": offers})


@dataclass(frozen=True)
class Ledger:
    entries: tuple[LedgerEntry, ...]
    pooled: Effect | None
    """Over the measured campaigns of the offer that was asked for, or of those in [offers]."""
    arms: dict[str, list[Arms]]
    """All that was measured of each offer, in experiments too."""
    relapse: Relapse | None

    @property
    def offers(self) -> dict[str, Effect]:
        return _effects(self.arms)


def ledger(
    workspace: Workspace,
    timeline: Timeline,
    published: Mapping[Month, Summary],
    offer: str,
    pmap: ParallelMap = on_threads,
) -> Ledger:
    """The `published` months, with the outcomes that were known at the end of the timeline."""
    campaigns, current = log.campaigns(workspace), workspace.settings.campaign.offers or [offer]
    entries, totals, by_offer = [], [], defaultdict[str, list[Arms]](list)
    lasting = lasting_of(workspace, timeline, published, pmap)
    for month in sorted({*published, *timeline.sent.keys() & campaigns.keys()}):
        summary, ran = published.get(month), campaigns.get(month)
        result = _result(workspace, timeline, month, summary, ran, pmap)
        result = result.at(lasting.worth.get(month))
        offers = result.offers or {}
        for name, strata in offers.items():
            by_offer[name] += strata
        if result.arms and offers.keys() & current:
            totals.append(result.arms)
        if summary:
            entries.append(_entry(summary, ran, result, lasting))
    pooled = totals if workspace.settings.campaign.offers else by_offer.get(offer, [])
    return Ledger(tuple(entries), estimate(pooled), dict(by_offer), lasting.relapse.get(offer))


def _effects(arms: Mapping[str, Sequence[Arms]]) -> dict[str, Effect]:
    return {name: effect for name, strata in arms.items() if (effect := estimate(strata))}


def _entry(
    summary: Summary, ran: log.Sent | log.Experiment | None, result: MonthResult, lasting: Lasting
) -> LedgerEntry:
    plan = ran.plan if isinstance(ran, log.Sent) else summary.campaign
    experiment = ran if isinstance(ran, log.Experiment) else None
    return LedgerEntry(
        month=summary.month,
        targets=(experiment or plan).targets,
        promised_profit=None if experiment or plan.terms.snapshot else plan.expected_profit,
        sent=bool(ran),
        accuracy=result.accuracy,
        effect=estimate([result.arms]) if result.arms else None,
        offers=_effects(result.offers or {}),
        experiment=bool(experiment),
        follow_up=lasting.follow_ups.get(summary.month),
        worth=lasting.worth.get(summary.month),
    )


def _result(
    workspace: Workspace,
    timeline: Timeline,
    month: Month,
    summary: Summary | None,
    ran: log.Sent | log.Experiment | None,
    pmap: ParallelMap,
) -> MonthResult:
    segment = workspace.settings.columns.segment
    stored = load_if_there(workspace.result(month), MonthResult) or MonthResult()
    result, accuracy, measured = stored, None, False
    if summary and knows(timeline, month):
        cause = _cause(timeline, month, summary.scoring, segment)
        if cause != stored.cause:
            accuracy = _accuracy(workspace, timeline, summary)
            result = result.model_copy(update={"cause": cause, "accuracy": accuracy})
        accuracy = result.accuracy
    elif _deleted(timeline, month):
        accuracy = stored.accuracy
    if ran:
        horizon = ran.terms.horizon
        planned = replace(
            timeline, outcome=timeline.outcome.model_copy(update={"horizon": horizon})
        )
        if horizon != timeline.outcome.horizon and _one_horizon(timeline):
            measured = shift(month, horizon) <= timeline.month
        elif measured := knows(planned, month):
            if (cause := _cause(planned, month)) != stored.arms_cause:
                found = _measure(workspace, planned, ran, pmap)
                result = result.model_copy(update={"arms_cause": cause, **found})
        else:
            measured = _deleted(planned, month)
    if result is not stored:
        with suppress(OSError):  # A reader without the right to write can still ask for status.
            save(workspace.result(month), result)
    if not (ran and measured and result.arms):
        return MonthResult(accuracy=accuracy)
    offers = {ran.terms.settings.offer: (result.arms,)} if result.offers is None else result.offers
    return MonthResult(accuracy=accuracy, arms=result.arms, offers=offers)


def _measure(
    workspace: Workspace, timeline: Timeline, ran: log.Sent | log.Experiment, pmap: ParallelMap
) -> dict[str, object]:
    # Imported late: `churn status` gets here only when something has changed.
    from churn.campaign.arms import arms_by_offer, outcomes_of
    from churn.hashing import KEY
    from churn.store.lists import load_drawn

    drawn, campaign = load_drawn(workspace, ran), ran.terms.settings
    outcome = outcomes_of(timeline, ran.month, drawn[KEY].to_numpy(), pmap)
    return {
        "arms": arms_of(drawn, outcome, campaign),
        "offers": arms_by_offer(drawn, outcome, campaign),
    }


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
