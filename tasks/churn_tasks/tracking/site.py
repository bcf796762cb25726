"""The server of `churn ui`: MLflow's own, which also shows the overview and reports full size.

Run with the port and the id of the months' experiment. It rests on the names under which MLflow
reads its store and keeps a browser's choices, which a test in a browser checks.
"""

import json
import os
import sys

import uvicorn
from flask import Response, request
from mlflow.server import app
from mlflow.server.constants import ARTIFACT_ROOT_ENV_VAR, BACKEND_STORE_URI_ENV_VAR

from churn.store.restating import OVERVIEW, REPORT
from churn_tasks.tracking.links import MONTHS_VIEW


def serve(port: int, experiment: str) -> None:
    os.environ[BACKEND_STORE_URI_ENV_VAR] = os.environ["MLFLOW_BACKEND_STORE_URI"]
    os.environ[ARTIFACT_ROOT_ENV_VAR] = os.environ["MLFLOW_DEFAULT_ARTIFACT_ROOT"]
    script = _first_choices(experiment)

    @app.after_request
    def adjust(response: Response) -> Response:
        if response.status_code != 200:
            return response
        if request.path == "/get-artifact" and request.args.get("path") in (OVERVIEW, REPORT):
            response.headers["Content-Disposition"] = "inline"
            # As in MLflow's frame, the page's script has no access to MLflow.
            response.headers["Content-Security-Policy"] = "sandbox allow-scripts allow-modals"
        elif request.path == "/":
            response.direct_passthrough = False
            response.set_data(response.get_data(True).replace("<head>", f"<head>{script}", 1))
            response.headers["Cache-Control"] = "no-store"
        return response

    uvicorn.run("mlflow.server.fastapi_app:app", host="127.0.0.1", port=port, log_level="warning")


def _first_choices(experiment: str) -> str:
    """Once in each browser: no assistant, and the list with its profit columns.

    MLflow applies a saved view only on arrival, and forgets it when one comes back to the list.
    """
    choices = {
        "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": True,
        "mlflow.workflowType_v1": "machine_learning",
        f'MLflowLocalStorage-1.1-ExperimentPage-["{experiment}"]-ReactComponentState': MONTHS_VIEW,
    }
    done = f"churn.chosen.{experiment}"
    stored = {key: json.dumps(choice) for key, choice in (choices | {done: True}).items()}
    assign = f"Object.assign(localStorage, {json.dumps(stored)})"
    return f'<script>if (!localStorage["{done}"]) {assign};</script>'


if __name__ == "__main__":
    serve(int(sys.argv[1]), sys.argv[2])
