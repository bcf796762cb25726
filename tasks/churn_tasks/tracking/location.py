"""Where MLflow keeps a workspace's runs. Light to import."""

import os
from pathlib import Path
from urllib.parse import quote

from churn.store.credentials import without_credentials
from churn.store.workspace import Workspace


def team_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def team_server() -> bool:
    return (team_uri() or "").startswith("http")


def database(workspace: Workspace) -> Path:
    return workspace.folder / "mlflow" / "mlflow.db"


def artifacts_uri(workspace: Workspace) -> str:
    return (workspace.folder / "mlflow" / "artifacts").as_uri()


def tracking_uri(workspace: Workspace) -> str:
    return team_uri() or sqlite_uri(database(workspace))


def sqlite_uri(path: Path) -> str:
    return "sqlite:///" + path.as_posix().replace("%", quote("%")).replace("?", quote("?"))


def public_uri(workspace: Workspace) -> str:
    return without_credentials(uri) if (uri := team_uri()) else tracking_uri(workspace)
