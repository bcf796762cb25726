"""The second half of an ingest: each bucket is sorted, freed of repeats, profiled and written."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from upath import UPath

from churn.data.reading.cells import checksum, hashes_of, row_hashes, single_chunk
from churn.data.reading.erased import Erased
from churn.data.reading.extract import bucket_path, month_folder
from churn.data.reading.limits import EXAMPLES
from churn.data.reading.rows import MONTH
from churn.data.reading.schema import LABEL, LINE, Schema
from churn.data.reading.spill import BlockOffset, gather
from churn.files import replacing
from churn.hashing import KEY, mix

ROW_GROUP = 1 << 16
_DICTIONARY_BYTES = 1 << 16
"""Small, so that Parquet encodes counts by dictionary and soon stops trying for amounts."""


@dataclass(frozen=True)
class BucketCounts:
    """One bucket of one month. Every count adds up over buckets."""

    rows: int
    repeated: int
    erased: int
    conflicts: int
    conflicting_lines: list[tuple[int, int]]
    filled: Counter[str]
    checksums: Counter[str]
    labels: Counter[str]


def store(
    schema: Schema,
    folder: UPath,
    spilled: UPath,
    blocks: list[BlockOffset],
    months: list[str],
    erased: Erased,
    bucket: int,
) -> dict[str, BucketCounts]:
    table = gather(spilled, blocks, bucket, has_id=schema.id is not None)
    if not schema.month:
        return {"": _store(table, schema, erased, bucket_path(folder, bucket))}
    return {
        month: _store(
            table.filter(pc.equal(table[MONTH], month)).drop_columns(MONTH),
            schema,
            erased,
            bucket_path(month_folder(folder, month), bucket),
        )
        for month in months
    }


def _store(table: pa.Table, schema: Schema, erased: Erased, path: UPath) -> BucketCounts:
    given = len(table)
    if erased and schema.id:
        table = table.filter(~erased.in_extract(table, schema.account))
    rows = len(table)
    order, conflicts = _order(table, schema)
    table = pa.table([_reordered(cells, order) for cells in table.columns], table.column_names)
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
    return BucketCounts(
        rows=len(table),
        repeated=rows - len(table),
        erased=given - rows,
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
    same_key = keys[order[1:]] == keys[order[:-1]]
    if not same_key.any():
        return order, {}
    tied = np.flatnonzero(np.append(same_key, False) | np.append(False, same_key))
    rows = np.sort(order[tied])
    content = row_hashes(table.take(rows), [*schema.types, LABEL])
    ranks = np.lexsort((content, keys[rows]))
    order[tied] = rows[ranks]
    if schema.id is None:
        return order, {}
    differs = same_key[tied[:-1]] & (content[ranks[1:]] != content[ranks[:-1]])
    pairs = order[np.stack([tied[:-1][differs], tied[1:][differs]], axis=1)]
    lines = np.sort(table[LINE].to_numpy()[pairs]).tolist()
    conflicts = dict(zip(keys[pairs[:, 0]].tolist(), map(tuple, lines), strict=True))
    return order[np.append(True, ~same_key)], conflicts


def _reordered(column: pa.ChunkedArray, order: np.ndarray) -> pa.Array:
    """The rows in that order. Categories are sorted, so that codes ignore the file's order."""
    cells = single_chunk(column).take(order)
    if not pa.types.is_dictionary(cells.type):
        return cells
    used = cells.dictionary.take(cells.indices.unique().drop_null()).sort()
    codes = pc.index_in(cells.dictionary, used).take(cells.indices)
    return pa.DictionaryArray.from_arrays(codes, used, safe=False)
