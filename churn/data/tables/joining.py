"""An ordinary extract with the columns that tables of events give for its month."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from upath import UPath

from churn.buckets import Bucket, Item, ParallelMap, Result, split
from churn.data.reading.cells import checksum, hashes_of, single_chunk
from churn.data.reading.extract import ColumnProfile, Extract, bucket_path, finish
from churn.data.reading.schema import ID
from churn.data.reading.store import ROW_GROUP
from churn.data.tables.days import end_of
from churn.data.tables.derivation import event_columns
from churn.data.tables.loading import Loaded
from churn.data.tables.stored import Rows, sample_of
from churn.errors import Finding, Refusal
from churn.files import replacing
from churn.hashing import KEY
from churn.ids import id_keys
from churn.months import Month

_SAMPLE = 200_000
_FEWEST_MATCHED = 0.2
_FEW = 20


def join(
    extract: Extract,
    loaded: Loaded,
    month: Month,
    horizon: int,
    names: Sequence[str],
    folder: UPath,
    pmap: ParallelMap,
) -> Extract:
    """Stores the extract in `folder`, with those of the tables' columns."""
    for name, rows in loaded.items():
        if rows.table.kind == "events":
            _require_same_ids(extract, name, rows, month)
    work = partial(_join_bucket, extract, loaded, month, horizon, names, folder)
    filled, checksums = Counter[str](), Counter[str]()
    for counts, sums in pmap(work, list(enumerate(split(extract.profile.buckets)))):
        filled.update(counts)
        checksums.update(sums)
    columns = extract.profile.columns | {
        name: ColumnProfile(filled=filled[name], digest=f"{checksums[name] % 2**64:016x}")
        for name in names
    }
    return finish(folder, {"": extract.profile.model_copy(update={"columns": columns})})[""]


def _join_bucket(
    extract: Extract,
    loaded: Loaded,
    month: Month,
    horizon: int,
    names: Sequence[str],
    folder: UPath,
    numbered: tuple[int, Bucket],
) -> tuple[dict[str, int], dict[str, int]]:
    number, bucket = numbered
    table = extract.read(None, bucket)
    found = event_columns(loaded, month, single_chunk(table[ID]), horizon, _in_turn)
    for name in names:
        table = table.append_column(name, _as_stored(single_chunk(found[name])))
    with replacing(bucket_path(folder, number)) as draft:
        pq.write_table(table, draft, ROW_GROUP, write_statistics=[KEY], compression="lz4")
    keys = table[KEY].to_numpy()
    return (
        {name: len(table) - table[name].null_count for name in names},
        {name: checksum(keys, hashes_of(table[name])) for name in names},
    )


def _in_turn(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The extract's buckets are what runs side by side."""
    return list(map(work, items))


def _as_stored(cells: pa.Array) -> pa.Array:
    """Categories are coded in the alphabet's order, as the reader codes them."""
    if cells.type == pa.float64():
        return cells
    values = cells.unique().drop_null().sort()
    return pa.DictionaryArray.from_arrays(pc.index_in(cells, values), values)


def _require_same_ids(extract: Extract, name: str, rows: Rows, month: Month) -> None:
    """Under ids that are spelt in two ways, every customer would seem to have no events."""
    share = sample_of(rows, _SAMPLE)
    events = rows.plain(share)
    theirs = events.filter(pc.less_equal(events["day"], end_of(month)))["who"].unique()
    ours = pa.array(id_keys(extract.read([ID], split(256 // len(share))[0])[ID]))
    fewer, shared = min(len(ours), len(theirs)), pc.is_in(theirs, ours).true_count
    if fewer >= _FEW and shared < _FEWEST_MATCHED * fewer:
        finding = Finding(
            check="ids_differ",
            column=rows.table.id,
            expected=f"the extract's ids in {name}, spelt alike",
            found=f"{shared / fewer:.0%} of them",
            remedy=f"Check letter case and leading zeros, or correct tables.{name}.id.",
        )
        raise Refusal(extract.profile.file, [finding])
