"""The registered model, and its alias `champion`."""

import logging
import tempfile
from importlib.metadata import version
from pathlib import Path
from platform import python_version

import mlflow.pyfunc
from upath import UPath

from churn.files import copy
from churn.services.champions import champions_in
from churn.store.models import StoredModel
from churn.store.workspace import Workspace
from churn.summary import Challenger
from churn_tasks.tracking.client import client_of

ALIAS = "champion"
_NEEDS = ("mlflow", "numba", "numpy", "pandas", "pyarrow", "pydantic")
_ABOUT = (
    "The chance that a customer leaves. `predict` takes the extract's own columns and, for a "
    "model that reads history, the earlier months' rows with a column `month`. Load it in an "
    "environment where the `churn` command is installed."
)

logger = logging.getLogger("churn")


def register(workspace: Workspace, run_id: str, challenger: Challenger) -> str:
    """Logs the model as JSON and LightGBM text, and gives its version."""
    client, name = client_of(workspace), workspace.settings.tracking.name
    stored, verdict = StoredModel(workspace, challenger.build), challenger.verdict.sentence
    python, pins = f"python={python_version()}", [f"{each}=={version(each)}" for each in _NEEDS]
    with tempfile.TemporaryDirectory() as folder:
        data, saved = Path(folder, "model.json"), Path(folder, "model")
        copy(stored.file, UPath(data))
        mlflow.pyfunc.save_model(
            saved,
            loader_module="churn.scoring.registered",
            data_path=str(data),
            # Given `pip_requirements`, MLflow warns wherever pip is absent, as it is under uv.
            conda_env={"channels": ["conda-forge"], "dependencies": [python, "pip", {"pip": pins}]},
        )
        client.log_artifacts(run_id, str(saved), "model")
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name, description=_ABOUT)
    source = f"{client.get_run(run_id).info.artifact_uri}/model"
    tags = {"month": stored.training.month, "build": stored.build}
    return str(client.create_model_version(name, source, run_id, tags, description=verdict).version)


def point_alias(workspace: Workspace) -> None:
    """At the newest month's champion, so that building an old month never moves it backwards."""
    client, models = client_of(workspace), champions_in(workspace)
    name = workspace.settings.tracking.name
    if not models:
        if client.search_registered_models(f"name = '{name}'"):
            client.delete_registered_model_alias(name, ALIAS)
        return
    champion = models[max(models)]
    versions = client.search_model_versions(f"name = '{name}' and tags.build = '{champion.build}'")
    if champion.version in [str(each.version) for each in versions]:
        client.set_registered_model_alias(name, ALIAS, champion.version)
    else:
        logger.warning("This MLflow does not hold the champion. `churn backfill --force` adds it.")
