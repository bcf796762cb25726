"""When two ids mean the same customer. Every join on an id goes through here."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.arrays import Mask
from churn.hashing import Keys, keys_of

MIXED_CASE = r"\p{Ll}.*\p{Lu}|\p{Lu}.*\p{Ll}"


def without_decimal(ids: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """The ids without the `.0` that whole numbers gain in a column of floats."""
    ids = ids.cast(pa.string())
    if not any(pc.any(pc.match_substring(ids, mark)).as_py() for mark in (".0", ",0")):
        return ids  # Far quicker than the pattern.
    # `12.000` is left alone, as it may be twelve thousand.
    return pc.replace_substring_regex(ids, r"^(?:(-?\d+)[.,]00?|(\d{4,})[.,]0+)$", r"\1\2")


def id_keys(ids: pa.Array | pa.ChunkedArray) -> Keys:
    """The same for `100925` and `100925.0`, but not for `007` and `7`."""
    return keys_of(without_decimal(ids))


def loose(ids: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """The ids in upper case, without punctuation or leading zeros: `0ab-7` becomes `AB7`."""
    text = pc.utf8_upper(without_decimal(ids))
    if not pc.all(pc.ascii_is_alnum(text)).as_py():
        text = pc.replace_substring_regex(text, r"[^\pL\pM\pN]+", "")
    return pc.ascii_ltrim(text, "0")


def loose_keys(ids: pa.Array | pa.ChunkedArray) -> Keys:
    """The same for every spelling of an id, and so perhaps for two customers: `007` and `7`."""
    return keys_of(loose(ids))


def digit_keys(ids: pa.Array | pa.ChunkedArray) -> Keys:
    """The same for `C-00123` and `123`, which may or may not be one customer."""
    return keys_of(loose(pc.replace_substring_regex(without_decimal(ids), r"\D+", "")))


def truncated_keys(ids: pa.Array | pa.ChunkedArray) -> Keys:
    """The same for a long number and for what Excel leaves of it: 15 digits, and then zeros."""
    return keys_of(pc.replace_substring_regex(loose(ids), r"^(\d{15})\d+$", r"\1"))


def may_be_truncated(ids: pa.Array | pa.ChunkedArray) -> Mask:
    return np.asarray(
        pc.match_substring_regex(without_decimal(ids), r"^[1-9]\d{14}0+$").fill_null(False)
    )


def is_number(ids: pa.Array | pa.ChunkedArray) -> Mask:
    return np.asarray(pc.ascii_is_decimal(loose(ids)).fill_null(False))


def rounded(ids: pa.Array | pa.ChunkedArray) -> Mask:
    """Which ids a spreadsheet has turned into numbers such as 8.9E+18."""
    return np.asarray(pc.match_substring_regex(ids, r"^\d([.,]\d+)?[eE]\+\d\d$").fill_null(False))
