"""Randomness from hashes: folds, samples, ties and controls follow a customer's 64-bit key.

Keys are stored, so these functions are part of the workspace's format.
"""

import zlib

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from churn.buckets import Bucket

Keys = NDArray[np.uint64]

KEY = "#key"
"""A table's column of keys: the hash of the id or, with no id, of the row's feature values."""

FOLDS = 5


def mix(values: Keys) -> Keys:
    """SplitMix64's bijection, after which every bit depends on every bit."""
    mixed = values + np.uint64(0x9E3779B97F4A7C15)
    for bits, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(bits)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def keys_of(texts: pa.Array | pa.ChunkedArray) -> Keys:
    """A key for each text, hashed eight bytes at a time. Null counts as empty."""
    array = texts.cast(pa.large_string()).fill_null("")
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if not len(array):
        return np.empty(0, np.uint64)
    offsets = np.frombuffer(array.buffers()[1], np.int64, len(array) + 1, array.offset * 8)
    data = array.buffers()[2].to_pybytes() + bytes(8)
    words: Keys = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    masks = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
    start, remaining = offsets[:-1], np.diff(offsets)
    keys, rows = mix(remaining.astype(np.uint64)), np.arange(len(array))
    while len(rows):
        keys[rows] = mix(keys[rows] ^ (words[start] & masks[np.minimum(remaining, 8)]))
        longer = remaining > 8
        rows, start, remaining = rows[longer], start[longer] + 8, remaining[longer] - 8
    return keys


def draw(keys: Keys, purpose: str) -> NDArray[np.float64]:
    """A uniform number in [0, 1) for each key, independent from one purpose to the next."""
    salt = mix(np.array([zlib.crc32(purpose.encode())], np.uint64))
    return (mix(keys ^ salt) >> np.uint64(11)) / 2.0**53


def fold_of(keys: Keys) -> NDArray[np.intp]:
    return (draw(keys, "fold") * FOLDS).astype(np.intp)


def locate(keys: Keys, among: Keys) -> NDArray[np.intp]:
    """Each key's position in the sorted keys `among`, or -1."""
    if not len(among):
        return np.full(len(keys), -1, np.intp)
    positions = np.searchsorted(among, keys).clip(max=len(among) - 1)
    return np.where(among[positions] == keys, positions, -1)


def bucket_of(keys: Keys) -> Bucket:
    """The smallest bucket that holds these keys."""
    return Bucket(int(keys.min()), int(keys.max())) if len(keys) else Bucket(0, 0)
