"""Deleting the customers' rows that the product stored for months which are no longer kept."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
from upath import UPath

from churn.data.reading.extract import finish, stored
from churn.files import children, remove
from churn.months import Month, shift
from churn.parquet import load_table, save_table
from churn.store.intake import intake_months, intake_of, update_intake
from churn.store.layout import DIGEST, MONTH, named
from churn.store.tables import derived_records, save_derived_records
from churn.store.workspace import Workspace


def prune_own_files(workspace: Workspace, first: Month, models: Collection[str]) -> None:
    """The builds of `models` keep their held-out predictions, with nothing that tells whose."""
    from churn.store.holdings import holdings_in  # It is slow to import.

    for folder in named(workspace.state / "extracts", DIGEST):  # Of files of many months.
        parts = stored(folder) or {}
        if any("" < month < first for month in parts):
            finish(folder, {m: each.profile for m, each in parts.items() if m >= first})
        for part in named(folder, MONTH):
            if part.name < first:
                remove(part)
    for top in (workspace.state, workspace.derived):
        for each in holdings_in(workspace.root, top):
            month = None if "/tables/" in each.name else re.search(rf"/({MONTH})", each.name)
            # A month's extract rests on who was between subscriptions in the month before.
            limit = shift(first, -1) if "/between_subscriptions/" in each.name else first
            if not (month and month[1] < limit and each.name.endswith(".parquet")):
                continue
            if each.name.startswith("state/sent/"):  # Later months' fingerprints name the file.
                _empty(each.path)
            elif each.path.parent.name in models:
                _anonymise(each.path)
            else:
                remove(each.path)
    for folder in named(workspace.root / "scores", f"month={MONTH}"):
        if folder.name < f"month={first}":
            remove(folder)
    for folder in named(workspace.root / "reports", MONTH):
        for path in children(folder) if folder.name < first else ():
            if re.fullmatch(r"(targets|scores)(\.edited(-\d+)?)?\.\w+", path.name):
                remove(path)
    _drop_findings(workspace, first)
    if records := derived_records(workspace):
        save_derived_records(workspace, {m: each for m, each in records.items() if m >= first})
    remove(workspace.state / "cancellations")


def _empty(path: UPath) -> None:
    if len(table := load_table(path)):
        save_table(path, table.schema.empty_table())


def _anonymise(path: UPath) -> None:
    """Keys become ranks. A table with none holds customers' values, and is emptied."""
    table = load_table(path)
    keys = [place for place, kind in enumerate(table.schema.types) if kind == pa.uint64()]
    if not keys:
        return _empty(path)
    for place in keys:
        ranks = np.unique(table.column(place), return_inverse=True)[1].astype(np.uint64)
        table = table.set_column(place, table.field(place), pa.array(ranks))
    return save_table(path, table)


def _drop_findings(workspace: Workspace, first: Month) -> None:
    """They may quote a customer's id."""
    for month in [each for each in intake_months(workspace) if each < first]:
        remove(workspace.validation_page(month))
        intake = intake_of(workspace, month)
        if intake.refused:
            update_intake(workspace, month, refused=None)
        if (passed := intake.passed) and passed.changes.findings:
            changes = passed.changes.model_copy(update={"findings": ()})
            update_intake(workspace, month, passed=passed.model_copy(update={"changes": changes}))
