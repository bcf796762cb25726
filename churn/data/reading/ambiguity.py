"""Cells that read in two ways, as 1,234 and 01/02/2026 do, and what settles them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.data.reading.limits import EXAMPLES
from churn.spelling import NULLS, NULLS_OR_CATEGORIES

FEW = 3
_NULLS = pa.array(NULLS | NULLS_OR_CATEGORIES | {"nat"})
_PLACEHOLDERS = (
    r"(?i)^[(<\[]?(n[./]?a\.?|unknown|missing|not (available|applicable|set)|never|null|none|blank"
    r"|empty|[-–—?.]+|0[-./0]{7,}|#(n/a|div/0!|value!|num!)|-?inf(inity)?)[)>\]]?$"
)


class Readings(NamedTuple):
    """Each different text under a kind's two conventions: null where it makes no sense."""

    first: pa.Array
    second: pa.Array


@dataclass(frozen=True)
class Clues:
    """What some of a column's cells showed."""

    shown: frozenset[int] = frozenset()
    """The conventions, 0 or 1, under which alone some cell makes sense."""
    filled: int = 0
    placeholders: int = 0
    """Cells such as `Unknown`, which say that there is no value."""
    junk: int = 0
    junk_lines: tuple[int, ...] = ()
    doubtful_lines: tuple[int, ...] = ()
    doubtful: str = ""
    """The cell on the first of those lines."""
    doubtful_comma: bool = False
    """Whether any doubtful cell has a comma, as 1,234 has."""
    year_first: bool = False
    """Whether the column as a whole showed that 26-01-31 starts with its year."""
    mixed_currencies: bool = False
    days: frozenset[tuple[date | None, date | None]] = frozenset()
    """For the column of months, each different cell under both conventions."""

    def then(self, later: "Clues", lines_before: int) -> "Clues":
        def joined(ours: tuple[int, ...], theirs: tuple[int, ...]) -> tuple[int, ...]:
            return (*ours, *(line + lines_before for line in theirs))[:EXAMPLES]

        return Clues(
            self.shown | later.shown,
            self.filled + later.filled,
            self.placeholders + later.placeholders,
            self.junk + later.junk,
            joined(self.junk_lines, later.junk_lines),
            joined(self.doubtful_lines, later.doubtful_lines),
            self.doubtful or later.doubtful,
            self.doubtful_comma or later.doubtful_comma,
            self.year_first or later.year_first,
            self.mixed_currencies or later.mixed_currencies,
            self.days | later.days,
        )

    @property
    def too_much_junk(self) -> bool:
        """More than a few: over three cells and a tenth of the column, or most of it."""
        return self.junk > min(max(FEW, (self.filled + self.junk) / 10), self.filled)


def certain(values: pa.Array, shown: Iterable[int] = ()) -> tuple[pa.Array, Clues]:
    return values, Clues(frozenset(shown), filled=len(values) - values.null_count)


def weigh(
    texts: pa.Array, positions: pa.Array, readings: Readings, convention: int, lines: pa.Array
) -> tuple[pa.Array, Clues]:
    """The cells' values, by `convention` only where both make sense."""
    values = pc.coalesce(readings[convention], readings[1 - convention])
    unread = pc.and_not(values.is_null(), texts.is_null())
    unread = pc.and_not(unread, pc.is_in(pc.ascii_lower(texts), _NULLS))
    junk = pc.and_not(
        unread, pc.match_substring_regex(pc.if_else(unread, texts, None), _PLACEHOLDERS)
    )

    def rows(marked: pa.Array) -> np.ndarray:
        if not pc.any(marked).as_py():
            return np.empty(0, np.intp)
        return np.flatnonzero(marked.take(positions).fill_null(False))

    in_doubt = pc.not_equal(*readings)
    junk_rows, doubtful = rows(junk), rows(in_doubt)[:EXAMPLES]
    cells = values.take(positions)
    return cells, Clues(
        shown=frozenset(i for i in (0, 1) if readings[1 - i].null_count > values.null_count),
        filled=len(cells) - cells.null_count,
        placeholders=len(rows(unread)) - len(junk_rows),
        junk=len(junk_rows),
        junk_lines=tuple(lines.take(junk_rows[:EXAMPLES]).to_pylist()),
        doubtful_lines=tuple(lines.take(doubtful).to_pylist()),
        doubtful=texts[positions[doubtful[0]].as_py()].as_py() if len(doubtful) else "",
        doubtful_comma=bool(pc.any(pc.match_substring(texts.filter(in_doubt), ",")).as_py()),
    )


def settle(columns: Mapping[str, Clues], setting: int | None) -> dict[str, int]:
    """The convention of each column of one kind, where it can be told.

    A column's own cells decide, then the setting, then the other columns if they agree.
    """
    in_file = frozenset().union(*(each.shown for each in columns.values()))
    by_setting = frozenset(() if setting is None else [setting])
    settled = {}
    for name, clues in columns.items():
        for shown in (clues.shown, by_setting, in_file):
            if len(shown) == 1:
                settled[name] = min(shown)
                break
    return settled
