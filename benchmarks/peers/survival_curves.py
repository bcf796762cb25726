"""The peers' survival curves. They run in their own environment.

The argument is a folder with `past.parquet` (features, duration and event) and `today.parquet`
(features). It gets `<peer>.npy`: each of today's chances of being there after 1 to 12 months.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from hazardous import SurvivalBoost
from lifelines import CoxPHFitter, KaplanMeierFitter

_MONTHS = np.arange(1, 13)
_TENURE, _FEWEST = "months as a customer", 200
_BOOSTED_ROWS = 25_000
"""More take it minutes. The rows come shuffled, and many are one policy in different months."""


def kaplan_meier(past: pd.DataFrame, today: pd.DataFrame) -> np.ndarray:
    """By half a year of tenure. A band with too few past customers gets the curve of all."""

    def curve(rows: pd.DataFrame) -> np.ndarray:
        rows = rows if len(rows) >= _FEWEST else past
        fitted = KaplanMeierFitter().fit(rows["duration"], rows["event"])
        return fitted.predict(_MONTHS).to_numpy()

    bands = today[_TENURE] // 6
    curves = {band: curve(past[past[_TENURE] // 6 == band]) for band in bands.unique()}
    return np.stack(bands.map(curves))


def cox(past: pd.DataFrame, today: pd.DataFrame) -> np.ndarray:
    """On logarithms, as amounts are skewed, and with blanks at the median."""
    medians = past[today.columns].median()
    past, today = (
        rows.assign(**np.arcsinh(rows[today.columns].fillna(medians))) for rows in (past, today)
    )
    fitted = CoxPHFitter(penalizer=0.001).fit(past, "duration", "event")
    return fitted.predict_survival_function(today, _MONTHS).to_numpy().T


def survival_boost(past: pd.DataFrame, today: pd.DataFrame) -> np.ndarray:
    past = past[:_BOOSTED_ROWS]
    # It draws continuous times, so a leaver's is put in the middle of their month.
    outcomes = past[["event"]].assign(duration=past["duration"] - past["event"] / 2)
    fitted = SurvivalBoost(random_state=0, show_progressbar=False)
    return fitted.fit(past[today.columns], outcomes).predict_survival_function(today, _MONTHS)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    frames = [pd.read_parquet(folder / f"{name}.parquet") for name in ("past", "today")]
    for peer in (kaplan_meier, cox, survival_boost):
        np.save(folder / f"{peer.__name__}.npy", peer(*frames))
