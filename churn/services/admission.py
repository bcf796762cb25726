"""Taking an extract into the workspace, or recording why not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from upath import UPath

from churn.data.contract.changes import AcceptedExtract, compare_months
from churn.data.contract.records import Changes
from churn.data.contract.renaming import Renames, rename_findings
from churn.data.outcomes.sources import source_of
from churn.data.outcomes.timeline import SuspectOutcomes, Timeline
from churn.data.reading.extract import Extract
from churn.errors import Finding, Refusal
from churn.files import write_text
from churn.months import Month
from churn.record import digest_of
from churn.report.validation import validation_page
from churn.services import history
from churn.services.acceptance import record_acceptance, standing_faults, unaccepted
from churn.services.copies import drop_erased
from churn.services.renames import find_renames
from churn.store.catalog import Catalog
from churn.store.intake import (
    Acceptance,
    Parsed,
    Rejection,
    intake_months,
    intake_of,
    update_intake,
)


@dataclass(frozen=True)
class Submission:
    """A month's file, on its way in."""

    catalog: Catalog
    month: Month
    earlier: Sequence[AcceptedExtract]
    given: UPath | None = None
    """A file to copy in, in place of the month's file in `incoming/`."""
    accept: bool = False

    @cached_property
    def file(self) -> UPath:
        return self.given or self.catalog.file(self.month)

    @cached_property
    def extract(self) -> Extract:
        return self.catalog.extract(self.month, self.given, self.renaming[0])

    @cached_property
    def renaming(self) -> tuple[Renames, tuple[Finding, ...]]:
        """The columns that seem renamed, and the findings of a label that cannot be told."""
        catalog = self.catalog
        passed = intake_of(catalog.workspace, self.month).passed
        known = [each.extract for each in self.earlier]
        # What was last accepted for this very month is the closest likeness of all.
        if passed and passed.schema_digest == digest_of(catalog.schema):
            known += filter(None, [passed.parsed.open(catalog.workspace)])
        return find_renames(catalog, self.month, self.file, known)


@dataclass(frozen=True)
class Checked:
    """An extract that may be taken in."""

    submission: Submission
    good: AcceptedExtract
    findings: tuple[Finding, ...]
    """All that it was found to break, and was accepted for."""
    new: tuple[Finding, ...]
    """Those of them that are being accepted now."""
    due: tuple[SuspectOutcomes, ...] = ()
    """The suspect outcomes that are being accepted with it."""

    @property
    def notes(self) -> tuple[str, ...]:
        findings = (*(each for suspect in self.due for each in suspect.findings), *self.findings)
        accepted = (f"Accepted as a real change: {each.title}." for each in findings)
        return (*accepted, *self.good.changes.notes)

    @property
    def accepted(self) -> list[tuple[Sequence[Finding], Extract]]:
        """What is being accepted now, each with the extract that showed it."""
        extracts = {each.month: each.extract for each in (*self.submission.earlier, self.good)}
        found = [(self.new, self.good.month), *((each.findings, each.month) for each in self.due)]
        return [(each, extracts[month]) for each, month in found if each and month in extracts]


def check(submission: Submission, broken: Sequence[Finding]) -> Checked:
    """Adds the differences from earlier months to what broke the suite, and refuses what stands."""
    workspace, schema = submission.catalog.workspace, submission.catalog.schema
    month, extract, outcome = submission.month, submission.extract, workspace.settings.outcome
    changes = changes_in(submission.catalog, extract, month, submission.earlier)
    found = (*broken, *changes.findings)
    # A future flag is unknown at this month's end, so it has no say in this month.
    future = source_of(outcome).labels_later
    later = tuple(f for f in found if future and f.acceptable and f.column == schema.label)
    renames, unclear = submission.renaming
    found = (*rename_findings(renames), *unclear, *(each for each in found if each not in later))
    new = unaccepted(workspace, month, history.features_digest(extract, schema), found)
    new += standing_faults(submission.catalog, month)
    found += submission.catalog.faults(month)
    if standing := [each for each in new if not (submission.accept and each.acceptable)]:
        raise Refusal(submission.file.name, standing)
    good = AcceptedExtract(month, extract, changes.model_copy(update={"deferred": later}))
    return Checked(submission, good, found, new)


def changes_in(
    catalog: Catalog, extract: Extract, month: Month, earlier: Sequence[AcceptedExtract]
) -> Changes:
    """Derived extracts are not compared: a shop's Christmas would look like a broken export."""
    outcome = catalog.workspace.settings.outcome
    if source_of(outcome).derived:
        return Changes(linked=True)
    return compare_months(extract, month, earlier, catalog.contract_schema, outcome, catalog.pmap)


def with_timeline(checked: Checked) -> tuple[Checked, Timeline]:
    """`--accept` also accepts the suspect outcomes that fall due in the month."""
    submission, month = checked.submission, checked.good.month
    timeline = history.timeline_of(submission.catalog, month, [*submission.earlier, checked.good])
    refusing = (each for each in timeline.suspect if each.due == month and each.findings)
    due = tuple(refusing) if submission.accept else ()
    standing = tuple(each for each in timeline.suspect if each not in due)
    return replace(checked, due=due), replace(timeline, suspect=standing)


def admit(checked: Checked) -> None:
    submission, good = checked.submission, checked.good
    catalog, file = submission.catalog, submission.file.name
    workspace, schema = catalog.workspace, catalog.schema
    if checked.new:
        content = history.features_digest(good.extract, schema)
        record_acceptance(workspace, good.month, file, content, checked.new)
    if renames := submission.renaming[0]:
        catalog.record_renames(good.month, renames)
        for month in intake_months(workspace):  # They may have been refused for the same.
            update_intake(workspace, month, refused=None)
    if submission.given:
        drop_erased(workspace, catalog.adopt(submission.given, good.month))
    notes, accepted = good.changes.notes, bool(checked.findings)
    page = validation_page(good.month, file, checked.findings, notes, accepted)
    write_text(workspace.validation_page(good.month), page)
    passed = Acceptance(
        parsed=Parsed.of(workspace, good.month, good.extract, schema),
        content=history.content_of(good.extract, schema),
        schema_digest=digest_of(schema),
        context=history.context_of(catalog, submission.earlier),
        changes=good.changes,
    )
    update_intake(workspace, good.month, passed=passed, refused=None)
    for suspect in checked.due:
        record_acceptance(workspace, suspect.month, suspect.file, suspect.content, suspect.findings)


def record_refusal(submission: Submission, refusal: Refusal, lasting: bool) -> None:
    """A `lasting` refusal is held against the file in `incoming/` until something changes."""
    catalog, month, earlier = submission.catalog, submission.month, submission.earlier
    passed, cause = intake_of(catalog.workspace, month).passed, ""
    if lasting and not submission.given:
        cause = history.attempt_of(catalog, month, earlier)
        unchanged = history.review(catalog, month, earlier).as_checked
        if passed and unchanged and passed.context != history.context_of(catalog, earlier):
            passed = None  # It no longer fits the months before it, so it is no history either.
    rejection = Rejection(cause=cause, reason=str(refusal))
    update_intake(catalog.workspace, month, refused=rejection, passed=passed)
