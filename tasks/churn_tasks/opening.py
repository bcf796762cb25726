"""Opening a workspace for a flow."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

from pydantic import Field, SecretStr
from upath import UPath

from churn.buckets import ParallelMap
from churn.errors import Refusal
from churn.months import Month, MonthRange, last_month
from churn.services.catalogs import catalog_to_build
from churn.services.request import month_of_file, require_first_snapshot
from churn.services.retention import finish_pruning
from churn.services.setup import Setup, set_up
from churn.services.validation import Validator
from churn.store.catalog import Catalog
from churn.store.lock import locked
from churn.store.workspace import Workspace
from churn_tasks.cluster import parallel_map
from churn_tasks.pages import refreshing
from churn_tasks.step import explaining_outages, step
from churn_tasks.validating import SuiteValidator, report_refusal

MonthText = Annotated[str, Field(pattern=r"^(19|20)[0-9]{2}-(0[1-9]|1[0-2])$")]
"""A month as a flow's parameter, which Prefect's UI and API check before they create a run."""


def open_workspace(folder: str | None, overrides: Sequence[SecretStr] | None) -> Workspace:
    """Overrides are secret because they may hold credentials, and Prefect shows parameters."""
    return Workspace.open(folder, [each.get_secret_value() for each in overrides or ()])


@step
def derive_extracts(
    setup: Setup, file: UPath | None, wanted: MonthRange | None, accept: bool, pmap: ParallelMap
) -> Catalog:
    return catalog_to_build(setup, file, wanted, accept, pmap)


@contextmanager
def locked_workspace(
    workspace: Workspace,
    purpose: str,
    file: UPath | None = None,
    wanted: MonthRange | None = None,
    accept: bool = False,
    reword_since: Month | None = None,
) -> Iterator[Validator]:
    """Holds the lock and the cluster. A first file that cannot be used creates nothing."""
    files, used = [file] if file else [], workspace.config.exists()
    month = wanted.last if wanted else None
    try:
        setup = set_up(workspace, files)
    except Refusal as refusal:
        if used and file:
            with locked(workspace, purpose), refreshing(workspace):
                report_refusal(workspace, month or month_of_file(file, workspace), refusal)
        raise
    if file:
        require_first_snapshot(setup, file)
    with (
        explaining_outages(),
        locked(workspace, purpose),
        parallel_map(workspace, file) as pmap,
        refreshing(workspace, reword_since),
    ):
        finish_pruning(workspace)
        if setup.fresh and workspace.found_columns.exists():  # Another run came first.
            setup = set_up(Workspace.open(workspace.folder, workspace.overrides), files)
        try:
            catalog = (derive_extracts if setup.tables else catalog_to_build)(
                setup, file, wanted, accept, pmap
            )
        except Refusal as refusal:
            month = month or last_month(workspace.settings.schedule.timezone)
            report_refusal(workspace, month, refusal)
            raise
        yield SuiteValidator(setup, catalog)
