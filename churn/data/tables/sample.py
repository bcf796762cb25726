"""Some rows of a table, from its start, middle and end. Its size has no part in the cost."""

from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from churn.data.reading.cells import as_text, single_chunk
from churn.data.reading.dates import as_dates
from churn.data.reading.kinds import Column
from churn.data.reading.pieces import Piece, SplitInsideQuoteError
from churn.data.reading.schema import LINE
from churn.data.reading.sources import Source, checked_blocks
from churn.data.tables import words
from churn.errors import Refusal
from churn.ids import id_keys, without_decimal
from churn.settings import Reading
from churn.spelling import name_key

ROWS = 20_000
_MANY = 10**12
"""As the rows in the file: no column is taken for a count of them."""


class Field(Column):
    """A column in which most cells may be a word, as `No` is among the dates of cancellation."""

    @cached_property
    def days(self) -> np.ndarray:
        """NaN where there is no date, and everywhere in a column that is not of dates."""
        dated = pc.if_else(pc.match_substring_regex(self.cells, r"\d"), self.cells, None)
        texts = len(self.values) * (1 - self.share(r"\d"))
        counted = self.named(words.STAMP) and self.share(r"^1\d{9}(\d{3})?(\.\d+)?$") > 0.95
        if texts > 3.5 or not (counted or Column(self.name, dated, _MANY).is_dates):
            return np.full(len(dated), np.nan)
        lines = pa.arange(0, len(dated))
        readings = [as_dates(dated, convention, lines)[0] for convention in (0, 1)]
        parse_stats = as_dates(dated, 0, lines)[1]
        # With nothing to tell by, 01-02-2019 and 01-03-2019 are more likely months than days.
        months = [len(pc.floor_temporal(each, unit="month").unique()) for each in readings]
        chosen = (
            min(parse_stats.shown) if len(parse_stats.shown) == 1 else int(months[1] > months[0])
        )
        return np.asarray(readings[chosen].cast(pa.int32()).to_numpy(False), float)

    @property
    def numbers(self) -> np.ndarray:
        return np.asarray(self._numbers[0].to_numpy(False), float)

    @property
    def dated(self) -> bool:
        return bool(np.isfinite(self.days).any())

    def matching(self, pattern: str) -> tuple[str, ...]:
        """Its values that match, as they are spelt."""
        values = self.cells.unique().drop_null()
        found = pc.match_substring_regex(values, pattern, ignore_case=True)
        return tuple(sorted(values.filter(found).tolist()))


class Sample:
    def __init__(self, path: UPath, reading: Reading) -> None:
        file = Source(path, reading)
        pieces = file.pieces
        places = sorted({0, len(pieces) // 2, len(pieces) - 1}) if pieces else []
        self._blocks = [block for i in places for block in _first_block(pieces[i], i == 0)]
        if not sum(map(len, self._blocks)):
            raise file.no_rows()
        self.names: list[str] = self._blocks[0].drop_columns(LINE).column_names

    def fields(self, rows: int = ROWS, by: str | None = None) -> list[Field]:
        """About so many rows. With `by`, those of some ids, which keeps each one's together."""
        total = sum(map(len, self._blocks))
        chosen = []
        for block in self._blocks:
            if by is None or total <= rows:
                chosen.append(block.slice(0, -(-rows * len(block) // total)))
            else:
                chosen.append(block.filter(id_keys(_cells(block, by)) / 2.0**64 < rows / total))
        return [
            Field(name, pa.concat_arrays([_cells(block, name) for block in chosen]), _MANY)
            for name in self.names
        ]

    def ids(self, name: str) -> pa.Array:
        """The different values of a column, among all the rows that were read."""
        cells = pa.concat_arrays([_cells(block, name) for block in self._blocks])
        return without_decimal(cells.unique().drop_null())


def _first_block(piece: Piece, first: bool) -> list[pa.Table]:
    try:
        return [table for table, _ in islice(checked_blocks(piece), 1)]
    except SplitInsideQuoteError:
        return [piece.head] if piece.head else []
    except Refusal:
        if first:  # A later piece may start inside a quoted cell, so its faults may not be real.
            raise
        return []


def _cells(block: pa.Table, name: str) -> pa.Array:
    spellings = [name] if block.schema.get_field_index(name) >= 0 else block.column_names
    found = [each for each in spellings if name_key(each) == name_key(name)]
    return as_text(single_chunk(block[found[0]])) if found else pa.nulls(len(block), pa.string())


def combinations(*codes: np.ndarray) -> int:
    """How many different rows those columns make."""
    return len(pd.DataFrame(dict(enumerate(codes))).drop_duplicates())
