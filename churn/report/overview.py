"""The overview of all months: one HTML file that needs no network and holds aggregates only."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from churn.campaign.records import LedgerEntry
from churn.months import Month
from churn.report import figures, forecast, notices, promises, words
from churn.report.html import render_page
from churn.summary import Summary


class MonthRow(NamedTuple):
    month: Month
    state: str
    notice: notices.Notice | None
    """What is wrong with the month, if anything."""
    entry: LedgerEntry | None
    """None unless it is published."""


class Links(NamedTuple):
    report: str | None
    run: str | None


@words.in_its_currency
def render_overview(
    newest: Summary, rows: Sequence[MonthRow], links: dict[Month, Links], runs: str | None
) -> str:
    """`runs` is the address of MLflow's list of months."""
    ledger = [row.entry for row in rows if row.entry]
    history = [*takewhile(lambda row: not row.entry and row.state != "refused", rows)]
    return render_page(
        "overview.html",
        summary=newest,
        rows=rows[len(history) :],
        history=history,
        links=links,
        runs=runs,
        ledger=ledger,
        charts={
            "profit": figures.promised_profit(ledger),
            "churn": figures.churn_by_month(newest.forecast) or figures.predicted_churn(ledger),
            "leavers": forecast.leavers_chart(newest),
        },
        forecast=forecast,
        words=words,
        notices=notices,
        promises=promises,
    )
