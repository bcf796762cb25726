"""MLflow's pages for a workspace."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from churn.errors import ChurnError, UsageError
from churn.record import Record
from churn.store.workspace import Workspace
from churn_tasks.children import answers, free_address, tethered
from churn_tasks.tracking.location import (
    artifacts_uri,
    database,
    public_uri,
    team_uri,
    tracking_uri,
)


class Address(Record):
    url: str


@contextmanager
def mlflow_ui(workspace: Workspace, port: int) -> Iterator[tuple[str, Callable[[], object]]]:
    """The address of the list of months, and a function that waits for as long as it is served."""
    if (team_uri() or "").startswith("http"):
        yield public_uri(workspace).rstrip("/") + _months_page(workspace), lambda: None
        return
    if not team_uri() and not database(workspace).exists():
        raise UsageError(f"{workspace.folder} has no runs yet. Start with `churn run FILE`.")
    address = free_address(port)
    page = _months_page(workspace)  # First, or the server would migrate the database in place.
    words = ["server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    words += ["--no-serve-artifacts", "--default-artifact-root", artifacts_uri(workspace)]
    settings = {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(workspace),
        # These two serve language models, and cost a process each.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    with (
        tempfile.TemporaryFile("w+") as log,
        tethered("mlflow", words, settings, stdout=log, stderr=subprocess.STDOUT) as server,
    ):
        while not answers(f"{address}/health"):
            if server.poll() is not None:
                log.seek(0)
                raise ChurnError(f"MLflow did not start:\n{log.read()[-2000:]}")
            time.sleep(0.2)
        yield address + page, server.wait


def _months_page(workspace: Workspace) -> str:
    from churn_tasks.tracking.runs import VIEW, monthly_experiment

    query = f"workflowType=machine_learning&viewStateShareKey={VIEW}"
    return f"/#/experiments/{monthly_experiment(workspace)}/runs?{query}"
