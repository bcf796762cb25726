"""What Prefect repeats, tried with the errors that the libraries really raise."""

import httpx
import pytest

from churn.errors import Refusal
from churn.warehouse.connection import connected
from churn_flows.cli.shared import loading_flows
from churn_tasks.step import step
from tests.servers import HOST, free_ports, stand_in

pytestmark = pytest.mark.filterwarnings("ignore:Logger .* without a flow run id")


def database(address, folder):
    connected("source", f"postgresql://churn@{address}/churn", folder).__enter__()


def mlflow(address, folder):
    from mlflow import MlflowClient

    MlflowClient(f"http://{address}").get_experiment("0")


def bucket(address, folder):
    import s3fs

    once = {"retries": {"total_max_attempts": 1}}
    store = s3fs.S3FileSystem(
        key="k", secret="s", endpoint_url=f"http://{address}", config_kwargs=once
    )
    store.retries = 1
    store.cat_file("churn/file")


def prefect(address, folder):
    httpx.get(f"http://{address}/api/health", trust_env=False)


def refused(address, folder):
    raise Refusal("2026-01.csv", [])


def absent_file(address, folder):
    (folder / "absent").read_text()


def absent_database(address, folder):
    connected("source", "sqlite:///absent.db", folder).__enter__()


@pytest.mark.parametrize(
    ("work", "attempts"),
    [
        *((each, 3) for each in (database, mlflow, bucket, prefect)),
        *((each, 1) for each in (refused, absent_file, absent_database)),
    ],
)
@pytest.mark.parametrize("in_prefect", [True, False])
def test_outages_are_retried_and_nothing_else(in_prefect, work, attempts, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setattr("churn_tasks.step.RETRY_SECONDS", (0.01, 0.01))
    closed, calls = f"{HOST}:{free_ports(1)[0]}", []

    @step
    def counted():
        calls.append(work)
        work(closed, tmp_path)

    if in_prefect:
        with loading_flows():
            from prefect import flow
        assert flow(lambda: counted())(return_state=True).is_failed()
    else:
        with pytest.raises(Exception):  # noqa: B017  Each library has its own.
            counted()
    assert len(calls) == attempts


def mlflow_artifact(address, folder):
    from mlflow.store.artifact.http_artifact_repo import HttpArtifactRepository

    (folder / "report.html").touch()
    uri = f"http://{address}/api/2.0/mlflow-artifacts/artifacts"
    HttpArtifactRepository(uri).log_artifact(str(folder / "report.html"))


@pytest.mark.parametrize(
    ("work", "server"),
    [(mlflow, "MLflow"), (mlflow_artifact, "MLflow"), (bucket, "The object store")],
)
@pytest.mark.parametrize(
    ("answer", "waits", "status"),
    [(401, False, 2), (403, False, 2), (400, False, 1), (500, True, 1), (503, True, 1)],
)
def test_a_servers_refusal_is_no_outage(work, server, answer, waits, status, tmp_path, monkeypatch):
    from churn_tasks.failures import explained, transient

    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    refusing = stand_in(lambda _: (answer, {}, b"Permission denied"))
    with refusing as running, pytest.raises(Exception) as failure:
        work(running.url.removeprefix("http://"), tmp_path)
    known = explained(failure.value)
    assert (transient(failure.value), known.status) == (waits, status)
    assert str(known).startswith(server)
