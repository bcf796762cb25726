"""Where the work on buckets runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from upath import UPath

from churn.buckets import ParallelMap, on_threads
from churn.errors import needs_extra
from churn.store.workspace import Workspace


@contextmanager
def parallel_map(workspace: Workspace, file: UPath | None = None) -> Iterator[ParallelMap]:
    """Threads, or the cluster in the settings, whose workers must see the workspace and `file`."""
    if not (address := workspace.settings.cluster.address):
        yield on_threads
        return
    with needs_extra("cluster", "cluster.address"):
        from churn_tasks.dask.connection import check_workers, connected
        from churn_tasks.dask.mapping import OnDask
    with connected(address) as client:
        check_workers(client, workspace, file)
        yield OnDask(client)
