"""Checking the exports of raw tables, and taking them into the workspace."""

from typing import TYPE_CHECKING

from upath import UPath

from churn.buckets import ParallelMap, on_threads
from churn.data.outcomes.sources import source_of
from churn.data.tables.records import VERSION
from churn.data.tables.settings import Definition
from churn.errors import Refusal, UsageError
from churn.files import copy
from churn.months import Month, month_of
from churn.record import digest_of
from churn.services.copies import drop_erased
from churn.services.table_setup import Exports, RawTables, by_table, exports_of, today_in
from churn.settings import Kind, Settings, Table
from churn.spelling import name_key
from churn.store.erasures import erased_in, former_digest, revision
from churn.store.tables import TablesState, copy_in, save_tables_state, tables_state
from churn.store.workspace import Workspace

if TYPE_CHECKING:
    from churn.data.tables.loading import Loaded


def definition_of(settings: Settings) -> Definition | None:
    """None where the tables are only joined to ordinary extracts."""
    if not source_of(settings.outcome).derived:
        return None
    definition = Definition.model_validate(settings.outcome.model_dump())
    table = settings.tables.get(definition.table)
    if table is None or table.kind != definition.kind:
        raise UsageError(
            f"With outcome.source = '{definition.source}', outcome.table must name a table of "
            f"{definition.kind}, which '{definition.table}' is not."
        )
    return definition


def load_tables(
    workspace: Workspace, exports: Exports, cache: UPath, pmap: ParallelMap
) -> "Loaded":
    from churn.data.tables.loading import load

    settings = workspace.settings
    without = erased_in(workspace), revision(workspace)
    return load(by_table(exports), _carrying(settings), settings.reading, cache, pmap, *without)


def _carrying(settings: Settings) -> dict[str, Table]:
    """The columns that the list needs are carried, and so follow the newest export."""
    columns, tables = settings.columns, dict(settings.tables)
    wanted = {
        name_key(name) for name in (*columns.carry, columns.eligible, columns.account) if name
    }
    kept = set(map(name_key, columns.keep)) & set(map(name_key, columns.carry))
    kept -= {name_key(name) for name in (columns.eligible, columns.account) if name}
    for name, table in tables.items() if source_of(settings.outcome).derived else ():
        # One that is also kept stays a feature, with its value of the time, and is listed as such.
        features = () if table.kind == "events" else table.used("number", "category")
        own = wanted - (kept & set(map(name_key, features)))
        carry = {*table.carry, *(each for each in table.columns if name_key(each) in own)}
        tables[name] = table.model_copy(update={"carry": tuple(sorted(carry))})
    return tables


def state_of(
    workspace: Workspace,
    tables: RawTables,
    exports: Exports,
    cache: UPath,
    pmap: ParallelMap = on_threads,
    accept: bool = False,
) -> TablesState:
    """The recorded one, if nothing has changed since. Otherwise the tables are read and checked."""
    settings, today, before = workspace.settings, today_in(workspace), tables_state(workspace)
    definition = definition_of(settings)
    files = [(each.table, each.digest) for each in exports.values()]
    rules = _carrying(settings), settings.outcome, settings.reading
    cause = digest_of(VERSION, files, *rules, month_of(today), *revision(workspace))
    if before and before.cause == cause:
        return before.model_copy(update={"exports": tuple(exports.values())})
    from churn.data.tables.coverage import coverage_of
    from churn.data.tables.definition import sentence

    loaded, said = load_tables(workspace, exports, cache, pmap), None
    if definition and tables.proposal and tables.proposal.definition:
        said = tables.proposal.sentence
    elif definition and before and before.definition == definition:
        said = before.sentence
    elif definition:
        said = sentence(definition, settings.tables[definition.table])
    elif not any(rows.table.kind == "events" for rows in loaded.values()):
        raise UsageError(
            f"Beside extracts, only tables of events are used, and {workspace.tables} has none. "
            "Name each one's columns with --set tables.NAME.id=... --set tables.NAME.time=..., or "
            "take the tables out of that folder and out of churn.toml."
        )
    coverage = coverage_of(loaded, definition, today, pmap)
    if revision(workspace):
        former = {m: former_digest(workspace, m, each) for m, each in coverage.digests.items()}
        coverage = coverage.model_copy(update={"digests": former})
    return TablesState(
        cause=cause,
        exports=tuple(exports.values()),
        coverage=coverage,
        kinds=_kinds(loaded, definition, settings),
        carried=digest_of([rows.key for rows in loaded.values() if rows.table.carry]),
        amounts=_checked_amounts(loaded, exports, None if accept else before),
        definition=definition,
        sentence=said,
    )


def _kinds(loaded: "Loaded", definition: Definition | None, settings: Settings) -> dict[str, Kind]:
    from churn.data.tables.derivation import derived_kinds, event_kinds

    if definition:
        return derived_kinds(loaded, definition)
    return event_kinds(loaded, settings.outcome.horizon)


def _checked_amounts(
    loaded: "Loaded", exports: Exports, before: TablesState | None
) -> dict[str, dict[Month, float]]:
    from churn.data.tables.units import monthly_medians, unit_changed

    found = {}
    for name, rows in loaded.items():
        table = rows.table
        if table.has_amount and table.kind != "customers":
            key = digest_of(name, table.amount, table.quantity, table.amount_months)
            found[key] = monthly_medians(rows)
            earlier = before.amounts.get(key, {}) if before else {}
            if finding := unit_changed(table.amount, earlier, found[key]):
                raise Refusal(by_table(exports)[name][-1].path.name, [finding])
    return found


def take_in(
    workspace: Workspace,
    tables: RawTables,
    pmap: ParallelMap = on_threads,
    accept: bool = False,
    month: Month | None = None,
) -> TablesState:
    """Copies in what was given, unless it is refused or lacks `month`. Needs the lock."""
    before, cache = tables_state(workspace), workspace.typed_tables
    exports = exports_of(workspace, tables.given)
    if accept:
        known = before.exports if before else ()
        exports |= {
            p: e.model_copy(update={"accepted": True}) for p, e in exports.items() if e not in known
        }
    if tables.typed:
        copy(UPath(tables.typed.name), cache)
        tables.typed.cleanup()
    state = state_of(workspace, tables, exports, cache, pmap, accept)
    if month and state.definition and month not in state.coverage.months:
        raise Refusal((tables.given or workspace.tables).name, state.coverage.findings(month))
    kept = Exports()
    for path, each in exports.items():
        path = path if path.parent == workspace.tables else copy_in(workspace, path, each.table)
        kept[path] = each.model_copy(update={"name": path.name})
    tables.store_findings(workspace)
    if (state := state.model_copy(update={"exports": tuple(kept.values())})) != before:
        from churn.data.tables.loading import prune

        save_tables_state(workspace, state)
        prune(load_tables(workspace, kept, cache, pmap), cache)
    drop_erased(workspace, [path for path in kept if path not in exports])
    return state
