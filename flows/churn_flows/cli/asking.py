"""The commands that look at a workspace, or record what people did."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from churn_flows.cli.experiments import record_an_experiment
from churn_flows.cli.shared import Options, Shown, command, existing


@command
def status(options: Options) -> Shown:
    """Show each month's state, the champion, and promise against result."""
    from churn.services.status import current
    from churn_flows.cli.texts import status_text

    found = current(options.open())
    return found, status_text(found)


@command
def explain(
    options: Options,
    customer: Annotated[str, typer.Argument(metavar="ID")],
    month: Annotated[str | None, typer.Option(metavar="YYYY-MM", help="Else the newest.")] = None,
    what_if: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="A change. Repeatable.")
    ] = None,
) -> Shown:
    """Show one customer's risk and its reasons, list status and past contacts, or a what-if."""
    from churn.months import parse_month
    from churn.services import explain as explanation
    from churn_flows.cli.explanation import explanation_text

    month = month and parse_month(month)
    found = explanation.explain(options.open(), customer.strip(), month, what_if or ())
    return found, explanation_text(found)


@command
def sent(
    options: Options,
    month: Annotated[str, typer.Argument(metavar="YYYY-MM")],
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="Has customer_id and may have contacted."),
    ] = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Even if many were not on the list.")
    ] = False,
    experiment: Annotated[
        bool,
        typer.Option("--experiment", help="FILE is your own randomised campaign, with offer."),
    ] = False,
) -> Shown:
    """Record that a month's list went out, and to whom."""
    if experiment:
        return record_an_experiment(options, month, file, accept)

    from upath import UPath

    from churn.months import parse_month
    from churn.services.optouts import late_opt_outs
    from churn.services.sending import record_sent
    from churn.store.lock import locked
    from churn.store.published import summary_of
    from churn_tasks.pages import refresh

    workspace, given = options.open(), existing(file)
    summary = summary_of(workspace, parse_month(month))
    with locked(workspace, "a record of a sent list"):
        entry = record_sent(workspace, month, UPath(given) if given else None, accept)
        refresh(workspace, since=month)
    for warning in late_opt_outs(workspace, {month: summary}):
        logging.getLogger("churn").warning(warning)
    return entry, (
        f"Recorded {month}: {entry.contacted:,} contacted, of {entry.plan.targets:,} targets, with "
        f"{entry.plan.controls:,} held out as controls. The list ({entry.proposal}) and its "
        "promise are now frozen."
    )


@command
def rollback(options: Options) -> Shown:
    """Withdraw the champion, so that the one before it scores."""
    from churn.services.champions import roll_back
    from churn.services.status import current
    from churn.store.lock import locked
    from churn.store.published import summary_of
    from churn_tasks.pages import refresh
    from churn_tasks.step import explaining_outages
    from churn_tasks.tracking.registry import point_alias

    workspace = options.open()
    summary_of(workspace, None)
    with explaining_outages(), locked(workspace, "a rollback"):
        point_alias(workspace)  # If MLflow is away, fails now: a second try must not withdraw two.
        gone, champion = roll_back(workspace)
        point_alias(workspace)
        refresh(workspace, since=gone.month)
    status = current(workspace)
    sealed = any(each.sealed for each in status.months if each.month == gone.month)
    next_step = (
        f"{gone.month} is sealed, so it keeps the withdrawn model's scores and list."
        if sealed
        else f"`churn backfill` scores {gone.month} again with it."
    )
    return status, (
        f"Version {gone.version}, of {gone.month}, is withdrawn. The champion is version "
        f"{champion.version}, of {champion.month}.\n{next_step}"
    )
