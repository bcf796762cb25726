"""Taking people out of a workspace's files, one file after another."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from churn.files import read, write_text
from churn.parquet import load_table
from churn.record import Record
from churn.services.id_columns import IdColumns
from churn.services.subjects import Subjects
from churn.settings import Reading
from churn.store.holdings import Holding, on_disk, replace_with, swept_copy
from churn.store.parsed import HELDOUT, VALUES, save_values, values_without
from churn.store.quotes import is_database, strike_in_database, without_quoted
from churn.store.rewriting.formats import mentioned_in
from churn.store.rewriting.mentions import Mentions
from churn.store.rewriting.rules import Rule
from churn.store.workspace import Workspace

_MESSAGES = ("validation/", "state/intake/")
_SERVERS = ("mlflow/", "prefect/")
_MENTIONED = "it has the id somewhere else than in the column of ids"


class Place(Record):
    """A file or table that holds, or held, some of the customers."""

    name: str
    rows: int
    """Theirs; or the messages that quoted their ids."""
    obstacle: str | None = None
    """Why it holds them still, or may."""


@dataclass(frozen=True)
class Sweep:
    workspace: Workspace
    columns: IdColumns
    subjects: Subjects
    dry_run: bool = False

    def through(self, files: Sequence[Holding]) -> Iterator[Place]:
        """Gives each place just before it is changed, so that no change goes unrecorded."""
        for holding in files:
            other = self._messages if holding.name.startswith(_MESSAGES) else self._other
            try:
                yield from (other if holding.role == "other" else self._table)(holding)
            except PermissionError:
                yield _place(holding, 0, "it may not be read, or not be changed")

    @cached_property
    def _anywhere(self) -> Mentions:
        return Mentions(self.subjects.texts)

    @cached_property
    def _unmistakable(self) -> Mentions:
        return self._anywhere.unmistakable()

    def rule(self, holding: Holding) -> Rule:
        """Where an input's column of ids is not found, even a `7` may be a customer."""
        blind = holding.role in ("extract", "cancellations", "opt_outs")
        table = self.columns.tables.get(self.columns.table_of(holding))
        blind |= bool(table and table.id)
        return Rule(
            self.columns.select(holding),
            self.subjects.rows_in(holding),
            self.columns.schema.reading if holding.is_input else Reading(),
            self._unmistakable,
            self._anywhere if blind else self._unmistakable,
        )

    def _table(self, holding: Holding) -> Iterator[Place]:
        rule = self.rule(holding)
        with swept_copy(holding, rule) as (found, copy):
            if found.rows or found.obstacle or found.mentioned:
                obstacle = found.obstacle or (_MENTIONED if found.mentioned else None)
                yield _place(holding, found.rows, obstacle)
            if found.rows and not found.obstacle:
                if holding.path.name == HELDOUT:
                    yield from self._values(holding, rule)
                if not self.dry_run:
                    replace_with(self.workspace, holding, copy)

    def _values(self, heldout: Holding, rule: Rule) -> Iterator[Place]:
        build, going = (
            heldout.path.parent,
            rule.goes(pa.table(rule.select(load_table(heldout.path)))),
        )
        if (build / VALUES).exists():
            values, rows = values_without(build, going)
            if rows:
                name = heldout.name.removesuffix(HELDOUT) + VALUES
                yield _place(replace(heldout, path=build / VALUES, name=name), rows)
            if not self.dry_run:
                save_values(build, values)

    def _messages(self, holding: Holding) -> Iterator[Place]:
        text = read(holding.path).decode(errors="replace")
        if (struck := without_quoted(text, self._anywhere.ids)) != text:
            yield _place(holding, 1, _MENTIONED if self._unmistakable.within(struck) else None)
            if not self.dry_run:
                write_text(holding.path, struck)
        elif self._unmistakable.within(text):
            yield _place(holding, 0, _MENTIONED)

    def _other(self, holding: Holding) -> Iterator[Place]:
        served = holding.name.startswith(_SERVERS)
        if served and holding.name.endswith(("-wal", "-shm")):  # They go with their database.
            return
        with on_disk(holding.path) as file:
            if served and is_database(file):
                yield from self._database(holding, file)
            elif mentioned_in(file, self._unmistakable):
                yield _place(holding, 0, "it has the id, and is no table that can be rewritten")

    def _database(self, holding: Holding, file: Path) -> Iterator[Place]:
        try:
            if cells := strike_in_database(file, self._anywhere.ids, dry_run=True):
                yield _place(holding, cells)
            if self.dry_run:
                return
            strike_in_database(file, self._anywhere.ids, dry_run=False)
        except sqlite3.Error as error:
            yield _place(holding, 0, f"SQLite says: {error}")
        else:
            if mentioned_in(file, self._unmistakable):
                yield _place(holding, cells, "it has the id, as in a note that somebody typed")


def _place(holding: Holding, rows: int, obstacle: str | None = None) -> Place:
    name = holding.path.path if holding.beside_store else holding.name
    return Place(name=name, rows=rows, obstacle=obstacle)
