"""Taking an extract into the workspace, or recording why not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from upath import UPath

from churn.contract.changes import Earlier, compare_months
from churn.contract.renaming import Renames, rename_findings
from churn.errors import Finding, Refusal
from churn.months import Month
from churn.outcomes.timeline import Doubt, Timeline
from churn.reading.extract import Extract
from churn.record import digest_of
from churn.report.validation import validation_page
from churn.workspace import intake
from churn.workspace.doubts import unwaived, waive
from churn.workspace.files import write_text
from churn.workspace.incoming import Catalog
from churn.workspace.intake import Parsed, Passed, Setback
from churn.workspace.renames import find_renames


@dataclass(frozen=True)
class Applicant:
    """A month's file, on its way in."""

    catalog: Catalog
    month: Month
    earlier: Sequence[Earlier]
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
        passed = intake.intake_of(catalog.workspace, self.month).passed
        known = [each.extract for each in self.earlier]
        # What was last accepted for this very month is the closest likeness of all.
        if passed and passed.schema_digest == digest_of(catalog.schema):
            known += filter(None, [passed.parsed.open(catalog.workspace)])
        return find_renames(catalog, self.month, self.file, known)


@dataclass(frozen=True)
class Checked:
    """An extract that may be taken in."""

    applicant: Applicant
    good: Earlier
    findings: tuple[Finding, ...]
    """All that it was found to break, and was accepted for."""
    new: tuple[Finding, ...]
    """Those of them that are being accepted now."""
    due: tuple[Doubt, ...] = ()
    """The doubts about outcomes that are being accepted with it."""

    @property
    def notes(self) -> tuple[str, ...]:
        findings = (*(each for doubt in self.due for each in doubt.findings), *self.findings)
        accepted = (f"Accepted as a real change: {each.title}." for each in findings)
        return (*accepted, *self.good.changes.notes)

    @property
    def accepted(self) -> list[tuple[Sequence[Finding], Extract]]:
        """What is being accepted now, each with the extract that showed it."""
        extracts = {each.month: each.extract for each in (*self.applicant.earlier, self.good)}
        found = [(self.new, self.good.month), *((each.findings, each.month) for each in self.due)]
        return [(each, extracts[month]) for each, month in found if each and month in extracts]


def check(applicant: Applicant, broken: Sequence[Finding]) -> Checked:
    """Adds the differences from earlier months to what broke the suite, and refuses what stands."""
    workspace, schema = applicant.catalog.workspace, applicant.catalog.schema
    month, extract, outcome = applicant.month, applicant.extract, workspace.settings.outcome
    changes = compare_months(extract, month, applicant.earlier, schema, outcome)
    found = (*broken, *changes.findings)
    # A future flag is unknown at this month's end, so it has no say in this month.
    future = outcome.source == "future_flag"
    later = tuple(f for f in found if future and f.acceptable and f.column == schema.label)
    renames, unclear = applicant.renaming
    found = (*rename_findings(renames), *unclear, *(each for each in found if each not in later))
    new = unwaived(workspace, month, intake.features_digest(extract, schema), found)
    if standing := [each for each in new if not (applicant.accept and each.acceptable)]:
        raise Refusal(applicant.file.name, standing)
    good = Earlier(month, extract, changes.model_copy(update={"doubts": later}))
    return Checked(applicant, good, found, new)


def with_timeline(checked: Checked) -> tuple[Checked, Timeline]:
    """`--accept` also settles the doubts about outcomes that fall due in the month."""
    applicant, month = checked.applicant, checked.good.month
    timeline = intake.timeline_of(applicant.catalog, month, [*applicant.earlier, checked.good])
    refusing = (each for each in timeline.doubts if each.due == month and each.findings)
    due = tuple(refusing) if applicant.accept else ()
    standing = tuple(each for each in timeline.doubts if each not in due)
    return replace(checked, due=due), replace(timeline, doubts=standing)


def take_in(checked: Checked) -> None:
    applicant, good = checked.applicant, checked.good
    catalog, file = applicant.catalog, applicant.file.name
    workspace, schema = catalog.workspace, catalog.schema
    if checked.new:
        content = intake.features_digest(good.extract, schema)
        waive(workspace, good.month, file, content, checked.new)
    if renames := applicant.renaming[0]:
        catalog.record_renames(good.month, renames)
        for month in intake.intake_months(workspace):  # They may have been refused for the same.
            intake.update_intake(workspace, month, refused=None)
    if applicant.given:
        catalog.adopt(applicant.given, good.month)
    notes, accepted = good.changes.notes, bool(checked.findings)
    page = validation_page(good.month, file, checked.findings, notes, accepted)
    write_text(workspace.validation_page(good.month), page)
    passed = Passed(
        parsed=Parsed.of(workspace, good.month, good.extract, schema),
        content=intake.content_of(good.extract, schema),
        schema_digest=digest_of(schema),
        context=intake.context_of(catalog, applicant.earlier),
        changes=good.changes,
    )
    intake.update_intake(workspace, good.month, passed=passed, refused=None)
    for doubt in checked.due:
        waive(workspace, doubt.month, doubt.file, doubt.content, doubt.findings)


def turn_away(applicant: Applicant, refusal: Refusal, lasting: bool) -> None:
    """A `lasting` refusal is held against the file in `incoming/` until something changes."""
    catalog, month, earlier = applicant.catalog, applicant.month, applicant.earlier
    passed, cause = intake.intake_of(catalog.workspace, month).passed, ""
    if lasting and not applicant.given:
        cause = intake.attempt_of(catalog, month, earlier)
        unchanged = intake.review(catalog, month, earlier).as_checked
        if passed and unchanged and passed.context != intake.context_of(catalog, earlier):
            passed = None  # It no longer fits the months before it, so it is no history either.
    setback = Setback(cause=cause, reason=str(refusal))
    intake.update_intake(catalog.workspace, month, refused=setback, passed=passed)
