"""One learner on one file, in a process of its own and perhaps in a peer's environment.

    python -m benchmarks.peers.learners LEARNER JOB.json RESULT.json

Each learner imports what it needs before its clock starts, and predicts after it stops.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd


class Job(NamedTuple):
    file: str
    """The rows to predict have a blank label."""
    label: str
    churned: str
    not_features: list[str]
    """The first of them is the id."""
    share: float
    """The share of their usual trials or seconds that the tuners get."""

    def read(self) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
        """The features and outcomes to learn from, and the features to predict from."""
        frame = pd.read_csv(self.file, dtype={self.label: str}).drop(columns=self.not_features)
        label = frame.pop(self.label)
        for name in frame.select_dtypes(exclude="number"):
            numbers = pd.to_numeric(frame[name], errors="coerce")
            frame[name] = (
                numbers if numbers.notna().mean() > 0.9 else frame[name].astype("category")
            )
        known = label.notna()
        return frame[known], (label[known] == self.churned).astype(int), frame[~known]


Result = tuple[Any, float]
"""The risks of the unlabelled rows, and the CPU seconds of tuning and fitting."""


def _timed(job: Job, fit: Callable[[pd.DataFrame, pd.Series], Any]) -> Result:
    features, left, unknown = job.read()
    start = time.process_time()
    model = fit(features, left)
    seconds = time.process_time() - start
    return pd.DataFrame(model.predict_proba(unknown))[1], seconds


def product(job: Job, effort: str) -> Result:
    import churn.model.kernel.forest  # noqa: F401 (the product would import it later, on the clock)
    from benchmarks.snapshots import score_snapshot
    from churn.settings import Settings

    columns = {"label": job.label, "churned": job.churned, "id": [*job.not_features, ""][0]}
    settings = Settings.model_validate({"columns": columns, "training": {"effort": effort}})
    scored = score_snapshot(Path(job.file), settings)
    unknown = pd.read_csv(job.file, usecols=[job.label])[job.label].isna()
    return scored.scores["churn_probability"][unknown], scored.train_cpu_seconds


def logit(job: Job) -> Result:
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    columns = make_column_transformer(
        (
            OneHotEncoder(handle_unknown="ignore", max_categories=30),
            make_column_selector(dtype_include="category"),
        ),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )
    return _timed(job, make_pipeline(columns, LogisticRegression(max_iter=1000)).fit)


def catboost(job: Job) -> Result:
    from catboost import CatBoostClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    def coded(features: pd.DataFrame) -> pd.DataFrame:
        """CatBoost refuses a blank category."""
        return features.assign(**{name: features[name].cat.codes for name in categories})

    categories = list(job.read()[0].select_dtypes("category"))
    model = CatBoostClassifier(
        cat_features=categories, thread_count=1, verbose=0, allow_writing_files=False
    )
    return _timed(job, make_pipeline(FunctionTransformer(coded), model).fit)


def textbook(job: Job) -> Result:
    from benchmarks.peers.textbook import tune_and_fit

    return _timed(job, lambda *rows: tune_and_fit(*rows, trials=round(30 * job.share)))


def flaml(job: Job) -> Result:
    from flaml import AutoML

    def fit(features: pd.DataFrame, left: pd.Series) -> Any:
        model = AutoML(task="classification", metric="log_loss", estimator_list=["lgbm"])
        model.fit(features, left, time_budget=30 * job.share, n_jobs=1, seed=0, verbose=0)
        return model

    return _timed(job, fit)


def _autogluon(job: Job, seconds: int, **options: object) -> Result:
    from autogluon.tabular import TabularPredictor

    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor(job.label, eval_metric="log_loss", path=folder, verbosity=0)
        return _timed(
            job,
            lambda features, left: model.fit(
                features.assign(**{job.label: left}),
                time_limit=seconds * job.share,
                num_cpus=1,
                **options,
            ),
        )


_LEARNERS: dict[str, Callable[[Job], Result]] = {
    **{effort: partial(product, effort=effort) for effort in ("quick", "standard", "thorough")},
    **{each.__name__: each for each in (logit, catboost, textbook, flaml)},
    "autogluon": partial(_autogluon, seconds=60, excluded_model_types=["NN_TORCH", "FASTAI"]),
    "best_quality": partial(_autogluon, seconds=300, presets="best_quality"),
}

if __name__ == "__main__":
    name, job_file, result_file = sys.argv[1:]
    risks, seconds = _LEARNERS[name](Job(**json.loads(Path(job_file).read_text())))
    Path(result_file).write_text(json.dumps({"risks": risks.tolist(), "seconds": seconds}))
