"""One current MLflow run for each month."""

import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag
from upath import UPath

from churn.campaign.records import LedgerEntry
from churn.data.outcomes.sources import source_of
from churn.files import copy
from churn.months import Month, ordinal
from churn.report.words import description
from churn.store.published import summaries
from churn.store.workspace import Workspace
from churn_tasks.tracking import figures
from churn_tasks.tracking.client import client_of, experiment_of

if TYPE_CHECKING:
    from churn.services.reporting import MonthReport

NOTE = "mlflow.note.content"
VIEW = "months"
"""The saved view that lists each month once, with its profit."""
_SHOWN = (
    *(f"metrics.`{name}`" for name in ("expected_profit", "realised_profit", "targets")),
    "params.`evaluation`",  # It tells a snapshot's illustration from a promise.
)
_ABOUT = "Open a month to read its decision. Its `realised_profit` is added once it is known."


def monthly_experiment(workspace: Workspace) -> str:
    view = {
        "searchFilter": "tags.state = 'current'",
        "orderByKey": "tags.`mlflow.runName`",
        "orderByAsc": False,
        "selectedColumns": _SHOWN,
    }
    tags = {f"mlflow.sharedViewState.{VIEW}": json.dumps(view)}
    return experiment_of(workspace, workspace.settings.tracking.name, _ABOUT, tags)


@contextmanager
def month_run(workspace: Workspace, month: Month) -> Iterator[str]:
    """A run's id. It becomes the month's current run when `reconcile` finds it published."""
    client = client_of(workspace)
    tags = {"month": month, "state": "building", "workspace": workspace.create().id}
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
    points += [("trial_log_loss", trial.log_loss, trial.number) for trial in trials]
    points += [
        (f"ledger/{name}", value, ordinal(entry.month) - ordinal(summary.ledger[0].month) + 1)
        for entry in summary.ledger
        for name, value in figures.results(entry).items()
    ]
    parameters = figures.parameters(summary, training, workspace.settings)
    client.log_batch(
        run_id,
        [Metric(name, value, _now(), step) for name, value, step in points],
        [Param(name, str(value)) for name, value in parameters.items()],
        [RunTag(NOTE, description(summary))],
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
        for file in ("report.html", "deciles.csv"):
            copy(report.files[file], folder / file)
        rows = [trial.model_dump(exclude={"parameters"}) | trial.parameters for trial in trials]
        (folder / "trials.json").write_text(json.dumps(rows, indent=1))
        client.log_artifacts(run_id, name)


def reconcile(workspace: Workspace) -> None:
    """Makes the published months' runs current, with their results, and closes all others."""
    client, published = client_of(workspace), summaries(workspace)
    current = {summary.mlflow.run_id for summary in published.values()}
    results: dict[Month, LedgerEntry] = {
        entry.month: entry for summary in published.values() for entry in summary.ledger
    }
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
        else:
            found = figures.results(results[month]) if month in results else {}
            if news := {k: v for k, v in found.items() if run.data.metrics.get(k) != v}:
                client.log_batch(run_id, [Metric(k, v, _now(), 0) for k, v in news.items()])
            if state == "building":
                _mark(client, run_id, month, "current", "FINISHED")


def _runs(workspace: Workspace, state: str) -> list[Run]:
    """A workspace has a run a month, so one page of 1,000 holds them all."""
    query = f"tags.workspace = '{workspace.create().id}' and tags.state = '{state}'"
    return list(client_of(workspace).search_runs([monthly_experiment(workspace)], query))


def _mark(
    client: MlflowClient, run_id: str, month: Month, state: str, status: str | None = None
) -> None:
    if status:
        client.set_terminated(run_id, status)
    if state != "current":
        client.set_tag(run_id, "mlflow.runName", f"{month} ({state})")
    client.set_tag(run_id, "state", state)


def _now() -> int:
    return int(time.time() * 1000)
