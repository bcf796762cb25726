"""DuckDB on one bucket's rows. No name or value of a user's is ever part of a query's text."""

import tempfile
import uuid
from functools import cache
from pathlib import Path

import duckdb
import pyarrow as pa

SCALE = 10_000
"""Numbers are summed as whole ten-thousandths, so that the order of rows changes no bit."""


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """Each query runs on the thread that asks, as the buckets are what runs side by side."""
    return duckdb.connect(
        config={
            "threads": 1,
            "memory_limit": "1GB",
            "temp_directory": str(Path(tempfile.gettempdir(), f"churn-{uuid.uuid4().hex}")),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
    )


def query(sql: str, **tables: pa.Table) -> pa.Table:
    with _database().cursor() as connection:
        for name, table in tables.items():
            connection.register(name, table)
        return connection.sql(sql).to_arrow_table()


def exact_sum(column: str, where: str = "true") -> str:
    """In units of 1 / `SCALE`."""
    return f"(sum(try_cast({column} * {SCALE} AS BIGINT)) FILTER ({where}))::DOUBLE"
