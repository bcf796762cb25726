"""Parquet tables in the workspace."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from churn.buckets import Bucket
from churn.reading.extract import naming_damage, open_parquet
from churn.reading.schema import KEY
from churn.workspace.files import replacing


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
