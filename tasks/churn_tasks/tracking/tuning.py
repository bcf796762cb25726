"""The search for a month's model, as MLflow's metrics."""

from itertools import accumulate

from churn.evaluation.records import Verdict
from churn.evaluation.tuning import tuning_gain
from churn.model.recipe import Recipe
from churn_tasks.tracking.figures import Point


def tuning_points(recipe: Recipe, verdict: Verdict) -> list[Point]:
    """A loss's step is the number of its trial."""
    losses = [trial.log_loss for trial in recipe.trials]
    series = {"trial_log_loss": losses, "best_trial_log_loss": list(accumulate(losses, min))}
    if (gain := tuning_gain(verdict)) is not None:
        series["tuning_gain"] = [gain]
    return [(name, value, step) for name, own in series.items() for step, value in enumerate(own)]
