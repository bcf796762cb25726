"""The steps of one month, which every flow shares."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from upath import UPath

from churn.data.outcomes.timeline import Timeline
from churn.months import Month
from churn.services.validation import Validator
from churn.settings import Campaign
from churn.store.catalog import Catalog
from churn.store.scorings import Scoring
from churn.summary import Skipped, Summary
from churn_tasks import month as tasks
from churn_tasks.artifacts import announce
from churn_tasks.tracking.runs import month_run
from churn_tasks.validating import read_extracts, validate_extract, validate_scores
from churn_tasks.warehouse import publish_table

logger = logging.getLogger("churn")


class Stopwatch:
    """The seconds that each stage took."""

    def __init__(self) -> None:
        self.seconds = dict.fromkeys(("read", "validate", "train", "score", "report"), 0.0)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] = round(self.seconds[stage] + time.perf_counter() - started, 3)


def build_month(
    validator: Validator,
    month: Month,
    campaign: Campaign,
    training: bool,
    file: UPath | None = None,
    accept: bool = False,
) -> Summary | Skipped:
    workspace, catalog, timed = validator.workspace, validator.catalog, Stopwatch()
    logger.info("Reading and validating %s", month)
    with timed("read"):
        read_extracts(validator, month, file)
    with timed("validate"):
        valid = validate_extract(validator, month, file, accept, training)
    with timed("train"):
        challenger = tasks.train_challenger(catalog, valid.timeline) if training else None
        if isinstance(challenger, Skipped):
            return challenger
        if challenger:
            valid = tasks.check_plausible(validator, valid, challenger, accept)
    with month_run(workspace, month) as run_id:
        with timed("train"):
            if challenger:
                choice = tasks.register_and_choose(workspace, valid.timeline, challenger, run_id)
            else:
                choice = tasks.choose_champion(workspace, valid.timeline)
        logger.info("Scoring %s customers", f"{valid.timeline.extract.profile.rows:,}")
        with timed("score"):
            scoring = tasks.score_month(catalog, valid, choice)
        with timed("report"):
            tasks.find_insights(workspace, valid.timeline, scoring)
        summary = plan_and_publish(catalog, valid.timeline, scoring, campaign, run_id, timed)
    tasks.clean_up(workspace)
    announce(workspace, summary)
    return summary


def plan_again(validator: Validator, month: Month) -> Summary:
    """From the month's stored risks, with today's campaign settings."""
    workspace, campaign = validator.workspace, validator.workspace.settings.campaign
    timeline, scoring = tasks.reopen_month(validator, month)
    with month_run(workspace, month) as run_id:
        summary = plan_and_publish(
            validator.catalog, timeline, scoring, campaign, run_id, Stopwatch()
        )
    tasks.clean_up(workspace)
    announce(workspace, summary)
    return summary


def plan_and_publish(
    catalog: Catalog,
    timeline: Timeline,
    scoring: Scoring,
    campaign: Campaign,
    run_id: str,
    timed: Stopwatch,
) -> Summary:
    """No published file changes until the last step."""
    workspace = catalog.workspace
    with timed("report"):
        planned = tasks.plan_month(catalog, timeline, scoring, campaign)
        validate_scores(catalog, timeline, planned)
        report = tasks.write_report(catalog, timeline, scoring, planned, run_id)
        tasks.track_month(workspace, report)
    summary = report.summary.model_copy(update={"seconds": timed.seconds})
    if table := workspace.settings.publish.table:
        publish_table(workspace, table, report)
    tasks.publish_month(workspace, summary, report.files)
    return summary
