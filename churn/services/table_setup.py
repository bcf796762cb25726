"""Whether a workspace starts from raw tables, which exports it has, and what each table is."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from upath import UPath

from churn.data.outcomes.sources import source_of
from churn.data.tables.records import Proposal
from churn.errors import NoExtract, UsageError
from churn.files import write_text
from churn.settings import Outcome, Settings, Table
from churn.spelling import name_key
from churn.store.catalog import data_files
from churn.store.config import config_text, with_settings, with_tables
from churn.store.digests import content_digest
from churn.store.tables import ExportRecord, export_files, pulled_table, recorded_exports
from churn.store.workspace import Workspace

if TYPE_CHECKING:
    from churn.data.tables.loading import Export

Exports = dict[UPath, ExportRecord]
"""Oldest first."""


@dataclass(frozen=True)
class RawTables:
    given: UPath | None = None
    """A table, or a folder of tables, that is yet to be copied in."""
    proposal: Proposal | None = None
    """What was found just now, for the tables that `churn.toml` did not describe."""
    typed: tempfile.TemporaryDirectory[str] | None = None
    """Holds the rows that were typed for that, where there was no workspace yet to hold them."""

    @property
    def notes(self) -> tuple[str, ...]:
        return self.proposal.notes if self.proposal else ()

    def store_findings(self, workspace: Workspace) -> None:
        """Into `churn.toml`, where what the user wrote stands."""
        settings, config = workspace.settings, workspace.config
        if not self.proposal:
            return
        if not config.exists():
            if self.proposal.definition:  # Otherwise it is written with the extract's columns.
                write_text(config, config_text(settings, {}))
            return
        text = before = config.read_text(encoding="utf-8-sig")
        if self.proposal.definition:
            outcome, training = settings.outcome, settings.training
            text = with_settings(text, ["outcome"], outcome, outcome.model_dump())
            text = with_settings(text, ["training"], training, ["window_months", "history_months"])
        if (text := with_tables(text, self.proposal.tables)) != before:
            write_text(config, text)


def derives_extracts(workspace: Workspace, files: Sequence[UPath]) -> bool:
    """Only a workspace that has seen no extract, and names no source, looks at the file."""
    settings = workspace.settings
    if "source" in settings.outcome.model_fields_set:
        return source_of(settings.outcome).derived
    if settings.source.query or workspace.found_columns.exists() or data_files(workspace.incoming):
        return False
    if not files:
        return bool(settings.tables or data_files(workspace.tables))
    from churn.data.tables.shapes import files_of, holds_tables

    if settings.tables and files_of(files[0], settings.reading).keys() & settings.tables.keys():
        return True
    return holds_tables(files[0], settings.columns, settings.reading)


def exports_of(workspace: Workspace, given: UPath | None) -> Exports:
    """Those in `tables/`, and then those of `given`. A copy of a table's newest is passed over."""
    recorded, found = recorded_exports(workspace), Exports()
    for path in export_files(workspace):
        digest, known = content_digest(workspace, path), recorded.get(path.name)
        table = known.table if known else _table_of(workspace, path)
        accepted = bool(known and known.accepted and known.digest == digest)
        found[path] = ExportRecord(name=path.name, table=table, digest=digest, accepted=accepted)
    for table, path in _given_exports(workspace, given) if given else ():
        digest = content_digest(workspace, path)
        if all((each.table, each.digest) != (table, digest) for each in found.values()):
            found[path] = ExportRecord(name=path.name, table=table, digest=digest)
    return found


def _table_of(workspace: Workspace, path: UPath) -> str:
    from churn.data.tables.shapes import table_name, table_of

    settings = workspace.settings
    if pulled_table(path) in settings.tables:
        return pulled_table(path)
    return table_of(path, settings.tables, settings.reading) or table_name(path)


def _given_exports(workspace: Workspace, given: UPath) -> list[tuple[str, UPath]]:
    from churn.data.tables.shapes import files_of, table_of

    if workspace.tables in (given.resolve(), given.resolve().parent):
        return []
    settings = workspace.settings
    files, found = files_of(given, settings.reading), []
    known = [name for name, table in settings.tables.items() if table.examined]
    for name, paths in files.items():
        table = (
            name
            if name in settings.tables
            else table_of(paths[-1], settings.tables, settings.reading)
        )
        if known and not table and len(files) == 1:
            raise UsageError(
                f"{given.name} has neither the name nor the columns of {' or '.join(known)}. If it "
                f"is a later export, give it that table's name. If it is a new table, put it in "
                f"{workspace.tables}."
            )
        found += [(table or name, path) for path in paths]
    return found


def by_table(exports: Exports) -> dict[str, list["Export"]]:
    from churn.data.tables.loading import Export

    found: dict[str, list[Export]] = {}
    for path, each in exports.items():
        found.setdefault(each.table, []).append(Export(path, each.digest, each.accepted))
    return found


def today_in(workspace: Workspace) -> date:
    return datetime.now(ZoneInfo(workspace.settings.schedule.timezone)).date()


def examine(
    workspace: Workspace, files: Sequence[UPath], derives: bool
) -> tuple[Workspace, RawTables]:
    """Completes the settings of any table that is new. Nothing is stored but typed rows."""
    settings, given = workspace.settings, next(iter(files), None)
    exports = exports_of(workspace, given)
    if derives and not exports:
        raise NoExtract(f"There is no table in {workspace.tables}. Give one: `churn run FILE`.")
    names = {*settings.tables, *(each.table for each in exports.values())}
    new = {name for name in names if not settings.tables.get(name, Table()).examined}
    undefined = derives and not settings.outcome.table
    if not (new or undefined):
        return workspace, RawTables(given)
    from churn.data.tables.discovery import discover

    typed = None if workspace.identity() else tempfile.TemporaryDirectory()
    tables = by_table(exports)
    proposal = discover(
        tables,
        _with_given_id(settings, tables, derives),
        settings.outcome.model_dump(exclude_unset=True) if derives else None,
        settings.reading,
        UPath(typed.name) if typed else workspace.typed_tables,
        today_in(workspace),
    )
    found = {name: table for name, table in proposal.tables.items() if name in new}
    definition = proposal.definition if undefined else None
    proposal = proposal.model_copy(update={"tables": found, "definition": definition})
    return replace(workspace, settings=_completed(settings, proposal)), RawTables(
        given, proposal, typed
    )


def _with_given_id(
    settings: Settings, exports: dict[str, list["Export"]], derives: bool
) -> dict[str, Table]:
    """`columns.id`, which `--id` sets, names the customer in each table that has such a column."""
    from churn.data.reading.schema import resolve
    from churn.data.tables.sample import Sample

    tables, given = dict(settings.tables), settings.columns.id
    if not given:
        return tables
    headers = {
        name: Sample(each[-1].path, settings.reading).names for name, each in exports.items()
    }
    if derives:
        resolve(given, [column for header in headers.values() for column in header])
    for name, header in headers.items():
        table = tables.get(name, Table())
        if not table.id and name_key(given) in map(name_key, header):
            tables[name] = table.model_copy(update={"id": given})
    return tables


def _completed(settings: Settings, proposal: Proposal) -> Settings:
    found: dict[str, object] = {"tables": settings.tables | proposal.tables}
    if proposal.definition:
        # The derived columns hold each customer's history already.
        proposed = {"window_months": proposal.window_months, "history_months": 0}
        stated = settings.training.model_dump(exclude_unset=True)
        found["training"] = settings.training.model_copy(update=proposed | stated)
        found["outcome"] = Outcome.model_validate(proposal.definition.model_dump())
        found["columns"] = settings.columns.model_copy(update={"id": None})
    return settings.model_copy(update=found)
