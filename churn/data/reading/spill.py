"""The first half of an ingest: types each block and writes it to a temporary file, by bucket."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from churn.data.reading.ambiguity import ParseStats
from churn.data.reading.limits import EXAMPLES
from churn.data.reading.rows import MONTH, numbered, type_rows
from churn.data.reading.schema import ID, LINE, Schema
from churn.files import replacing
from churn.hashing import KEY
from churn.months import month_of
from churn.parquet import open_for_arrow

_ROW = "#row"
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
"""LZ4 more than halves the bytes in the page cache, or sent to an object store and back."""


class Blanks(NamedTuple):
    """The rows whose id, or month, is blank: how many, and example lines."""

    rows: int
    lines: list[int]


@dataclass(frozen=True)
class Spilled:
    tag: str
    rows: int
    names: list[str]
    parse_stats: dict[str, ParseStats]
    junk: dict[str, dict[str, int]]
    """By month and column, the cells that became blanks. Every month of the block is here."""
    blanks: dict[str, Blanks]
    """For `ID` and `MONTH`, where the schema has them."""


class BlockOffset(NamedTuple):
    """A spilled block, and what comes before it in the file."""

    tag: str
    lines_before: int
    rows_before: int


def spill(
    schema: Schema,
    conventions: Mapping[str, int],
    folder: UPath,
    buckets: int,
    tag: str,
    raw: pa.Table,
) -> Spilled:
    """Writes one Arrow file with a batch for each bucket. `buckets` is a power of two."""
    table, parse_stats = type_rows(raw, schema, conventions)
    needed = [column for column, name in ((ID, schema.id), (MONTH, schema.month)) if name]
    blanks = {column: _blanks(table, column) for column in needed}
    junk = {"": _junk(parse_stats)}
    if schema.month:
        table = _with_months(table)
        junk = {
            month: _junk(
                type_rows(raw.filter(pc.equal(table[MONTH], month)), schema, {}).parse_stats
            )
            if any(junk[""].values())
            else {}
            for month in table[MONTH].unique().drop_null().to_pylist()
        }

    bucket = (table[KEY].to_numpy() >> np.uint64(48)) * np.uint64(buckets) >> np.uint64(16)
    order = np.argsort(bucket.astype(np.uint16), kind="stable")
    ends = np.searchsorted(bucket[order], np.arange(buckets + 1, dtype=np.uint64))
    batch = pa.record_batch(
        [*(cells.take(order).combine_chunks() for cells in table.columns), pa.array(order + 1)],
        [*table.column_names, _ROW],
    )
    with (
        replacing(folder / tag) as draft,
        pa.ipc.new_file(str(draft), batch.schema, options=_COMPRESSED) as writer,
    ):
        for start, end in pairwise(ends):
            writer.write_batch(batch.slice(start, end - start))
    return Spilled(tag, len(table), raw.drop_columns(LINE).column_names, parse_stats, junk, blanks)


def _blanks(table: pa.Table, column: str) -> Blanks:
    lines = table[LINE].filter(table[column].is_null())
    return Blanks(len(lines), lines[:EXAMPLES].to_pylist())


def _junk(parse_stats: Mapping[str, ParseStats]) -> dict[str, int]:
    return {name: each.junk + each.placeholders for name, each in parse_stats.items()}


def _with_months(table: pa.Table) -> pa.Table:
    days = table[MONTH].combine_chunks().dictionary_encode()
    months = pa.array(map(month_of, days.dictionary.to_pylist()), pa.string())
    return table.drop_columns(MONTH).append_column(MONTH, months.take(days.indices))


def gather(folder: UPath, blocks: list[BlockOffset], bucket: int, has_id: bool) -> pa.Table:
    """One bucket's rows from every block, in the file's order."""
    batches = []
    for block in blocks:
        with open_for_arrow(folder / block.tag) as stream:
            options = pa.ipc.IpcReadOptions(use_threads=False)
            batches.append(pa.ipc.open_file(stream, options=options).get_batch(bucket))
    table, sizes = pa.Table.from_batches(batches), [len(batch) for batch in batches]
    lines = table[LINE].to_numpy() + np.repeat([block.lines_before for block in blocks], sizes)
    rows = table[_ROW].to_numpy() + np.repeat([block.rows_before for block in blocks], sizes)
    table = table.set_column(table.schema.get_field_index(LINE), LINE, pa.array(lines))
    return (table if has_id else numbered(table, rows)).drop_columns(_ROW)
