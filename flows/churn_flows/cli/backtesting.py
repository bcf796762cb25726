"""The command that replays past months."""

from typing import TYPE_CHECKING, Annotated

import typer

from churn_flows.cli.shared import Options, Shown, command, loading_flows

if TYPE_CHECKING:
    from churn.campaign.backtest_records import Backtest


@command
def backtest(
    options: Options,
    start: Annotated[str | None, typer.Argument(metavar="[FROM]")] = None,
    end: Annotated[str | None, typer.Argument(metavar="[TO]")] = None,
) -> Shown:
    """Show what the lists of past months would have earned. By default, the last twelve."""
    from churn.money import in_currency
    from churn.months import MonthRange

    MonthRange.parse(start, end)
    common = options.for_flow()
    with loading_flows(options):
        from churn_flows import backtest as flows
    result = flows.backtest(start, end, **common)
    with in_currency(result.currency):
        return result, _text(result)


def _text(backtest: "Backtest") -> str:
    from churn.formats import number
    from churn.money import money
    from churn.report.backtest import cautions, findings, headline, untested
    from churn_flows.cli.texts import table

    def cells(name: str, targets: int, *amounts: float | None) -> list[str]:
        return [name, number(targets), *("unknown" if a is None else money(a) for a in amounts)]

    rows = [
        [
            *cells(e.month, e.targets, e.promised, e.earned, e.random, e.rule.earned),
            f"±{number(e.margin)}" if e.margin else "",
        ]
        for e in backtest.months
    ]
    total = backtest.total
    sums = cells("Total", total.targets, total.promised, total.earned, total.random, total.rule)
    header = ["Month", "Contacts", "Promised", "Earned", "At random", "One column", "Earned ±"]
    lines = [
        "",
        table(header, [*rows, [*sums, ""]]),
        *untested(backtest),
        "",
        f"{headline(backtest)}.",
        *findings(backtest),
        *cautions(backtest),
        "",
        f"Report  {backtest.report}",
    ]
    return "\n".join(lines)
