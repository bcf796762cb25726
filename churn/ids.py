"""When two ids mean the same customer. Every join on an id goes through here."""

import pyarrow as pa
import pyarrow.compute as pc

from churn.chance import Keys, keys_of


def plain(ids: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Without the `.0` that whole numbers gain in a column of floats."""
    ids = ids.cast(pa.string())
    if not any(pc.any(pc.ends_with(ids, end)).as_py() for end in (".0", ",0", ".00", ",00")):
        return ids  # Far quicker than the pattern.
    return pc.replace_substring_regex(ids, r"^(-?\d+)[.,]00?$", r"\1")


def id_keys(ids: pa.Array | pa.ChunkedArray) -> Keys:
    """The same for `100925` and `100925.0`, but not for `007` and `7`."""
    return keys_of(plain(ids))


def loose(ids: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Without what a spreadsheet or a typist loses or adds.

    That is letter case, spaces, a leading apostrophe, plus sign or zeros, and thousands separators.
    """
    text = pc.replace_substring_regex(pc.utf8_upper(plain(ids)), r"^'+|[\s\x{A0}]+", "")
    grouped = pc.match_substring_regex(text, r"^\d{1,3}([.,']\d{3})+$")
    text = pc.if_else(grouped, pc.replace_substring_regex(text, r"\D", ""), text)
    return pc.replace_substring_regex(text, r"^\+?0*(\d)", r"\1")


def loose_keys(ids: pa.Array | pa.ChunkedArray) -> Keys:
    """The same for every spelling of an id, and so perhaps for two customers: `007` and `7`."""
    return keys_of(loose(ids))
