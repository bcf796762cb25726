"""Reading and validating extracts."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from upath import UPath

from churn.contract.changes import Earlier
from churn.errors import Refusal
from churn.months import Month
from churn.outcomes.known import notes_on_outcomes, unlearnable
from churn.outcomes.timeline import Timeline
from churn.report.validation import validation_page
from churn.workspace import admission, intake
from churn.workspace.admission import Applicant, Checked
from churn.workspace.files import write_text
from churn.workspace.workspace import Workspace
from expectations.extracts import check_extract, learn_suite, relax
from expectations.scores import scores_suite
from tasks.job import Job
from tasks.step import step
from tasks.tracking import runs

logger = logging.getLogger("churn")


@step
def read_extracts(job: Job, file: UPath | None) -> None:
    """Parses what is new into typed Parquet. Validation deals with what cannot be read."""
    months = [month for month in job.catalog.files if month < job.month]
    for month, path in [*((month, None) for month in months), (job.month, file)]:
        with suppress(Refusal):
            job.catalog.extract(month, path)


@step
def validate_history(job: Job) -> dict[Month, intake.Review]:
    """The months before. Any that is new or changed is checked, and if refused, left out."""
    reviewed: dict[Month, intake.Review] = {}
    for month in [each for each in job.catalog.files if each < job.month]:
        earlier = intake.good_ones(reviewed)
        if not intake.review(job.catalog, month, earlier).settled:
            with suppress(Refusal):
                _take_in(job, *_check(Applicant(job.catalog, month, earlier)))
        reviewed[month] = intake.review(job.catalog, month, earlier)
    return reviewed


@step
def validate_extract(
    job: Job, file: UPath | None, earlier: Sequence[Earlier], accept: bool, training: bool
) -> tuple[Timeline, tuple[str, ...]]:
    """What is known at the month's end, and the notes on its extract."""
    applicant = Applicant(job.catalog, job.month, earlier, file, accept)
    checked, suite = _check(applicant)
    with _reporting(applicant, lasting=False):
        checked, timeline = admission.with_timeline(checked)
        if training and (refusal := unlearnable(timeline, alone=bool(file))):
            raise refusal
    _take_in(job, checked, suite)
    return timeline, (*checked.notes, *notes_on_outcomes(timeline))


def _check(applicant: Applicant) -> tuple[Checked, str]:
    """Also gives the suite, which a workspace's first extract teaches."""
    catalog = applicant.catalog
    with _reporting(applicant, lasting=True):
        extract, stored = applicant.extract, catalog.workspace.suite("extract")
        suite = (
            stored.read_text("utf-8") if stored.exists() else learn_suite(extract, catalog.schema)
        )
        broken = check_extract(suite, extract, catalog.schema, catalog.spread)
        return admission.check(applicant, broken), suite


def _take_in(job: Job, checked: Checked, suite: str) -> None:
    job.setup.store()
    for findings, extract in checked.accepted:
        suite = relax(suite, findings, extract, job.catalog.schema)
    if checked.accepted or not job.workspace.suite("extract").exists():
        write_text(job.workspace.suite("extract"), suite)
    if not job.workspace.suite("scores").exists():
        write_text(job.workspace.suite("scores"), scores_suite())
    admission.take_in(checked)


@contextmanager
def _reporting(applicant: Applicant, lasting: bool) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        admission.turn_away(applicant, refusal, lasting)
        report_refusal(applicant.catalog.workspace, applicant.month, refusal)
        raise


def report_refusal(workspace: Workspace, month: Month, refusal: Refusal) -> None:
    """Leaves a page in the workspace, and a failed run in MLflow that only names the checks."""
    page = workspace.validation_page(month)
    write_text(page, validation_page(month, refusal.file, refusal.findings, (), accepted=False))
    runs.log_refusal(workspace, month, [each.title for each in refusal.findings])
    logger.warning("%s is refused. See %s", month, page)
