"""Knowing erased customers again, from keyed hashes of their keys."""

import hashlib
import secrets
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from churn.arrays import Mask
from churn.data.reading.accounts import person_keys
from churn.data.reading.schema import ID
from churn.hashing import KEY, Keys, mix
from churn.ids import id_keys, loose_keys, without_decimal
from churn.record import Record

ERASED_FILE = "erased.json"
_PREFIX_DIGITS = 6


class Erased(Record):
    """A key gives its id away, as `keys_of` can be inverted. These hashes can only be compared."""

    secret: str = Field(default_factory=lambda: secrets.token_hex(16))
    hashes: tuple[str, ...] = ()
    """Sorted. Each starts with 24 bits that are quick to compute, and rule out nearly everyone."""

    def __bool__(self) -> bool:
        return bool(self.hashes)

    def adding(self, keys: Keys) -> "Erased":
        start = self or Erased()
        hashes = tuple(sorted({*start.hashes, *start._hashed(keys)}))
        return Erased(secret=start.secret, hashes=hashes)

    def has(self, keys: Keys) -> Mask:
        if not self:
            return np.zeros(len(keys), bool)
        found = np.isin(self._prefixes(keys), self._known_prefixes)
        likely, places = np.unique(keys[found], return_inverse=True)
        known = set(self.hashes)
        found[found] = np.array([each in known for each in self._hashed(likely)], bool)[places]
        return found

    def has_ids(self, ids: pa.Array | pa.ChunkedArray) -> Mask:
        """As they are spelt: erasing `007` leaves `7` alone."""
        return np.asarray(self.has(id_keys(ids)) & np.asarray(ids.is_valid()))

    def has_accounts(self, accounts: pa.Array | pa.ChunkedArray) -> Mask:
        keys = account_keys(accounts)
        return np.asarray(self.has(keys) & (keys != 0))

    def in_extract(self, rows: pa.Table, account: str | None) -> Mask:
        """Which typed rows are theirs, a new subscription of an erased account included."""
        found = self.has_ids(rows[ID])
        return found | self.has_accounts(rows[account]) if account else found

    def in_opt_outs(self, ids: pa.Array | pa.ChunkedArray) -> Mask:
        """Which ids an opt-out that was erased could stand for."""
        return np.asarray(self.has(opt_out_keys(ids)) & np.asarray(ids.is_valid()))

    @cached_property
    def _known_prefixes(self) -> list[int]:
        return [int(each[:_PREFIX_DIGITS], 16) for each in self.hashes]

    def _prefixes(self, keys: Keys) -> Keys:
        salt = np.uint64(int(self.secret[:16], 16))
        return mix(keys ^ salt) >> np.uint64(64 - 4 * _PREFIX_DIGITS)

    def _hashed(self, keys: Keys) -> list[str]:
        secret = bytes.fromhex(self.secret)
        return [
            f"{prefix:0{_PREFIX_DIGITS}x}"
            + hashlib.blake2b(key.to_bytes(8), key=secret, digest_size=12).hexdigest()
            for key, prefix in zip(keys.tolist(), self._prefixes(keys).tolist(), strict=True)
        ]


NOBODY = Erased(secret="")


def keys_in(table: str, keys: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Orders' or subscriptions' keys as `orders/17`, under which they are remembered like ids."""
    return pc.binary_join_element_wise(table, without_decimal(keys), "/")


def opt_out_keys(ids: pa.Array | pa.ChunkedArray) -> Keys:
    """The same for every spelling, and unlike any customer's or account's key."""
    return mix(~loose_keys(ids))


def account_keys(accounts: pa.Array | pa.ChunkedArray) -> Keys:
    """The `person_keys` of those accounts, and 0 for one that is blank or stands for none."""
    rows = pa.table({KEY: np.zeros(len(accounts), np.uint64), "account": accounts})
    return person_keys(rows, "account")
