"""Opening a workspace's catalog. With raw tables, that derives what is out of date."""

import logging
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from upath import UPath

from churn.buckets import ParallelMap, on_threads
from churn.data.outcomes.known import LONGEST_HISTORY
from churn.data.outcomes.timeline import oldest_read
from churn.data.tables.records import CUSTOMER, REVENUE, bridged_file, extract_file
from churn.errors import NoExtract, Refusal, UsageError
from churn.formats import plural
from churn.months import Month, MonthRange, shift
from churn.record import digest_of
from churn.services.retention_limit import require_long_enough
from churn.services.setup import Setup, set_up
from churn.services.table_intake import load_tables, state_of, take_in
from churn.services.table_setup import Exports, derives_extracts, exports_of
from churn.spelling import name_key
from churn.store.catalog import Catalog, data_files
from churn.store.digests import content_digest
from churn.store.erasures import oldest_kept
from churn.store.published import summaries
from churn.store.table_catalogs import DerivedCatalog, JoinedCatalog
from churn.store.tables import DerivedRecord, TablesState, derived_records, save_derived_records
from churn.store.workspace import Workspace

logger = logging.getLogger("churn")


def catalog_to_build(
    setup: Setup,
    file: UPath | None,
    wanted: MonthRange | None,
    accept: bool = False,
    pmap: ParallelMap = on_threads,
) -> Catalog:
    """For the `wanted` months, or the newest. The caller holds the lock."""
    require_long_enough(workspace := setup.workspace)
    if not setup.tables:
        return Catalog(workspace, setup.schema, pmap, given=file)
    one = wanted.last if wanted and wanted.first == wanted.last else None
    state = take_in(workspace, setup.tables, pmap, accept, one)
    _tell_findings(setup)
    tables = _Tables(setup, state, exports_of(workspace, None), workspace.typed_tables, pmap)
    if not state.definition:
        return tables.joined(file)
    months, records = _months_in_use(workspace, state, wanted), derived_records(workspace)
    newest = max(summaries(workspace), default="")
    if wanted is None and newest > months[-1]:  # A table was replaced by a shorter one.
        raise Refusal(workspace.tables.name, state.coverage.findings(newest))
    # The list must have the newest opt-outs, which earlier months have no use for.
    due = tables.out_of_date(months, listed=one or months[-1])
    tables.derive(due, workspace.derived)
    if due:
        save_derived_records(workspace, records | {month: tables.record(month) for month in due})
    return tables.derived(dict.fromkeys(months, workspace.derived))


def catalog_to_read(
    setup: Setup,
    scratch: UPath,
    file: UPath | None = None,
    wanted: MonthRange | None = None,
    keep_parsed: bool = True,
    recorded: TablesState | None = None,
) -> Catalog:
    """It takes nothing in. Extracts that are out of date are derived into `scratch`.

    A `recorded` state stands in for that of today's tables.
    """
    workspace = setup.workspace
    cache = None if keep_parsed and workspace.identity() else scratch / "parsed"
    if not setup.tables:
        return Catalog(workspace, setup.schema, cache=cache, given=file)
    tables = _Tables.read(setup, scratch, recorded)
    if not tables.state.definition:
        return replace(tables.joined(file), cache=cache)
    months = _months_in_use(workspace, tables.state, wanted)
    tables.derive(due := tables.out_of_date(months), scratch)
    folders = {month: scratch if month in due else workspace.derived for month in months}
    return replace(tables.derived(folders), cache=cache)


@contextmanager
def reading(
    workspace: Workspace, wanted: MonthRange | None = None, recorded: TablesState | None = None
) -> Iterator[Catalog]:
    """Looking at a folder does not make it a workspace."""
    with tempfile.TemporaryDirectory() as folder:
        yield catalog_to_read(set_up(workspace), UPath(folder), wanted=wanted, recorded=recorded)


def has_arrived(workspace: Workspace, month: Month) -> bool:
    """Whether there is an extract of that month, and every raw table reaches its end."""
    if not tables_cover(workspace, month):
        return False
    if derives_extracts(workspace, ()):
        return True
    if not data_files(workspace.incoming):
        return False
    with tempfile.TemporaryDirectory() as folder:
        try:
            return (
                month in catalog_to_read(set_up(workspace), UPath(folder), keep_parsed=False).files
            )
        except Refusal:
            return True


def tables_cover(workspace: Workspace, month: Month, names: Collection[str] = ()) -> bool:
    """Whether those tables, or all, reach the month's end. A refusal is the run's to report."""
    if not (workspace.settings.tables or data_files(workspace.tables)):
        return True
    with tempfile.TemporaryDirectory() as folder:
        try:
            stops = _Tables.read(set_up(workspace), UPath(folder)).state.coverage.stops
        except NoExtract:
            return bool(data_files(workspace.tables))
        except Refusal:
            return True
    return all(last >= month for name, (_, last) in stops.items() if name in (names or stops))


def _tell_findings(setup: Setup) -> None:
    if proposal := setup.tables and setup.tables.proposal:
        for name, table in proposal.tables.items():
            if later := [each for each in table.filled_later if not table.trusts(each)]:
                logger.info("Left out of %s, as filled in later: %s.", name, ", ".join(later))
        for note in proposal.notes:
            logger.info(note)


def _months_in_use(
    workspace: Workspace, state: TablesState, wanted: MonthRange | None
) -> list[Month]:
    """From the oldest that the wanted months read, or that was ever derived, to the newest."""
    settings, covered = workspace.settings, state.coverage.months
    if not covered:
        stops = ", ".join(
            f"{name} stops on {day}" for name, (day, _) in state.coverage.stops.items()
        )
        raise UsageError(
            f"The tables cover no month in full: {stops}. Export more history, or lower "
            "outcome.horizon."
        )
    first = (wanted.first or covered[0]) if wanted else covered[-1]
    # Seasons and survival curves read further back than the training window does.
    oldest = oldest_read(first, settings.outcome, settings.training), shift(first, -LONGEST_HISTORY)
    first = min([*oldest, *derived_records(workspace)])
    first = min(max(first, oldest_kept(workspace)), covered[-1])
    return [month for month in covered if month >= first]


@dataclass(frozen=True)
class _Tables:
    """A workspace's raw tables, once they have been checked."""

    setup: Setup
    state: TablesState
    exports: Exports
    cache: UPath
    pmap: ParallelMap = on_threads

    @classmethod
    def read(cls, setup: Setup, scratch: UPath, recorded: TablesState | None = None) -> "_Tables":
        workspace, tables = setup.workspace, setup.tables
        assert tables
        cache = workspace.typed_tables if workspace.identity() else scratch / "typed"
        cache = UPath(tables.typed.name) if tables.typed else cache
        exports = exports_of(workspace, tables.given)
        return cls(setup, recorded or state_of(workspace, tables, exports, cache), exports, cache)

    def record(self, month: Month) -> DerivedRecord:
        """Of the month's files as they are, were they derived from today's tables."""
        workspace = self.setup.workspace
        files = [extract_file(workspace.derived, month)]
        if workspace.settings.outcome.grace_days:
            files.append(bridged_file(workspace.derived, shift(month, -1)))
        content = [content_digest(workspace, path) for path in files if path.exists()]
        source = self.state.coverage.digests[month]
        return DerivedRecord(source=source, carried=self.state.carried, content=digest_of(content))

    def out_of_date(self, months: Sequence[Month], listed: Month | None = None) -> list[Month]:
        records = derived_records(self.setup.workspace)

        def current(month: Month) -> bool:
            then, now = records[month], self.record(month)
            same = (then.source, then.content) == (now.source, now.content)
            return same and (month != listed or then.carried == now.carried)

        return [month for month in months if month not in records or not current(month)]

    def derive(self, months: Sequence[Month], folder: UPath) -> None:
        if months and self.state.definition:
            from churn.data.tables.derivation import derive

            logger.info("Deriving %s from the tables", plural(len(months), "extract"))
            loaded = load_tables(self.setup.workspace, self.exports, self.cache, self.pmap)
            derive(loaded, self.state.definition, months, folder, self.pmap)

    def derived(self, folders: dict[Month, UPath]) -> DerivedCatalog:
        """Revenue gives each customer a value, unless the settings give one."""
        settings, kinds = self.setup.workspace.settings, self.state.kinds
        stated = {*settings.columns.model_fields_set, *settings.campaign.model_fields_set}
        found: dict[str, object] = {"id": CUSTOMER, "kinds": kinds | settings.columns.kinds}
        # Opt-outs and sent lists may name the id as the tables do.
        ids = {t.id: CUSTOMER for t in settings.tables.values() if t.id and not t.parent}
        found["renamed"] = {name: to for name, to in ids.items() if name_key(name) != name_key(to)}
        if name_key(settings.columns.account or "") == name_key(CUSTOMER):
            raise UsageError(
                f"columns.account cannot be '{CUSTOMER}', which is the id's name in derived "
                "extracts. Make that column the tables' id, or export it under another name."
            )
        if REVENUE in kinds and not stated & {"monthly_revenue", "customer_value"}:
            found["monthly_revenue"] = REVENUE
        setup = self._with_columns(found)
        return DerivedCatalog(
            setup.workspace,
            setup.schema,
            self.pmap,
            definition=self.state.sentence,
            notes=self.state.coverage.notes,
            coverage=self.state.coverage,
            folders=folders,
        )

    def joined(self, file: UPath | None) -> JoinedCatalog:
        """Where a name is in both, the extract's own column stands."""
        workspace, own = self.setup.workspace, self.setup.workspace.settings.columns
        if not own.id:
            raise UsageError("Tables of events are joined by the customer's id. Set columns.id.")
        taken = {name_key(name) for name in (*own.kinds, own.id, own.label, own.month) if name}
        added = {n: kind for n, kind in self.state.kinds.items() if name_key(n) not in taken}
        setup = self._with_columns({"kinds": own.kinds | added})
        unjoined = setup.schema.model_copy(
            update={
                "types": {n: kind for n, kind in setup.schema.types.items() if n not in added},
                "features": tuple(name for name in setup.schema.features if name not in added),
                "unused": {n: why for n, why in setup.schema.unused.items() if n not in added},
            }
        )
        return JoinedCatalog(
            setup.workspace,
            setup.schema,
            self.pmap,
            given=file,
            notes=self.state.coverage.notes,
            coverage=self.state.coverage,
            unjoined=unjoined,
            load=partial(load_tables, workspace, self.exports, self.cache, self.pmap),
        )

    def _with_columns(self, found: dict[str, object]) -> Setup:
        workspace = self.setup.workspace
        columns = workspace.settings.columns.model_copy(update=found)
        settings = workspace.settings.model_copy(update={"columns": columns})
        return replace(self.setup, workspace=replace(workspace, settings=settings))
