"""The held-out rows behind a model, kept so that they can be valued under any economics."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from churn.economics import Economics
from churn.evaluation.heldout import Heldout
from churn.evaluation.promotion import judge
from churn.evaluation.records import Verdict


@dataclass(frozen=True)
class Holdout:
    heldout: Heldout
    plain: NDArray[np.float64]
    """The probabilities of LightGBM with fixed settings; NaN for rows that it did not score."""
    champion: NDArray[np.float64] | None
    values: pd.DataFrame
    """Some of the rows' columns, indexed by position."""

    def rows(self, rows: NDArray[np.intp]) -> Heldout:
        return Heldout(*(getattr(self.heldout, each.name)[rows] for each in fields(Heldout)))

    def verdict(self, base_rate: float, economics: Economics) -> Verdict:
        rows = np.flatnonzero(~np.isnan(self.plain))
        champion = None if self.champion is None else self.champion[rows]
        return judge(self.rows(rows), base_rate, self.plain[rows], champion, economics)
