"""A month's charts, each with one sentence that says what it shows."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from churn.campaign.records import LedgerEntry
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.metrics import rate_interval
from churn.evaluation.records import Evaluation, Insights
from churn.evaluation.roc import Roc
from churn.formats import joined, number, percent, plural
from churn.money import money, titled
from churn.months import ordinal
from churn.report.charts import Axis, Chart, Line, bars, curves, month_axis, ranking, share
from churn.report.promises import promised_and_earned
from churn.report.svg import WARM
from churn.survival.records import Forecast

WHOLE = (0, 1.02)


def lift(table: pd.DataFrame, best: int | None) -> Chart:
    top = table.iloc[0]
    return Chart(
        "Lift",
        f"Of the riskiest tenth, {percent(top['churn_rate'])} left, which is {top['lift']:.1f} "
        "times the average (the dashed line).",
        bars(
            table["lift"].tolist(),
            Axis("Decile, riskiest first"),
            Axis("Churn against the average", lambda times: f"{times:.1f}×"),
            marked=best or None,
            reference=1,
        ),
    )


def gains(table: pd.DataFrame, best: int | None) -> Chart:
    depth, found = np.arange(11) / 10, np.r_[0, table["cumulative_share"]]
    shown = min(best or 2, 5)
    return Chart(
        "Gains",
        f"The riskiest {percent(depth[shown], 0)} of customers held {percent(found[shown], 0)} "
        "of the leavers.",
        curves(
            [
                Line("By risk", depth, found, "marked"),
                Line("At random", [0, 1], [0, 1], "reference"),
            ],
            Axis("Customers contacted", share, WHOLE),
            Axis("Leavers reached", share, WHOLE),
        ),
    )


def profit(table: pd.DataFrame, best: int | None) -> Chart:
    """`best` is the number of deciles to mark, or None where any peak is chance."""
    depth, earned = np.arange(11), np.r_[0, table["cumulative_profit"]]
    lines = [
        Line("By risk", depth, earned, "marked"),
        Line("At random", depth, np.r_[0, table["random_profit"]], "reference"),
    ]
    caption = "The model has found nothing, so no depth is best."
    if best is not None:
        lines.append(Line("Best depth", [best], [earned[best]], "dots", WARM))
        caption = f"Profit peaks at {money(earned[best])}, with {plural(best, 'decile')} contacted."
    return Chart(
        "Profit by depth",
        caption,
        curves(
            lines, Axis("Deciles contacted", ticks=range(11)), Axis(titled("Cumulative profit"))
        ),
    )


def calibration(table: pd.DataFrame, heldout: LabelledScores) -> Chart:
    table = table[table["customers"] > 0]
    predicted, actual = table["predicted_rate"], table["churn_rate"]
    rows, ends = heldout.ranked, table["cumulative_customers"].to_numpy()
    running = np.cumsum(rows.ip_weight)
    # A control can count in two deciles.
    parts = [
        slice(running.searchsorted(start, "right"), running.searchsorted(end) + 1)
        for start, end in pairwise([0, *ends])
    ]
    ranges = [rate_interval(rows.left[part], rows.ip_weight[part]) for part in parts]
    low, high = [each.low for each in ranges], [each.high for each in ranges]
    overall = np.average(predicted, weights=table["customers"])
    top = 1.04 * max(*high, *predicted)
    return Chart(
        "Calibration: are the predicted risks right?",
        f"In the riskiest decile {percent(predicted.iloc[0])} was predicted and "
        f"{percent(actual.iloc[0])} left; over all ten, {percent(overall)} was predicted and "
        f"{percent(heldout.churn_rate)} left.",
        curves(
            [
                Line("Deciles, with ranges", predicted, actual, "dots", spread=(low, high)),
                Line("Exactly right", [0, top], [0, top], "reference"),
            ],
            Axis("Predicted churn", share, (0, top)),
            Axis("Actual churn", share, (0, top)),
        ),
    )


def roc(heldout: LabelledScores, evaluation: Evaluation) -> Chart:
    rows, area = heldout.ranked, evaluation.auc_range
    false, true = Roc.of(rows.left, rows.probability, rows.ip_weight).curve()
    return Chart(
        "ROC curve",
        f"A leaver ranks above a stayer {percent(area.estimate, 0)} of the time, where chance "
        f"gives 50%: an AUC of {area.estimate:.3f} (95% range {area.low:.3f} to {area.high:.3f}).",
        curves(
            [Line("Model", false, true), Line("Chance", [0, 1], [0, 1], "reference")],
            Axis("Stayers flagged", share, WHOLE),
            Axis("Leavers flagged", share, WHOLE),
        ),
    )


def importance(insights: Insights, names: Mapping[str, str]) -> Chart:
    named = {names.get(column, column): part for column, part in insights.importance.items()}
    shares = {name: part for name, part in named.items() if part > 0}
    top = list(shares)[:3]
    sentence = (
        f"Of all that moves customers' risks, {percent(sum(shares[name] for name in top), 0)} "
        f"comes from {joined(f'“{name}”' for name in top)}."
        if top
        else "The model relies on no column."
    )
    shown = dict(list((shares or named).items())[:12])
    return Chart("What the model relies on", sentence, ranking(shown, percent))


def of_ledger(ledger: Sequence[LedgerEntry]) -> dict[str, Chart | None]:
    return {"promised_profit": promised_profit(ledger), "predicted_churn": predicted_churn(ledger)}


def promised_profit(ledger: Sequence[LedgerEntry]) -> Chart | None:
    """With the promises of the sent lists whose results are still to come."""
    if not (known := promised_and_earned(ledger)):
        return None
    sent = [entry for entry in ledger if entry.sent and entry.promised_profit is not None]
    promised = {ordinal(entry.month): entry.promised_profit or 0 for entry in sent}
    months, earned = [*map(ordinal, known)], [real for _, real in known.values()]
    kept = sum(real.low <= promise <= real.high for promise, real in known.values())
    spread = ([each.low for each in earned], [each.high for each in earned])
    lines = [
        Line(
            "Realised, with its range",
            months,
            [each.estimate for each in earned],
            "dots",
            spread=spread,
        ),
        Line("Promised", [*promised], [*promised.values()], "marked"),
    ]
    return Chart(
        "Profit: promised and realised",
        f"The promise is within the result's range for {kept} of "
        f"{plural(len(known), 'measured campaign')}.",
        curves(lines, month_axis([*promised]), Axis(titled("Profit"))),
    )


def churn_by_month(forecast: Forecast | None) -> Chart | None:
    """Also for the months whose extracts were read and never published."""
    past = forecast.rates if forecast else {}
    rates = {
        ordinal(m) + 1: r.next_month for m, r in sorted(past.items()) if r.next_month is not None
    }
    if len(rates) < 2:
        return None
    values, mean = [*rates.values()], sum(rates.values()) / len(rates)
    return Chart(
        "Churn by month",
        f"The share of customers who left in each month, among those who were left alone: "
        f"{percent(values[-1])} in the newest, and {percent(mean)} on average.",
        curves(
            [Line("", [*rates], values, "marked")],
            month_axis([*rates]),
            Axis("Churn", share, (0, 1.15 * max(values) or 1)),
        ),
    )


def predicted_churn(ledger: Sequence[LedgerEntry]) -> Chart | None:
    known = [(ordinal(entry.month), entry.accuracy) for entry in ledger if entry.accuracy]
    if len(known) < 2:
        return None
    months = [month for month, _ in known]
    predicted = np.array([each.predicted_churn for _, each in known])
    actual = np.array([each.actual_churn for _, each in known])
    lines = [
        Line("Actual", months, actual, "marked"),
        Line("Predicted", months, predicted, "marked"),
    ]
    return Chart(
        "Churn: predicted and actual",
        f"Over {len(known)} months, the prediction was out by "
        f"{number(100 * np.abs(predicted - actual).mean(), 1)} percentage points on average.",
        curves(
            lines, month_axis(months), Axis("Churn", share, (0, 1.15 * max(*predicted, *actual)))
        ),
    )
