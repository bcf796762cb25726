"""Addresses within MLflow, from its root, so that they hold wherever it is served."""

from churn_tasks.tracking.location import team_server

VIEW = "profit"
"""The name of the saved view that lists each month once, with its profit."""
MONTHS_VIEW = {
    "searchFilter": "tags.state = 'current'",
    "orderByKey": "tags.`mlflow.runName`",
    "orderByAsc": False,
    "selectedColumns": [
        # A snapshot has an `expected_profit`, as an illustration, and no promise.
        *(f"metrics.`{name}`" for name in ("promised_profit", "realised_profit", "targets")),
        *(f"tags.`{name}`" for name in ("sent", "status")),
    ],
}
_MODELS = "workflowType=machine_learning"


def months_page(experiment: str) -> str:
    return f"./#/experiments/{experiment}/runs?{_MODELS}&viewStateShareKey={VIEW}"


def run_page(experiment: str, run_id: str) -> str:
    return f"./#/experiments/{experiment}/runs/{run_id}?{_MODELS}"


def file_of(run_id: str, name: str) -> str:
    """`churn ui` shows a page full size here. Any other server offers it as a download."""
    return f"./get-artifact?path={name}&run_uuid={run_id}"


def largest_view(experiment: str, run_id: str, name: str) -> str:
    if not team_server():
        return file_of(run_id, name)
    return f"./#/experiments/{experiment}/runs/{run_id}/artifacts/{name}?{_MODELS}"


def markdown(text: str, experiment: str, run_id: str, name: str) -> str:
    link = f"**[{text}]({largest_view(experiment, run_id, name)})**"
    download = f" ([download it]({file_of(run_id, name)}) to read it full size)"
    return link + download if team_server() else link
