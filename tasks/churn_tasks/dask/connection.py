"""Reaching a cluster, and making sure that its workers can do the work."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask.config
from distributed import LocalCluster
from prefect_dask.client import PrefectDaskClient
from upath import UPath

from churn.buckets import cores
from churn.errors import ChurnError, UsageError
from churn.files import is_local, remove, write_text
from churn.store.workspace import Workspace
from churn_tasks import prefect_settings
from churn_tasks.dask import worker

logger = logging.getLogger("churn")

_SECONDS_WITHOUT_WORKERS = 300
WORKER_ENVIRONMENT = {"MALLOC_TRIM_THRESHOLD_": str(2**28), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
"""By default a worker hands each freed array back to the system, and faults the next one in."""
_CONFIG = {
    # A fit carries its training sample, which is large by design.
    "distributed.admin.large-graph-warning-threshold": "2GB",
    # These wake each worker 150 times a second, to feed a dashboard that `local` does not have.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    **{f"distributed.nanny.pre-spawn-environ.{k}": v for k, v in WORKER_ENVIRONMENT.items()},
}


@contextmanager
def connected(address: str) -> Iterator[PrefectDaskClient]:
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_CONFIG))
        if address == "local":
            address = stack.enter_context(_local_cluster()).scheduler_address
        try:
            client = stack.enter_context(PrefectDaskClient(address, set_as_default=False))
        except ValueError:
            raise UsageError(
                f"cluster.address cannot be '{address}'. Give tcp://HOST:PORT, or local."
            ) from None
        except OSError:
            raise ChurnError(
                f"No Dask scheduler answers at {address}. Start it, or mend cluster.address."
            ) from None
        yield client


def _local_cluster() -> LocalCluster:
    return LocalCluster(
        n_workers=cores(),
        threads_per_worker=1,
        memory_limit=0,  # Dask would pause a worker near its share, with nothing that it can spill.
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.ERROR,
    )


def threads_of(client: PrefectDaskClient) -> list[int]:
    """Each worker's threads. Waits a while if there is no worker, as they may be starting."""
    while not (threads := client.nthreads()):
        logger.warning("Waiting for a Dask worker.")
        try:
            client.wait_for_workers(1, _SECONDS_WITHOUT_WORKERS)
        except TimeoutError:
            raise ChurnError(
                f"The Dask cluster has had no worker for {_SECONDS_WITHOUT_WORKERS} seconds. "
                "Start one with `dask worker`, and run again."
            ) from None
    return list(threads.values())


def check_workers(client: PrefectDaskClient, workspace: Workspace, file: UPath | None) -> None:
    threads_of(client)
    # A new file, since a worker's own copy of the workspace would have all the others.
    marker = workspace.drafts / uuid.uuid4().hex
    paths, settings = [marker, *([file] if file else [])], prefect_settings.packed()
    write_text(marker, "")
    try:
        sizes = [worker.size_of(path) for path in paths]
        views = client.run(worker.look_around, paths, settings, on_error="return")
    finally:
        remove(marker)
    for name, view in views.items():
        if isinstance(view, OSError):  # It has just gone, and so will get no work.
            continue
        if problem := _problem(view, sizes, workspace, file):
            raise UsageError(f"The Dask worker at {name} {problem}")


def _problem(
    view: worker.View | Exception, sizes: list[int | None], workspace: Workspace, file: UPath | None
) -> str | None:
    install = "Give the scheduler and every worker the same installation as this command."
    if isinstance(view, Exception):
        return f"cannot load this program ({view}). {install}"
    if others := view.versions.items() - worker.versions().items():
        return f"has other versions: {', '.join(map(' '.join, sorted(others)))}. {install}"
    if view.sizes[0] is None and is_local(workspace.root):
        return (
            f"cannot see the workspace {workspace.root}. Mount it there under the same path, "
            "or keep it in object storage with storage.url."
        )
    if view.sizes[0] is None:
        return f"cannot read {workspace.root}. Give it the same AWS_* variables as this command."
    if view.sizes != sizes:
        return (
            f"cannot see {file}. Put the file in {workspace.incoming}, or a raw table in "
            f"{workspace.tables}, and run without FILE."
        )
    if not view.reaches_prefect:
        return "cannot reach Prefect. Set PREFECT_API_URL, here, to a server that it can reach."
    return None
