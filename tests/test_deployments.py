"""The files in deployments/, parsed. No container is run."""

import re
from pathlib import Path

import pytest
import yaml

from churn.errors import UsageError
from churn.settings import Settings
from churn.store.credentials import by_environment
from churn_flows.cli.shared import loading_flows

FOLDER = Path(__file__).parents[1] / "deployments"
SERVICES = yaml.safe_load((FOLDER / "compose.yaml").read_text())["services"]


@pytest.fixture
def source():
    with loading_flows():
        from churn_flows import deployments
    return deployments


def test_prefect_yaml_is_what_deploy_registers(source):
    written = yaml.safe_load((FOLDER / "prefect.yaml").read_text())["deployments"]
    parameters = {"workspace": "{{ $CHURN_WORKSPACE }}", "overrides": []}
    assert [{"schedules": [], **each} for each in written] == [
        {
            "name": each.name,
            "entrypoint": each.entrypoint,
            "parameters": each.parameters,
            "work_pool": {"name": each.work_pool_name, "job_variables": each.job_variables},
            "schedules": [
                s.schedule.model_dump(include={"cron", "timezone"}) for s in each.schedules or ()
            ],
        }
        for each in source.deployments(Settings(), "churn", parameters)
    ]


@pytest.mark.parametrize(
    "override",
    [
        "source.url=postgresql://me:hunter2@db/x",
        "publish.url=postgresql://me@db/x?password=hunter2",
        "source.url=mssql+pyodbc:///?odbc_connect=UID%3Dme%3BPWD%3Dhunter2",
        " schedule.webhook =https://chat.example/hunter2",
    ],
)
def test_a_deployment_stores_no_credential(source, override):
    with pytest.raises(UsageError, match="holds a credential") as refusal:
        source.deploy(Settings(), None, [override], "churn")
    assert "hunter2" not in str(refusal.value)


def test_settings_without_a_credential_are_carried_as_they_are():
    plain = ["storage.url=s3://keys/secret", "source.url=postgresql://me@db:5432/x"]
    plain += ["publish.url=secret:scores", "cluster.address=tcp://dask:8786"]
    plain += ["source.query=select * from t where key=:month"]
    assert by_environment(plain) == (plain, {})


def test_the_image_is_pinned_and_does_not_run_as_root():
    text = (FOLDER / "Dockerfile").read_text()
    assert int(re.findall(r"^USER (.*)", text.rpartition("\nFROM ")[2], re.M)[-1]) > 0
    assert '-c requirements.txt ".[cluster]"' in text
    assert not [name for name, service in SERVICES.items() if "user" in service]


def test_the_stack_listens_on_loopback_alone():
    ports = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert set(ports) == {"prefect", "mlflow", "seaweedfs"}
    assert all(port.startswith("127.0.0.1:") for each in ports.values() for port in each)
    assert not [name for name, service in SERVICES.items() if "network_mode" in service]


def test_the_stack_has_no_default_password():
    variables = [pair for each in SERVICES.values() for pair in each.get("environment", {}).items()]
    secrets = [value for name, value in variables if re.search("PASSWORD|KEY|AUTH", name)]
    assert secrets and all(re.fullmatch(r"(churn:)?\$\{\w+:\?.*\}", each) for each in secrets)
    assert not [value for _, value in variables if re.search(r"://[^/]*:[^/]*@", value or "")]


def test_every_worker_is_told_to_reuse_memory_as_a_local_one_is():
    from churn_tasks.dask.connection import WORKER_ENVIRONMENT

    manual = (FOLDER.parent / "docs" / "operations.md").read_text()
    assert WORKER_ENVIRONMENT.items() <= SERVICES["dask-worker"]["environment"].items()
    assert " ".join(map("=".join, WORKER_ENVIRONMENT.items())) in manual


def test_dask_limits_a_workers_memory_before_its_container_does():
    worker = SERVICES["dask-worker"]
    (own,) = re.findall(r"--memory-limit (\d+)GiB", worker["command"])
    assert 2 < int(own) < int(worker["deploy"]["resources"]["limits"]["memory"].removesuffix("G"))
