"""A workspace's MLflow client and experiments."""

import os
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from churn.store.credentials import without_credentials
from churn.store.workspace import Workspace
from churn_tasks.tracking.database import prepare
from churn_tasks.tracking.location import artifacts_uri, team_uri, tracking_uri


def client_of(workspace: Workspace) -> MlflowClient:
    if not team_uri():
        prepare(workspace)
    return _client(_login_moved_out(tracking_uri(workspace)))


def _login_moved_out(uri: str) -> str:
    """MLflow quotes a server's address in its errors, which Prefect then logs."""
    parts = urlsplit(uri)
    if parts.scheme not in ("http", "https") or parts.username is None:
        return uri
    os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(parts.username)
    os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(parts.password or "")
    return without_credentials(uri)


@cache
def _client(uri: str) -> MlflowClient:
    return MlflowClient(uri, registry_uri=uri)


def experiment_of(workspace: Workspace, name: str, note: str, tags: Mapping[str, str] = {}) -> str:
    client = client_of(workspace)
    if experiment := client.get_experiment_by_name(name):
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        for key in tags.keys() - experiment.tags.keys():
            client.set_experiment_tag(experiment.experiment_id, key, tags[key])
        return str(experiment.experiment_id)
    # The kind makes MLflow open the list of runs rather than its views for language models.
    tags = {
        "mlflow.experimentKind": "custom_model_development",
        "mlflow.note.content": note,
        **tags,
    }
    return client.create_experiment(name, None if team_uri() else artifacts_uri(workspace), tags)


def replace_page(workspace: Workspace, run: Run, name: str, html: bytes) -> None:
    """Not by `log_text`, which goes where the run's id first led, even in a workspace's copy."""
    store = get_artifact_repository(run.info.artifact_uri, client_of(workspace).tracking_uri)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(html)
        store.log_artifact(str(Path(folder, name)))


def workspace_id(workspace: Workspace) -> str:
    """What tells its runs from others'. `churn ui` asks without the lock: nothing is migrated."""
    return (workspace.identity() or workspace.create()).id
