"""Writing the report, and publishing a month."""

from prefect.artifacts import create_markdown_artifact

from churn.evidence.deciles import decile_table
from churn.evidence.metrics import evaluate
from churn.evidence.records import Insights
from churn.outcomes.timeline import Timeline
from churn.report.page import render
from churn.report.words import description
from churn.scoring.stored import Scoring
from churn.summary import MlflowRun, Summary
from churn.training.stored import StoredModel
from churn.workspace.files import about_to_change, load, replacing, write_text
from churn.workspace.published import edited, keep_edit, publish, staged_digests, sweep
from churn.workspace.workspace import Workspace
from tasks.cluster import workers
from tasks.job import Job
from tasks.planning import Planned
from tasks.step import step
from tasks.tracking import registry, runs
from tasks.tracking.location import public_uri


@step
def write_report(
    job: Job, timeline: Timeline, scoring: Scoring, planned: Planned, run_id: str
) -> Summary:
    """Stages the report and the decile table, and leaves the charts in the build."""
    workspace, card, economics = job.workspace, scoring.model, planned.plan.economics
    stored = StoredModel(workspace.build(card.build))
    training, heldout = stored.training, stored.evidence.heldout
    if card.trained:  # The verdict's profits are restated on the terms that the list is planned on.
        new = StoredModel(workspace.build(card.trained))
        verdict = new.evidence.verdict(new.training.base_rate, economics)
        card = card.model_copy(update={"verdict": verdict})
    insights = load(workspace.build(scoring.build) / "insights.json", Insights)
    summary = Summary(
        month=job.month,
        customers=timeline.extract.profile.rows,
        active=scoring.active,
        outcome=timeline.outcome,
        data=scoring.data,
        evaluation=evaluate(heldout, training.kind, training.heldout_months, economics),
        model=card,
        campaign=planned.plan,
        sent=planned.sent,
        ledger=planned.ledger,
        mlflow=MlflowRun(tracking_uri=public_uri(workspace), run_id=run_id),
        seconds=job.seconds,
        cluster_workers=workers(job.spread),
        warnings=(*scoring.warnings, *(each.sentence for each in insights.drift if each.flagged)),
        fingerprint=scoring.fingerprint,
        proposal=planned.proposal,
        scoring=scoring.build,
    )
    report, staged = render(summary, heldout, insights, training.recipe), job.build / "staged"
    write_text(staged / "report.html", report.html)
    write_text(
        staged / "deciles.csv", decile_table(heldout, economics).round(4).to_csv(index=False)
    )
    for name, image in report.charts.items():
        with replacing(job.build / "charts" / name) as draft:
            draft.write_bytes(image)
    # Now, so that the summary can say so. Publishing looks again, for edits made meanwhile.
    kept = [keep_edit(workspace, job.month, name) for name in edited(workspace, job.month, staged)]
    files = staged_digests(workspace, job.month, staged)
    return summary.model_copy(update={"files": files, "warnings": (*summary.warnings, *kept)})


@step
def track_month(job: Job, summary: Summary) -> None:
    training = StoredModel(
        job.workspace.build(summary.model.trained or summary.model.build)
    ).training
    runs.log_month(job.workspace, summary, training, job.build)


@step
def publish_month(job: Job, summary: Summary) -> None:
    publish(job.workspace, summary, job.build / "staged")


@step
def announce(summary: Summary) -> None:
    create_markdown_artifact(description(summary), f"churn-{summary.month}", summary.month)


@step
def tidy(workspace: Workspace) -> None:
    """Brings MLflow into line with the published months, and deletes what nothing rests on."""
    about_to_change(workspace.state)
    runs.reconcile(workspace)
    registry.point_alias(workspace)
    sweep(workspace)
