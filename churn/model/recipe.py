"""What tuning decides."""

from churn.model.constructed import Constructed
from churn.record import Record

Parameters = dict[str, float | int | bool]


class Trial(Record):
    number: int
    parameters: Parameters
    """LightGBM's, and `curves`: whether the trees start from a smooth additive model."""
    trees: int
    log_loss: float
    pruned: bool = False
    """Given up while still improving, because it could not catch the best trial."""


class Calibration(Record):
    """The correction to the trees' log-odds that was estimated on held-out rows."""

    slope: float = 1.0
    shift: float = 0.0
    """The intercept that suits held-out rows, less the one that suits the rows learnt from."""


class Recipe(Record):
    """All that is needed to fit again on other rows."""

    trials: tuple[Trial, ...]
    chosen: tuple[int, ...]
    """The numbers of the trials whose models are averaged: empty if none beat the base rate."""
    shares: tuple[float, ...] = ()
    """Each chosen trial's weight in the average."""
    constructed: tuple[Constructed, ...] = ()
    calibration: Calibration = Calibration()
    rows: int = 1
    """How many rows each trial learnt from."""
