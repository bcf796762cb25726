"""Each customer's future spend by BG/NBD with a gamma-gamma model. It runs in its own environment.

The arguments are a log (customer_id, time, amount), its last day, the last day to forecast, and
the file to write.
"""

import sys
from contextlib import suppress

import pandas as pd
from lifetimes import BetaGeoFitter, GammaGammaFitter
from lifetimes.utils import ConvergenceError, summary_data_from_transaction_data


def fitted(fitter: type, *histories: pd.Series) -> BetaGeoFitter | GammaGammaFitter:
    """With the least penalty that converges."""
    for penalty in (0.0, 0.001, 0.01):
        with suppress(ConvergenceError):
            return fitter(penalizer_coef=penalty).fit(*histories)
    return fitter(penalizer_coef=0.1).fit(*histories)


def spend(log: pd.DataFrame, today: pd.Timestamp, end: pd.Timestamp) -> pd.Series:
    past = summary_data_from_transaction_data(
        log, "customer_id", "time", "amount", observation_period_end=today, freq_multiplier=7
    )
    histories = past["frequency"], past["recency"], past["T"]
    purchases = fitted(BetaGeoFitter, *histories).predict((end - today).days / 7, *histories)
    sizes = past[["frequency", "monetary_value"]]
    repeating = sizes[(sizes > 0).all(axis=1)]
    model = fitted(GammaGammaFitter, repeating["frequency"], repeating["monetary_value"])
    return purchases * model.conditional_expected_average_profit(*(sizes[c] for c in sizes))


if __name__ == "__main__":
    file, *days, out = sys.argv[1:]
    spend(pd.read_parquet(file), *map(pd.Timestamp, days)).to_frame("spend").to_parquet(out)
