"""Ambiguous cells, such as 1,234 and 01/02/2026, and how a column's convention is inferred.

A convention is a way to read a cell. 0 is the decimal point or the day first, and 1 is the decimal
comma or the month first.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.data.reading.limits import EXAMPLES
from churn.spelling import NULLS, NULLS_OR_CATEGORIES

FEW_JUNK_CELLS = 3
_NULLS = pa.array(NULLS | NULLS_OR_CATEGORIES | {"nat"})
_PLACEHOLDERS = (
    r"(?i)^[(<\[]?(n[./]?a\.?|unknown|missing|not (available|applicable|set)|never|null|none|blank"
    r"|empty|[-–—?.]+|0[-./0]{7,}|#(n/a|div/0!|value!|num!)|-?inf(inity)?)[)>\]]?$"
)


class Parses(NamedTuple):
    """Each distinct text parsed under convention 0 and under 1: null where it does not parse."""

    first: pa.Array
    second: pa.Array


@dataclass(frozen=True)
class ParseStats:
    """What parsing some of a column's cells found. `then` adds the next block's."""

    shown: frozenset[int] = frozenset()
    """The conventions that some cell requires, as 31/01/2026 requires the day first."""
    filled: int = 0
    placeholders: int = 0
    """Cells such as `Unknown`, which say that there is no value."""
    junk: int = 0
    junk_lines: tuple[int, ...] = ()
    ambiguous_lines: tuple[int, ...] = ()
    ambiguous_cell: str = ""
    """The cell on the first of those lines."""
    ambiguous_comma: bool = False
    """Whether any ambiguous cell has a comma, as 1,234 has."""
    year_first: bool = False
    """Whether the column as a whole showed that 26-01-31 starts with its year."""
    mixed_currencies: bool = False
    days: frozenset[tuple[date | None, date | None]] = frozenset()
    """For the column of months, each distinct cell under both conventions."""

    def then(self, later: "ParseStats", lines_before: int) -> "ParseStats":
        def joined(ours: tuple[int, ...], theirs: tuple[int, ...]) -> tuple[int, ...]:
            return (*ours, *(line + lines_before for line in theirs))[:EXAMPLES]

        return ParseStats(
            self.shown | later.shown,
            self.filled + later.filled,
            self.placeholders + later.placeholders,
            self.junk + later.junk,
            joined(self.junk_lines, later.junk_lines),
            joined(self.ambiguous_lines, later.ambiguous_lines),
            self.ambiguous_cell or later.ambiguous_cell,
            self.ambiguous_comma or later.ambiguous_comma,
            self.year_first or later.year_first,
            self.mixed_currencies or later.mixed_currencies,
            self.days | later.days,
        )

    @property
    def too_much_junk(self) -> bool:
        """More than a few: over three cells and a tenth of the column, or most of it."""
        return self.junk > min(max(FEW_JUNK_CELLS, (self.filled + self.junk) / 10), self.filled)


def unambiguous(values: pa.Array, shown: Iterable[int] = ()) -> tuple[pa.Array, ParseStats]:
    return values, ParseStats(frozenset(shown), filled=len(values) - values.null_count)


def choose_values(
    texts: pa.Array, positions: pa.Array, parses: Parses, convention: int, lines: pa.Array
) -> tuple[pa.Array, ParseStats]:
    """Parses each cell under the convention that fits it, or under `convention` if both do."""
    values = pc.coalesce(parses[convention], parses[1 - convention])
    unparsed = pc.and_not(values.is_null(), texts.is_null())
    unparsed = pc.and_not(unparsed, pc.is_in(pc.ascii_lower(texts), _NULLS))
    junk = pc.and_not(
        unparsed, pc.match_substring_regex(pc.if_else(unparsed, texts, None), _PLACEHOLDERS)
    )

    def rows(marked: pa.Array) -> np.ndarray:
        if not pc.any(marked).as_py():
            return np.empty(0, np.intp)
        return np.flatnonzero(marked.take(positions).fill_null(False))

    ambiguous = pc.not_equal(*parses)
    junk_rows, examples = rows(junk), rows(ambiguous)[:EXAMPLES]
    cells = values.take(positions)
    return cells, ParseStats(
        shown=frozenset(i for i in (0, 1) if parses[1 - i].null_count > values.null_count),
        filled=len(cells) - cells.null_count,
        placeholders=len(rows(unparsed)) - len(junk_rows),
        junk=len(junk_rows),
        junk_lines=tuple(lines.take(junk_rows[:EXAMPLES]).to_pylist()),
        ambiguous_lines=tuple(lines.take(examples).to_pylist()),
        ambiguous_cell=texts[positions[examples[0]].as_py()].as_py() if len(examples) else "",
        ambiguous_comma=bool(pc.any(pc.match_substring(texts.filter(ambiguous), ",")).as_py()),
    )


def infer_conventions(columns: Mapping[str, ParseStats], setting: int | None) -> dict[str, int]:
    """The convention of each column of one kind, where it can be told.

    A column's own cells decide, then the setting, then the other columns if they agree.
    """
    in_file = frozenset().union(*(each.shown for each in columns.values()))
    by_setting = frozenset(() if setting is None else [setting])
    settled = {}
    for name, parse_stats in columns.items():
        for shown in (parse_stats.shown, by_setting, in_file):
            if len(shown) == 1:
                settled[name] = min(shown)
                break
    return settled
