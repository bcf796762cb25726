"""The search for a month's model: each trial's loss, and what it all gained."""

import numpy as np

from churn.evaluation.tuning import tuning_gain
from churn.formats import percent, plural
from churn.model.recipe import Recipe
from churn.report.charts import Axis, Chart, Line, curves
from churn.report.svg import ACCENT, PALE, WARM
from churn.summary import Summary

_LEAST_GAIN = 0.0005
"""Any less would be written as 0.0%."""


def tuning(recipe: Recipe, summary: Summary) -> Chart | None:
    """`recipe` is that of the model that scored. Its gain is known in the month that trained it."""
    trials = [trial for trial in recipe.trials if np.isfinite(trial.log_loss)]
    if not trials:
        return None
    order, loss = np.arange(1, len(trials) + 1), np.array([trial.log_loss for trial in trials])
    chosen = np.array([trial.number in recipe.chosen for trial in trials])
    used = {0: "none beat the base rate", 1: "the model uses one of them"}.get(
        int(chosen.sum()), f"the model averages {chosen.sum()} of them"
    )
    lines = [
        Line("Tried", order[~chosen], loss[~chosen], "dots", PALE),
        Line("Best so far", order, np.minimum.accumulate(loss), "steps", ACCENT),
        Line("Used", order[chosen], loss[chosen], "dots", WARM),
    ]
    new = summary.challenger
    scored = new and new.build == summary.model.build
    gain = tuning_gain(new.verdict) if new and scored and recipe.chosen else None
    return Chart(
        "Tuning",
        f"{_gain_in_words(gain)}Of {plural(len(trials), 'trial')}, number {loss.argmin() + 1} had "
        f"the lowest log loss on the rows kept for tuning, {loss.min():.4f}; {used}.",
        curves(
            lines,
            Axis("Trial", ticks=order[:: len(order) // 12 + 1].tolist()),
            Axis("Log loss", lambda value: f"{value:.4f}".rstrip("0").rstrip(".")),
        ),
    )


def _gain_in_words(gain: float | None) -> str:
    if gain is None:
        return ""
    way = "lower" if gain > 0 else "higher"
    than = f"{percent(abs(gain), 1)} {way} than" if abs(gain) >= _LEAST_GAIN else "the same as"
    return f"In the test for promotion, the model's log loss was {than} with fixed settings. "
