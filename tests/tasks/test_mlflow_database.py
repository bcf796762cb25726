"""A workspace's MLflow database, across releases of MLflow."""

import shutil
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from churn.errors import ChurnError, UsageError
from churn.store.workspace import Workspace
from churn_tasks.tracking.client import client_of, experiment_of
from churn_tasks.tracking.location import database

OLDER = "4465047574b1"
"""The schema of MLflow 2.17."""


def ask(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.fixture(scope="module")
def older_database(tmp_path_factory):
    from alembic import command
    from mlflow.store.db.utils import InitialBase, _get_alembic_config

    path = tmp_path_factory.mktemp("older") / "mlflow.db"
    InitialBase.metadata.create_all(sa.create_engine(f"sqlite:///{path}"))
    command.upgrade(_get_alembic_config(f"sqlite:///{path}"), OLDER)
    ask(
        path,
        "insert into experiments (experiment_id, name, artifact_location, lifecycle_stage) "
        "values (1, 'churn', 'file:///before/mlflow/artifacts', 'active')",
    )
    return path


@pytest.fixture
def workspace(older_database, tmp_path):
    (tmp_path / "mlflow").mkdir()
    shutil.copy(older_database, tmp_path / "mlflow")
    return Workspace.open(tmp_path)


def test_an_older_database_is_migrated_with_all_that_it_held(workspace, tmp_path):
    assert experiment_of(workspace, "churn", "") == "1"
    run = client_of(workspace).create_run("1")
    assert run.info.artifact_uri.startswith((tmp_path / "mlflow" / "artifacts").as_uri())
    kept = tmp_path / "mlflow" / f"mlflow-{OLDER}.db"
    assert ask(kept, "select * from alembic_version") == [(OLDER,)]


def test_a_migration_that_fails_half_way_changes_nothing(workspace):
    ask(database(workspace), "create table webhooks (in_the_way)")  # A later one creates it.
    before = database(workspace).read_bytes()
    with pytest.raises(ChurnError, match="could not migrate"):
        client_of(workspace)
    assert database(workspace).read_bytes() == before


def test_a_newer_database_is_left_alone_and_named(workspace):
    ask(database(workspace), "update alembic_version set version_num = 'from_later'")
    before = database(workspace).read_bytes()
    with pytest.raises(UsageError, match="newer MLflow"):
        client_of(workspace)
    assert database(workspace).read_bytes() == before


def test_a_damaged_database_is_named(churn):
    (churn.folder / "mlflow").mkdir(parents=True)
    (churn.folder / "mlflow" / "mlflow.db").write_text("Not a database. " * 100)
    assert "MLflow's database is damaged" in churn.fails(1, "ui", "--no-browser")
