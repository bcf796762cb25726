"""The commands that open MLflow, and that play with a simulated company."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from churn_flows.cli.shared import Options, Shown, command, loading_flows


@command
def ui(
    options: Options,
    port: Annotated[int, typer.Option(help="On 127.0.0.1.")] = 5000,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Open the overview of all months, in MLflow."""
    import webbrowser

    from churn_tasks.tracking.server import Address, mlflow_ui

    with mlflow_ui(options.open(), port) as (url, wait):
        options.show((Address(url=url), f"The overview is at {url}"))
        if browser:
            webbrowser.open(url)
        wait()


@command
def simulate(
    options: Options,
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    customers: Annotated[int, typer.Option(min=100)] = 10_000,
    months: Annotated[int, typer.Option(min=1, max=240)] = 6,
    start: Annotated[str, typer.Option(metavar="YYYY-MM")] = "2025-01",
    seed: Annotated[int, typer.Option(min=0)] = 0,
    extra_columns: Annotated[int, typer.Option(min=0, max=900)] = 0,
    file_format: Annotated[Literal["csv", "parquet"], typer.Option("--format")] = "csv",
    tables: Annotated[
        bool, typer.Option("--tables", help="Raw tables in CSV, not extracts.")
    ] = False,
    next_month: Annotated[
        bool, typer.Option("--next", help="Add one month, after the campaigns that were sent.")
    ] = False,
) -> Shown:
    """Write a simulated company's monthly extracts, as [outcome] says, or its raw tables."""
    from pydantic import create_model

    from churn.data.outcomes.sources import source_of
    from churn.errors import UsageError
    from churn.months import parse_month, shift
    from churn.simulation.company import Company, write_months

    outcome, start = options.open().settings.outcome, parse_month(start)
    simulated = create_model("Simulated", files=list[Path])
    if tables or source_of(outcome).derived:
        from churn.simulation.tables import write_tables

        if file_format != "csv":
            raise UsageError("Raw tables are written as CSV. Leave out --format.")
        if next_month:
            raise UsageError("--next writes extracts, and no raw tables.")
        if folder.exists() and any(folder.iterdir()):
            raise UsageError(f"{folder} is not empty. Choose another folder.")
        company = Company(customers, start, seed, "absence", extra_columns=extra_columns)
        written = write_tables(company, months, folder)
        return simulated(files=[*written.values()]), f"Wrote {', '.join(written)} in {folder}."
    company = Company(
        customers, start, seed, outcome.source, outcome.horizon, extra_columns=extra_columns
    )
    if next_month:
        from churn.services.demo import write_next_month

        file = write_next_month(company, options.open(), folder, file_format)
        return simulated(files=[file]), f"Wrote {file.name} in {folder}."
    names = [f"{shift(start, step)}.{file_format}" for step in range(months)]
    folders = [folder, *[folder.parent / "cancellations"] * (outcome.source == "cancellations")]
    if taken := [each / name for each in folders for name in names if (each / name).exists()]:
        raise UsageError(f"{taken[0]} is already there. Choose another folder.")
    files = write_months(company, months, folder, file_format)
    return simulated(files=files), f"Wrote {names[0]} to {names[-1]} in {folder}."


@command
def demo(options: Options) -> Shown:
    """Run a simulated company through the whole product, and say where to look."""
    from dataclasses import replace

    from churn.services.demo import demo_folder
    from churn_flows.cli.texts import demo_text

    options = replace(options, folder=demo_folder(options.open()))
    with loading_flows(options):
        from churn_flows import demo
    played = demo.demo(**options.for_flow())
    return played, demo_text(options.open(), played)
