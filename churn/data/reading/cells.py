"""Converts cells to text, categories or labels, and hashes them regardless of spelling."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.data.reading.labels import canonical
from churn.hashing import Keys, keys_of, mix
from churn.spelling import NOT_AVAILABLE, NULLS, category_key

_NULLS = pa.array(NULLS | NOT_AVAILABLE)
_BLANK = np.uint64(0xFFF8_0000_0000_0001)


def array_of(values: Sequence[Any]) -> pa.Array:
    """Python's values in their own type where they share one, and otherwise as text."""
    values = [None if each == "" else each for each in values]
    kinds = set(map(type, values)) - {type(None)}
    if timedelta in kinds:
        return array_of([v / timedelta(days=1) if isinstance(v, timedelta) else v for v in values])
    if kinds in ({float}, {str}, {date}, {bool}):
        return pa.array(values)
    if kinds <= {int, float}:
        with suppress(pa.ArrowInvalid, OverflowError):  # Long ids would lose digits.
            return pa.array(values)
    return pa.array([None if each is None else _to_text(each) for each in values], pa.string())


def _to_text(value: object) -> str:
    if not isinstance(value, float):
        return value.isoformat() if isinstance(value, datetime) else str(value)
    if value.is_integer():
        return str(int(value))
    # A fourth decimal keeps a true number from looking like one with a thousands separator.
    return re.sub(r"(^-?[1-9]\d{0,2}\.\d{3}$)", r"\g<1>0", repr(value))


def single_chunk(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(cells, pa.ChunkedArray):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def as_text(cells: pa.Array) -> pa.Array:
    """Trimmed, with null for a blank. A whole number has no decimals and no exponent."""
    if pa.types.is_floating(cells.type):
        numbers = cells.cast(pa.float64())
        plain = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**63))
        digits = pc.if_else(plain, numbers, None).cast(pa.int64(), safe=False).cast(pa.string())
        return pc.coalesce(digits, pc.if_else(pc.is_nan(cells), None, cells).cast(pa.string()))
    if pa.types.is_decimal(cells.type) and cells.type.scale > 0:
        text = pc.replace_substring_regex(cells.cast(pa.string()), r"^0E-\d+$", "0")
        return pc.replace_substring_regex(text, r"\.0+$", "")
    if "binary" in str(cells.type) or isinstance(cells.type, pa.BaseExtensionType):
        cells = array_of([_from_bytes(each) for each in cells.to_pylist()])
    text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    empty = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(empty, None, text) if pc.any(empty).as_py() else text


def _from_bytes(value: object) -> object:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def distinct(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The distinct cells as text, and each cell's index among them, so each is parsed once."""
    if pa.types.is_null(cells.type) or isinstance(cells.type, pa.BaseExtensionType):
        cells = as_text(cells)
    encoded = cells.dictionary_encode()
    return as_text(encoded.dictionary), encoded.indices.cast(pa.int32())


def recoded(cells: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.DictionaryArray:
    """Categories, after a change to their texts that may merge some or make them blank."""
    values, positions = distinct(cells)
    changed = change(values).dictionary_encode()
    if len(changed.dictionary) < len(values):
        positions = changed.indices.take(positions)
    return pa.DictionaryArray.from_arrays(positions, changed.dictionary, safe=False)


def as_categories(cells: pa.Array) -> pa.DictionaryArray:
    def normalise(values: pa.Array) -> pa.Array:
        # pandas writes code 415 as 415.0 if its column has a blank. Fixed-width exports add NULs.
        values = pc.replace_substring_regex(values, r"^(-?\d+)[.,]00?$|\s*\x00+$", r"\1")
        return pc.if_else(pc.is_in(pc.ascii_lower(values), _NULLS), None, values)

    return recoded(cells, normalise)


def as_labels(cells: pa.Array) -> pa.DictionaryArray:
    def spell(values: pa.Array) -> pa.Array:
        return pa.array([canonical(each or "") or None for each in values.to_pylist()], pa.string())

    return recoded(cells, spell)


def hashes_of(column: pa.Array | pa.ChunkedArray) -> Keys:
    """A 64-bit hash for each cell, equal for equal values. `mix` it before summing."""
    cells = single_chunk(column)
    if pa.types.is_string(cells.type):
        return keys_of(cells)
    if pa.types.is_dictionary(cells.type):
        spelt = pa.array(map(category_key, cells.dictionary.to_pylist()), pa.string())
        hashes = np.append(keys_of(spelt), _BLANK)
        return hashes[cells.indices.fill_null(len(spelt)).to_numpy()]  # type: ignore[no-any-return]
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.int32()).cast(pa.float64())
    # Adding zero makes -0.0 into 0.0.
    numbers = cells.to_numpy(zero_copy_only=False) + 0.0
    bits: Keys = numbers.view(np.uint64)
    if cells.null_count:
        bits[np.isnan(numbers)] = _BLANK
    return bits


def row_hashes(table: pa.Table, names: Iterable[str]) -> Keys:
    hashes = np.zeros(len(table), np.uint64)
    for name in names:
        hashes = mix(hashes ^ hashes_of(table[name]))
    return hashes


def checksum(keys: Keys, hashes: Keys) -> int:
    """A sum over customers, so that the buckets' checksums add up to the whole's."""
    # Small steps stay in the processor's cache.
    steps = range(0, len(keys), 1 << 14)
    return sum(int(mix(keys[i : i + steps.step] ^ hashes[i : i + steps.step]).sum()) for i in steps)
