"""Work on customers is a map over buckets: ranges of their keys."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_KEYS = 2**64
WAVE = 8
"""The number of buckets whose results are in memory at once."""


class Bucket(NamedTuple):
    """The keys from `first` to `last`, both included."""

    first: int = 0
    last: int = _KEYS - 1


EVERYONE = Bucket()


def split(parts: int) -> list[Bucket]:
    """Equal buckets that cover every key, in order."""
    return [Bucket(_KEYS * i // parts, _KEYS * (i + 1) // parts - 1) for i in range(parts)]


def sample(wanted: int, available: int) -> Bucket:
    """The bucket that holds about `wanted` of `available` customers: a random sample."""
    return Bucket(0, min(_KEYS, math.ceil(_KEYS * wanted / max(available, 1))) - 1)


class ParallelMap(Protocol):
    """A map that keeps order, on threads or on a cluster.

    The function, items and results must pickle, and results should be small.
    """

    def __call__(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]: ...


def cores() -> int:
    """The cores to use here: `OMP_NUM_THREADS`, or up to eight, as each holds a bucket."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("OMP_NUM_THREADS") or min(usable or 1, 8))


def on_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The `ParallelMap` of one machine."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, items))


def in_waves(
    pmap: ParallelMap, work: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """Maps `WAVE` items at a time, so that only that many large results are in memory."""
    for first in range(0, len(items), WAVE):
        yield from pmap(work, items[first : first + WAVE])
