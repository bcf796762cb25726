"""A month without Prefect, MLflow or Great Expectations, by the same steps as the flow's."""

from upath import UPath

from churn.months import Month, MonthRange
from churn.services.catalogs import catalog_to_build
from churn.services.planning import plan_month
from churn.services.reporting import report_month
from churn.services.request import campaign_for, month_to_build
from churn.services.scoring import find_insights, score_month
from churn.services.setup import set_up
from churn.services.training import check_plausible, choose_champion, choose_model, train_challenger
from churn.services.validation import Validator
from churn.store.lock import locked
from churn.store.published import summaries
from churn.store.publishing import publish
from churn.store.workspace import Workspace
from churn.summary import MlflowRun, Skipped, Summary


def run_locally(
    opened: Workspace,
    file: UPath | None = None,
    month: Month | None = None,
    accept: bool = False,
    training: bool = True,
) -> Summary | Skipped:
    """Without `training` the champion scores the month, as in `churn score`."""
    setup = set_up(opened, [file] if file else [])
    with locked(setup.workspace, "a run"):
        catalog = catalog_to_build(setup, file, MonthRange.of(month), accept)
        workspace, file = catalog.workspace, catalog.given
        validator, month = Validator(setup, catalog), month_to_build(catalog, month, file)
        valid = validator.month(month, file, accept, training)
        if training:
            challenger = train_challenger(catalog, valid.timeline)
            if isinstance(challenger, Skipped):
                return challenger
            valid = check_plausible(validator, valid, challenger, accept)
            version = str(len(summaries(workspace)) + 1)
            choice = choose_model(workspace, valid.timeline, challenger, version)
        else:
            choice = choose_champion(workspace, valid.timeline)
        scoring = score_month(catalog, valid, choice)
        find_insights(workspace, valid.timeline, scoring)
        planned = plan_month(catalog, valid.timeline, scoring, campaign_for(workspace, month))
        untracked = MlflowRun(tracking_uri="", run_id="")
        report = report_month(catalog, valid.timeline, scoring, planned, untracked)
        publish(workspace, report.summary, report.files)
    return report.summary
