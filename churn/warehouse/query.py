"""A query's rows, of one month or of a whole raw table, as a Parquet file."""

import re
import tempfile
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import sqlalchemy as sa

from churn.data.reading.cells import array_of, as_text
from churn.errors import UsageError
from churn.months import Month

BATCH_CELLS = 500_000
_GROUP_BYTES = 2**26
_EXACT_AS_FLOAT = 2**53


def count_rows(connection: sa.Connection, query: str, month: Month | None) -> int:
    counting = sa.text(f"select count(*) from (\n{_tidied(query)}\n) counted")
    return int(connection.execute(counting, {"month": month}).scalar_one())


def write_rows(connection: sa.Connection, query: str, month: Month | None, file: Path) -> int:
    """Gives the number of rows. With none, there is no file.

    A column's type is known only after its last batch: it may be blank until then, and SQLite
    types each cell. So the batches are set aside first, each in its own types.
    """
    streaming = connection.execution_options(stream_results=True)
    result = streaming.execute(sa.text(_tidied(query)), {"month": month})
    names = list(result.keys())
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise UsageError(f"The query gives the column '{twice[0]}' twice. Select it once.")
    types: list[set[pa.DataType]] = [set() for _ in names]
    long: set[int] = set()
    rows = batches = 0
    with tempfile.TemporaryFile() as spool:
        for fetched in result.partitions(max(BATCH_CELLS // len(names), 1)):
            batch = pa.table([_cells(each) for each in zip(*fetched, strict=True)], names)
            for position, cells in enumerate(batch.columns):
                types[position].add(cells.type)
                long |= {position} if _too_long_for_a_float(cells) else set()
            with pa.ipc.new_stream(spool, batch.schema) as writer:
                writer.write_table(batch)
            rows, batches = rows + len(batch), batches + 1
        if not rows:
            return 0
        common = [_common(found, position in long) for position, found in enumerate(types)]
        schema = pa.schema(zip(names, common, strict=True))
        spool.seek(0)
        with pq.ParquetWriter(file, schema, compression="zstd") as parquet:
            group, size = [], 0
            for number in range(1, batches + 1):
                group.append(_as(pa.ipc.open_stream(spool).read_all(), schema))
                size += group[-1].nbytes
                if size > _GROUP_BYTES or number == batches:
                    parquet.write_table(pa.concat_tables(group))
                    group, size = [], 0
    return rows


def _tidied(query: str) -> str:
    """SQLAlchemy would not see the parameter in PostgreSQL's `:month::text`."""
    return re.sub(r"(?<![:\w]):month(?=::)", "(:month)", query.strip().rstrip(";"))


def _cells(values: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({str}, {float}, {bool}, {date}):
        return pa.array(values)
    if kinds == {datetime}:
        # On the database's own clock, so that midnight on the 1st stays in its month.
        return pa.array([each and each.replace(tzinfo=None) for each in values])
    if kinds & {Decimal, bytes}:
        values = [_plain(each) for each in values]
    return array_of(values)


def _plain(value: object) -> object:
    if isinstance(value, Decimal):  # Whole ones may be ids, whose every digit counts.
        return int(value) if value.is_finite() and value == int(value) else float(value)
    return value.hex() if isinstance(value, bytes) else value


def _too_long_for_a_float(cells: pa.ChunkedArray) -> bool:
    if not pa.types.is_integer(cells.type):
        return False
    return any(abs(each) > _EXACT_AS_FLOAT for each in pc.min_max(cells).as_py().values())


def _common(types: set[pa.DataType], long: bool) -> pa.DataType:
    types = types - {pa.null()}
    if types == {pa.int64(), pa.float64()} and not long:
        return pa.float64()
    return types.pop() if len(types) == 1 else pa.string()


def _as(batch: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = [
        as_text(cells) if kind == pa.string() != cells.type else cells.cast(kind)
        for cells, kind in zip(batch.columns, schema.types, strict=True)
    ]
    return pa.table(columns, schema=schema)
