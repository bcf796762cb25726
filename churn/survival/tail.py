"""Hazards beyond the observed history: Fader and Hardie's shifted beta-geometric.

Risky customers leave first, so the hazard in period t falls as a / (a + b + t − 1).
"""

import numpy as np

from churn.arrays import Floats
from churn.record import Record

_CONCENTRATIONS = np.geomspace(0.5, 5000, 400)
_PRIOR_CONCENTRATION, _PRIOR_LOG_STD = 300, 1.5
"""With no evidence, the hazard falls by a tenth in three years."""


class Tail(Record):
    a: float
    concentration: float
    """a + b. The larger it is, the more alike the customers are, and the flatter the hazard."""

    def hazards(self, periods: np.ndarray) -> Floats:
        return np.asarray(self.a / (self.concentration + periods - 1))


def fit_tail(periods: np.ndarray, leavers: Floats, at_risk: Floats) -> Tail:
    """From each period's leavers, among those at risk at its start. Periods count from 1.

    Where `at_risk` holds the leavers that a model expects, the hazards are factors on that model's.
    """
    shapes = 1 / (_CONCENTRATIONS[:, None] + periods - 1)
    a = (leavers.sum() + 0.5) / (shapes @ at_risk + 0.5 * shapes[:, 0])
    hazards = a[:, None] * shapes
    likelihood = np.log(hazards) @ leavers - hazards @ at_risk
    prior = -((np.log(_CONCENTRATIONS / _PRIOR_CONCENTRATION) / _PRIOR_LOG_STD) ** 2) / 2
    best = np.argmax(likelihood + prior)
    return Tail(a=a[best], concentration=_CONCENTRATIONS[best])
