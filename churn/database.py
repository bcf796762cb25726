"""DuckDB, within a bound on memory."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from churn.buckets import cores


@contextmanager
def temporary_database(memory: str = "600MB") -> Iterator[duckdb.DuckDBPyConnection]:
    """It spills to the temporary folder, and downloads no extension."""
    with (
        tempfile.TemporaryDirectory() as folder,
        duckdb.connect(
            config={
                "memory_limit": memory,
                "temp_directory": folder,
                "threads": cores(),
                "autoinstall_known_extensions": False,
            }
        ) as database,
    ):
        database.execute("set enable_progress_bar = false")
        yield database
