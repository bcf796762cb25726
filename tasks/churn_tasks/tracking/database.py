"""A workspace's own MLflow database. No other module knows MLflow's tables or migrations.

pyproject.toml pins MLflow to the minor version with which this is tested. Light to import.
"""

import logging
import sqlite3
import tempfile
from contextlib import closing
from functools import cache
from importlib.metadata import version
from pathlib import Path

from churn.errors import ChurnError, UsageError
from churn.store.workspace import Workspace
from churn_tasks.failures import explained
from churn_tasks.tracking.location import artifacts_uri, database, sqlite_uri

logger = logging.getLogger("churn")

_ABSOLUTE_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def prepare(workspace: Workspace) -> None:
    """Creates the database, or brings it to the schema of the installed MLflow."""
    from filelock import FileLock

    path = database(workspace)
    if _revision(path) != _revisions()[0]:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):  # `churn ui` does not hold the workspace.
            _migrate(path)
    relocate(workspace)


def relocate(workspace: Workspace) -> None:
    """MLflow stores absolute paths. After a workspace is moved or copied, points them here."""
    if not database(workspace).exists():
        return
    try:
        with _connected(database(workspace)) as connection, connection:
            _point_at(connection, artifacts_uri(workspace))
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_READONLY:  # A reader may still look.
            raise


def _point_at(connection: sqlite3.Connection, here: str) -> None:
    if not _tables(connection) >= {table for table, _ in _ABSOLUTE_PATHS}:
        return
    elsewhere = connection.execute(
        "select distinct artifact_location from experiments "
        "where artifact_location like 'file:%/mlflow/artifacts' and artifact_location != ?",
        [here],
    )
    for (there,) in elsewhere.fetchall():
        for table, column in _ABSOLUTE_PATHS:
            connection.execute(
                f"update {table} set {column} = :here || substr({column}, length(:there) + 1) "
                f"where substr({column}, 1, length(:there)) = :there",
                {"here": here, "there": there},
            )


def _migrate(path: Path) -> None:
    """On a copy: MLflow's migrations are no transaction, and a half-done one cannot be opened."""
    import mlflow.db

    found, mlflow_version = _revision(path), version("mlflow")
    if found == _revisions()[0]:
        return
    if found and found not in _revisions():
        raise UsageError(
            f"{path} was written by a newer MLflow than the installed {mlflow_version}. Install "
            "the release of this program that last ran here, or move the folder mlflow/ away and "
            "use `churn backfill --force`."
        )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft = Path(folder, path.name)
        if found:
            logger.info("Migrating %s to MLflow %s.", path, mlflow_version)
            _copy(path, draft)
        try:
            mlflow.db.commands(["upgrade", sqlite_uri(draft)], standalone_mode=False)
        except Exception as error:
            said = str(error).partition("\n")[0]
            raise explained(error) or ChurnError(
                f"MLflow {mlflow_version} could not migrate {path}, which is unchanged ({said}). "
                "Go back to the MLflow that wrote it, or move the folder mlflow/ away and use "
                "`churn backfill --force`."
            ) from error
        if path.exists() and path.stat().st_size:
            _copy(path, path.with_stem(f"mlflow-{found}"))
        _copy(draft, path)


def _copy(source: Path, target: Path) -> None:
    """In one transaction, so that neither a kill nor another reader meets half of it."""
    with _connected(source) as reader, _connected(target) as writer:
        reader.backup(writer)


@cache
def _revisions() -> list[str]:
    """Those that the installed MLflow knows, newest first."""
    import mlflow.store.db_migrations
    import mlflow.store.tracking.sqlalchemy_store  # `mlflow db upgrade` needs its tables declared.
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(mlflow.store.db_migrations.__path__[0])
    return [each.revision for each in scripts.walk_revisions()]


def _revision(path: Path) -> str | None:
    if not path.exists():
        return None
    with _connected(path) as connection:
        if "alembic_version" not in _tables(connection):
            return None
        (found,) = connection.execute("select max(version_num) from alembic_version").fetchone()
    return found and str(found)


def _tables(connection: sqlite3.Connection) -> set[str]:
    return {name for (name,) in connection.execute("select name from sqlite_master")}


def _connected(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path, timeout=60))
