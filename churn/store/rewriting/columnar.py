"""Cutting rows out of Parquet."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from churn.data.reading.columnar import flattened
from churn.data.reading.schema import LINE
from churn.store.rewriting.rules import Rule, Verdict

_BATCH_ROWS = 2**18


def read(file: Path, rule: Rule) -> list[Verdict]:
    narrowed = []
    with _open(file) as parquet:
        for table, lines in _batches(parquet):
            table = table.drop_columns([name for name in table.column_names if name == LINE])
            narrowed.append(rule.narrowed(flattened(table).append_column(LINE, pa.array(lines))))
    return [rule.judge(narrowed)]


def write(file: Path, target: Path, verdicts: list[Verdict], rule: Rule) -> None:
    going = verdicts[0].going[LINE].to_numpy()
    with _open(file) as parquet:
        codec = parquet.metadata.row_group(0).column(0).compression
        with pq.ParquetWriter(
            target,
            parquet.schema_arrow,
            compression="none" if codec == "UNCOMPRESSED" else codec.removesuffix("_RAW"),
            use_deprecated_int96_timestamps=any(c.physical_type == "INT96" for c in parquet.schema),
        ) as writer:
            for table, lines in _batches(parquet):
                if len(kept := table.filter(~np.isin(lines, going))):
                    columns = [without_unused(cells) for cells in kept.columns]
                    writer.write_table(pa.table(columns, schema=kept.schema))


def _open(file: Path) -> pq.ParquetFile:
    # In nanoseconds, a year after 2262 wraps round.
    return pq.ParquetFile(file, coerce_int96_timestamp_unit="us")


def _batches(parquet: pq.ParquetFile) -> Iterator[tuple[pa.Table, np.ndarray]]:
    """Each with its rows' numbers, from 1."""
    done = 0
    for group in range(parquet.num_row_groups):
        for batch in parquet.iter_batches(_BATCH_ROWS, [group]):
            yield pa.Table.from_batches([batch]), np.arange(len(batch)) + done + 1
            done += len(batch)


def without_unused(column: pa.ChunkedArray) -> pa.Array:
    """A dictionary is written whole, and would keep the values of the rows that went."""
    if not pa.types.is_dictionary((cells := column.combine_chunks()).type):
        return cells
    used = cells.indices.unique().drop_null().sort()
    codes = pc.index_in(cells.indices, used).cast(cells.type.index_type)
    return pa.DictionaryArray.from_arrays(
        codes, cells.dictionary.take(used), ordered=cells.type.ordered
    )
