"""What runs on a worker. It imports little, so that workers start quickly and stay small."""

import os
import pickle
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import pyarrow as pa
from botocore.exceptions import BotoCoreError
from prefect import Flow, Task, get_client
from prefect.cache_policies import NO_CACHE
from threadpoolctl import threadpool_limits
from upath import UPath

from churn_tasks import prefect_settings

_DECIDE_RESULTS = ("monthly-churn", "lightgbm", "numba", "numpy", "pyarrow")


class Parcel:
    """A value that Prefect and Dask neither walk, hash nor log."""

    def __init__(self, value: object) -> None:
        self._packed = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)

    def open(self) -> Any:
        return pickle.loads(self._packed)


def _work_through(work: Parcel, items: Parcel) -> Parcel:
    _keep_to_one_thread()
    return Parcel(list(map(work.open(), items.open())))


work_through = Task(_work_through, name="buckets", cache_policy=NO_CACHE, persist_result=False)


def _nothing() -> None:
    pass


stand_in = Flow(_nothing, name="churn", persist_result=False)
"""Prefect sends each task its flow. The real one would make workers import the whole product."""


@cache
def _keep_to_one_thread() -> None:
    """Dask gives each of a worker's threads a task, so no task may start threads of its own."""
    os.environ["OMP_NUM_THREADS"] = "1"
    threadpool_limits(1)
    pa.set_cpu_count(1)


def versions() -> dict[str, str]:
    return {name: version(name) for name in _DECIDE_RESULTS}


class View(NamedTuple):
    """What one worker has, and can reach."""

    versions: dict[str, str]
    sizes: list[int | None]
    reaches_prefect: bool


def look_around(paths: list[UPath], settings: dict[str, Any]) -> View:
    with prefect_settings.unpacked(settings):
        reaches_prefect = get_client(sync_client=True).api_healthcheck() is None
    return View(versions(), [size_of(path) for path in paths], reaches_prefect)


def size_of(path: UPath) -> int | None:
    try:
        return 0 if path.is_dir() else path.stat().st_size
    except (OSError, BotoCoreError):
        return None
