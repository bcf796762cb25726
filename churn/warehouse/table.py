"""Replacing a month's scores in a database table."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa
from alembic.ddl.base import AddColumn

from churn.months import Month

BATCH_ROWS = 50_000
_TYPES = {
    pa.float64(): sa.Double,
    pa.float32(): sa.Double,
    pa.int64(): sa.BigInteger,
    pa.int32(): sa.Integer,
    pa.bool_(): sa.Boolean,
}
# Plain TEXT holds no Unicode on SQL Server, and only 256 bytes on Redshift.
_TEXT = sa.Text().with_variant(sa.Unicode(), "mssql").with_variant(sa.String(65535), "redshift")
_HAVE_INDEXES = ("postgresql", "sqlite", "mysql", "mariadb", "mssql", "oracle")
"""Column stores, such as Snowflake, BigQuery and Redshift, refuse CREATE INDEX."""


def replace_month(
    connection: sa.Connection, name: str, month: Month, scores: Iterator[pa.Table]
) -> None:
    """The caller commits. `name` is TABLE or SCHEMA.TABLE, which is created if it is not there."""
    first = next(scores)
    table = _table(name, first.schema, connection.dialect)
    table.create(connection, checkfirst=True)
    _add_missing_columns(connection, table)
    connection.execute(table.delete().where(table.c.month == month))
    batches = (
        batch.add_column(0, "month", pa.repeat(month, len(batch)))
        for part in chain([first], scores)
        for batch in part.to_batches(BATCH_ROWS)
        if len(batch)
    )
    if connection.dialect.driver == "psycopg":
        _copy(connection, table, batches)
    else:
        for batch in batches:
            connection.execute(table.insert(), batch.to_pylist())


def _table(name: str, scores: pa.Schema, dialect: sa.Dialect) -> sa.Table:
    schema, _, table = name.rpartition(".")
    columns = [sa.Column(field.name, _TYPES.get(field.type, _TEXT)) for field in scores]
    month = sa.Column("month", sa.String(7), nullable=False, index=dialect.name in _HAVE_INDEXES)
    return sa.Table(table, sa.MetaData(), month, *columns, schema=schema or None)


def _add_missing_columns(connection: sa.Connection, table: sa.Table) -> None:
    """Those that the scores have gained since the table was created. Earlier rows get nulls."""
    found = sa.inspect(connection).get_columns(table.name, table.schema)
    present = {column["name"].lower() for column in found}
    for column in table.columns:
        if column.name not in present:
            connection.execute(AddColumn(table.name, column, table.schema))


def _copy(connection: sa.Connection, table: sa.Table, batches: Iterable[pa.RecordBatch]) -> None:
    from psycopg.sql import SQL, Identifier

    statement = SQL("copy {} ({}) from stdin (format csv)").format(
        Identifier(*filter(None, (table.schema, table.name))),
        SQL(", ").join(map(Identifier, table.c.keys())),
    )
    driver: Any = connection.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        for batch in batches:
            # Arrow quotes every text and leaves a null bare, which is how COPY tells them apart.
            text = pa.BufferOutputStream()
            pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=False))
            copy.write(memoryview(text.getvalue()))
