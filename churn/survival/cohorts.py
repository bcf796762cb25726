"""What survival curves are fitted to."""

from dataclasses import dataclass

from churn.arrays import Floats, Inputs
from churn.data.outcomes.spells import Spells
from churn.hashing import Keys
from churn.months import Month


@dataclass(frozen=True)
class Cohort:
    """One past month's customers, as they looked then, and what became of them."""

    month: Month
    keys: Keys
    people: Keys
    inputs: Inputs
    log_odds: Floats
    """The risk model's, at the level of churn in its own month."""
    spells: Spells
