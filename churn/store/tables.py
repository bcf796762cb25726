"""The exports in `tables/`, and what is recorded about them and about the derived extracts."""

from collections.abc import Mapping
from itertools import count

from pydantic import RootModel
from upath import UPath

from churn.data.tables.records import Coverage
from churn.data.tables.settings import Definition
from churn.files import children, copy, load_if_there, move, save
from churn.months import Month, month_in
from churn.record import Record
from churn.settings import Kind
from churn.store.catalog import data_files, suffix_of
from churn.store.digests import content_digest
from churn.store.workspace import Workspace


class ExportRecord(Record):
    name: str
    """Its name in `tables/`."""
    table: str
    digest: str
    accepted: bool = False
    """Whether it may lack rows that earlier exports held."""


class TablesState(Record):
    """What the tables showed. It holds for as long as `cause` is the same."""

    cause: str
    exports: tuple[ExportRecord, ...]
    """In their order of arrival."""
    coverage: Coverage
    kinds: dict[str, Kind]
    """Of the columns that the tables give."""
    carried: str
    """A digest of what the carried columns come from, which no month's digest covers."""
    amounts: dict[str, dict[Month, float]]
    """For each column of amounts, each month's median."""
    definition: Definition | None
    sentence: str | None


class DerivedRecord(Record):
    source: str
    """The month's digest in the coverage."""
    carried: str
    content: str
    """Of the files that were written."""


def tables_state(workspace: Workspace) -> TablesState | None:
    return load_if_there(workspace.state / "tables.json", TablesState)


def save_tables_state(workspace: Workspace, state: TablesState) -> None:
    save(workspace.state / "tables.json", state)


def derived_records(workspace: Workspace) -> dict[Month, DerivedRecord]:
    found = load_if_there(workspace.state / "derived.json", RootModel[dict[Month, DerivedRecord]])
    return found.root if found else {}


def save_derived_records(workspace: Workspace, records: Mapping[Month, DerivedRecord]) -> None:
    save(workspace.state / "derived.json", RootModel[dict[Month, DerivedRecord]](dict(records)))


def recorded_exports(workspace: Workspace) -> dict[str, ExportRecord]:
    state = tables_state(workspace)
    return {each.name: each for each in state.exports} if state else {}


def export_files(workspace: Workspace) -> list[UPath]:
    """Oldest first. An edited file keeps its place. New ones go by their months, then their age."""
    places = {name: place for place, name in enumerate(recorded_exports(workspace))}

    def order(path: UPath) -> tuple[int, str, float]:
        if path.name in places:
            return places[path.name], "", 0
        return len(places), month_in(path.name) or "", 0 if path.is_dir() else path.stat().st_mtime

    return sorted(data_files(workspace.tables), key=order)


def exports_recorded(workspace: Workspace) -> bool:
    """Whether `tables/` is as the last run found it."""
    now = {path.name: content_digest(workspace, path) for path in data_files(workspace.tables)}
    return now == {name: each.digest for name, each in recorded_exports(workspace).items()}


def next_pull(workspace: Workspace, table: str) -> UPath:
    """Where a table's query is to write its export."""
    taken = recorded_exports(workspace)
    names = (f"{table}_pulled_{number}.parquet" for number in count(1))
    return workspace.tables / next(name for name in names if name not in taken)


def pulled_table(path: UPath) -> str:
    """The table whose query wrote that file, or else an empty text."""
    return path.name.rpartition("_pulled_")[0]


def copy_in(workspace: Workspace, path: UPath, table: str) -> UPath:
    """Under its own name or, if that is taken, under its table's with a version."""
    taken = {each.name for each in children(workspace.tables)} | {*recorded_exports(workspace)}
    names = [path.name, *(f"{table}_v{n + 2}{suffix_of(path)}" for n in range(len(taken) + 1))]
    free = (name for name in names if name not in taken)
    target = workspace.tables / next(free)
    copy(path, draft := workspace.drafts / target.name)
    move(draft, target)
    return target
