"""The published months."""

from pydantic import ValidationError
from upath import UPath

from churn.errors import ChurnError, UsageError
from churn.files import read_if_there
from churn.months import Month
from churn.store.digests import content_digest
from churn.store.layout import MONTH, named
from churn.store.workspace import Workspace
from churn.summary import Summary

SCORES, SUMMARY = "scores.parquet", "summary.json"
LISTS = ("targets.csv", "targets.xlsx")


def summaries(workspace: Workspace) -> dict[Month, Summary]:
    """Oldest first. A month with no summary is not published. A damaged one has a spare copy."""
    found = {}
    for folder in named(workspace.root / "reports", MONTH):
        month = folder.name
        if (data := read_if_there(folder / SUMMARY)) is None:
            continue
        summary = parse_summary(data, month) or parse_summary(
            read_if_there(spare_of(workspace, month)), month
        )
        if summary is None:
            raise ChurnError(
                f"{folder / SUMMARY} is damaged. Restore it from a backup, or delete it and run "
                f"`churn backfill`, which builds {month} again."
            )
        found[month] = summary
    return found


def damaged_summaries(workspace: Workspace) -> list[Month]:
    folders = named(workspace.root / "reports", MONTH)
    stored = {folder.name: read_if_there(folder / SUMMARY) for folder in folders}
    return [m for m, data in stored.items() if data is not None and not parse_summary(data, m)]


def parse_summary(data: bytes | None, month: Month) -> Summary | None:
    try:
        summary = Summary.model_validate_json(data or b"")
    except ValidationError:
        return None
    return summary if summary.month == month else None


def spare_of(workspace: Workspace, month: Month) -> UPath:
    """The summary as the last clean-up saw it, which kept all that it rests on."""
    return workspace.state / "summaries" / f"{month}.json"


def summary_of(workspace: Workspace, month: Month | None) -> Summary:
    """That month's summary, or the newest."""
    published = summaries(workspace)
    if not published:
        raise UsageError(f"No month is published in {workspace.root}. Start with `churn run FILE`.")
    month = month or max(published)
    if month not in published:
        raise UsageError(f"{month} is not published. These are: {', '.join(published)}.")
    return published[month]


def place_of(workspace: Workspace, month: Month, name: str) -> UPath:
    return workspace.scores(month) if name == SCORES else workspace.reports(month) / name


def altered(workspace: Workspace, summary: Summary) -> list[str]:
    """The month's files that are missing or not as published. A list may be typed into."""
    return [
        name
        for name, digest in summary.files.items()
        if not (path := place_of(workspace, summary.month, name)).exists()
        or (name not in LISTS and content_digest(workspace, path) != digest)
    ]
