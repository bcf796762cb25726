"""Which rows are to go from a file, and what was found in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from churn.arrays import Mask
from churn.data.reading.schema import LINE
from churn.hashing import Keys, keys_of
from churn.settings import Reading
from churn.store.rewriting.mentions import Mentions

HEIGHT = "#height"
"""The lines that a row takes."""
_MENTION = "#mention"
_READ = "#read"


class Unfaithful(Exception):
    """Why a file cannot be rewritten without changing something else in it."""


@dataclass(frozen=True)
class Rule:
    select: Callable[[pa.Table], dict[str, pa.Array]]
    """The columns of a block of rows that `goes` reads; none if the block lacks them."""
    goes: Callable[[pa.Table], Mask]
    """Which rows go. It gets a whole table's selected columns, and `LINE`."""
    reading: Reading = field(default_factory=Reading)
    mentions: Mentions = field(default_factory=Mentions)
    """What is looked for in the rows that stay."""
    unattributed: Mentions = field(default_factory=Mentions)
    """What is looked for where `select` finds no column."""

    def narrowed(self, block: pa.Table) -> pa.Table:
        """All that `judge` needs of a block, which has `LINE` and perhaps `HEIGHT`."""
        places = {name: block[name] for name in (LINE, HEIGHT) if name in block.column_names}
        cells = block.drop_columns(list(places))
        selected = self.select(cells)
        sought = self.mentions if selected else self.unattributed
        own = [pa.chunked_array([each]) for each in selected.values()]
        others = [each for each in cells.columns if not any(map(each.equals, own))]
        mention, read = sought.in_rows(others, len(block)), np.full(len(block), bool(selected))
        return pa.table(selected | places | {_MENTION: mention, _READ: read})

    def judge(self, narrowed: Sequence[pa.Table]) -> "Verdict":
        none = pa.schema({LINE: pa.int64(), _MENTION: pa.bool_(), _READ: pa.bool_()}).empty_table()
        rows = pa.concat_tables([none, *narrowed], promote_options="default")
        goes = np.array(rows[_READ], bool)
        if goes.any():
            goes[goes] = self.goes(rows if goes.all() else rows.filter(goes))
        mentioned = bool(np.asarray(rows[_MENTION])[~goes].any())
        hashes = np.concatenate([np.empty(0, np.uint64), *map(_hashes, rows.to_batches())])
        return Verdict(rows.filter(goes), hashes[~goes], mentioned)


def _hashes(rows: pa.RecordBatch) -> Keys:
    """Of each row's selected cells. A blank counts as a column that is not there."""
    hashes = np.zeros(len(rows), np.uint64)
    for name in {*rows.column_names} - {LINE, HEIGHT, _MENTION, _READ}:
        cells = rows[name]
        keys = cells.to_numpy() if cells.type == pa.uint64() and not cells.null_count else None
        hashes += (keys_of(cells) if keys is None else keys) * np.asarray(cells.is_valid())
    return hashes


class Verdict(NamedTuple):
    """On one table or sheet."""

    going: pa.Table
    kept: Keys
    """A hash of each other row."""
    mentioned: bool


@dataclass(frozen=True)
class Swept:
    """What a file holds."""

    rows: int = 0
    """Those that go."""
    others: int = 0
    mentioned: bool = False
    """Whether an id stands somewhere but in the rows that go."""
    obstacle: str | None = None
    """Why the file cannot be read, or cannot be rewritten."""

    def __add__(self, other: "Swept") -> "Swept":
        return Swept(
            self.rows + other.rows,
            self.others + other.others,
            self.mentioned or other.mentioned,
            self.obstacle or other.obstacle,
        )


def with_header_as_row(block: pa.Table, line: int) -> pa.Table:
    """A list of one column may have no header, so that its first id is read as one."""
    name = block.column_names[0]
    first = {name: [name], LINE: [line]} | ({HEIGHT: [1]} if HEIGHT in block.column_names else {})
    return pa.concat_tables([pa.table(first, block.schema), block])
