"""A simulated subscription company, whose true risks are known."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from upath import UPath

from churn.errors import UsageError
from churn.files import replacing
from churn.hashing import Keys
from churn.months import Month, ordinal, parse_month, shift
from churn.simulation import columns
from churn.simulation.lives import People, World, ids_of
from churn.simulation.parameters import Company

__all__ = ["Company", "Format", "truth", "write_month", "write_months"]

Format = Literal["csv", "parquet"]
Offers = Mapping[Month, Keys]
"""The keys of the customers who were contacted after each month's extract."""

_NONE: Offers = {}
_BLOCK_CELLS = 2_000_000


def write_month(
    company: Company, month: Month, folder: Path, offers: Offers = _NONE, format: Format = "csv"
) -> Path:
    """The extract as it is at the month's end, so that a `future_flag` is still blank."""
    return _write(company, [month], folder, offers, format)[0]


def write_months(company: Company, months: int, folder: Path, format: Format = "csv") -> list[Path]:
    """The first months' extracts, as they are at the end of the last, with no offers made."""
    if months < 1:
        raise UsageError(f"months is {months}. Make it at least 1.")
    return _write(company, [shift(company.start, by) for by in range(months)], folder, {}, format)


def truth(company: Company, month: Month, offers: Offers = _NONE) -> pd.DataFrame:
    """For those still there, the `risk` of leaving within the horizon if left alone."""
    earlier = {when: keys for when, keys in offers.items() if when < month}
    world, tables = World(company, earlier), []
    for lives in _blocks(world, month):
        people = next(lives)
        people = people[~people["left"]]
        people["safe_until"] = 0  # Left alone: without what remains of an earlier offer.
        risk = world.risk(people, ordinal(month))
        tables.append(pa.table({"customer_id": ids_of(people), "risk": risk}))
    frame: pd.DataFrame = pa.concat_tables(tables).to_pandas()
    return frame


def _blocks(world: World, month: Month) -> Iterator[Iterator[People]]:
    """For each block of the base, its people in every month from `month` on."""
    company = world.company
    skipped = ordinal(parse_month(month)) - ordinal(company.start)
    if skipped < 0:
        raise UsageError(f"The company starts in {company.start}, after {month}. Ask for later.")
    size = max(1_000, _BLOCK_CELLS // (20 + company.extra_columns))
    for first in range(0, company.customers, size):
        seats = np.arange(first, min(first + size, company.customers))
        yield islice(world.lives(seats), skipped, None)


def _write(
    company: Company, months: list[Month], folder: Path, offers: Offers, format: Format
) -> list[Path]:
    paths = [folder / f"{month}.{format}" for month in months]
    ahead = company.horizon if company.source == "future_flag" else 0
    with ExitStack() as stack:
        files = _Files(stack, format)
        for lives in _blocks(World(company, offers), months[0]):
            known = islice(lives, len(months))
            window = deque(islice(known, ahead))
            for month, path in zip(months, paths, strict=True):
                window.extend(islice(known, 1))
                later = window[-1] if len(window) > ahead else None
                people = window.popleft()
                files.add(path, columns.extract(company, people, later))
                if company.source == "cancellations":
                    beside = folder.resolve().parent / "cancellations" / path.name
                    files.add(beside, columns.cancellations(people, month))
    return paths


class _Files:
    """Files that grow block by block, and appear whole when the stack closes."""

    def __init__(self, stack: ExitStack, format: Format) -> None:
        self._stack, self._format = stack, format
        self._writers: dict[Path, Any] = {}

    def add(self, path: Path, table: pa.Table) -> None:
        if path not in self._writers:
            draft = self._stack.enter_context(replacing(UPath(path)))
            if self._format == "csv":
                bare = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
                writer = pyarrow.csv.CSVWriter(draft, table.schema, write_options=bare)
            else:
                writer = pq.ParquetWriter(draft, table.schema, store_schema=False)
            self._writers[path] = self._stack.enter_context(writer)
        self._writers[path].write_table(table)
