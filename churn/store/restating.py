"""The pages that change after their month is published."""

from collections.abc import Callable

from upath import UPath

from churn.files import read, save, write_text
from churn.store.digests import content_digest
from churn.store.published import altered, place_of, spare_of
from churn.store.publishing import publish
from churn.store.workspace import Workspace
from churn.summary import Summary

REPORT, OVERVIEW = "report.html", "index.html"


def overview_of(workspace: Workspace) -> UPath:
    return workspace.root / "reports" / OVERVIEW


def republish(workspace: Workspace, summary: Summary, reword: Callable[[str], str]) -> None:
    """Replaces a month's summary, and rewords its report. An altered report stays marked so."""
    report = place_of(workspace, summary.month, REPORT)
    if report.exists():
        intact = REPORT not in altered(workspace, summary)
        write_text(report, reword(read(report).decode(errors="replace")))
        if intact:
            files = summary.files | {REPORT: content_digest(workspace, report)}
            summary = summary.model_copy(update={"files": files})
    publish(workspace, summary, {})
    save(spare_of(workspace, summary.month), summary)
