"""Deleting customers, or old months, from the table of published scores."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager

import sqlalchemy as sa

from churn.errors import UsageError
from churn.months import Month

Connect = Callable[[], AbstractContextManager[sa.Connection]]
_BATCH = 900
"""Oracle takes at most 1,000 values in a list."""


def rows_of(connection: sa.Connection, name: str, ids: Collection[str]) -> list[str]:
    """The id in each of their rows."""
    table = _table(connection, name)
    if table is None:
        return []
    column = table.c.customer_id
    found = [
        each
        for batch in _batches(ids)
        for each in connection.scalars(sa.select(column).where(column.in_(batch)))
    ]
    if others := sorted({*found} - {*ids}):
        raise UsageError(
            f"The database takes '{others[0]}' in {name} for one of the ids, and nobody was "
            "erased. Give its column customer_id a collation that tells case apart."
        )
    return found


def delete_customers(connection: sa.Connection, name: str, ids: Collection[str]) -> None:
    if (table := _table(connection, name)) is not None:
        for batch in _batches(ids):
            connection.execute(table.delete().where(table.c.customer_id.in_(batch)))
        _commit(connection)


def delete_months(connection: sa.Connection, name: str, months: Collection[Month]) -> None:
    table = _table(connection, name)
    if (
        table is not None
        and connection.execute(table.delete().where(table.c.month.in_(months))).rowcount
    ):
        _commit(connection)


def _table(connection: sa.Connection, name: str) -> sa.TableClause | None:
    schema, _, table = name.rpartition(".")
    if not sa.inspect(connection).has_table(table, schema or None):
        return None
    return sa.table(table, sa.column("month"), sa.column("customer_id"), schema=schema or None)


def _batches(ids: Collection[str]) -> list[list[str]]:
    ordered = sorted(ids)
    return [ordered[first : first + _BATCH] for first in range(0, len(ordered), _BATCH)]


def _commit(connection: sa.Connection) -> None:
    connection.commit()
    if connection.dialect.name == "sqlite":  # Its file keeps deleted rows until it is rebuilt.
        connection.exec_driver_sql("VACUUM")
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        connection.commit()
