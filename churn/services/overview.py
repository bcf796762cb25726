"""Writing `reports/index.html`, the overview of all months."""

from collections.abc import Mapping

from churn.files import write_text
from churn.formats import month_name
from churn.months import Month
from churn.report.notices import Notice
from churn.report.overview import Links, MonthRow, render_overview
from churn.services.status import MonthStatus, Status
from churn.store.restating import overview_of
from churn.store.workspace import Workspace
from churn.summary import MlflowRun, Summary

UI_PORT = 5000


def write_overview(
    workspace: Workspace, status: Status, published: Mapping[Month, Summary]
) -> None:
    links = {
        month: Links(f"{month}/report.html", _run_page(summary.mlflow))
        for month, summary in published.items()
    }
    write_text(overview_of(workspace), overview(status, published, links))


def overview(
    status: Status,
    published: Mapping[Month, Summary],
    links: dict[Month, Links],
    runs: str | None = None,
) -> str:
    entries = {entry.month: entry for entry in status.ledger}
    rows = [
        MonthRow(each.month, each.full_state, state_notice(each), entries.get(each.month))
        for each in status.months
    ]
    return render_overview(published[max(published)], rows, links, runs)


def state_notice(month: MonthStatus) -> Notice | None:
    """Why a month is not simply published. A refusal's own reason may quote customers' data."""
    title = f"{month_name(month.month)} is {month.full_state}."
    if month.state == "refused":
        kept = " Its figures are from before." if month.targets is not None else ""
        cause = f"Its data failed the checks. `churn status` gives the cause and the remedy.{kept}"
        return Notice("alarm", title, cause)
    if month.state in ("stale", "pending"):
        return Notice("warning", title, f"{month.reason} `churn backfill` brings it up to date.")
    return Notice("note", title, month.reason) if month.reason else None


def _run_page(run: MlflowRun) -> str | None:
    served = run.tracking_uri.startswith("http")
    server = run.tracking_uri.rstrip("/") if served else f"http://127.0.0.1:{UI_PORT}"
    return f"{server}/#/runs/{run.run_id}" if run.run_id else None
