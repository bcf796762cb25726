"""What tuning decides."""

import math

from churn.model.constructed import Constructed, Feature
from churn.record import Record
from churn.settings import Effort

Parameters = dict[str, float | int | bool]


class Trial(Record):
    number: int
    parameters: Parameters
    """LightGBM's, and three more. `curves`: whether the trees start from a smooth additive model.
    `pairs`: how many of the fold's pairs it sees. `selected`: whether it ignores the useless."""
    trees: int
    log_loss: float
    pruned: bool = False
    """Given up while still improving, because it could not catch the best trial."""


class FeatureChoice(Record):
    """What one fold's training rows suggest adding to the features, and leaving out."""

    pairs: tuple[Constructed, ...] = ()
    """The most used first."""
    useless: tuple[Feature, ...] = ()

    def hidden_from(self, parameters: Parameters) -> frozenset[Feature]:
        useless = self.useless if parameters.get("selected") else ()
        return frozenset((*self.pairs[int(parameters.get("pairs", 0)) :], *useless))


class Calibration(Record):
    """The correction to the trees' log-odds that was estimated on held-out rows."""

    slope: float = 1.0
    shift: float = 0.0
    """The intercept that suits held-out rows, less the one that suits the rows learnt from."""


class Recipe(Record):
    """All that is needed to fit again on other rows."""

    effort: Effort = "quick"
    trials: tuple[Trial, ...]
    chosen: tuple[int, ...]
    """The numbers of the trials whose models are averaged: empty if none beat the base rate."""
    shares: tuple[float, ...] = ()
    """Each chosen trial's weight in the average."""
    constructed: tuple[Constructed, ...] = ()
    choices: dict[int, FeatureChoice] = {}
    """By fold, for the folds that the trials were tested on."""
    slowdown: float = 1.0
    """What a fit divides the trials' learning rates by, and multiplies their trees by."""
    calibration: Calibration = Calibration()
    rows: int = 1
    """How many rows each trial learnt from."""

    def trees_for(self, trial: Trial, rows: int) -> int:
        """More than the trial grew: more rows, and averaging, both reduce overfitting."""
        return round(1.15 * trial.trees * self.slowdown * math.pow(rows / self.rows, 0.3))
