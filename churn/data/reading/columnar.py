"""Parquet files, shared among workers by row group."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from churn.data.reading import limits, pieces
from churn.data.reading.parts import Part
from churn.data.reading.pieces import Block, Piece
from churn.data.reading.schema import LINE


def parquet_pieces(part: Part) -> list[Piece]:
    with part.open() as stream:
        metadata = pq.read_metadata(stream)
    limits.check_columns(metadata.num_columns)
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    limits.check_unpacked(sum(group.total_byte_size for group in groups), part.stored_bytes)
    # A run of one value packs into nothing, so the cells are limited as well as the bytes.
    limits.check_unpacked(metadata.num_rows * metadata.num_columns, part.stored_bytes)
    assigned: list[list[int]] = [[]]
    cells = [0]
    for number, group in enumerate(groups):
        if cells[-1] >= pieces.BLOCK_CELLS:
            assigned.append([])
            cells.append(0)
        assigned[-1].append(number)
        cells[-1] += group.num_rows * group.num_columns
    return [
        Piece(part.name, size, partial(_blocks, part, each), continues=each is not assigned[0])
        for each, size in zip(assigned, cells, strict=True)
    ]


def _blocks(part: Part, groups: list[int]) -> Iterator[Block]:
    with part.open() as stream:
        metadata = pq.read_metadata(stream)
        coded = _dictionary_columns(metadata.row_group(groups[0])) if groups else []
        file = pq.ParquetFile(
            stream,
            metadata=metadata,
            read_dictionary=coded,
            buffer_size=1 << 20,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # In nanoseconds, a year after 2262 wraps round.
        )
        rows = max(pieces.BLOCK_CELLS // max(metadata.num_columns, 1), 1)
        lines = 0
        # Arrow cannot read nested text as codes across the end of a row group.
        nested = any(map(pa.types.is_nested, file.schema_arrow.types))
        runs = [[group] for group in groups] if nested else [groups]
        batches = (file.iter_batches(rows, run, use_threads=False) for run in runs)
        for batch in chain.from_iterable(batches):
            table = flattened(pa.Table.from_batches([batch]))
            numbers = pa.array(np.arange(len(table)) + lines + 1)
            lines += len(table)
            yield Block(table.append_column(LINE, numbers), lines)


def _dictionary_columns(group: pq.RowGroupMetaData) -> list[str]:
    """The text columns that take under four bytes a cell: they stay small if read as codes."""
    columns = (group.column(i) for i in range(group.num_columns))
    return [
        each.path_in_schema
        for each in columns
        if each.physical_type == "BYTE_ARRAY" and each.total_uncompressed_size < 4 * each.num_values
    ]


def flattened(table: pa.Table) -> pa.Table:
    """Nested records as columns such as `plan.price`. A list becomes its length."""
    depth = 0
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        limits.check_nesting(depth := depth + 1)
        table = table.flatten()
    kept = [i for i, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
    table = table.select(kept)
    return pa.table(
        [_plain(cells) for cells in table.columns], pieces.column_names(table.schema.names)
    )


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_large_string(cells.type) or pa.types.is_string_view(cells.type):
        return cells.cast(pa.string())
    if pa.types.is_duration(cells.type):
        day = pa.scalar(timedelta(days=1), cells.type).value
        return pc.divide(cells.cast(pa.int64()).cast(pa.float64(), safe=False), float(day))
    if pa.types.is_map(cells.type):
        return pa.chunked_array([pa.nulls(len(cells))])
    return pc.list_value_length(cells) if pa.types.is_nested(cells.type) else cells
