"""The deployments, which `churn serve`, `churn deploy` and deployments/prefect.yaml all share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prefect import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import (
    FlowRunFilter,
    FlowRunFilterState,
    FlowRunFilterStateType,
    WorkPoolFilter,
    WorkPoolFilterName,
)
from prefect.client.schemas.objects import StateType
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron
from prefect.settings import get_current_settings
from prefect.states import Scheduled
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from churn.errors import UsageError
from churn.record import Record
from churn.settings import Settings
from churn.store.credentials import by_environment, without_credentials
from churn_flows.backfill import backfill
from churn_flows.monthly import monthly, score
from churn_tasks import ENVIRONMENT


class Deployed(Record):
    api_url: str
    work_pool: str
    deployments: tuple[str, ...]
    cron: str
    timezone: str
    url: str | None = None
    """Prefect's UI, where `churn serve` runs it."""


def deployments(
    settings: Settings, pool: str, parameters: dict[str, Any], command: str | None = None
) -> list[RunnerDeployment]:
    """No concurrency limit, as a killed run would keep its slot. The lock orders them."""
    schedule = Cron(settings.schedule.cron, timezone=settings.schedule.timezone)
    return [
        RunnerDeployment.from_flow(
            flow,
            settings.tracking.name,
            schedule=schedule if flow is monthly else None,
            parameters=parameters,
            work_pool_name=pool,
            job_variables={"env": ENVIRONMENT} | ({"command": command} if command else {}),
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for flow in (monthly, score, backfill)
    ]


def deploy(
    settings: Settings,
    folder: Path | None,
    overrides: Sequence[str],
    pool: str,
    command: str | None = None,
) -> Deployed:
    """Registers the deployments, and a process pool if there is none of that name.

    With no `folder`, the worker's CHURN_WORKSPACE names the workspace.
    """
    if safe := [each for each in by_environment(overrides)[0] if each not in overrides]:
        raise UsageError(
            "A --set holds a credential, which every user of Prefect could then read. Keep it in "
            f"the worker's environment and give --set {safe[0]}, or give secret:BLOCK."
        )
    parameters = {"workspace": folder and str(folder), "overrides": list(overrides)}
    try:
        wanted = deployments(settings, pool, parameters, command)
        template = ProcessWorker.get_default_base_job_template()
        new_pool = WorkPoolCreate(name=pool, type="process", base_job_template=template)
    except ValueError as error:
        raise UsageError(f"Prefect takes no such schedule or work pool: {error}") from None
    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(pool)
        except ObjectNotFound:
            client.create_work_pool(new_pool)
        for deployment in wanted:
            deployment.apply()
    return Deployed(
        api_url=without_credentials(get_current_settings().api.url or ""),
        work_pool=pool,
        deployments=tuple(each.full_name for each in wanted),
        cron=settings.schedule.cron,
        timezone=settings.schedule.timezone,
    )


def resume_interrupted(pool: str) -> None:
    """For a pool with no worker, whose runs cannot be running. Each keeps the time it was due."""
    begun = FlowRunFilterStateType(any_=[StateType.PENDING, StateType.RUNNING])
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(
            flow_run_filter=FlowRunFilter(state=FlowRunFilterState(type=begun)),
            work_pool_filter=WorkPoolFilter(name=WorkPoolFilterName(any_=[pool])),
        ):
            client.set_flow_run_state(run.id, Scheduled(message="Interrupted."), force=True)
