"""The flows for one month: train and score, score alone, or plan again."""

from prefect import flow
from pydantic import SecretStr
from upath import UPath

from churn.months import parse_month
from churn.summary import Skipped, Summary
from churn.workspace.intake import good_ones
from churn.workspace.published import campaign_of, summaries, summary_of
from churn.workspace.states import require_unsealed
from churn.workspace.workspace import Workspace
from flows.month import build_month, decide, finish
from tasks.arrival import await_extract, fetch_extract, scheduled_month
from tasks.intake import validate_history
from tasks.job import Job
from tasks.notifying import notify, notify_crash, notifying_failure, open_or_notify
from tasks.opening import MonthText, holding, month_to_build, open_workspace
from tasks.planning import reopen_month
from tasks.tracking.runs import month_run
from tasks.training import required_champion


@flow(name="churn-monthly", persist_result=False, on_crashed=[notify_crash])
def monthly(
    month: MonthText | None = None,
    file: str | None = None,
    accept: bool = False,
    workspace: str | None = None,
    overrides: list[SecretStr] | None = None,
) -> Summary | Skipped:
    """Validates a month's extract, trains, scores every customer, and publishes the list.

    Args:
        month: YYYY-MM. If left out, the run waits for the month before its scheduled time.
        file: An extract to take in, in place of the one in `incoming/`.
        accept: Takes in a change that was refused.
    """
    return _one_month(open_or_notify(workspace, overrides), month, file, accept, training=True)


@flow(name="churn-score", persist_result=False, on_crashed=[notify_crash])
def score(
    month: MonthText | None = None,
    file: str | None = None,
    accept: bool = False,
    workspace: str | None = None,
    overrides: list[SecretStr] | None = None,
) -> Summary | Skipped:
    """Scores a month with the champion, without training. It takes what the monthly flow does."""
    return _one_month(open_or_notify(workspace, overrides), month, file, accept, training=False)


def _one_month(
    opened: Workspace, month: str | None, file: str | None, accept: bool, training: bool
) -> Summary | Skipped:
    source = UPath(file) if file else None
    due = None if month or file else scheduled_month(opened)
    with notifying_failure(opened, month or due):
        if not training:
            summary_of(opened, None)
        if due:
            await_extract(opened, due)
            opened = Workspace.open(opened.folder, opened.overrides)  # Days may have passed.
        if not source:
            month = fetch_extract(opened, month or due, accept)
        purpose = "a run" if training else "a scoring run"
        with holding(opened, purpose, source, month) as (setup, catalog):
            job = Job(setup, catalog, month_to_build(catalog, month, source))
            require_unsealed(catalog, job.month)
            if not training:
                required_champion(job)
            published = summaries(job.workspace)
            past = job.month < max(published, default="")
            campaign = campaign_of(job.workspace, published.get(job.month) if past else None)
            result = build_month(job, campaign, source, accept, training)
    notify(opened, result)
    return result


@flow(name="churn-plan", persist_result=False)
def plan(
    month: str | None = None, workspace: str | None = None, overrides: list[SecretStr] | None = None
) -> Summary:
    """Redoes an unsent month's list and report from its stored scores."""
    opened = open_workspace(workspace, overrides)
    month = summary_of(opened, month and parse_month(month)).month
    with holding(opened, "a new plan") as (setup, catalog):
        job = Job(setup, catalog, month)
        timeline, scoring = reopen_month(job, good_ones(validate_history(job)))
        with month_run(job.workspace, month) as run_id:
            summary = decide(job, timeline, scoring, job.settings.campaign, run_id)
        return finish(job, summary)
