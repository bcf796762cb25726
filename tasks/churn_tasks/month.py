"""The tasks from a valid extract to a published month. Each is one service, and MLflow."""

from churn.data.outcomes.timeline import Timeline
from churn.files import about_to_change
from churn.services import planning, scoring, training
from churn.services.planning import Planned
from churn.services.reporting import MonthReport, report_month
from churn.store.catalog import Catalog
from churn.store.cleanup import remove_unused
from churn.store.publishing import publish
from churn.store.scorings import Scoring
from churn.store.workspace import Workspace
from churn.summary import Challenger, MlflowRun, ModelChoice, Skipped
from churn_tasks.progress import progress_bar
from churn_tasks.step import step
from churn_tasks.tracking import cards, registry, runs
from churn_tasks.tracking.location import public_uri

check_plausible = step(training.check_plausible)
choose_champion = step(training.choose_champion)
score_month = step(scoring.score_month)
find_insights = step(scoring.find_insights)
plan_month = step(planning.plan_month)
reopen_month = step(planning.reopen_month)
publish_month = step(publish)


@step
def train_challenger(catalog: Catalog, timeline: Timeline) -> Challenger | Skipped:
    with progress_bar(f"Tuning {timeline.month}") as progress:
        return training.train_challenger(catalog, timeline, progress)


@step
def register_and_choose(
    workspace: Workspace, timeline: Timeline, challenger: Challenger, run_id: str
) -> ModelChoice:
    version = registry.register(workspace, run_id, challenger)
    cards.attach_card(workspace, timeline, challenger, run_id, version)
    return training.choose_model(workspace, timeline, challenger, version)


@step
def write_report(
    catalog: Catalog, timeline: Timeline, scored: Scoring, planned: Planned, run_id: str
) -> MonthReport:
    run = MlflowRun(tracking_uri=public_uri(catalog.workspace), run_id=run_id)
    return report_month(catalog, timeline, scored, planned, run)


@step
def track_month(workspace: Workspace, report: MonthReport) -> None:
    runs.log_month(workspace, report)


@step
def clean_up(workspace: Workspace) -> None:
    """Brings MLflow into line with the published months, and deletes what nothing rests on."""
    about_to_change(workspace.state)
    runs.reconcile(workspace)
    registry.point_alias(workspace)
    remove_unused(workspace)
