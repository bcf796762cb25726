"""MLflow's pages for a workspace."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import urljoin

from churn.errors import ChurnError, UsageError
from churn.record import Record
from churn.services.status import current
from churn.store.published import summaries
from churn.store.restating import OVERVIEW
from churn.store.workspace import Workspace
from churn_tasks.children import answers, free_address, tethered
from churn_tasks.tracking import links
from churn_tasks.tracking.location import (
    artifacts_uri,
    database,
    public_uri,
    team_server,
    team_uri,
    tracking_uri,
)


class Address(Record):
    url: str


@contextmanager
def mlflow_ui(workspace: Workspace, port: int) -> Iterator[tuple[str, Callable[[], object]]]:
    """The address of the overview, and a function that waits for as long as it is served."""
    if team_server():
        yield urljoin(public_uri(workspace).rstrip("/") + "/", _pages(workspace)[0]), lambda: None
        return
    if not team_uri() and not database(workspace).exists():
        raise UsageError(f"{workspace.folder} has no runs yet. Start with `churn run FILE`.")
    address = free_address(port)
    page, experiment = _pages(workspace)  # First, or the server would migrate the database itself.
    settings = {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(workspace),
        "MLFLOW_DEFAULT_ARTIFACT_ROOT": artifacts_uri(workspace),
        # These two serve language models.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    site, words = "churn_tasks.tracking.site", [str(port), experiment]
    with (
        tempfile.TemporaryFile("w+") as log,
        tethered(site, words, settings, stdout=log, stderr=subprocess.STDOUT) as server,
    ):
        while not answers(f"{address}/health"):
            if server.poll() is not None:
                log.seek(0)
                raise ChurnError(f"MLflow did not start:\n{log.read()[-2000:]}")
            time.sleep(0.2)
        yield urljoin(address, page), server.wait


def _pages(workspace: Workspace) -> tuple[str, str]:
    """The overview or, until a month is published, the list of runs; and the months' experiment."""
    from churn.services.restating import summaries_now
    from churn_tasks.tracking.overview import log_overview, overview_run
    from churn_tasks.tracking.runs import monthly_experiment, update_months

    experiment = monthly_experiment(workspace)
    if not summaries(workspace):
        return links.months_page(experiment), experiment
    if not (run := overview_run(workspace)):  # An earlier release published the months.
        status = current(workspace)
        published = summaries_now(workspace, status)
        update_months(workspace, status, published)
        run = log_overview(workspace, status, published)
    return links.largest_view(run.info.experiment_id, run.info.run_id, OVERVIEW), experiment
