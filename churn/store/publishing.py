"""Putting a month's files in place, without overwriting anything that a person has changed."""

import logging
from collections.abc import Mapping
from itertools import count

from upath import UPath

from churn.files import copy, move, read_if_there, remove, save
from churn.months import Month
from churn.store import log
from churn.store.digests import content_digest
from churn.store.published import (
    LISTS,
    SCORES,
    SUMMARY,
    parse_summary,
    place_of,
    spare_of,
    summaries,
)
from churn.store.workspace import Workspace
from churn.summary import Summary

logger = logging.getLogger("churn")

Files = Mapping[str, UPath]
"""A month's new files, by the names under which they are published."""
KEPT = "Somebody changed"
"""How the warning about an edited file starts."""


def publish(workspace: Workspace, summary: Summary, files: Files) -> None:
    """Moves the files into place, scores first, and writes the summary last."""
    waiting = {name: path for name, path in files.items() if path.exists()}  # On a retry, not all.
    for name in edited(workspace, summary.month, waiting):
        logger.warning(keep_edit(workspace, summary.month, name))
    for name in sorted(waiting, key=lambda name: name != SCORES):
        move(waiting[name], place_of(workspace, summary.month, name))
    remove(spare_of(workspace, summary.month))  # Or the new summary would pass for an edit.
    save(workspace.reports(summary.month) / SUMMARY, summary)


def file_digests(workspace: Workspace, month: Month, files: Files) -> dict[str, str]:
    """For `Summary.files`. A list that is carried over keeps its digest, so edits still show."""
    before = summaries(workspace).get(month)
    digests = {name: content_digest(workspace, path) for name, path in sorted(files.items())}
    if before and month in log.sent_lists(workspace):
        same = [n for n in LISTS if _digest_in_place(workspace, month, n) == digests[n]]
        digests |= {name: before.files[name] for name in same}
    return digests


def edited(workspace: Workspace, month: Month, files: Files) -> list[str]:
    """The files that somebody has changed, and that publishing `files` would overwrite."""
    stored = read_if_there(workspace.reports(month) / SUMMARY)
    spare = read_if_there(spare_of(workspace, month))
    before = parse_summary(stored, month) or parse_summary(spare, month)
    ours = before.files if before else {}
    names = [
        name
        for name, path in files.items()
        if _digest_in_place(workspace, month, name)
        not in (None, ours.get(name), content_digest(workspace, path))
    ]
    return [*names, SUMMARY] if stored and spare and stored != spare else names


def keep_edit(workspace: Workspace, month: Month, name: str) -> str:
    """Copies an edited file to a name of its own in the month's reports, and gives the warning."""
    source, (stem, suffix) = place_of(workspace, month, name), name.split(".")
    digest = content_digest(workspace, source)
    names = (f"{stem}.edited{f'-{n}' if n > 1 else ''}.{suffix}" for n in count(1))
    kept = next(n for n in names if _digest_in_place(workspace, month, n) in (None, digest))
    copy(source, workspace.reports(month) / kept)
    return f"{KEPT} {name} of {month}. That version is kept as reports/{month}/{kept}."


def _digest_in_place(workspace: Workspace, month: Month, name: str) -> str | None:
    path = place_of(workspace, month, name)
    return content_digest(workspace, path) if path.exists() else None
