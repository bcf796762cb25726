"""The overview's copy in MLflow.

Its run has an experiment of its own, so that the list of months holds only months.
"""

from base64 import b64encode
from collections.abc import Mapping

from mlflow.entities import Run

from churn.files import read_if_there
from churn.formats import month_name
from churn.months import Month
from churn.report.overview import Links
from churn.services.overview import overview
from churn.services.status import Status
from churn.store.published import place_of
from churn.store.restating import OVERVIEW, REPORT
from churn.store.workspace import Workspace
from churn.summary import Summary
from churn_tasks.tracking import links
from churn_tasks.tracking.client import client_of, experiment_of, replace_page, workspace_id
from churn_tasks.tracking.location import team_server
from churn_tasks.tracking.runs import ABOUT, NOTE, monthly_experiment

_EMBEDDED = 12
"""The newest reports that a team's copy holds within itself."""


def overview_run(workspace: Workspace) -> Run | None:
    query = f"tags.workspace = '{workspace_id(workspace)}'"
    return next(iter(client_of(workspace).search_runs([_experiment(workspace)], query)), None)


def log_overview(workspace: Workspace, status: Status, published: Mapping[Month, Summary]) -> Run:
    """Replaces the page in the one run, so that its address lasts."""
    client, months = client_of(workspace), monthly_experiment(workspace)
    run = overview_run(workspace) or client.create_run(
        _experiment(workspace), tags={"workspace": workspace_id(workspace)}, run_name="Overview"
    )
    run_id, runs = run.info.run_id, {m: each.mlflow.run_id for m, each in published.items()}
    reports = _embedded(workspace, [*runs][-_EMBEDDED:]) if team_server() else {}
    found = {
        month: Links(
            reports.get(month) or links.file_of(each, REPORT), links.run_page(months, each)
        )
        for month, each in runs.items()
    }
    page = overview(status, published, found, links.months_page(months))
    replace_page(workspace, run, OVERVIEW, page.encode())
    link = links.markdown("Open the overview", run.info.experiment_id, run_id, OVERVIEW)
    listed = [
        f"- {month_name(month)}: [report]({links.largest_view(months, each, REPORT)}), "
        f"[run]({found[month].run})"
        for month, each in [*runs.items()][:-25:-1]  # A tag holds no more.
    ]
    note = [f"{link}, or [the list of months]({links.months_page(months)}).", "", *listed]
    client.set_tag(run_id, NOTE, "\n".join(note))
    client.set_terminated(run_id)
    _link_from_experiment(workspace, months, link)
    return run


def _experiment(workspace: Workspace) -> str:
    name = f"{workspace.settings.tracking.name}-overview"
    return experiment_of(workspace, name, "The overview of all months.")


def _embedded(workspace: Workspace, months: list[Month]) -> dict[Month, str]:
    """MLflow's frame can follow no other kind of link."""
    reports = {month: read_if_there(place_of(workspace, month, REPORT)) for month in months}
    start = "data:text/html;base64,"
    return {month: start + b64encode(html).decode() for month, html in reports.items() if html}


def _link_from_experiment(workspace: Workspace, experiment: str, link: str) -> None:
    """On the note's first line. What people have written below it stays."""
    client = client_of(workspace)
    before = client.get_experiment(experiment).tags.get(NOTE, ABOUT)
    rest = before.partition("\n\n")[2] if before.startswith(link.partition("(")[0]) else before
    if (note := f"{link}\n\n{rest}") != before:
        client.set_experiment_tag(experiment, NOTE, note)
