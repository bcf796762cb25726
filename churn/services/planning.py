"""Choosing a month's list, and writing it beside everyone's scores."""

import uuid
from dataclasses import dataclass, replace

from churn.campaign.gain import held_out_gain
from churn.campaign.planning import choose
from churn.campaign.records import LedgerEntry, Plan
from churn.campaign.scored import StoredScores
from churn.campaign.scores import write_scores
from churn.campaign.targets import write_targets
from churn.campaign.terms import suppressed_people, terms_of
from churn.data.outcomes.timeline import Timeline
from churn.errors import UsageError
from churn.evaluation.metrics import found_signal
from churn.files import copy
from churn.money import in_currency
from churn.months import Month
from churn.services.history import accepted_extracts, review, timeline_of
from churn.services.learning import learn
from churn.services.ledger import ledger
from churn.services.promotion import is_trusted
from churn.services.staleness import same_customers
from churn.services.validation import Validator
from churn.settings import Campaign
from churn.store import log
from churn.store.catalog import Catalog
from churn.store.lists import load_list, save_list
from churn.store.models import StoredModel
from churn.store.optouts import opt_out_files
from churn.store.published import LISTS, SCORES, summaries, summary_of
from churn.store.publishing import Files
from churn.store.scorings import Scoring, risks_folder


@dataclass(frozen=True)
class Planned:
    plan: Plan
    list_id: str
    sent: bool
    ledger: tuple[LedgerEntry, ...]
    files: Files
    """The scores and the list, not yet published."""


def plan_month(
    catalog: Catalog, timeline: Timeline, scoring: Scoring, campaign: Campaign
) -> Planned:
    """A list that was sent is frozen: it keeps its customers, its promise and its files."""
    workspace, month, pmap = catalog.workspace, timeline.month, catalog.pmap
    published, sent = summaries(workspace), log.sent_lists(workspace).get(month)
    earlier = {each: summary for each, summary in published.items() if each < month}
    results = ledger(workspace, timeline, earlier, campaign.offer, pmap)
    base = scored_base(catalog, timeline, scoring)
    suppressed, opt_outs = suppressed_people(
        timeline, campaign, opt_out_files(workspace.root), pmap
    )
    if sent:
        list_id, listing = sent.proposal, load_list(workspace, month, sent.proposal)
    else:
        stored = StoredModel(workspace, scoring.model.build)
        kind = stored.training.kind
        learning = learn(catalog, timeline, campaign, results.arms, stored.training.columns)
        # Even if all have the same risk, save rates that differ are a reason to choose.
        signal = found_signal(stored.holdout.heldout, kind) or bool(learning.own_rates)
        trusted = is_trusted(scoring, signal)
        known = learning.campaign, learning.effects, kind == "snapshot", learning.own_rates
        with in_currency(workspace.settings.report.currency):
            terms = terms_of(timeline, workspace.settings, *known, results.relapse)
            listing = choose(base, terms, suppressed, trusted, pmap)
        plan, evidence = listing.plan, learning.evidence
        added = {
            "opt_outs": opt_outs,
            "advice": (*plan.advice, *learning.notes),
            "gain": evidence and held_out_gain(plan, evidence, learning.learnt),
        }
        listing = replace(listing, plan=plan.model_copy(update=added))
        list_id = save_list(workspace, month, listing)

    folder = workspace.drafts / uuid.uuid4().hex
    # A sent list may be older than a change to the columns.
    terms = listing.plan.terms.readable_in(timeline.schema.types)
    scored_as = replace(listing, plan=listing.plan.model_copy(update={"terms": terms}))
    write_scores(base, scored_as, suppressed, scoring.model.version, folder / SCORES, pmap)
    frozen = sent and month in published and published[month].proposal == list_id
    kept = [path for name in LISTS if frozen and (path := workspace.reports(month) / name).exists()]
    if len(kept) < len(LISTS):
        write_targets(base, listing, list_id, folder, pmap)
    for path in kept:
        copy(path, folder / path.name)
    files = {name: folder / name for name in (SCORES, *LISTS)}
    return Planned(listing.plan, list_id, bool(sent), results.entries, files)


def scored_base(catalog: Catalog, timeline: Timeline, scoring: Scoring) -> StoredScores:
    folder = risks_folder(catalog.workspace, scoring.build)
    carry = tuple(map(timeline.schema.column, catalog.workspace.settings.columns.carry))
    names = catalog.workspace.settings.columns.names
    return StoredScores(
        timeline, folder, scoring.buckets, scoring.history, scoring.history_months, carry, names
    )


def reopen_month(validator: Validator, month: Month) -> tuple[Timeline, Scoring]:
    """A published month's stored risks, beside its extract as today's settings read it."""
    workspace, catalog = validator.workspace, validator.catalog
    scoring = Scoring.load(workspace, summary_of(workspace, month).scoring)
    if month in log.sent_lists(workspace):
        raise UsageError(f"The list of {month} was sent, which froze it. Plan a later month.")
    extracts = accepted_extracts(validator.history(month))
    if month in catalog.files and (own := review(catalog, month, extracts).good):
        extracts.append(own)
    timeline = timeline_of(catalog, month, extracts)
    if not same_customers(scoring.timeline(workspace), timeline):
        raise UsageError(
            f"The extract of {month}, or how it is read, has changed since it was scored. "
            f"Run `churn run --month {month}`."
        )
    return timeline, scoring
