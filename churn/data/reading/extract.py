"""One month's customers, stored as typed Parquet in buckets sorted by key."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pydantic import RootModel, TypeAdapter
from upath import UPath

from churn.buckets import EVERYONE, Bucket, split
from churn.files import load_if_there, write_text
from churn.hashing import KEY
from churn.parquet import naming_damage, open_parquet
from churn.record import Record

INDEX = "index.json"


class ColumnProfile(Record):
    filled: int
    junk: int = 0
    """Cells that were no number or date, and became blanks."""
    digest: str
    """A hash of the typed values by customer: the same for any order, format or spelling."""


class Profile(Record):
    """What reading found, without any customer's data."""

    file: str
    rows: int
    """Customers, after exact repeats are dropped."""
    repeated: int
    erased: int = 0
    """The file's rows that were left out, as their customers had been erased."""
    buckets: int
    columns: dict[str, ColumnProfile]
    """Every column of the schema's `types`. One that the file lacks is all blank."""
    missing: tuple[str, ...]
    """The schema's stored columns, and its label, that the file lacks."""
    new: tuple[str, ...]
    """The file's columns that the schema does not know."""
    labels: dict[str, int]
    """Customers by canonical label, blanks aside."""
    id_digest: str
    label_digest: str
    conventions: dict[str, int] = {}
    """How each column's numbers or dates were read, where the file or the settings told."""


@dataclass(frozen=True)
class Extract:
    folder: UPath
    profile: Profile

    def read(self, columns: Sequence[str] | None = None, bucket: Bucket = EVERYONE) -> pa.Table:
        """Any bucket's rows in key order: `KEY` and the columns asked for, each in one chunk."""
        names = None if columns is None else list(dict.fromkeys([KEY, *columns]))
        tables = [
            _read_range(bucket_path(self.folder, number), names, bucket)
            for number, kept in enumerate(split(self.profile.buckets))
            if kept.first <= bucket.last and bucket.first <= kept.last
        ]
        table = pa.concat_tables(tables)
        return table.combine_chunks() if len(table) else table.schema.empty_table()


def _read_range(path: UPath, names: list[str] | None, bucket: Bucket) -> pa.Table:
    with naming_damage(path), open_parquet(path) as file:
        spans = [
            file.metadata.row_group(i).column(0).statistics for i in range(file.num_row_groups)
        ]
        groups = [
            number
            for number, span in enumerate(spans)
            if span is not None and span.min <= bucket.last and bucket.first <= span.max
        ]
        table = file.read_row_groups(groups, names, use_threads=False)
    keys = table[KEY].to_numpy()
    start = np.searchsorted(keys, np.uint64(bucket.first))
    return table.slice(start, np.searchsorted(keys, np.uint64(bucket.last), "right") - start)


def bucket_path(folder: UPath, number: int) -> UPath:
    return folder / f"bucket-{number:05}.parquet"


def month_folder(folder: UPath, month: str) -> UPath:
    return folder / month if month else folder


def finish(folder: UPath, profiles: dict[str, Profile]) -> dict[str, Extract]:
    """Writes the index, without which a folder's files do not count."""
    write_text(folder / INDEX, TypeAdapter(dict[str, Profile]).dump_json(profiles).decode())
    return _extracts(folder, profiles)


def stored(folder: UPath) -> dict[str, Extract] | None:
    """What a finished `ingest` into this folder returned, or None."""
    index = load_if_there(folder / INDEX, RootModel[dict[str, Profile]])
    return None if index is None else _extracts(folder, index.root)


def _extracts(folder: UPath, profiles: dict[str, Profile]) -> dict[str, Extract]:
    return {month: Extract(month_folder(folder, month), each) for month, each in profiles.items()}
