"""The steps of a backtest. They write only to `backtest/` and to its own experiment."""

import time

from mlflow.entities import Metric, Param

from churn.campaign.backtest_records import Backtest
from churn.files import save, write_text
from churn.money import in_currency
from churn.months import Month
from churn.report import backtest as report
from churn.report.words import escaped
from churn.services.backtest import Replay
from churn.store.backtests import backtest_figures, backtest_page
from churn.store.workspace import Workspace
from churn_tasks.progress import progress_bar
from churn_tasks.step import step
from churn_tasks.tracking import links
from churn_tasks.tracking.client import client_of, experiment_of
from churn_tasks.tracking.location import public_uri
from churn_tasks.tracking.runs import NOTE

_ABOUT = "One run for each `churn backtest`: what the lists of past months would have earned."


@step
def replay_month(replay: Replay, month: Month) -> None:
    with progress_bar(f"Tuning {month}") as progress:
        replay.test(month, progress)


@step
def publish_backtest(workspace: Workspace, backtest: Backtest) -> Backtest:
    page, path = report.page(backtest), backtest_page(workspace)
    run = {"tracking_uri": public_uri(workspace), "run_id": _track(workspace, backtest, page)}
    backtest = backtest.model_copy(update={"report": str(path), "mlflow": run})
    write_text(path, page.html)
    save(backtest_figures(workspace), backtest)
    return backtest


def _track(workspace: Workspace, backtest: Backtest, page: report.BacktestPage) -> str:
    client, now = client_of(workspace), int(time.time() * 1000)
    experiment = experiment_of(workspace, f"{workspace.settings.tracking.name}-backtest", _ABOUT)
    with in_currency(backtest.currency):
        more = [*report.findings(backtest), *report.cautions(backtest)]
        said = [f"**{report.headline(backtest)}.**", *map(escaped, more)]
    name = f"{backtest.months[0].month} to {backtest.months[-1].month}"
    run_id: str = client.create_run(experiment, run_name=name).info.run_id
    said.insert(1, links.markdown("Open the full report", experiment, run_id, "report.html"))
    client.set_tag(run_id, NOTE, "\n\n".join(said)[:8000])
    metrics = [Metric(key, value, now, 0) for key, value in backtest.total.model_dump().items()]
    terms = backtest.campaign.model_dump(exclude_none=True)
    client.log_batch(run_id, metrics, [Param(key, str(value)) for key, value in terms.items()])
    client.log_text(run_id, page.html, "report.html")
    for file, svg in page.charts.items():
        client.log_text(run_id, svg.decode(), f"charts/{file}")
    client.set_terminated(run_id)
    return run_id
