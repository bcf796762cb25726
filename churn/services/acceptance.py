"""Outcomes that failed a check. They count as unknown until they are mended or accepted."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from churn.data.contract.changes import AcceptedExtract
from churn.data.contract.leavers import implausible_cancellations, unmatched_cancellations
from churn.data.outcomes.timeline import Cancellations, SuspectOutcomes
from churn.errors import Finding
from churn.months import Month, shift
from churn.record import digest_of
from churn.store import log
from churn.store.catalog import Catalog
from churn.store.workspace import Workspace


def unaccepted(
    workspace: Workspace, month: Month, content: str, findings: Sequence[Finding]
) -> tuple[Finding, ...]:
    """The findings that nobody has accepted for this very content."""
    entries = log.entries(workspace, log.Accepted) if findings else []
    waived = {
        check for e in entries if (e.month, e.content) == (month, content) for check in e.checks
    }
    return tuple(each for each in findings if (each.check, each.column) not in waived)


def record_acceptance(
    workspace: Workspace, month: Month, file: str, content: str, findings: Sequence[Finding]
) -> None:
    checks = tuple((each.check, each.column) for each in findings)
    log.append(workspace, log.Accepted(month=month, file=file, content=content, checks=checks))


def standing_faults(catalog: Catalog, month: Month) -> tuple[Finding, ...]:
    """A hole in a raw table shows in several months. Accepted in one, it is accepted in all."""
    faults = catalog.faults(month)
    waived = (
        {each.content for each in log.entries(catalog.workspace, log.Accepted)} if faults else ()
    )
    return tuple(each for each in faults if digest_of(each) not in waived)


def accept_faults(catalog: Catalog, month: Month) -> None:
    for fault in standing_faults(catalog, month):
        if fault.acceptable:
            record_acceptance(catalog.workspace, month, "tables/", digest_of(fault), [fault])


def suspect_outcomes(
    workspace: Workspace, good: Sequence[AcceptedExtract], cancelled: Cancellations | None
) -> Iterator[SuspectOutcomes]:
    for each in good:
        profile, due = each.extract.profile, shift(each.month, workspace.settings.outcome.horizon)
        if found := unaccepted(workspace, each.month, profile.label_digest, each.changes.deferred):
            yield SuspectOutcomes(each.month, due, profile.file, profile.label_digest, found)
    for before, each in pairwise(good):
        if each.changes.incomplete == before.month:
            profile = before.extract.profile
            yield SuspectOutcomes(before.month, each.month, profile.file, profile.id_digest, ())
    believed: list[int] = []
    for month, (count, content) in cancelled.months.items() if cancelled and good else ():
        if month <= good[0].month:  # No outcome rests on these, and they are often partial.
            continue
        finding = implausible_cancellations(month, count, believed)
        if cancelled and shift(month, -1) in {each.month for each in good}:
            finding = (
                unmatched_cancellations(month, count, cancelled.matched.get(month, 0)) or finding
            )
        if found := unaccepted(workspace, month, content, [finding] if finding else []):
            yield SuspectOutcomes(month, month, "cancellations/", content, found)
        else:
            believed.append(count)
