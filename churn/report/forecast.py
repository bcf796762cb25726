"""The forecast of leavers and lost revenue, in charts and sentences."""

from collections.abc import Callable, Sequence

from churn.formats import month_name, number, percent, plural
from churn.money import money, titled
from churn.months import ordinal
from churn.record import Interval
from churn.report.charts import Axis, Chart, Line, compact, curves, month_axis
from churn.summary import Summary
from churn.survival.records import Forecast, Losses

_SEASON_MONTHS = 13
"""The history that it takes to see a month twice."""


def leavers_chart(summary: Summary) -> Chart | None:
    if not (forecast := summary.forecast):
        return None
    sentence = "Of today's customers, if they are left alone. Whiskers are 95% ranges."
    points = [each.leavers for each in forecast.months]
    return _chart("Leavers in each month ahead", sentence, "Leavers", forecast, points)


def revenue_chart(summary: Summary) -> Chart | None:
    forecast = summary.forecast
    if forecast and forecast.spend:
        sentence = "Of today's customers, less refunds. New customers come on top."
        axis = titled("Spend")
        return _chart("Spend in each month ahead", sentence, axis, forecast, forecast.spend)
    points = (
        [each.lost_revenue for each in forecast.months if each.lost_revenue] if forecast else []
    )
    if not forecast or not points:
        return None
    sentence = "What each month's leavers pay in a month, and then no longer will."
    axis = titled("Monthly revenue")
    return _chart("Revenue lost in each month ahead", sentence, axis, forecast, points)


def _chart(
    title: str, sentence: str, axis: str, forecast: Forecast, points: Sequence[Interval]
) -> Chart:
    months = [ordinal(each.month) for each in forecast.months]
    highs = [each.high for each in points]
    spread = [each.low for each in points], highs
    line = Line("", months, [each.estimate for each in points], "marked", spread=spread)
    y = Axis(axis, compact, (0, 1.05 * max(highs) or 1))
    return Chart(title, sentence, curves([line], month_axis(months), y))


def ranged(interval: Interval, write: Callable[[float], str] = number) -> str:
    return f"{write(interval.estimate)} ({write(interval.low)} to {write(interval.high)})"


def outlook(forecast: Forecast) -> str:
    year: Losses = forecast.running[-1]
    sentence = (
        f"Left alone, about {ranged(year.leavers)} of today's {number(forecast.customers)} "
        f"customers will leave by the end of {month_name(forecast.months[-1].month)}: "
        f"{percent(year.leavers.estimate / max(forecast.customers, 1))}."
    )
    if forecast.spend:
        if year.lost_revenue:
            sentence += f" They have been spending {ranged(year.lost_revenue, money)} a month."
        sentence += (
            " Some will come back. All of today's customers together will spend about "
            f"{ranged(forecast.running_spend[-1], money)} in those twelve months."
        )
    elif year.lost_revenue:
        sentence += f" They pay {ranged(year.lost_revenue, money)} a month."
    return sentence


def caveats(forecast: Forecast) -> list[str]:
    """What the forecast and customers' lifetimes rest on, where that is little or is notable."""
    followed, found = forecast.months_followed, []
    if followed < len(forecast.months):
        seen = (
            f"Past customers could be followed for only {plural(followed, 'month')}."
            if followed
            else "The data does not show in which month past customers left."
        )
        found.append(
            f"{seen} Beyond that, this forecast and each customer's lifetime assume that their "
            "risk fades to the average, so they are rough. They improve with every month."
        )
    if len(forecast.rates) < _SEASON_MONTHS:
        found.append("With a year of history or less, a season cannot be told from an odd month.")
    if forecast.renewals:
        found.append(
            f"Customers leave more at anniversaries of “{forecast.renewals}”, which is allowed for."
        )
    return found
