"""Which months are to be pulled from the warehouse, and where they are kept."""

from collections.abc import Sequence
from datetime import UTC, datetime

from upath import UPath

from churn.data.outcomes.sources import source_of
from churn.files import copy, move, remove
from churn.months import Month, MonthRange, last_month, month_in, ordinal, shift
from churn.services.copies import drop_erased
from churn.store.catalog import data_files
from churn.store.digests import content_digest
from churn.store.erasures import oldest_kept
from churn.store.intake import intake_of
from churn.store.tables import next_pull, tables_state
from churn.store.workspace import Workspace


def pulled_file(workspace: Workspace, month: Month) -> UPath:
    """The one name in `incoming/` that is the product's to write again."""
    return workspace.incoming / f"{month}_pulled.parquet"


def keep(workspace: Workspace, month: Month, file: UPath) -> None:
    """Makes `file` the month's extract. An accepted one that it replaces is set aside."""
    target, intake = pulled_file(workspace, month), intake_of(workspace, month)
    if intake.passed and target.exists():
        earlier = content_digest(workspace, target)
        if earlier != content_digest(workspace, file):
            copy(target, workspace.replaced_pull(month, earlier))
    draft = workspace.drafts / target.name
    copy(file, draft)
    move(draft, target)
    drop_erased(workspace, [target])


def months_to_pull(workspace: Workspace, wanted: MonthRange, force: bool = False) -> list[Month]:
    """Those with no extract, or a pulled one: forced, not accepted, or older than the month's end.

    A range with no start begins at the first pulled month. One with no end stops at the last
    pulled month or, if it has a start, at last month.
    """
    if not workspace.settings.source.query:
        return []
    pulled, sent_in = _by_origin(workspace)
    months, timezone = wanted.among(pulled), workspace.settings.schedule.timezone
    if first := wanted.first or min(pulled, default=None):
        open_end = last_month(timezone) if wanted.first else max(pulled)
        count = ordinal(wanted.last or open_end) - ordinal(first) + 1
        months = [shift(first, step) for step in range(count)]

    def needed(month: Month) -> bool:
        intake = intake_of(workspace, month)
        if month in pulled:
            when = datetime.fromtimestamp(pulled_file(workspace, month).stat().st_mtime, UTC)
            early = last_month(timezone, when) < month
            return force or early or not intake.passed or bool(intake.refused)
        return not (workspace.settings.columns.month and intake.passed)

    kept = oldest_kept(workspace)
    return [month for month in months if month >= kept and month not in sent_in and needed(month)]


def tables_to_pull(workspace: Workspace, month: Month | None, force: bool = False) -> list[str]:
    """The raw tables with a query, unless they are known to cover that month, or last month."""
    queries, examined = workspace.settings.table_queries, tables_state(workspace)
    month = month or last_month(workspace.settings.schedule.timezone)
    covered = examined and month <= max(examined.coverage.months, default="")
    there = {each.table for each in examined.exports} if examined else set()
    return [name for name in queries if force or not covered or name not in there]


def keep_table(workspace: Workspace, name: str, file: UPath) -> None:
    """Adds an export. It replaces a pull that no run has taken in, such as a refused one."""
    target, examined = next_pull(workspace, name), tables_state(workspace)
    last = [each.digest for each in examined.exports if each.table == name] if examined else []
    if last[-1:] == [content_digest(workspace, file)]:
        remove(target)
    else:
        copy(file, target)
        drop_erased(workspace, [target])


def awaiting_labels(workspace: Workspace, months: Sequence[Month]) -> list[Month]:
    """The pulled months whose `future_flag` labels fall due with `months`, or are overdue."""
    outcome = workspace.settings.outcome
    if not source_of(outcome).labels_later or not months:
        return []

    def blank(month: Month) -> bool:
        passed = intake_of(workspace, month).passed
        extract = passed and passed.parsed.open(workspace)
        return not (extract and extract.profile.labels)

    due = {month: shift(month, outcome.horizon) for month in _by_origin(workspace)[0]}
    return [m for m, when in due.items() if when in months or (when < max(months) and blank(m))]


def _by_origin(workspace: Workspace) -> tuple[list[Month], set[Month]]:
    """The months that were only pulled, and those for which someone gave a file."""
    named = [(m, path) for path in data_files(workspace.incoming) if (m := month_in(path.name))]
    sent_in = {month for month, path in named if path.name != pulled_file(workspace, month).name}
    return sorted({month for month, _ in named} - sent_in), sent_in
