"""What the search for a model gained."""

from churn.evaluation.promotion import NEW, UNTUNED
from churn.evaluation.records import Verdict


def tuning_gain(verdict: Verdict) -> float | None:
    """The share of the untuned model's log loss that the new one removes, on the same rows."""
    loss = {each.name: each.log_loss for each in verdict.standings}
    return 1 - loss[NEW] / loss[UNTUNED] if loss.get(UNTUNED) else None
