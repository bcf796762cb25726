"""A backfill's dry run, its quick answer and its run, which all follow `backfill_plan`."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from churn.data.reading.extract import INDEX
from churn.errors import PartlyRefused, Refusal
from churn.files import move, remove
from churn.months import Month, MonthRange
from churn.services.catalogs import reading
from churn.services.history import review, reviews
from churn.services.pulling import months_to_pull, tables_to_pull
from churn.services.request import campaign_for
from churn.services.retention_limit import pruning_due, require_long_enough
from churn.services.staleness import backfill_plan, to_build
from churn.services.states import month_states
from churn.services.status import MonthStatus, Status, current, has_inputs, status_of
from churn.settings import Campaign
from churn.store.catalog import Catalog
from churn.store.cleanup import cleaned_up
from churn.store.intake import intake_months
from churn.store.lock import locked
from churn.store.publishing import KEPT
from churn.store.tables import exports_recorded
from churn.store.workspace import Workspace
from churn.summary import Skipped, Summary

logger = logging.getLogger("churn")

Build = Callable[[Month, Campaign, bool], Summary | Skipped]
"""Builds a month on those settings, with or without training."""


def preview(workspace: Workspace, wanted: MonthRange, force: bool) -> Status:
    """What a backfill would build, and why."""
    pulls, plan, status = months_to_pull(workspace, wanted, force), [], Status()
    tables = tables_to_pull(workspace, wanted.last, force)
    if not (pulls or tables) or has_inputs(workspace):
        with reading(workspace, wanted) as catalog:
            status = status_of(catalog, max(catalog.files, default=None))
            plan = backfill_plan(status.months, wanted.among(catalog.files), force)
    entries = {each.month: each for each in status.months}
    entries |= {e.month: entries[e.month].model_copy(update={"reason": e.reason}) for e in plan}
    pulls = [month for month in pulls if month not in entries or not entries[month].sealed]
    pulled = "It would be pulled with source.query, and built if it has rows."
    entries |= {m: MonthStatus(month=m, state="pending", reason=pulled) for m in pulls}
    months, due = tuple(entries[m] for m in sorted(entries)), sorted({*to_build(plan), *pulls})
    warnings = (
        *status.warnings,
        *(f"{n} would be pulled first, which may add months." for n in tables),
    )
    return status.model_copy(
        update={"months": months, "would_build": tuple(due), "warnings": warnings}
    )


def up_to_date(workspace: Workspace, wanted: MonthRange) -> Status | None:
    """A backfill's result, if it has nothing to pull, check, build, refuse, delete or post."""
    settings = workspace.settings
    # With a cluster, it is not for this machine to read a new extract.
    if settings.schedule.webhook or settings.cluster.address or not cleaned_up(workspace):
        return None
    if tables_to_pull(workspace, wanted.last) or not exports_recorded(workspace):
        return None
    with locked(workspace, "a backfill"), reading(workspace, wanted) as catalog:
        require_long_enough(catalog.workspace)
        if pruning_due(workspace):
            return None
        months = wanted.among(catalog.files)
        if months_to_pull(workspace, wanted) or not {*months} <= {*intake_months(workspace)}:
            return None
        reviewed = reviews(catalog, max(months, default=""))
        if not all(each.settled for each in reviewed.values()):
            return None
        status = status_of(catalog)
    if backfill_plan(status.months, months) or _refusals(status, months):
        return None
    return status.model_copy(update={"built": ()})


@dataclass
class Progress:
    built: list[Month] = field(default_factory=list)
    refused: dict[Month, Refusal] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    pruned: bool = False
    """Whether retention has since deleted files that the catalog knows."""


def carry_out(catalog: Catalog, months: Sequence[Month], force: bool, build: Build) -> Progress:
    """Builds no month that the plan does not name. The caller holds the lock."""
    workspace, done = catalog.workspace, Progress()
    states = month_states(catalog, max(months, default=None))
    plan = [each.month for each in backfill_plan(states, months, force)]
    if force:
        done.refused = _read_afresh(catalog, plan)
    for position, month in enumerate(plan, 1):
        if month in done.refused:
            continue
        try:
            # Whether it still needs building depends on what came of the months before.
            (state,) = month_states(catalog, month, only=month)
            if not backfill_plan([state], months, force):
                continue
            logger.info("[%d/%d] %s: %s", position, len(plan), month, state.reason or "forced")
            campaign = campaign_for(workspace, month, backfill=True)
            result = build(month, campaign, state.training)
        except Refusal as refusal:
            done.refused[month] = refusal.with_traceback(None)  # Which holds its tables.
            continue
        if isinstance(result, Summary):
            done.built.append(month)
            done.warnings += [each for each in result.warnings if each.startswith(KEPT)]
    return done


def _read_afresh(catalog: Catalog, months: Sequence[Month]) -> dict[Month, Refusal]:
    """Replaces what an earlier release read otherwise, and gives what is now refused.

    A parsed extract is found by its file's digest, so nothing else reads an accepted file again.
    """
    refused, by_month = {}, catalog.schema.month
    drafts = catalog.workspace.drafts / "extracts"
    remove(drafts)
    afresh = replace(catalog, cache=drafts)
    for month in months:
        if not review(catalog, month, []).as_checked:
            continue
        before = catalog.file_extract(month)
        try:
            fresh = afresh.file_extract(month, catalog.file(month))
        except Refusal as refusal:
            refused[month] = refusal
            continue
        if fresh.profile.model_copy(update={"file": before.profile.file}) != before.profile:
            old, new = (e.folder.parent if by_month else e.folder for e in (before, fresh))
            remove(old / INDEX)  # Or a kill could leave half an extract that passes for whole.
            remove(old)
            move(new, old)
    return refused


def conclude(catalog: Catalog, months: Sequence[Month], done: Progress) -> Status:
    """The status after a backfill, which is raised with the reasons if a month was refused."""
    status = current(catalog.workspace) if done.pruned else status_of(catalog)
    warnings = (*status.warnings, *done.warnings)
    status = status.model_copy(update={"built": tuple(done.built), "warnings": warnings})
    if refused := {m: str(each) for m, each in done.refused.items()} | _refusals(status, months):
        lines = [f"The backfill built {', '.join(done.built) or 'nothing'}, and refused:"]
        for month, why in sorted(refused.items()):  # A backfill itself takes no --accept.
            accept = f"use `churn run --month {month} --accept`"
            lines.append(f"{month}: {why.replace('run again with --accept', accept)}")
        raise PartlyRefused("\n".join(lines), status, done.refused)
    return status


def _refusals(status: Status, months: Sequence[Month]) -> dict[Month, str]:
    refused = [each for each in status.months if each.state == "refused"]
    return {each.month: each.reason or "" for each in refused if each.month in months}
