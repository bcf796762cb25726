"""Customers who seem to be missing, and are only there under another spelling of their id."""

import math
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.arrays import Mask
from churn.buckets import Bucket, ParallelMap, on_threads, split
from churn.data.contract.columns import numbers_of
from churn.data.reading.extract import Extract
from churn.data.reading.limits import EXAMPLES
from churn.data.reading.schema import ID, LINE
from churn.errors import Finding
from churn.hashing import KEY, Keys, locate
from churn.ids import digit_keys, is_number, loose_keys, may_be_truncated, rounded, truncated_keys

_BY_DIGITS = 3
"""Fewer ids that match only by their digits may do so by chance."""


def respelt_ids(
    before: Extract, now: Extract, column: str, pmap: ParallelMap = on_threads
) -> Finding | None:
    """Looks at every customer, as the two spellings of an id fall in different samples."""
    gone, come = zip(*pmap(partial(_differences, before, now), _buckets(before, now)), strict=True)
    missing, arrived = pa.concat_tables(gone)[ID], pa.concat_tables(come).sort_by(LINE)
    cut = arrived.filter(rounded(arrived[ID]))
    if len(cut) and (was := _nearest_number(missing, cut[ID][0].as_py())):
        return _finding(column, "ids rounded by a spreadsheet", was, cut)
    old, new = loose_keys(missing), loose_keys(arrived[ID])
    found = np.isin(new, old)
    chance = _chance_match_rate(before, now, np.sort(new)) * len(old) if found.any() else 0
    if found.sum() <= chance + 4 * math.sqrt(chance):
        old, new = _near_keys(missing, arrived[ID])
        if (found := np.isin(new, old)).sum() < _BY_DIGITS:
            return None
    was = missing[int(np.argmax(old == new[found][0]))]
    return _finding(column, f"{found.sum():,} spelt another way", str(was), arrived.filter(found))


def _near_keys(missing: pa.ChunkedArray, arrived: pa.ChunkedArray) -> tuple[Keys, Keys]:
    """Equal where a number has lost its last digits to Excel, or lost or gained its letters."""
    if 2 * may_be_truncated(arrived).sum() > len(arrived):
        return truncated_keys(missing), truncated_keys(arrived)
    return digit_keys(missing) ^ is_number(missing), digit_keys(arrived) ^ ~is_number(arrived)


def _buckets(before: Extract, now: Extract) -> list[Bucket]:
    return split(max(before.profile.buckets, now.profile.buckets))


def _differences(before: Extract, now: Extract, bucket: Bucket) -> tuple[pa.Table, pa.Table]:
    """The bucket's rows whose keys are only in `before`, and those that are only in `now`."""
    old, new = (each.read([ID, LINE], bucket) for each in (before, now))
    return old.filter(~_shared(old, new)), new.filter(~_shared(new, old))


def _shared(one: pa.Table, other: pa.Table) -> Mask:
    return locate(one[KEY].to_numpy(), other[KEY].to_numpy()) >= 0


def _chance_match_rate(before: Extract, now: Extract, arrived: Keys) -> float:
    """The share of stayers whose id is also a newcomer's, in another spelling.

    If `007` and `7` can be two customers, the same share of leavers will match a newcomer by
    chance.
    """
    matches = stayers = 0
    for bucket in _buckets(before, now):
        table = before.read([ID], bucket)
        table = table.filter(_shared(table, now.read([], bucket)))
        matches += int((locate(loose_keys(table[ID]), arrived) >= 0).sum())
        stayers += len(table)
    return matches / max(stayers, 1)


def _nearest_number(missing: pa.ChunkedArray, number: str) -> str | None:
    """The missing id, of those that are written out in digits, that is nearest to it."""
    ids = missing.filter(pc.ascii_is_decimal(missing))
    distances = np.abs(numbers_of(ids) - float(number.replace(",", ".")))
    return str(ids[distances.argmin()]) if len(ids) else None


def _finding(column: str, what: str, was: str, rows: pa.Table) -> Finding:
    return Finding(
        check="ids_changed",
        column=column,
        expected="ids spelt as in the extract before",
        found=f"{what}: '{was}' is now '{rows[ID][0]}'",
        remedy="Export the ids as before, and do not save the file from a spreadsheet. "
        "Once accepted, no customer is followed from earlier months into this one.",
        lines=tuple(sorted(rows[LINE][:EXAMPLES].to_pylist())),
        acceptable=True,
    )
