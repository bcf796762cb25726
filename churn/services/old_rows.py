"""Taking what is older than the retention limit out of the users' files."""

import logging
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from churn.arrays import Mask
from churn.buckets import on_threads
from churn.data.reading.cells import as_text, row_hashes, single_chunk
from churn.data.reading.lists import read_cancellations
from churn.data.reading.matching import CustomerIndex
from churn.data.reading.names import year_among
from churn.data.reading.rows import MONTH, ambiguities, infer_and_type
from churn.data.reading.schema import ID, Schema
from churn.data.tables.days import date_of, end_of
from churn.data.tables.loading import Loaded, prune
from churn.data.tables.stored import DAY, END, OWN, WHO, Rows, buckets_for
from churn.errors import Refusal
from churn.files import remove
from churn.hashing import Keys
from churn.ids import id_keys
from churn.months import Month, month_in
from churn.services.id_columns import IdColumns, Select
from churn.services.setup import Setup
from churn.services.table_intake import load_tables
from churn.services.table_setup import Exports, exports_of
from churn.settings import Table
from churn.spelling import name_key
from churn.store.catalog import data_files
from churn.store.holdings import holdings_in, replace_with, swept_copy
from churn.store.intake import intake_months, intake_of
from churn.store.rewriting.rules import Rule
from churn.store.workspace import Workspace

logger = logging.getLogger("churn")


def prune_inputs(setup: Setup, first: Month) -> None:
    """Deletes the extracts of earlier months, and cuts their rows out of files that hold many."""
    workspace, columns = setup.workspace, IdColumns.of(setup)
    month = workspace.settings.columns.month
    for path in data_files(workspace.incoming):
        if month:
            if _cut(workspace, path, _of_earlier_months(columns.schema, month, first)):
                remove(path)
        elif (month_in(path.name) or first) < first:
            remove(path)
    if data_files(workspace.cancellations) and columns.schema.id:
        _prune_cancellations(setup, columns, first)
    if setup.tables:
        _prune_exports(workspace, first)


def _cut(workspace: Workspace, path: UPath, rule: Rule) -> bool:
    """Gives whether no row would be left. The file is then left for the caller to delete."""
    files, emptied = holdings_in(workspace.root, path), []
    for holding in [each for each in files if each.role != "other"]:
        with swept_copy(holding, rule) as (found, copy):
            if found.rows and not found.others:
                emptied.append(holding.path)
            elif found.obstacle:
                warning = "%s keeps rows that are older than retention.months, as %s."
                logger.warning(warning, holding.name, found.obstacle)
            elif found.rows:
                replace_with(workspace, holding, copy)
    if len(emptied) == len([each for each in files if each.role != "other"]):
        return bool(emptied)
    for part in emptied:
        remove(part)
    return False


def _selecting(schema: Schema, name: str, with_year: bool = False) -> Select:
    def selected(rows: pa.Table) -> dict[str, pa.Array]:
        found = schema.find(rows.column_names).get(name_key(name))
        year = year_among(rows.column_names) if with_year else None
        names = {name: found} | ({year: year} if year and year != found else {})
        return {to: single_chunk(rows[each]) for to, each in names.items()} if found else {}

    return selected


def _dated_before(rows: pa.Table, schema: Schema, column: str, first: Month) -> Mask:
    """A date that cannot be read, or reads in two ways, is before nothing."""
    typed, parse_stats = infer_and_type(rows, schema)
    if ambiguities(parse_stats, schema):
        return np.zeros(len(rows), bool)
    return np.asarray(pc.less_equal(typed[column], date_of(end_of(first, -1))).fill_null(False))


def _of_earlier_months(names: Schema, column: str, first: Month) -> Rule:
    schema = names.model_copy(update={"id": None, "month": column})
    return Rule(
        _selecting(schema, column, with_year=True),
        lambda rows: _dated_before(rows, schema, MONTH, first),
        names.reading,
    )


def _prune_cancellations(setup: Setup, columns: IdColumns, first: Month) -> None:
    """An old one stays while an extract has its customer, who would otherwise seem to be there."""
    workspace, files = setup.workspace, data_files(setup.workspace.cancellations)
    try:
        rows = pa.concat_tables(read_cancellations(file, setup.schema) for file in files)
    except Refusal:
        return
    newest = rows.group_by(ID).aggregate([("date", "max")])
    old = newest[ID].filter(pc.less_equal(newest["date_max"], date_of(end_of(first, -1))))
    for month in [each for each in intake_months(workspace) if each >= first]:
        passed = intake_of(workspace, month).passed
        if extract := passed and passed.parsed.open(workspace):
            old = old.filter(CustomerIndex(extract).match(old).counts == 0)
    rule = Rule(
        columns.select(holdings_in(workspace.root, files[0])[0]),
        lambda rows: np.asarray(pc.is_in(rows[ID], old.combine_chunks())),
        setup.schema.reading,
    )
    for path in files:
        if _cut(workspace, path, rule) and (month_in(path.name) or first) < first:
            remove(path)


def _prune_exports(workspace: Workspace, first: Month) -> None:
    """The typed rows stay as they were meanwhile, so that a second try finds the same to do."""
    settings, exports = workspace.settings, exports_of(workspace, None)
    loaded = _load(workspace, exports)
    ages = {name: _Ages(rows, end_of(first, -1)) for name, rows in loaded.items()}
    emptied = []
    for name, table in settings.tables.items():
        paths = [path for path, each in exports.items() if each.table == name]
        for later, path in enumerate(reversed(paths)):
            named = month_in(path.name)
            outdated = (
                named < first if named else later >= (settings.retention.months or len(paths))
            )
            if name not in loaded:  # The product cannot tell how old its rows are.
                emptied += [path] * bool(later and outdated)
                continue
            rule = _old_in(name, table, ages, first, outdated and bool(later), workspace)
            emptied += [path] * (_cut(workspace, path, rule) and bool(later))
    for path in emptied:
        remove(path)


class _Ages:
    """Which of a table's customers, and orders or subscriptions, have rows after a day."""

    def __init__(self, rows: Rows, day: int) -> None:
        found: list[list[Keys]] = [[np.empty(0, np.uint64)] for _ in range(4)]
        for bucket in buckets_for(rows):
            table = rows.read(bucket, [WHO, OWN, DAY, END])
            who, own = table[WHO].to_numpy(), table[OWN].fill_null(0).to_numpy()
            last = table[END if rows.table.kind == "subscriptions" else DAY]
            recent = np.asarray(pc.greater(last, day).fill_null(True))
            if rows.table.kind == "subscriptions":  # Tenure counts a customer's earlier ones.
                recent = np.isin(who, who[recent])
            for each, keys in zip(found, (who[recent], who, own[recent], own), strict=True):
                each.append(np.unique(keys))
        self.dated = rows.table.kind != "customers"
        self.recent, self.everyone, recent_keys, keys = map(np.concatenate, found)
        self.old_keys = np.setdiff1d(keys, recent_keys)


def _old_in(
    name: str,
    table: Table,
    ages: dict[str, _Ages],
    first: Month,
    outdated: bool,
    workspace: Workspace,
) -> Rule:
    reading, column = workspace.settings.reading, table.id or ""
    schema = Schema(id=None, label=None, churned=(), types={}, features=(), reading=reading)
    dated = [each for each in ages.values() if each.dated]
    recent = np.concatenate([each.recent for each in dated])
    lapsed = np.setdiff1d(np.concatenate([each.everyone for each in dated]), recent)

    def by_id(test: Callable[[Keys], Mask]) -> Rule:
        def goes(rows: pa.Table) -> Mask:
            return test(id_keys(as_text(single_chunk(rows[column]))))

        return Rule(_selecting(schema, column), goes, reading)

    if table.kind == "events" and (time := table.time):
        typed = schema.model_copy(update={"types": {time: "date"}})
        return Rule(
            _selecting(schema, time), lambda r: _dated_before(r, typed, time, first), reading
        )
    if table.parent:
        return by_id(lambda keys: np.isin(keys, ages[table.parent or ""].old_keys))
    if table.kind == "subscriptions":
        return by_id(
            lambda keys: np.isin(keys, np.setdiff1d(ages[name].everyone, ages[name].recent))
        )
    # A customer with no dated row at all may be new, unless the export itself is old.
    return by_id(lambda keys: ~np.isin(keys, recent) if outdated else np.isin(keys, lapsed))


def delete_repeated_exports(setup: Setup) -> None:
    """Those without which their table has the very same rows, as a later export repeats them."""
    if not setup.tables:
        return
    workspace = setup.workspace
    exports = exports_of(workspace, None)
    loaded = _load(workspace, exports)
    for name, rows in loaded.items():
        for path in reversed([p for p, each in exports.items() if each.table == name][:-1]):
            fewer = {other: each for other, each in exports.items() if other != path}
            try:
                if not _same_rows(_load(workspace, fewer)[name], rows):
                    break
            except Refusal:
                break
            remove(path)
            exports = fewer
    prune(_load(workspace, exports), workspace.typed_tables)


def _load(workspace: Workspace, exports: Exports) -> Loaded:
    return load_tables(workspace, exports, workspace.typed_tables, on_threads)


def _same_rows(one: Rows, other: Rows) -> bool:
    return len(one) == len(other) and sorted(_sums(one)) == sorted(_sums(other))


def _sums(rows: Rows) -> Iterator[int]:
    for bucket in buckets_for(rows):
        table = rows.read(bucket)
        texts = pa.table([each.cast(pa.string()) for each in table.columns], table.column_names)
        yield int(row_hashes(texts, texts.column_names).sum())
