"""Customers who seem to be missing, and are only there under another spelling of their id."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.buckets import split
from churn.chance import Keys, locate
from churn.contract.columns import numbers_of
from churn.errors import Finding
from churn.ids import loose_keys
from churn.reading.extract import Extract
from churn.reading.limits import EXAMPLES
from churn.reading.schema import ID, KEY, LINE

_ROUNDED = r"^\d([.,]\d+)?[eE]\+\d\d$"


def respelt_ids(before: Extract, now: Extract, column: str) -> Finding | None:
    """Looks at every customer, as the two spellings of an id fall in different samples."""
    missing = np.concatenate([loose_keys(each[ID]) for each in _only_in(before, now)])
    missing.sort()
    matched, examples = [], []
    for arrived in _only_in(now, before):
        rounded = arrived.filter(pc.match_substring_regex(arrived[ID], _ROUNDED)).sort_by(LINE)
        if len(rounded) and (was := _nearest_number(before, now, rounded[ID][0].as_py())):
            return _finding(column, "ids rounded by a spreadsheet", was, rounded)
        keys = loose_keys(arrived[ID])
        found = locate(keys, missing) >= 0
        matched.append(keys[found])
        examples.append(arrived.filter(found).sort_by(LINE)[:EXAMPLES])
    count = sum(map(len, matched))
    if not count:
        return None
    chance = _twins_of_stayers(before, now) * len(missing)
    if count <= chance + 4 * math.sqrt(chance):
        return None
    rows = pa.concat_tables(examples).sort_by(LINE)
    was = _spelling(before, now, loose_keys(rows[ID][:1]))
    return _finding(column, f"{count:,} spelt another way", was, rows)


def _only_in(one: Extract, other: Extract, shared: bool = False) -> Iterator[pa.Table]:
    """A bucket at a time, the rows of `one` whose key `other` lacks or, with `shared`, has."""
    for bucket in split(max(one.profile.buckets, other.profile.buckets)):
        table = one.read([ID, LINE], bucket)
        places = locate(table[KEY].to_numpy(), other.read([], bucket)[KEY].to_numpy())
        yield table.filter((places >= 0) == shared)


def _twins_of_stayers(before: Extract, now: Extract) -> float:
    """The share of the customers who stayed whose id a newcomer has in another spelling.

    Where `007` and `7` are two customers, as many of those who left have such a twin by chance.
    """
    arrived = np.concatenate([loose_keys(each[ID]) for each in _only_in(now, before)])
    arrived.sort()
    twins = stayers = 0
    for table in _only_in(before, now, shared=True):
        twins += int((locate(loose_keys(table[ID]), arrived) >= 0).sum())
        stayers += len(table)
    return twins / max(stayers, 1)


def _spelling(before: Extract, now: Extract, key: Keys) -> str:
    found = (each[ID].filter(loose_keys(each[ID]) == key) for each in _only_in(before, now))
    return str(next(each[0] for each in found if len(each)))


def _nearest_number(before: Extract, now: Extract, rounded: str) -> str | None:
    """The missing id, of those that are written out in digits, that is nearest to it."""
    value, nearest = float(rounded.replace(",", ".")), []
    for table in _only_in(before, now):
        ids = table[ID].filter(pc.match_substring_regex(table[ID], r"^\d+$"))
        if len(ids):
            distances = np.abs(numbers_of(ids) - value)
            nearest.append((distances.min(), str(ids[distances.argmin()])))
    return min(nearest)[1] if nearest else None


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
