"""The commands that build months."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from churn_flows.cli.shared import Options, Shown, command, existing, loading_flows

if TYPE_CHECKING:
    from churn.summary import Skipped, Summary

File = Annotated[
    Path | None,
    typer.Argument(
        metavar="[FILE]", help="An extract or a raw table, or a folder of parts or of tables."
    ),
]
MonthOption = Annotated[str | None, typer.Option(metavar="YYYY-MM", help="The extract's month.")]
Accept = Annotated[bool, typer.Option("--accept", help="Take in a change that was refused.")]


@command
def init(options: Options, file: Annotated[Path, typer.Argument(metavar="FILE")]) -> Shown:
    """Write a commented churn.toml from what an extract, or raw tables, hold."""
    from upath import UPath

    from churn.services.init import Initialised, initialise
    from churn_flows.cli.texts import init_text, tables_text

    workspace = options.open()
    found = initialise(workspace, UPath(existing(file) or ""))
    return found, init_text(found) if isinstance(found, Initialised) else tables_text(found)


@command
def run(
    options: Options, file: File = None, month: MonthOption = None, accept: Accept = False
) -> Shown:
    """Validate a month's extract, train, score everyone, and publish the list and the report."""
    arguments = _checked(month), existing(file), accept
    common = options.for_flow()
    with loading_flows(options):
        from churn_flows.monthly import monthly
    return _shown(options, monthly(*arguments, **common))


@command
def score(
    options: Options, file: File = None, month: MonthOption = None, accept: Accept = False
) -> Shown:
    """Like run, but the champion scores and nothing is trained. Needs no label."""
    arguments = _checked(month), existing(file), accept
    common = options.for_flow()
    with loading_flows(options):
        from churn_flows import monthly
    return _shown(options, monthly.score(*arguments, **common))


@command
def plan(
    options: Options, month: Annotated[str | None, typer.Argument(metavar="[YYYY-MM]")] = None
) -> Shown:
    """Redo an unsent month's list and report with today's campaign settings."""
    from churn_flows.embedded import configured

    month, common = _checked(month), options.for_flow()
    with loading_flows(options):
        from churn_flows.planning import plan as redo

        if configured():
            from churn_flows import monthly

            redo = monthly.plan
    return _shown(options, redo(month, **common))


@command
def backfill(
    options: Options,
    start: Annotated[str | None, typer.Argument(metavar="[FROM]")] = None,
    end: Annotated[str | None, typer.Argument(metavar="[TO]")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what and why.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Also the published months.")] = False,
) -> Shown:
    """Build the months that are missing or stale."""
    from churn.months import MonthRange
    from churn.services.backfill import preview, up_to_date
    from churn_flows.cli.texts import status_text

    wanted, workspace = MonthRange.parse(start, end), options.open()
    if dry_run:
        status = preview(workspace, wanted, force)
    elif not force and (done := up_to_date(workspace, wanted)):
        status = done  # Without importing the flow, which would take most of the time.
    else:
        with loading_flows(options):
            from churn_flows import backfill
        status = backfill.backfill(start, end, force, **options.for_flow())
    return status, status_text(status)


def _checked(month: str | None) -> str | None:
    from churn.months import parse_month

    return None if month is None else parse_month(month)


def _shown(options: Options, result: "Summary | Skipped") -> Shown:
    from churn_flows.cli.texts import month_text

    return result, month_text(options.open(), result)
