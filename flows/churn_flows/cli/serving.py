"""The commands that keep the schedule."""

from typing import TYPE_CHECKING, Annotated

import typer

from churn_flows.cli.shared import Options, Shown, command

if TYPE_CHECKING:
    from churn_flows.deployments import Deployed


@command
def serve(
    options: Options,
    port: Annotated[int, typer.Option(min=1, max=65535, help="Of the UI, on 127.0.0.1.")] = 4200,
) -> None:
    """Keep the monthly schedule on this machine, with Prefect's UI, until stopped."""
    import signal
    from contextlib import suppress

    from churn_flows.serving import serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving(options.open(), port) as (deployed, wait):
        ui = f"\nPrefect's UI is at {deployed.url}" if deployed.url else ""
        options.show((deployed, f"{_text(deployed)}{ui}\nStop with Ctrl-C."))
        wait()


@command
def deploy(
    options: Options,
    work_pool: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default, the setting tracking.name.")
    ] = None,
) -> Shown:
    """Register the monthly, score and backfill deployments at PREFECT_API_URL."""
    import shlex

    from churn.errors import UsageError
    from churn_flows.embedded import configured

    workspace = options.open()
    if not configured():
        raise UsageError(
            "PREFECT_API_URL is not set. Set it to your team's Prefect server, or keep the "
            "schedule on this machine with `churn serve`."
        )
    from churn_flows import deployments

    pool = work_pool or workspace.settings.tracking.name
    deployed = deployments.deploy(
        workspace.settings, workspace.for_workers, options.overrides, pool
    )
    start = f"prefect worker start --pool {shlex.quote(pool)}"
    return deployed, f"{_text(deployed)}\nRun `{start}` where it can read {workspace.config}."


def _text(deployed: "Deployed") -> str:
    return (
        f"Registered {', '.join(deployed.deployments)} at {deployed.api_url}.\n"
        f"The monthly run is due at '{deployed.cron}', {deployed.timezone}."
    )
