"""The steps of one month, which every flow shares."""

import logging

from upath import UPath

from churn.outcomes.known import gaps
from churn.outcomes.timeline import Timeline
from churn.scoring.stored import Scoring
from churn.settings import Campaign
from churn.summary import Skipped, Summary
from churn.training.plausibility import refuses_only_the_model
from churn.workspace.intake import good_ones
from tasks.intake import read_extracts, validate_extract, validate_history
from tasks.job import Job
from tasks.planning import plan_campaign, validate_scores
from tasks.publishing import announce, publish_month, tidy, track_month, write_report
from tasks.scoring import find_insights, score_customers
from tasks.tracking.runs import month_run
from tasks.training import judge_model, load_champion, train_model, validate_model
from tasks.warehouse import publish_table

logger = logging.getLogger("churn")


def build_month(
    job: Job,
    campaign: Campaign,
    file: UPath | None = None,
    accept: bool = False,
    training: bool = True,
) -> Summary | Skipped:
    logger.info("Reading and validating %s", job.month)
    with job.timing("read"):
        read_extracts(job, file)
    with job.timing("validate"):
        history = validate_history(job)
        timeline, notes = validate_extract(job, file, good_ones(history), accept, training)
    with job.timing("train"):
        if training and (skipped := train_model(job, timeline)):
            return skipped
        accepted = validate_model(job, timeline, good_ones(history), accept) if training else ()
    refused = [
        month
        for month, review in history.items()
        if review.refusal and not refuses_only_the_model(review.refusal)
    ]
    warnings = (
        *accepted,
        *(f"The extract sent for {month} is refused, and was not used." for month in refused),
        *gaps(timeline.within(job.settings.training)),
    )
    with month_run(job.workspace, job.month) as run_id:
        with job.timing("train"):
            choice = (
                judge_model(job, timeline, run_id) if training else load_champion(job, timeline)
            )
        logger.info("Scoring %s customers", f"{timeline.extract.profile.rows:,}")
        with job.timing("score"):
            scoring = score_customers(job, timeline, choice, notes, warnings)
        with job.timing("report"):
            find_insights(job, timeline, scoring)
        summary = decide(job, timeline, scoring, campaign, run_id)
    return finish(job, summary)


def decide(
    job: Job, timeline: Timeline, scoring: Scoring, campaign: Campaign, run_id: str
) -> Summary:
    """From stored risks to a published month. Nothing changes in the workspace until the end."""
    with job.timing("report"):
        planned = plan_campaign(job, timeline, scoring, campaign)
        validate_scores(job, timeline.extract.profile.rows)
        summary = write_report(job, timeline, scoring, planned, run_id)
        track_month(job, summary)
    summary = summary.model_copy(update={"seconds": dict(job.seconds)})
    if table := job.settings.publish.table:
        publish_table(job, table)
    publish_month(job, summary)
    return summary


def finish(job: Job, summary: Summary) -> Summary:
    tidy(job.workspace)
    announce(summary)
    return summary
