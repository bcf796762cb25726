"""Keeping the product's own tables consistent with each other when rows are taken out of them."""

from collections import Counter

import numpy as np
import pyarrow as pa
from upath import UPath

from churn.arrays import Mask
from churn.buckets import split
from churn.data.reading.cells import checksum, hashes_of
from churn.data.reading.extract import Extract, Profile, bucket_path, finish, stored
from churn.data.reading.schema import LABEL
from churn.hashing import KEY, mix
from churn.parquet import load_table, open_parquet, save_table
from churn.store.rewriting.columnar import without_unused

HELDOUT, VALUES = "heldout.parquet", "values.parquet"
_ALIGNED = b"heldout_rows"


def profile_again(folder: UPath) -> None:
    """Gives a parsed extract the profile that parsing its file would now give."""
    extracts = stored(folder) or {}
    profiles = {part: _profile(each) for part, each in extracts.items()}
    if any(profiles[part] != each.profile for part, each in extracts.items()):
        finish(folder, profiles)


def _profile(extract: Extract) -> Profile:
    before, rows = extract.profile, 0
    for number in range(before.buckets):
        with open_parquet(bucket_path(extract.folder, number)) as file:
            rows += file.metadata.num_rows
    if rows == before.rows:
        return before
    sums, filled, labels = Counter[str](), Counter[str](), Counter[str]()
    for bucket in split(before.buckets):
        table = extract.read(None, bucket)
        keys = table[KEY].to_numpy()
        sums.update({name: checksum(keys, hashes_of(table[name])) for name in before.columns})
        sums.update({LABEL: checksum(keys, hashes_of(table[LABEL])), KEY: int(mix(keys).sum())})
        filled.update({name: len(table) - table[name].null_count for name in before.columns})
        counted = table[LABEL].drop_null().value_counts().to_pylist()
        labels.update({each["values"]: each["counts"] for each in counted})
    digests = {name: f"{total % 2**64:016x}" for name, total in sums.items()}
    columns = {
        name: each.model_copy(update={"filled": filled[name], "digest": digests[name]})
        for name, each in before.columns.items()
    }
    return before.model_copy(
        update={
            "rows": rows,
            "erased": before.erased + before.rows - rows,
            "columns": columns,
            "labels": dict(sorted(labels.items())),
            "id_digest": digests[KEY],
            "label_digest": digests[LABEL],
        }
    )


def values_without(build: UPath, going: Mask) -> tuple[pa.Table, int]:
    """A build's values, which name held-out rows by position, once those rows have gone.

    They are stored before the rows go, and so note for how many rows they are meant.
    """
    values, remaining = load_table(build / VALUES), str((~going).sum()).encode()
    if values.schema.metadata.get(_ALIGNED) == remaining:
        return values, 0
    (index,) = values.schema.pandas_metadata["index_columns"]
    kept = values.filter(~going[values[index].to_numpy()])
    places = pa.array((np.cumsum(~going) - 1)[kept[index].to_numpy()], kept[index].type)
    kept = kept.set_column(kept.column_names.index(index), index, places)
    kept = pa.table([without_unused(each) for each in kept.columns], schema=kept.schema)
    metadata = values.schema.metadata | {_ALIGNED: remaining}
    return kept.replace_schema_metadata(metadata), len(values) - len(kept)


def save_values(build: UPath, values: pa.Table) -> None:
    save_table(build / VALUES, values)
