"""Checking a month's extract and the ones before it, and reporting what is refused."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from upath import UPath

from churn.data.contract.changes import AcceptedExtract
from churn.data.outcomes.known import gaps, notes_on_outcomes, training_refusal
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.extract import Extract
from churn.errors import Finding, Refusal
from churn.files import write_text
from churn.months import Month
from churn.report.validation import validation_page
from churn.services import admission
from churn.services.acceptance import accept_faults
from churn.services.admission import Checked, Submission
from churn.services.history import Review, accepted_extracts, review
from churn.services.setup import Setup
from churn.store.catalog import Catalog
from churn.store.workspace import Workspace
from churn.training.plausibility import refuses_only_the_model


@dataclass(frozen=True)
class ValidMonth:
    timeline: Timeline
    earlier: Sequence[AcceptedExtract]
    notes: tuple[str, ...]
    """Ordinary changes in its extract."""
    warnings: tuple[str, ...]


class Validator:
    """Applies the contract. The tasks' subclass adds Great Expectations and MLflow."""

    def __init__(self, setup: Setup, catalog: Catalog) -> None:
        self.setup, self.catalog, self.workspace = setup, catalog, catalog.workspace

    def read(self, month: Month, file: UPath | None) -> None:
        """Parses what is new into typed Parquet. Validation deals with what cannot be read."""
        months = [each for each in self.catalog.files if each < month]
        for each, path in [*((each, None) for each in months), (month, file)]:
            with suppress(Refusal):
                self.catalog.extract(each, path)

    def history(self, month: Month) -> dict[Month, Review]:
        """The months before. Any that is new or changed is checked, and if refused, left out."""
        reviewed: dict[Month, Review] = {}
        for each in [each for each in self.catalog.files if each < month]:
            earlier = accepted_extracts(reviewed)
            if not review(self.catalog, each, earlier).settled:
                with suppress(Refusal):
                    self._admit(self._check(Submission(self.catalog, each, earlier)))
            reviewed[each] = review(self.catalog, each, earlier)
        return reviewed

    def month(self, month: Month, file: UPath | None, accept: bool, training: bool) -> ValidMonth:
        """Admits the month's extract, which is `file` if one is given, or refuses it."""
        if accept:  # First, as the months before it may be waiting for the same.
            accept_faults(self.catalog, month)
        history = self.history(month)
        submission = Submission(self.catalog, month, accepted_extracts(history), file, accept)
        checked = self._check(submission)
        with self._recording(submission, lasting=False):
            checked, timeline = admission.with_timeline(checked)
            if training and (refusal := training_refusal(timeline, alone=bool(file))):
                raise refusal
        self._admit(checked)
        warnings = [
            f"The extract sent for {each} is refused, and was not used."
            for each, seen in history.items()
            if seen.refusal and not refuses_only_the_model(seen.refusal)
        ]
        warnings += gaps(timeline.within(self.workspace.settings.training))
        notes = (*checked.notes, *notes_on_outcomes(timeline), *self.catalog.notes)
        return ValidMonth(timeline, submission.earlier, notes, tuple(warnings))

    def check_suite(self, extract: Extract) -> Sequence[Finding]:
        return ()

    def update_suite(self, checked: Checked) -> None:
        """Called with each extract that is admitted."""

    def report(self, month: Month, refusal: Refusal) -> None:
        write_refusal_page(self.workspace, month, refusal)

    def _check(self, submission: Submission) -> Checked:
        with self._recording(submission, lasting=True):
            return admission.check(submission, self.check_suite(submission.extract))

    def _admit(self, checked: Checked) -> None:
        self.setup.store()
        self.update_suite(checked)
        admission.admit(checked)

    @contextmanager
    def _recording(self, submission: Submission, lasting: bool) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            admission.record_refusal(submission, refusal, lasting)
            self.report(submission.month, refusal)
            raise


def write_refusal_page(workspace: Workspace, month: Month, refusal: Refusal) -> None:
    page = validation_page(month, refusal.file, refusal.findings, (), accepted=False)
    write_text(workspace.validation_page(month), page)
