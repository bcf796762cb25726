"""What one bucket's rows of a sent list did in each later month, beside their own forecasts.

Only the difference between targets and controls counts as evidence, so a season or a poor forecast
does not pass for relapse.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from churn.arrays import Floats
from churn.campaign.contrasts import Evidence
from churn.campaign.records import Terms
from churn.campaign.value import discounts
from churn.data.outcomes.spells import Spells
from churn.survival.curves import Curves
from churn.survival.spend import ORDER, Spending

_LEAST_VARIANCE, _LIKELY_RELAPSE = 0.01, 0.15
"""Both add to the variance of a month's leaving, so that no few customers get a great weight."""


class Sums(NamedTuple):
    """Each is by its own parts, then by targets or controls, and then by month."""

    shown: Floats
    """Customers drawn and known; their leavers or spend, and its squares; the plan's forecast, and
    the contacts' part in it; and the leavers beyond the curves."""
    saves: Floats
    """This and the next two are `Evidence.terms`, for the contrasts of `FollowedMonth`."""
    unforeseen: Floats
    foreseen: Floats


@dataclass(frozen=True)
class Followed:
    table: pa.Table
    terms: Terms
    save_rate: float
    """The plan's mean, among the targets who would have left."""
    forecasts: Curves | Spending | None
    months: int

    def gained(self) -> Floats:
        """The discounted value of the saves, by month ahead, up to a factor."""
        factors = discounts(self.terms)
        if not self.forecasts:
            return 0 * factors
        return factors * [self._risk @ each for each in self.forecasts.gained(len(factors))]

    def leaving(self, spells: Spells, later_risks: Floats, later_saves: Floats) -> Sums:
        """By month, `later_risks` is its own published hazard, or NaN where there is none, and
        `later_saves` the chance that a later list kept the customer."""
        known, (alone, added, planned) = np.zeros_like(later_risks), self._forecasts
        known[: len(spells.at_risk)] = spells.at_risk[: self.months]
        left = 1.0 * (spells.left_in == np.arange(1, self.months + 1)[:, None])
        hazard, saved_hazard = (1 - x / _before(x).clip(min=1e-9) for x in (alone, added))
        saved = _before(added) / (_before(alone) + _before(added)).clip(min=1e-9)
        more, scored = saved_hazard - hazard, ~np.isnan(later_risks)
        now = np.where(scored, later_risks, hazard)
        # If the higher risk of the saved shows, fewer of them are among those who look safe.
        spread = known * scored * hazard * (1 - hazard)
        told = np.sum(known * (now - hazard) ** 2, axis=1) / spread.sum(axis=1).clip(min=1e-9)
        variance = (told[:, None] * spread).clip(min=1e-9)
        odds_ratio = (1 + more * (now - hazard) / variance).clip(0.2, 5)
        share = saved * odds_ratio / (1 - saved + saved * odds_ratio)
        hidden = saved * more * now * (1 - now) / (hazard * (1 - hazard)).clip(min=1e-9)
        stays = 1 - np.where(scored, now, saved_hazard)
        unforeseen = Evidence(
            weight=known * saved / (now * (1 - now) + _LEAST_VARIANCE + _LIKELY_RELAPSE * saved),
            residual=left + later_saves - now,
            planned=(hidden * ~scored, hidden),
            slope=(share * stays, saved * stays),
            saved=saved,
        )
        signal = (saved * more, 0 * more), (saved * (1 - saved_hazard),) * 2, saved
        foreseen = Evidence(known * scored * saved, now - hazard, *signal)
        gone, excess = left.cumsum(axis=0), known * (left + later_saves - hazard)
        there = np.where((known > 0) | (gone > 0), 1 - gone, np.nan)
        return self._sums(
            [known, left, left, planned, planned - alone, excess], there, unforeseen, foreseen
        )

    def spending(self, spend: Floats) -> Sums:
        assert self.forecasts
        (alone, added, planned), none = self._forecasts, np.zeros_like(spend)
        variance = (alone + added) * (alone + self.forecasts.table[ORDER].to_numpy())
        signal = (added, added), (-added, -added), none
        evidence = Evidence(added / variance.clip(min=1e-9), spend - alone, *signal)
        shown, bought = (
            [none + 1, spend, spend**2, planned, planned - alone, none],
            spend.cumsum(axis=0) > 0,
        )
        return self._sums(
            shown, bought.astype(np.float64), evidence, evidence._replace(weight=none)
        )

    @property
    def _risk(self) -> Floats:
        return np.asarray(self.table["churn_probability"].to_numpy())

    @property
    def _contacted(self) -> Floats:
        return np.asarray(self.table["contacted"].to_numpy(), np.float64)

    @cached_property
    def _forecasts(self) -> tuple[Floats, Floats, Floats]:
        """By month: if left alone; what a contact adds with no relapse; and as it was planned."""
        if not (own := self.forecasts):
            return (zeros := np.zeros((self.months, len(self.table)))), zeros, zeros
        relapse = self.terms.relapse.hazard.estimate if self.terms.relapse else 0
        months = own.alone(self.months), *(own.gained(self.months, each) for each in (0, relapse))
        alone, added, planned = (np.array(list(each), np.float64) for each in months)
        saves = self.save_rate * self._risk
        return alone, saves * added, alone + self._contacted * saves * planned

    def _sums(self, shown: list[Floats], there: Floats, *later: Evidence) -> Sums:
        """`there` says by month who has not left, and is NaN where that is unknown."""
        since = np.arange(1, self.months + 1)[:, None] - self.terms.horizon
        none = np.zeros_like(there)
        saves = Evidence(
            weight=1.0 * ~np.isnan(there) * (since == 0),
            residual=np.nan_to_num(there) - (1 - self._risk),
            planned=(none + self.save_rate * self._risk,) * 2,
            slope=(none, none),
            saved=none,
        )
        evidence = saves, *(each._replace(weight=each.weight * (since > 0)) for each in later)
        action = self.table["action"].to_numpy()
        arms = np.array([action == "target", action == "control"], np.float64)
        parts = np.array([none + 1, *shown]), *(each.terms(self._contacted) for each in evidence)
        return Sums(*(arms @ each.swapaxes(1, 2) for each in parts))


def _before(months: Floats) -> Floats:
    """Each month's row holds the month before. The first is its own, and is never used."""
    return np.concatenate([months[:1], months[:-1]])
