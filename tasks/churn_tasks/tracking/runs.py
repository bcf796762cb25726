"""One current MLflow run for each month."""

import json
import math
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag
from upath import UPath

from churn.data.outcomes.sources import source_of
from churn.files import copy, read_if_there
from churn.months import Month
from churn.report.notices import Notice, after_rollback
from churn.report.words import description
from churn.services.overview import state_notice
from churn.services.status import Status
from churn.store.log import withdrawn
from churn.store.published import place_of, summaries
from churn.store.restating import REPORT
from churn.store.workspace import Workspace
from churn.summary import Summary
from churn_tasks.tracking import figures, links
from churn_tasks.tracking.client import client_of, experiment_of, replace_page, workspace_id
from churn_tasks.tracking.figures import Point
from churn_tasks.tracking.tuning import tuning_points

if TYPE_CHECKING:
    from churn.services.reporting import MonthReport

NOTE = "mlflow.note.content"
ABOUT = "Open a month to read its decision. Its `realised_profit` is added once it is known."


def monthly_experiment(workspace: Workspace) -> str:
    tags = {f"mlflow.sharedViewState.{links.VIEW}": json.dumps(links.MONTHS_VIEW)}
    return experiment_of(workspace, workspace.settings.tracking.name, ABOUT, tags)


@contextmanager
def month_run(workspace: Workspace, month: Month) -> Iterator[str]:
    """A run's id. It becomes the month's current run when `reconcile` finds it published."""
    client = client_of(workspace)
    tags = {"month": month, "state": "building", "workspace": workspace_id(workspace)}
    run_id = client.create_run(monthly_experiment(workspace), tags=tags, run_name=month).info.run_id
    try:
        yield run_id
    except Exception as error:
        with suppress(Exception):  # The server may be what failed; `reconcile` then closes it.
            note = f"This run failed with {type(error).__name__}, and published nothing."
            client.set_tag(run_id, NOTE, note)  # The message could quote a customer's data.
            _mark(client, run_id, month, "failed", "FAILED")
        raise


def log_refusal(workspace: Workspace, month: Month, checks: Sequence[str]) -> None:
    client = client_of(workspace)
    failed = "".join(f"\n- `{check.replace('`', '')}`" for check in checks[:20])
    note = (
        f"The extract of {month} was refused, and nothing was published. It failed:\n{failed}\n\n"
        f"The cause and the remedy are in the workspace, in `validation/{month}.html`."
    )
    with month_run(workspace, month) as run_id:
        client.set_tag(run_id, NOTE, note)
        _mark(client, run_id, month, "refused", "FAILED")


def log_month(workspace: Workspace, report: "MonthReport") -> None:
    from churn.store.models import StoredModel  # It is slow to import, and `churn ui` needs none.

    summary = report.summary
    client, run_id = client_of(workspace), summary.mlflow.run_id
    training = StoredModel(workspace, (summary.challenger or summary.model).build).training
    trials = training.recipe.trials if summary.challenger else ()
    points = [(name, value, 0) for name, value in figures.metrics(summary).items()]
    if summary.challenger:
        points += tuning_points(training.recipe, summary.challenger.verdict)
    points += figures.ledger_points(summary)
    parameters = figures.parameters(summary, training, workspace.settings)
    client.log_batch(
        run_id,
        _metrics(points),
        [Param(name, str(value)) for name, value in parameters.items()],
        [RunTag(*tag) for tag in _tags(summary, monthly_experiment(workspace)).items()],
    )
    place = "extracts" if source_of(summary.outcome).derived else "incoming"
    source = json.dumps({"uri": f"{place}/{summary.data.file}"})
    dataset = Dataset(summary.data.file, summary.data.digest[:32], "local", source)
    client.log_inputs(run_id, [DatasetInput(dataset)])
    with tempfile.TemporaryDirectory() as name:
        folder = UPath(name)
        (folder / "charts").mkdir()
        for file, image in report.charts.items():
            (folder / "charts" / file).write_bytes(image)
        for file in (REPORT, "deciles.csv"):
            copy(report.files[file], folder / file)
        rows = [trial.model_dump(exclude={"parameters"}) | trial.parameters for trial in trials]
        (folder / "trials.json").write_text(json.dumps(rows, indent=1))
        client.log_artifacts(run_id, name)


def reconcile(workspace: Workspace) -> None:
    """Makes the published months' runs current, and closes all others."""
    client, published = client_of(workspace), summaries(workspace)
    current = {summary.mlflow.run_id for summary in published.values()}
    for run in [*_runs(workspace, "current"), *_runs(workspace, "building")]:
        run_id, month, state = run.info.run_id, run.data.tags["month"], run.data.tags["state"]
        if run_id not in current and state == "building":
            _mark(client, run_id, month, "interrupted", "KILLED")
        elif run_id not in current:
            note = "**Superseded.** This month was built again; read its current run.\n\n"
            before = run.data.tags.get(NOTE, "").removeprefix(note)  # A kill may have come between.
            client.set_tag(run_id, NOTE, (note + before)[:8000])
            client.set_tag(run_id, "superseded", "true")
            _mark(client, run_id, month, "superseded")
        elif state == "building":
            _mark(client, run_id, month, "current", "FINISHED")


def update_months(workspace: Workspace, status: Status, published: Mapping[Month, Summary]) -> None:
    """Gives each month's run the state, the results and the report that the month has now."""
    client, runs = client_of(workspace), {r.info.run_id: r for r in _runs(workspace, "current")}
    states = {each.month: each for each in status.months}
    for entry in status.ledger:
        summary = published.get(entry.month)
        if not summary or not (run := runs.get(summary.mlflow.run_id)):
            continue
        state = states[entry.month]
        run_id, logged = run.info.run_id, run.data.metrics
        tags = _tags(summary, run.info.experiment_id, state_notice(state))
        tags |= {"status": state.full_state, "sent": str(entry.sent).lower()}
        # MLflow cannot delete a metric, so one that is no longer known becomes NaN.
        found = {name: math.nan for name in figures.RESULTS if name in logged}
        found |= figures.metrics(summary) | figures.results(entry)
        points = [(k, v, 0) for k, v in found.items() if str(logged.get(k)) != str(float(v))]
        if run.data.tags.get("report") != tags["report"]:
            points += _new_points(client, run_id, figures.ledger_points(summary))
            if html := read_if_there(place_of(workspace, entry.month, REPORT)):
                replace_page(workspace, run, REPORT, html)
        changed = [RunTag(k, v) for k, v in tags.items() if run.data.tags.get(k) != v]
        if points or changed:
            client.log_batch(run_id, _metrics(points), tags=changed)
    _describe_withdrawn(workspace)


def _tags(summary: Summary, experiment: str, state: Notice | None = None) -> dict[str, str]:
    link = links.markdown("Open the full report", experiment, summary.mlflow.run_id, REPORT)
    return {
        NOTE: description(summary, link, state),
        "report": summary.files.get(REPORT, ""),  # Its digest.
    }


def _new_points(client: MlflowClient, run_id: str, points: list[Point]) -> list[Point]:
    names = {name for name, _, _ in points}
    history = [each for name in names for each in client.get_metric_history(run_id, name)]
    logged = {(each.key, each.value, each.step) for each in history}
    return [point for point in points if point not in logged]


def _metrics(points: Sequence[Point]) -> list[Metric]:
    return [Metric(name, value, int(time.time() * 1000), step) for name, value, step in points]


def _describe_withdrawn(workspace: Workspace) -> None:
    """No version of a month that was rolled back reads as promoted."""
    client, name = client_of(workspace), workspace.settings.tracking.name
    for month in withdrawn(workspace):
        for each in client.search_model_versions(f"name = '{name}' and tags.month = '{month}'"):
            if each.description and (now := after_rollback(each.description)) != each.description:
                client.update_model_version(name, each.version, now)


def _runs(workspace: Workspace, state: str) -> list[Run]:
    """A workspace has a run a month, so one page of 1,000 holds them all."""
    query = f"tags.workspace = '{workspace_id(workspace)}' and tags.state = '{state}'"
    return list(client_of(workspace).search_runs([monthly_experiment(workspace)], query))


def _mark(
    client: MlflowClient, run_id: str, month: Month, state: str, status: str | None = None
) -> None:
    if status:
        client.set_terminated(run_id, status)
    if state != "current":
        client.set_tag(run_id, "mlflow.runName", f"{month} ({state})")
    client.set_tag(run_id, "state", state)
