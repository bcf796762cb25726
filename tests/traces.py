"""Searching every file of a workspace, unpacked, with nothing of the product's but its hash."""

import gzip
import io
import re
import sqlite3
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq

from churn.hashing import keys_of


def files_in(root):
    if hasattr(root, "fs"):
        return {name: root.fs.cat_file(name) for name in root.fs.find(root.path)}
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def _unpacked(data):
    yield data
    if data.startswith(b"PAR1"):
        table = pq.read_table(io.BytesIO(data))
        texts = [field.name for field in table.schema if field.type == pa.string()]
        # As dictionaries, which show values that are stored and that no row uses.
        for column in pq.read_table(io.BytesIO(data), read_dictionary=texts).columns:
            for chunk in column.chunks:
                values = chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk
                yield "\n".join(map(str, values.to_pylist())).encode()
    elif data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        for name in archive.namelist():
            yield from _unpacked(archive.read(name))
    elif data.startswith(b"\x1f\x8b"):
        yield from _unpacked(gzip.decompress(data))
    elif data.startswith((b"\xff\xfe", b"\xfe\xff")):
        yield data.decode("utf-16").encode()


def traces(root, *texts):
    """The files that hold one of the texts, or the key that is hashed from it."""
    keys = keys_of(pa.array(texts)).tolist()
    words = [*texts, *map(str, keys), *(f"{key:016x}" for key in keys)]
    pattern = re.compile("|".join(rf"{re.escape(each)}(?!\d)" for each in words).encode())
    return sorted(
        name for name, data in files_in(root).items() if any(map(pattern.search, _unpacked(data)))
    )


def stored_rows(root):
    """The rows of all Parquet and CSV files."""
    files = files_in(root)
    parquet = [pq.read_metadata(io.BytesIO(d)) for d in files.values() if d.startswith(b"PAR1")]
    texts = [d for name, d in files.items() if name.endswith(".csv") and "deciles" not in name]
    return sum(each.num_rows for each in parquet) + sum(each.count(b"\n") for each in texts)


def published_rows(database, table="scores"):
    with sqlite3.connect(database) as connection:
        return connection.execute(f"SELECT month, customer_id FROM {table}").fetchall()
