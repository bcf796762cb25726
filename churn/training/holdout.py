"""The held-out rows behind a model, kept so that they can be valued under any economics."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from churn.economics import Economics
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.promotion import judge
from churn.evaluation.records import Verdict
from churn.hashing import Keys


@dataclass(frozen=True)
class Holdout:
    """The new model's held-out predictions, beside its rivals' for the same rows."""

    heldout: LabelledScores
    plain: NDArray[np.float64]
    """The probabilities of the untuned model; NaN for rows that it did not score."""
    champion: NDArray[np.float64] | None
    values: pd.DataFrame
    """Some of the rows' columns, indexed by position."""
    row_keys: Keys
    """Each row's own key, where `heldout` has the person's. Month follows month, each sorted."""
    without: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    """For each protected column that the model reads, the probabilities of one without it."""

    def verdict(self, base_rate: float, economics: Economics) -> Verdict:
        rows = np.flatnonzero(~np.isnan(self.plain))
        champion = None if self.champion is None else self.champion[rows]
        return judge(self.heldout.take(rows), base_rate, self.plain[rows], champion, economics)
