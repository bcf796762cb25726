"""Choosing the list, and staging the month's scores."""

from collections.abc import Sequence
from dataclasses import dataclass

from churn.campaign.planning import Listing, choose
from churn.campaign.records import LedgerEntry, Plan
from churn.campaign.scores import write_scores
from churn.campaign.targets import write_targets
from churn.contract.changes import Earlier
from churn.errors import Refusal, UsageError
from churn.evidence.metrics import found_signal
from churn.ledger.results import ledger
from churn.ledger.sending import propose, proposed
from churn.ledger.terms import barred, terms_of
from churn.outcomes.timeline import Timeline
from churn.scoring.base import ScoredBase
from churn.scoring.stored import Scoring
from churn.settings import Campaign
from churn.training.stored import StoredModel
from churn.workspace import log
from churn.workspace.files import copy, remove
from churn.workspace.intake import review, timeline_of
from churn.workspace.published import SCORES, summaries, summary_of
from expectations.scores import check_scores, scores_suite
from tasks.job import Job
from tasks.step import step

TARGETS = ("targets.csv", "targets.xlsx")


@dataclass(frozen=True)
class Planned:
    plan: Plan
    proposal: str
    sent: bool
    ledger: tuple[LedgerEntry, ...]


@step
def plan_campaign(job: Job, timeline: Timeline, scoring: Scoring, campaign: Campaign) -> Planned:
    """Stages the scores and the list. A list that was sent stays as it was."""
    workspace, staged = job.workspace, job.build / "staged"
    remove(staged)
    months = summaries(workspace)
    earlier = {month: each for month, each in months.items() if month < job.month}
    results = ledger(workspace, timeline, earlier, campaign.offer, job.spread)
    carry = tuple(map(timeline.schema.column, job.settings.columns.carry))
    base = ScoredBase(timeline, scoring, workspace.build(scoring.build), carry)
    suppressed, opt_outs = barred(workspace, timeline, campaign, job.spread)
    sent = log.sent_lists(workspace).get(job.month)
    if sent:
        name, listing = sent.proposal, proposed(workspace, job.month, sent.proposal)
    else:
        stored, card = StoredModel(workspace.build(scoring.model.build)), scoring.model
        useless = card.withdrawn or (card.verdict and card.verdict.worse_than_base_rate)
        failed = useless and card.build == card.trained
        trusted = found_signal(stored.evidence.heldout, stored.training.kind) and not failed
        snapshot = stored.training.kind == "snapshot"
        terms = terms_of(timeline, job.settings, campaign, results.pooled, snapshot)
        listing = choose(base, terms, suppressed, trusted, job.spread)
        listing = Listing(listing.plan.model_copy(update={"opt_outs": opt_outs}), listing.table)
        name = propose(workspace, job.month, listing)
    write_scores(base, listing, suppressed, scoring.model.version, staged / SCORES, job.spread)
    published = [workspace.reports(job.month) / name for name in TARGETS]
    same = sent and job.month in months and months[job.month].proposal == sent.proposal
    kept = [path for path in published if same and path.exists()]
    if kept != published:
        write_targets(base, listing, name, staged, job.spread)
    for path in kept:
        copy(path, staged / path.name)
    return Planned(listing.plan, name, bool(sent), results.entries)


@step
def validate_scores(job: Job, customers: int) -> None:
    stored = job.workspace.suite("scores")
    suite = stored.read_text("utf-8") if stored.exists() else scores_suite()
    if findings := check_scores(suite, job.build / "staged" / SCORES, customers, job.spread):
        raise Refusal(f"The file of scores for {job.month}", findings)


@step
def reopen_month(job: Job, earlier: Sequence[Earlier]) -> tuple[Timeline, Scoring]:
    """A published month's stored risks, beside its extract as today's settings read it."""
    workspace, month = job.workspace, job.month
    scoring = Scoring.load(workspace, summary_of(workspace, month).scoring)
    if month in log.sent_lists(workspace):
        raise UsageError(f"The list of {month} was sent, which froze it. Plan a later month.")
    good = review(job.catalog, month, earlier).good if month in job.catalog.files else None
    own = [good] if good else []
    timeline = timeline_of(job.catalog, month, [*earlier, *own])
    then = scoring.timeline(workspace).extract.profile
    now = timeline.extracts[month].profile if month in timeline.extracts else None
    shared = [name for name in scoring.extract_schema.features if name in timeline.schema.features]
    if (
        now is None
        or now.id_digest != then.id_digest
        or (timeline.outcome.source == "flag" and now.label_digest != then.label_digest)
        or any(now.columns[name].digest != then.columns[name].digest for name in shared)
        or timeline.outcome != scoring.outcome
    ):
        raise UsageError(
            f"The extract of {month}, or how it is read, has changed since it was scored. "
            f"Run `churn run --month {month}`."
        )
    return timeline, scoring
