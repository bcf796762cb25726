"""Finding the customers whom a file's ids stand for, however they are spelt."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from churn.arrays import Mask
from churn.buckets import Bucket, ParallelMap, on_threads, split
from churn.data.reading.accounts import PERSON, person_keys
from churn.data.reading.extract import Extract
from churn.data.reading.schema import ID
from churn.hashing import KEY, Keys
from churn.ids import (
    digit_keys,
    is_number,
    loose_keys,
    may_be_truncated,
    truncated_keys,
    without_decimal,
)

_Hash = Callable[[pa.ChunkedArray], Keys]


@dataclass(frozen=True)
class Matches:
    """Pairs of a given id and a customer whom it could stand for."""

    given: pa.ChunkedArray
    pairs: pa.Table
    """`row` (the position in `given`), and the customer's `KEY`, `PERSON` and `spelling`."""

    @property
    def rows(self) -> NDArray[np.int64]:
        return np.asarray(self.pairs["row"])

    @property
    def exact(self) -> Mask:
        """For each pair, whether the two are spelt alike."""
        return np.asarray(
            pc.equal(
                without_decimal(self.pairs["spelling"]), without_decimal(self.given).take(self.rows)
            )
        )

    @property
    def counts(self) -> NDArray[np.intp]:
        """For each given id, the customers whom it could stand for."""
        return np.bincount(self.rows, minlength=len(self.given))

    def preferring_exact(self, trusted: Mask | bool = True) -> "Matches":
        """If a `trusted` id matches a customer exactly, drops its looser matches."""
        exact = self.exact
        settled = np.isin(np.arange(len(self.given)), self.rows[exact]) & trusted
        return Matches(self.given, self.pairs.filter(exact | ~settled[self.rows]))


@dataclass(frozen=True)
class CustomerIndex:
    """One month's customers, to be looked up by id or by account."""

    extract: Extract
    account: str | None = None
    pmap: ParallelMap = on_threads

    def match(self, ids: pa.ChunkedArray, column: str = ID, hashed: _Hash = loose_keys) -> Matches:
        given = pa.table({"hash": hashed(ids), "row": np.arange(len(ids))}).filter(ids.is_valid())
        hashes = pa.array(np.unique(given["hash"]))
        find = partial(_customers_with, self.extract, self.account, column, hashed, hashes)
        # An empty range of keys gives the columns, and reads no row.
        buckets = split(self.extract.profile.buckets) if len(given) else [Bucket(0, 0)]
        pairs = given.join(pa.concat_tables(self.pmap(find, buckets)), "hash", join_type="inner")
        order = [("row", "ascending"), (KEY, "ascending")]
        return Matches(ids, pairs.drop_columns("hash").sort_by(order))

    def by_digits(self, ids: pa.ChunkedArray, column: str = ID) -> Matches:
        """The customers who match only if letters were added or lost, as in `C00123` and `123`."""
        sample = self.extract.read([column], split(max(self.extract.profile.rows // 1000, 1))[0])
        usual = np.unique(is_number(sample[column].drop_null()))
        has_digits = pc.match_substring_regex(ids, r"\d")
        other_form = pc.and_(has_digits, pa.array(~np.isin(is_number(ids), usual)))
        return self.match(pc.if_else(other_form, ids, None), column, digit_keys)

    def by_first_digits(self, ids: pa.ChunkedArray, column: str = ID) -> Matches:
        """The customers whose long ids match only once Excel has turned their ends into zeros."""
        return self.match(pc.if_else(may_be_truncated(ids), ids, None), column, truncated_keys)


def _customers_with(
    extract: Extract,
    account: str | None,
    column: str,
    hashed: _Hash,
    hashes: pa.Array,
    bucket: Bucket,
) -> pa.Table:
    table = extract.read([column, *filter(None, [account])], bucket)
    table = table.append_column("#hash", pa.array(hashed(table[column])))
    table = table.filter(pc.and_(pc.is_in(table["#hash"], hashes), table[column].is_valid()))
    return pa.table(
        {
            "hash": table["#hash"],
            KEY: table[KEY],
            PERSON: person_keys(table, account),
            "spelling": table[column].cast(pa.string()),
        }
    )
