"""Each customer's survival curve: their hazard of leaving in each month ahead.

A hazard starts as the customer's own risk, fading to the average. Its odds are then multiplied by
what boosted trees have learnt for that band of months, by renewals, and by the level of churn.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from churn.arrays import Floats, Inputs, Values
from churn.data.outcomes.known import FEWEST
from churn.model.calibration import probability
from churn.model.ensemble import Ensemble
from churn.months import Month, shift
from churn.record import Record
from churn.survival.level import Level
from churn.survival.renewals import CYCLE, Renewals
from churn.survival.spend import Spend
from churn.survival.tail import Tail
from churn.survival.unseen import excess

RISK, CELL = "#monthly_risk", "#renewal_cell"
"""Among the stored columns from which curves are drawn. The trees read `RISK` too."""
_MISFIT, _DRIFT = 0.025, 0.08
"""The standard error of fitted hazards; and of a month's extrapolation, as a random walk's step."""


class Band(Record):
    """The months ahead from `first` to the next band's."""

    first: int
    inherited: float
    """The share of the previous band's score that carries over."""
    trees: Ensemble


class Survival(Record):
    horizon: int
    anchored: bool
    """Whether leaving within the horizon is what the risk means. In a shop, customers come back."""
    risk_level: Level
    """The risk model's, by the month that is scored. Its log-odds hold the first month's."""
    mean_risk: float
    """For one month, at the usual level and away from renewals."""
    persistence: float
    """The share of a customer's difference from the mean that is left a month later."""
    unseen: float
    """The scale of `excess`: how much riskier than they look those who need saving are."""
    renewals: Renewals | None
    bands: tuple[Band, ...]
    steps: tuple[float, ...]
    """Factors on the odds of the first months ahead. Later ones come from `tail`."""
    tail: Tail
    level: Level
    """By the month in which customers leave."""
    leavers: tuple[float, ...]
    """How many were seen to leave in each month ahead, for as far as anyone was followed."""
    spend: Spend | None = None
    """A shop's."""

    @property
    def inputs(self) -> set[str]:
        read = {name for band in self.bands for name in band.trees.inputs} - {RISK}
        return read | set(self.renewals.inputs if self.renewals else ())

    def columns(
        self, inputs: Inputs, log_odds: Floats, threads: int | None = None
    ) -> dict[str, NDArray[np.float32 | np.int16]]:
        """All that the curves need of each customer. `log_odds` are the risk model's."""
        cells = self.renewals.cells(inputs) if self.renewals else None
        risk = monthly_risk(log_odds - self.risk_level.means[0], self.horizon, self.renewals, cells)
        columns: dict[str, NDArray[np.float32 | np.int16]] = {RISK: risk}
        score = np.zeros(len(risk))
        for band in self.bands:
            added = band.trees.log_odds({**inputs, RISK: risk}, len(risk), threads)
            score = band.inherited * score + added
            columns[band_column(band.first)] = score.astype(np.float32)
        return columns if cells is None else columns | {CELL: cells}

    @property
    def months_followed(self) -> int:
        """How far ahead enough customers were seen to leave."""
        return max((step for step, n in enumerate(self.leavers, 1) if n >= FEWEST), default=0)

    def covariance(self, month: Month, months: int) -> Floats:
        """Of the errors in the logarithms of everyone's hazards, for the months after `month`."""
        ahead = np.arange(1, months + 1)
        extrapolated = _DRIFT * np.sqrt((ahead - max(self.months_followed, self.horizon)).clip(0))
        own = np.diag(_MISFIT**2 * np.ones(months))
        level = self.level.covariance_of(shift(month, 1), months)
        return np.asarray(level + _MISFIT**2 + own + np.outer(extrapolated, extrapolated))

    def factors(self, months: int) -> Floats:
        """On everyone's odds in each month ahead, apart from the level."""
        factors = self.tail.hazards(np.arange(1, months + 1))
        factors[: len(self.steps)] = self.steps[:months]
        return factors


def band_column(first: int) -> str:
    return f"#score_from_month_{first}"


def monthly_risk(
    log_odds: Floats, horizon: int, renewals: Renewals | None, cells: NDArray[np.int16] | None
) -> Values:
    """The risk over the horizon as one month's, with any renewal in it taken out."""
    if renewals and cells is not None:
        table = renewals.table
        ratios = sum(table[cells + step % CYCLE] for step in range(1, horizon + 1))
        log_odds = log_odds - np.log(ratios / horizon)
    risk = 1 - (1 - probability(log_odds).clip(1e-6, 0.999)) ** (1 / horizon)
    return np.asarray(risk, np.float32)


def faded(risk: Values, mean: float, persistence: float, step: int | NDArray[np.intp]) -> Values:
    """The odds in month `step` of someone whose risk fades to the mean."""
    hazard = (risk - np.float32(mean)) * np.float32(persistence ** (step - 1)) + np.float32(mean)
    return np.asarray(hazard / (1 - hazard))


@dataclass(frozen=True)
class Curves:
    """The curves of some customers, drawn a month at a time so that no matrix is held."""

    survival: Survival
    month: Month
    table: pa.Table
    """`Survival.columns`, and `churn_probability`."""

    def odds(self, factors: Floats, saved: bool = False) -> Iterator[Values]:
        """Of leaving in each month ahead, given a factor for each."""
        survival, risk = self.survival, self.table[RISK].to_numpy()
        if saved:
            more = (1 - risk) * excess(risk, survival.mean_risk, survival.unseen)
            # It fades like any risk, and also as the riskiest of the saved leave first. On
            # simulated companies, half of their risk fits that best.
            staying = 1 - (risk + more) / 2
        starts, own = {band.first for band in survival.bands}, np.ones(len(risk), np.float32)
        if survival.renewals:
            ratios, cells = survival.renewals.table, self.table[CELL].to_numpy().astype(np.intp)
        for step, factor in enumerate(factors.astype(np.float32), 1):
            if step in starts:
                own = np.exp(self.table[band_column(step)].to_numpy())
            odds = faded(
                risk + more if saved else risk, survival.mean_risk, survival.persistence, step
            )
            if saved and step > 1:
                more *= staying
            odds *= own
            odds *= (factor * ratios[step % CYCLE :])[cells] if survival.renewals else factor
            yield odds

    def alone(self, months: int) -> Iterator[Values]:
        """The chance of still being there at the end of each month ahead, if left alone."""
        there = np.ones(len(self.table), np.float32)
        for step, odds in enumerate(self._forecast(months), 1):
            anchored = self.survival.anchored and step <= self.survival.horizon
            there = there / ((1 + odds) ** self._anchor if anchored else 1 + odds)
            yield there

    def gained(self, months: int, relapse: float = 0) -> Iterator[Values]:
        """What a save adds to that chance, for a customer who would have left within the horizon.

        `relapse` is the extra monthly hazard of saved customers, after the horizon.
        """
        horizon = self.survival.horizon
        first = list(self.alone(horizon))
        leaves = np.maximum(1 - first[-1], np.float32(1e-6))
        # Without the save, they would still have paid until the month in which they left.
        yield from (np.minimum((1 - there) / leaves, 1) for there in first[:-1][:months])
        there = np.ones(len(self.table), np.float32)
        if months >= horizon:
            yield there
        for odds in islice(self._forecast(months, saved=True), horizon, None):
            there = there * np.float32(1 - relapse) / (1 + odds)
            yield there

    def _forecast(self, months: int, saved: bool = False) -> Iterator[Values]:
        level = self.survival.level.of(shift(self.month, 1), months)
        return self.odds(self.survival.factors(months) * np.exp(level), saved)

    @cached_property
    def _anchor(self) -> Values:
        """The factor on the first hazards that makes them add up to the published risk."""
        hazard = sum(np.log1p(odds) for odds in self._forecast(self.survival.horizon))
        risk = self.table["churn_probability"].to_numpy().clip(max=1 - 1e-6)
        return np.asarray(-np.log1p(-risk) / hazard, np.float32)
