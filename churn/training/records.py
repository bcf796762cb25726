"""What is known about a trained model, in aggregate. Light to import."""

from churn.evaluation.records import EvaluationKind
from churn.model.recipe import Recipe
from churn.months import Month
from churn.record import Record
from churn.settings import Outcome
from churn.survival.records import ChurnRate


class TrainingCard(Record):
    month: Month
    outcome: Outcome
    kind: EvaluationKind
    heldout_months: tuple[Month, ...]
    rows: int
    base_rate: float
    """The churn rate of the rows that the validated model learnt from."""
    recipe: Recipe
    columns: tuple[str, ...]
    excluded: dict[str, str]
    rates: dict[Month, ChurnRate] = {}
    """Every earlier month's churn, which later models keep when the extracts are gone."""
