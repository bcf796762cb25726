"""The `ParallelMap` of a cluster: Prefect tasks on Dask, each with a batch of the items."""

import contextvars
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from contextlib import nullcontext, suppress
from typing import Any

from distributed import Future, KilledWorker
from distributed.comm.core import CommClosedError
from prefect.context import FlowRunContext
from prefect_dask.client import PrefectDaskClient

from churn.buckets import Item, Result
from churn.errors import ChurnError
from churn_tasks import prefect_settings
from churn_tasks.dask.connection import threads_of
from churn_tasks.dask.worker import Parcel, stand_in, work_through

_CUT_OFF = (CancelledError, CommClosedError)
_BATCHES_A_THREAD = 2
"""Few, as a Prefect task costs as much as a light bucket, but enough to relieve a slow worker."""


def batches(count: int, threads: int) -> list[slice]:
    parts = min(count, _BATCHES_A_THREAD * threads)
    return [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


class OnDask:
    def __init__(self, client: PrefectDaskClient) -> None:
        self._client = client
        self.workers = len(threads_of(client))
        """The most that there have been."""

    def __call__(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        try:
            return self._map(work, list(items))
        except KilledWorker:
            raise ChurnError(
                "Dask's workers keep dying on the same buckets, most likely "
                "for want of memory. Give each thread 2 GiB, and run again."
            ) from None
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, _CUT_OFF):
                raise
            raise ChurnError("The Dask scheduler has gone. Start it, and run again.") from None

    def _map(self, work: Callable[[Item], Result], items: list[Item]) -> list[Result]:
        threads = threads_of(self._client)
        self.workers = max(self.workers, len(threads))
        parcels = [Parcel(items[batch]) for batch in batches(len(items), sum(threads))]
        # Each task carries the work: scattered data dies with its worker, and draws tasks to it.
        futures = self._submit(_name(work), Parcel(work), parcels)
        # All end before any failure is raised, so that none is still writing during a retry.
        for future in futures:
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(timeout=10)
                    continue
                threads_of(self._client)
        return [result for future in futures for result in future.result().open()]

    def _submit(self, name: str, work: Parcel, parcels: list[Parcel]) -> list[Future[Any]]:
        """Prefect sends along the parameters of the calling task and flow, credentials and all.

        So the tasks are submitted from a context that holds only the flow's run.
        """
        named, run = work_through.with_options(name=name), FlowRunContext.get()
        bare = run and run.model_copy(update={"parameters": {}, "flow": stand_in})
        settings = prefect_settings.for_dask()

        def submit() -> list[Future[Any]]:
            with settings, bare or nullcontext():
                return [
                    self._client.submit(
                        named,
                        parameters={"work": work, "items": items},
                        key=f"{name}-{uuid.uuid4().hex}",
                    )
                    for items in parcels
                ]

        return contextvars.Context().run(submit)


def _name(work: Callable[..., object]) -> str:
    """Such as `risks.store`."""
    function = getattr(work, "func", work)
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__.strip('_')}"
