"""The tasks that read and validate, with Great Expectations' suites."""

import logging
from collections.abc import Sequence

from upath import UPath

from churn.data.outcomes.timeline import Timeline
from churn.data.reading.extract import Extract
from churn.errors import Finding, Refusal
from churn.files import write_text
from churn.months import Month
from churn.services.admission import Checked
from churn.services.planning import Planned
from churn.services.validation import Validator, ValidMonth, write_refusal_page
from churn.store.catalog import Catalog
from churn.store.published import SCORES
from churn.store.workspace import Workspace
from churn_expectations.extracts import check_extract, learn_suite, relax
from churn_expectations.scores import check_scores, scores_suite
from churn_tasks.step import step
from churn_tasks.tracking import runs

logger = logging.getLogger("churn")


class SuiteValidator(Validator):
    """A workspace's first extract teaches the suite, and an accepted change relaxes it."""

    def check_suite(self, extract: Extract) -> Sequence[Finding]:
        return check_extract(self._suite(extract), extract, self.catalog.schema, self.catalog.pmap)

    def update_suite(self, checked: Checked) -> None:
        suite = self._suite(checked.good.extract)
        for findings, extract in checked.accepted:
            suite = relax(suite, findings, extract, self.catalog.schema)
        if checked.accepted or not self.workspace.suite("extract").exists():
            write_text(self.workspace.suite("extract"), suite)
        if not self.workspace.suite("scores").exists():
            write_text(self.workspace.suite("scores"), scores_suite())

    def report(self, month: Month, refusal: Refusal) -> None:
        report_refusal(self.workspace, month, refusal)

    def _suite(self, extract: Extract) -> str:
        stored = self.workspace.suite("extract")
        return (
            stored.read_text("utf-8")
            if stored.exists()
            else learn_suite(extract, self.catalog.contract_schema)
        )


def report_refusal(workspace: Workspace, month: Month, refusal: Refusal) -> None:
    """Leaves a page in the workspace, and a failed run in MLflow that only names the checks."""
    write_refusal_page(workspace, month, refusal)
    runs.log_refusal(workspace, month, [each.title for each in refusal.findings])
    logger.warning("%s is refused. See %s", month, workspace.validation_page(month))


@step
def read_extracts(validator: Validator, month: Month, file: UPath | None) -> None:
    validator.read(month, file)


@step
def validate_history(validator: Validator, month: Month) -> None:
    validator.history(month)


@step
def validate_extract(
    validator: Validator, month: Month, file: UPath | None, accept: bool, training: bool
) -> ValidMonth:
    return validator.month(month, file, accept, training)


@step
def validate_scores(catalog: Catalog, timeline: Timeline, planned: Planned) -> None:
    stored, customers = catalog.workspace.suite("scores"), timeline.extract.profile.rows
    suite = stored.read_text("utf-8") if stored.exists() else scores_suite()
    if findings := check_scores(suite, planned.files[SCORES], customers, catalog.pmap):
        raise Refusal(f"The file of scores for {timeline.month}", findings)
