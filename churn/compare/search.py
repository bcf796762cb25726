"""The fixed model that the options vary, and two searches of its settings at equal cost."""

from typing import Any, Literal, Self

import numpy as np
import optuna
from lightgbm import LGBMClassifier
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from sklearn.base import BaseEstimator, ClassifierMixin

from churn.arrays import Mask
from churn.compare.cases import Matrix
from churn.compare.network import inner_split
from churn.evaluation.metrics import log_loss

POPULATION, GENERATIONS = 8, 4
TRIALS = POPULATION * GENERATIONS
TRIAL_ROWS = 3_000

_SPACE: dict[str, BaseDistribution] = {
    "learning_rate": FloatDistribution(0.03, 0.4, log=True),
    "num_leaves": IntDistribution(3, 31, log=True),
    "min_child_samples": IntDistribution(5, 100, log=True),
    "colsample_bytree": FloatDistribution(0.4, 1),
    "reg_lambda": FloatDistribution(0.01, 30, log=True),
}
# Nearest to one half first, so that it wins ties.
_THRESHOLDS = np.array(sorted(range(35, 66), key=lambda percent: abs(percent - 50))) / 100


def lightgbm(**settings: Any) -> LGBMClassifier:
    return LGBMClassifier(n_jobs=1, verbose=-1, random_state=0, force_col_wise=True, **settings)


def fixed_model(**changes: Any) -> LGBMClassifier:
    return lightgbm(**{"n_estimators": 60, "num_leaves": 12} | changes)


class Search(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Settings by log loss, then the threshold by accuracy, on rows held out of those given."""

    def __init__(self, sampler: Literal["tpe", "genetic"]) -> None:
        self.sampler = sampler

    def fit(self, terms: Matrix, left: Mask) -> Self:
        learnt, held = inner_split(left[:TRIAL_ROWS])
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.study_ = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=POPULATION)
            if self.sampler == "tpe"
            else optuna.samplers.NSGAIISampler(seed=0, population_size=POPULATION)
        )
        risks = []
        for _ in range(TRIALS):
            trial = self.study_.ask(_SPACE)
            model = fixed_model(**trial.params).fit(terms[learnt], left[learnt])
            risks.append(np.asarray(model.predict_proba(terms[held]))[:, 1])
            self.study_.tell(trial, log_loss(left[held], risks[-1]))
        best = self.study_.best_trial
        right = (risks[best.number] >= _THRESHOLDS[:, None]) == left[held]
        self.threshold_ = float(_THRESHOLDS[right.sum(axis=1).argmax()])
        self.model_ = fixed_model(**best.params).fit(terms, left)
        return self

    def predict_proba(self, terms: Matrix) -> Matrix:
        return np.asarray(self.model_.predict_proba(terms))
