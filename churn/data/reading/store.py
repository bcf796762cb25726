"""The second half of an ingest: each bucket is sorted, freed of repeats, profiled and written."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from upath import UPath

from churn.data.reading.cells import checksum, hashes_of, row_hashes, whole
from churn.data.reading.extract import bucket_path, month_folder
from churn.data.reading.limits import EXAMPLES
from churn.data.reading.rows import MONTH
from churn.data.reading.schema import LABEL, LINE, Schema
from churn.data.reading.spill import Placed, gather
from churn.files import replacing
from churn.hashing import KEY, mix

ROW_GROUP = 1 << 16
_DICTIONARY_BYTES = 1 << 16
"""Small, so that counts are stored as codes and amounts soon give up trying."""


@dataclass(frozen=True)
class Counts:
    """One bucket of one month. Every count adds up over buckets."""

    rows: int
    repeated: int
    conflicts: int
    conflicting_lines: list[tuple[int, int]]
    filled: Counter[str]
    checksums: Counter[str]
    labels: Counter[str]


def store(
    schema: Schema,
    folder: UPath,
    spilled: UPath,
    blocks: list[Placed],
    months: list[str],
    bucket: int,
) -> dict[str, Counts]:
    table = gather(spilled, blocks, bucket, has_id=schema.id is not None)
    if not schema.month:
        return {"": _store(table, schema, bucket_path(folder, bucket))}
    return {
        month: _store(
            table.filter(pc.equal(table[MONTH], month)).drop_columns(MONTH),
            schema,
            bucket_path(month_folder(folder, month), bucket),
        )
        for month in months
    }


def _store(table: pa.Table, schema: Schema, path: UPath) -> Counts:
    rows = len(table)
    order, conflicts = _order(table, schema)
    table = pa.table([_taken(cells, order) for cells in table.columns], table.column_names)
    with replacing(path) as draft:
        pq.write_table(
            table,
            draft,
            ROW_GROUP,
            use_dictionary=[LABEL, *schema.types],
            dictionary_pagesize_limit=_DICTIONARY_BYTES,
            write_statistics=[KEY],
            compression="lz4",
        )
    keys = table[KEY].to_numpy()
    checksums = {name: checksum(keys, hashes_of(table[name])) for name in (*schema.types, LABEL)}
    labels = table[LABEL].drop_null().value_counts().to_pylist()
    return Counts(
        rows=len(table),
        repeated=rows - len(table),
        conflicts=len(conflicts),
        conflicting_lines=sorted(conflicts.values())[:EXAMPLES],
        filled=Counter({name: len(table) - table[name].null_count for name in schema.types}),
        checksums=Counter(checksums | {KEY: int(mix(keys).sum())}),
        labels=Counter({each["values"]: each["counts"] for each in labels}),
    )


def _order(table: pa.Table, schema: Schema) -> tuple[np.ndarray, dict[int, tuple[int, int]]]:
    """The rows to keep, by key, and two lines for each key whose rows conflict."""
    keys = table[KEY].to_numpy()
    order = np.argsort(keys)
    again = keys[order[1:]] == keys[order[:-1]]
    if not again.any():
        return order, {}
    tied = np.flatnonzero(np.append(again, False) | np.append(False, again))
    rows = np.sort(order[tied])
    content = row_hashes(table.take(rows), [*schema.types, LABEL])
    ranks = np.lexsort((content, keys[rows]))
    order[tied] = rows[ranks]
    if schema.id is None:
        return order, {}
    differs = again[tied[:-1]] & (content[ranks[1:]] != content[ranks[:-1]])
    pairs = order[np.stack([tied[:-1][differs], tied[1:][differs]], axis=1)]
    lines = np.sort(table[LINE].to_numpy()[pairs]).tolist()
    conflicts = dict(zip(keys[pairs[:, 0]].tolist(), map(tuple, lines), strict=True))
    return order[np.append(True, ~again)], conflicts


def _taken(column: pa.ChunkedArray, order: np.ndarray) -> pa.Array:
    """Categories are put in the alphabet's order, which unlike the file's never changes."""
    cells = whole(column).take(order)
    if not pa.types.is_dictionary(cells.type):
        return cells
    used = cells.dictionary.take(cells.indices.unique().drop_null()).sort()
    codes = pc.index_in(cells.dictionary, used).take(cells.indices)
    return pa.DictionaryArray.from_arrays(codes, used, safe=False)
