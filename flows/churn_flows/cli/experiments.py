"""`churn sent --experiment`."""

from pathlib import Path

from churn_flows.cli.shared import Options, Shown, existing


def record_an_experiment(options: Options, month: str, file: Path | None, accept: bool) -> Shown:
    from upath import UPath

    from churn.formats import joined
    from churn.months import parse_month
    from churn.services.experiments import record_experiment
    from churn.store.lock import locked
    from churn_tasks.pages import refresh

    workspace, given, month = options.open(), existing(file), parse_month(month)
    with locked(workspace, "a record of an experiment"):
        entry = record_experiment(workspace, month, UPath(given) if given else None, accept)
        refresh(workspace, since=month)
    offers = joined(f"'{each.name}'" for each in entry.terms.offers)
    return entry, (
        f"Recorded the experiment of {month}: {entry.targets:,} were drawn for {offers}, and "
        f"{entry.controls:,} held out. Later months learn from it when they are next built: "
        "run `churn backfill`."
    )
