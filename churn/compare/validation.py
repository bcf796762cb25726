"""Cross-validating one method, with its folds side by side."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed, parallel_config

from churn.arrays import Floats, Mask
from churn.buckets import cores
from churn.compare.cases import Cases
from churn.compare.learners import quietly
from churn.compare.methods import Method


@dataclass(frozen=True)
class Predictions:
    """For every row, from the fold that left it out."""

    method: Method
    risk: Floats
    threshold: Floats
    seconds: float
    sample: int | None

    @property
    def called(self) -> Mask:
        return self.risk >= self.threshold


def cross_validate(
    method: Method, cases: Cases, fold_done: Callable[[int], None] = lambda _: None
) -> Predictions:
    """`fold_done` is told how many folds are done."""
    folds = np.unique(cases.folds)
    risk, threshold, seconds = np.empty(len(cases)), np.empty(len(cases)), 0.0
    # Processes, as most of these methods hold Python's lock, and one that crashes ends only itself.
    with parallel_config("loky", n_jobs=min(cores(), len(folds)), inner_max_num_threads=1):
        jobs = (delayed(_one_fold)(method, cases, fold) for fold in folds)
        results = Parallel(return_as="generator", max_nbytes=None, batch_size=1)(jobs)
        for fold, result in zip(folds, results, strict=True):
            risk[cases.folds == fold], threshold[cases.folds == fold], spent = result
            seconds += spent
            fold_done(int(fold) + 1)
    if not np.isfinite(risk).all():
        raise ValueError("Some of its risks are not numbers.")
    available = len(cases) - np.bincount(cases.folds).min()
    sample = method.most if method.most and method.most < available else None
    return Predictions(method, risk, threshold, seconds, sample)


def _one_fold(method: Method, cases: Cases, fold: int) -> tuple[Floats, float, float]:
    """The method is given no held-out row until it is fitted, and never their labels."""
    with quietly():
        started = time.process_time()
        learnt = cases.take(cases.folds != fold).sample(method.most)
        fitted = method.learn(learnt)
        risk = fitted.risk(cases.take(cases.folds == fold).matrix())
        # Half a row of each outcome is mixed in, or one wrong 0 or 1 would decide a log loss.
        risk = (risk * len(learnt) + 0.5) / (len(learnt) + 1)
        return risk, fitted.threshold, time.process_time() - started
