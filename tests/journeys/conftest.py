import shutil

import pandas as pd
import pytest

from churn.simulation.company import Company, write_months
from tests.commands import Churn


def read(path):
    """A CSV file with every cell as it was typed."""
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def rewrite(path, change, target=None):
    change(read(path)).to_csv(target or path, index=False)
    return target or path


@pytest.fixture(scope="session")
def months(tmp_path_factory):
    """Five monthly extracts, 2025-01 to 2025-05."""
    folder = tmp_path_factory.mktemp("months")
    return {path.stem: path for path in write_months(Company(2_000), 5, folder)}


@pytest.fixture(scope="session")
def _backfilled(tmp_path_factory, months):
    churn = Churn(tmp_path_factory.mktemp("backfilled"))
    (churn.folder / "incoming").mkdir()
    for month in ("2025-01", "2025-02", "2025-03"):
        shutil.copy(months[month], churn.folder / "incoming")
    churn("backfill", "--set", "campaign.incentive=10", "--set", "campaign.save_rate=0.3")
    return churn


@pytest.fixture
def backfilled(_backfilled, tmp_path):
    """A copy of a workspace in which the first three of `months` are published."""
    return Churn(shutil.copytree(_backfilled.folder, tmp_path / "copy"))


def published_files(churn):
    """All but the overview, which also shows a refusal."""
    folders = [churn.folder / name for name in ("scores", "reports", "incoming", "expectations")]
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return {path: path.read_bytes() for path in files if path.name != "index.html"}


def mlflow_of(churn):
    from mlflow import MlflowClient

    uri = f"sqlite:///{churn.folder}/mlflow/mlflow.db"
    return MlflowClient(uri, registry_uri=uri)


def runs_of(churn):
    client = mlflow_of(churn)
    return client.search_runs([client.get_experiment_by_name("churn").experiment_id])


def champion_of(churn):
    import mlflow

    version = mlflow_of(churn).get_model_version_by_alias("churn", "champion")
    return str(version.version), mlflow.pyfunc.load_model(version.source)
