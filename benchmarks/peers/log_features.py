"""The peers' features from a log of purchases. It runs in their own environments.

The arguments are the peer and a folder. That holds `log.parquet` (customer_id, time and numbers)
and `cases.parquet` (customer_id, cutoff, lapses), and gets `<peer>.parquet`, with a row for each
case. It prints the CPU seconds that the features took.
"""

import sys
import tempfile
import time
from contextlib import redirect_stdout, suppress
from pathlib import Path

import pandas as pd

_WINDOW_DAYS = 91
_AGGREGATIONS = [
    *("count", "sum", "mean", "std", "min", "max", "trend"),
    *("time_since_last", "time_since_first", "avg_time_between"),
]


def featuretools(log: pd.DataFrame, cases: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    import featuretools as ft

    started = time.process_time()
    shop = ft.EntitySet("shop").add_dataframe(
        log.copy(), "purchases", index="row", make_index=True, time_index="time"
    )
    shop.normalize_dataframe("purchases", "customers", "customer_id")
    shop.add_last_time_indexes()
    cutoffs = cases[["customer_id", "cutoff"]].rename(columns={"cutoff": "time"})
    windows = [
        ft.dfs(
            entityset=shop,
            target_dataframe_name="customers",
            cutoff_time=cutoffs,
            agg_primitives=_AGGREGATIONS,
            trans_primitives=[],
            max_depth=1,
            training_window=window,
        )[0]
        .reset_index(drop=True)
        .add_suffix(f" {window}")
        for window in (None, f"{_WINDOW_DAYS} days")
    ]
    return pd.concat(windows, axis=1).astype(float), time.process_time() - started


def getml(log: pd.DataFrame, cases: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """The work is done by an engine in another process, whose time counts too."""
    import getml as gm
    import psutil

    def seconds() -> float:
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return sum(sum(each.cpu_times()[:2]) for each in family)

    if gm.engine.is_monitor_alive():
        raise SystemExit("A getML engine is running already. Stop it first.")
    with tempfile.TemporaryDirectory() as home:
        quietly = {"launch_browser": False, "allow_push_notifications": False, "quiet": True}
        gm.engine.launch(home_directory=Path(home), **quietly)
        try:
            gm.engine.set_project("lapses")
            numbers = list(log.columns.drop(["customer_id", "time"]))
            keyed = {"join_key": ["customer_id"]}
            purchases = gm.DataFrame.from_pandas(
                log, "purchases", keyed | {"time_stamp": ["time"], "numerical": numbers}
            )
            population = gm.DataFrame.from_pandas(
                cases, "cases", keyed | {"time_stamp": ["cutoff"], "target": ["lapses"]}
            )
            started = seconds()
            star = gm.data.StarSchema(alias="cases", train=population)
            for alias, memory in (("ever", None), ("lately", gm.data.time.days(_WINDOW_DAYS))):
                stamps = ("cutoff", "time")
                star.join(purchases, alias, on="customer_id", time_stamps=stamps, memory=memory)
            learner = gm.feature_learning.FastProp(loss_function="CrossEntropyLoss", num_threads=1)
            pipeline = gm.Pipeline(data_model=star.data_model, feature_learners=[learner])
            features = pipeline.fit(star.train, check=False).transform(star.train)
            return pd.DataFrame(features).add_prefix("feature "), seconds() - started
        finally:
            gm.engine.shutdown()


def bgnbd(log: pd.DataFrame, cases: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """Its one column is its own chance of no purchase, fitted anew at each cutoff."""
    from lifetimes import BetaGeoFitter
    from lifetimes.utils import ConvergenceError

    def fitted(*histories: pd.Series) -> BetaGeoFitter:
        for penalty in (0.0, 0.001, 0.01):
            with suppress(ConvergenceError):
                return BetaGeoFitter(penalizer_coef=penalty).fit(*histories)
        return BetaGeoFitter(penalizer_coef=0.1).fit(*histories)

    started, chances = time.process_time(), pd.Series(0.0, cases.index)
    for cutoff, month in cases.groupby("cutoff"):
        known = log[log["time"] <= cutoff]
        days = known["time"].dt.normalize().groupby(known["customer_id"])
        repeats = days.nunique() - 1
        last, age = ((end - days.min()).dt.days / 7 for end in (days.max(), cutoff))
        model = fitted(repeats, last, age)
        r, alpha = model.params_[["r", "alpha"]]
        alive = pd.Series(model.conditional_probability_alive(repeats, last, age), repeats.index)
        quiet = ((alpha + age) / (alpha + age + _WINDOW_DAYS / 7)) ** (r + repeats)
        chances[month.index] = (1 - alive + alive * quiet)[month["customer_id"]].to_numpy()
    return chances.to_frame("chance"), time.process_time() - started


if __name__ == "__main__":
    peer, folder = sys.argv[1], Path(sys.argv[2])
    build = {"featuretools": featuretools, "getml": getml, "bgnbd": bgnbd}[peer]
    with redirect_stdout(sys.stderr):
        built, spent = build(*(pd.read_parquet(folder / f"{n}.parquet") for n in ("log", "cases")))
    built.to_parquet(folder / f"{peer}.parquet")
    print(spent)
