"""Every format is split into pieces, one for each worker's task, and read in blocks of raw rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from churn.data.reading import limits
from churn.data.reading.schema import LINE
from churn.spelling import name_key

BLOCK_BYTES = 32 << 20
BLOCK_CELLS = 4_000_000
HEAD_ROWS = 60
"""The rows in which a header is looked for."""

_UNNAMED = "Unnamed: "
_REMARK = re.compile(r"(?i)^# |: |\d (rows|records)|^\W+$|^eof$")
_SENTENCE = re.compile(r"\s.*\s")
_TOTAL = re.compile(
    r"(?i)(grand |sub-?)?(total[se]?|sum|summe|gesamt(summe|ergebnis)?|average|avg|mean|count)"
    r"( g[eé]n[eé]ral| geral)?:?( ?\(.*\))?"
)


class Block(NamedTuple):
    table: pa.Table
    """The file's columns as text or in their own types, and `LINE`."""
    lines: int = 0
    """How many lines of its piece have been read so far."""


class Piece(NamedTuple):
    file: str
    cells: int
    """An estimate, from which the number of buckets follows."""
    blocks: Callable[[], Iterator[Block]]
    continues: bool = False
    """Whether its lines count on from the piece before."""
    fixed_columns: bool = True
    """False for JSON, where a key that is left out is a blank."""
    head: pa.Table | None = None


class SplitInsideQuoteError(Exception):
    """A piece ends inside a quoted cell, so the file must be read from start to end."""


def filled(row: Sequence[object]) -> int:
    return sum(cell is not None and str(cell).strip() != "" for cell in row)


def header_row(rows: Sequence[Sequence[object]]) -> int | None:
    """The index of the first row that is about as full as the table. Rows above it are a title."""
    counts = [filled(row) for row in rows]
    fullest = sorted(filter(None, counts), reverse=True)
    if not fullest:
        return None
    # One row with a stray separator must not set the table's width.
    width = fullest[1] if len(fullest) > 2 and fullest[1] > 1 else fullest[0]
    return next(
        index
        for index, (count, below) in enumerate(pairwise([*counts, width]))
        if count >= width
        or (count > 0.7 * width and (below or len(rows[index]) >= width))
        or (count and count == width - 1 and not filled(rows[index][:1]))
    )


def column_names(header: Sequence[object]) -> list[str]:
    """Trimmed names. One that is blank is called as pandas calls it."""
    limits.check_columns(len(header))
    names = [" ".join(str(cell).split()) or f"{_UNNAMED}{i}" for i, cell in enumerate(header)]
    limits.check_cell(max(map(len, names), default=0))
    counts = Counter(map(name_key, [*names, LINE]))
    if twice := [str(i) for i, name in enumerate(names, 1) if counts[name_key(name)] > 1]:
        raise limits.refusal(
            "repeated_column",
            "a header with a different name for each column",
            f"one name in columns {', '.join(twice[: limits.EXAMPLES])}",
            "Rename or remove one of them, or add the header if there is none.",
        )
    return names


def is_unnamed(name: str) -> bool:
    return name.startswith(_UNNAMED)


def is_note(row: Sequence[object]) -> bool:
    """Whether a row under a table is a remark or a total rather than a customer."""
    cells = [str(cell).strip() for cell in row if filled([cell])]
    if not cells:
        return True
    remark = len(cells) == 1 and bool(_REMARK.search(cells[0]) or _SENTENCE.search(cells[0]))
    return remark or (_TOTAL.fullmatch(cells[0]) is not None and len(cells) < len(row))


def is_lone_word(row: Sequence[object]) -> bool:
    return filled(row) == 1 and not any(re.search(r"[\d@]", str(cell)) for cell in row)


def could_be_customer(row: Sequence[object], table: pa.Table) -> bool:
    """Whether the row has only a name such as `Acme Trading Ltd`, in a column of such names."""
    places = [place for place, cell in enumerate(row) if filled([cell])]
    if len(places) != 1 or places[0] >= table.num_columns - 1:
        return False
    head = zip(*table.drop_columns(LINE)[:HEAD_ROWS].to_pydict().values(), strict=True)
    others = [str(each[places[0]]).strip() for each in head if filled(each) > 1]
    names = [each for each in others if re.search(r"^\D+$|[^\W\d]{2} |^\S+ [^\W\d]{2}", each)]
    return len(set(names)) > len(others) / 2 and not _REMARK.search(str(row[places[0]]).strip())


def footer_height(rows: Sequence[Sequence[object]], table: pa.Table) -> int:
    """How many of the last rows are notes, counting lone words among them that are unlike ids.

    A footer never starts with a row that could be one of the table's customers.
    """
    tail = list(takewhile(lambda row: is_note(row) or is_lone_word(row), reversed(rows)))
    notes = [
        height
        for height, row in enumerate(tail, 1)
        if is_note(row) and not could_be_customer(row, table)
    ]
    return (
        notes[-1] if notes and any(filled(row) and is_note(row) for row in tail[: notes[-1]]) else 0
    )


def without_notes(table: pa.Table) -> pa.Table:
    """The last block of a sheet or text file, without what is written under the table."""
    cells = table.drop_columns(LINE)
    if cells.num_columns < 3:
        return table
    tail = cells.slice(max(len(table) - HEAD_ROWS, 0)).to_pydict().values()
    return table.slice(0, len(table) - footer_height(list(zip(*tail, strict=True)), table))


def without_blank_rows(table: pa.Table) -> pa.Table:
    """Drops empty rows, rules of dashes, and the header where joined files repeat it."""
    blank = pa.repeat(True, len(table))
    for name in table.drop_columns(LINE).column_names:
        cells = table[name]
        empty = cells.is_null()
        if pa.types.is_string(cells.type):
            header = r"\s+".join(map(re.escape, name.split()))
            spelling = rf"^[\s\p{{Zs}}\x{{feff}}]*({header}|-+|=+)?\s*$"
            empty = pc.match_substring_regex(cells, spelling).fill_null(True)
        blank = pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))
