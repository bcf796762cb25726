"""Parquet files, on a disk or in an object store."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from churn.buckets import Bucket
from churn.errors import Damaged
from churn.files import is_local, replacing
from churn.hashing import KEY


def save_table(path: UPath, table: pa.Table) -> None:
    texts = [field.name for field in table.schema if not pa.types.is_primitive(field.type)]
    with replacing(path) as draft:
        pq.write_table(table, draft, use_dictionary=texts, row_group_size=2**17)


def load_table(
    path: UPath, columns: Sequence[str] | None = None, bucket: Bucket | None = None
) -> pa.Table:
    with naming_damage(path), open_parquet(path) as file:
        table = file.read(columns, use_threads=False).combine_chunks()
    if bucket is None:
        return table
    keys = table[KEY].to_numpy()
    return table.filter((keys >= bucket.first) & (keys <= bucket.last))


def open_binary(path: UPath) -> Any:
    """With no reading ahead, which in an object store fetches tens of megabytes at each seek."""
    return path.open("rb", 0) if is_local(path) else path.open("rb", cache_type="none")


def open_for_arrow(path: UPath) -> Any:
    return pa.OSFile(path.path) if is_local(path) else open_binary(path)


@contextmanager
def open_parquet(path: UPath) -> Iterator[pq.ParquetFile]:
    """Only an object store repays fetching ahead, which Arrow does on threads of its own."""
    with open_for_arrow(path) as stream:
        yield pq.ParquetFile(stream, pre_buffer=not is_local(path))


@contextmanager
def naming_damage(path: UPath) -> Iterator[None]:
    """Read a Parquet file of the product's own inside this block."""
    try:
        yield
    except pa.ArrowInvalid:
        raise Damaged(path) from None
