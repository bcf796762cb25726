"""What `churn init` finds in a file."""

import re
import tempfile

from upath import UPath

from churn.data.features.leaks import leaks_in
from churn.data.outcomes.sources import source_of
from churn.data.reading.ingest import ingest
from churn.economics import Economics
from churn.errors import UsageError
from churn.months import Month, month_in
from churn.record import Record
from churn.services.setup import Setup, set_up
from churn.services.table_intake import take_in
from churn.services.table_setup import derives_extracts
from churn.settings import Columns, Outcome, Table
from churn.store.catalog import data_files
from churn.store.lock import locked
from churn.store.workspace import Workspace

_SAMPLE = 100_000


class Initialised(Record):
    config: str
    file: str
    rows: int
    columns: Columns
    outcome: Outcome
    churn_rate: float | None
    break_even: float | None
    excluded: dict[str, str]
    sensitive: tuple[str, ...]


class InitialisedTables(Record):
    config: str
    tables: dict[str, Table]
    outcome: Outcome
    definition: str
    months: tuple[Month, ...]
    """Those that the tables cover in full."""
    notes: tuple[str, ...]


def initialise(workspace: Workspace, file: UPath) -> Initialised | InitialisedTables:
    """Writes `churn.toml`. Other months that lie beside the file tell how leaving shows."""
    if workspace.config.exists():
        raise UsageError(
            f"{workspace.config} is already there. Edit it, or delete it to start anew."
        )
    if derives_extracts(workspace, [file]):
        return _from_tables(set_up(workspace, [file]))
    files = _with_other_months(file)
    setup = set_up(workspace, files)
    settings, found = setup.workspace.settings, setup.found
    excluded = setup.barred | setup.schema.unused | _leaks(setup, files[0])
    setup.write_config()
    return Initialised(
        config=str(workspace.config),
        file=files[0].name,
        rows=found.rows,
        columns=settings.columns,
        outcome=settings.outcome,
        churn_rate=found.leavers / found.labelled if found.labelled else None,
        break_even=Economics.assumed(settings.campaign).break_even,
        excluded=excluded,
        sensitive=tuple(name for name in found.sensitive if name not in excluded),
    )


def _from_tables(setup: Setup) -> InitialisedTables:
    """Also copies them in, so that `churn run` needs no file."""
    assert setup.tables
    workspace = setup.workspace
    with locked(workspace, "an init"):
        state = take_in(workspace, setup.tables)
    return InitialisedTables(
        config=str(workspace.config),
        tables=workspace.settings.tables,
        outcome=workspace.settings.outcome,
        definition=state.sentence or "",
        months=tuple(state.coverage.months),
        notes=(*setup.tables.notes, *state.coverage.notes),
    )


def _with_other_months(file: UPath) -> list[UPath]:
    def pattern(path: UPath) -> str:
        return re.sub(r"\d", "0", path.name)

    if not month_in(file.name):
        return [file]
    alike = [each for each in data_files(file.parent) if pattern(each) == pattern(file)]
    dated = {month: each for each in [*alike, file] if (month := month_in(each.name))}
    return [dated[month] for month in sorted(dated)]


def _leaks(setup: Setup, file: UPath) -> dict[str, str]:
    """Each month's run looks again, on the rows that it learns from."""
    settings, schema = setup.workspace.settings, setup.schema
    if not setup.found.leavers:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        _, extract = min(ingest(file, schema, UPath(folder)).items())
        leaks = leaks_in(
            extract, schema, _SAMPLE, snapshot=source_of(settings.outcome).flags_leavers
        )
    kept = {schema.column(name) for name in settings.columns.keep}
    return {name: reason for name, reason in leaks.items() if name not in kept}
