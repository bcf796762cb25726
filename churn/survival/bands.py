"""Boosted trees that correct the hazards in a band of months ahead."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import lightgbm as lgb
import numpy as np
from numpy.typing import NDArray

from churn.arrays import Floats, Inputs, Mask, Values
from churn.hashing import draw
from churn.model.calibration import intercept_for, losses
from churn.model.ensemble import Ensemble
from churn.months import ordinal
from churn.survival.cohorts import Cohort
from churn.survival.curves import RISK, Band, faded
from churn.survival.renewals import CYCLE, Renewals

_MOST_LEAVERS, _STAYERS_FOR_EACH, FEWEST_LEAVERS = 25_000, 3, 60
"""In the sample of one band's customer-months."""
_PERSISTENCES, _USUAL_PERSISTENCE, _PERSISTENCE_STD = np.linspace(0, 1, 21), 0.8, 0.25
_TREES = {
    "objective": "binary",
    "learning_rate": 0.2,
    "num_leaves": 12,
    "min_data_in_leaf": 100,
    "lambda_l2": 20,
    "cat_smooth": 50,
    "max_bin": 63,
    "bin_construct_sample_cnt": 20_000,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class CustomerMonths:
    """Customer-months of one band: most of those that ended in leaving, and some of the others."""

    inputs: Inputs
    step: NDArray[np.intp]
    left: Mask
    weight: Floats
    known: Floats
    """The log-odds that come from the calendar month, a renewal, and the sampling itself."""
    held_out: Mask


def sample_months(
    cohorts: Sequence[Cohort],
    inputs: Sequence[Inputs],
    steps: range,
    raw: Mapping[int, float],
    renewals: Renewals | None,
) -> CustomerMonths:
    band = slice(steps.start - 1, steps.stop - 1)
    leavers = sum(np.count_nonzero(np.isin(each.spells.left_in, steps)) for each in cohorts) + 1
    stayers = sum(np.count_nonzero(each.spells.at_risk[band]) for each in cohorts) + 1
    of_leavers = min(_MOST_LEAVERS / leavers, 1)
    of_stayers = min(max(_STAYERS_FOR_EACH * leavers * of_leavers, _MOST_LEAVERS) / stayers, 1)
    parts: list[list[np.ndarray]] = []
    taken: list[NDArray[np.intp]] = []
    for cohort in cohorts:
        at_risk, step = cohort.spells.at_risk[band], np.array(steps)[:, None]
        step = step[: len(at_risk)]
        left = cohort.spells.left_in == step
        # The golden ratio spreads one draw for each customer evenly over their months.
        chance = (draw(cohort.people, f"curves {cohort.month}") + 0.618034 * step) % 1
        chosen = np.nonzero((at_risk > 0) & (chance < np.where(left, of_leavers, of_stayers)))
        own_step, rows = step[chosen[0], 0], chosen[1]
        level = np.array([raw.get(ordinal(cohort.month) + each, 0) for each in steps])
        known = level[chosen[0]] + np.log(of_leavers / of_stayers)
        if renewals:
            known += np.log(renewals.table[renewals.cells(cohort.inputs)[rows] + own_step % CYCLE])
        held_out = draw(cohort.people[rows], "curves") < 0.2
        parts.append([own_step, left[chosen], at_risk[chosen].astype(float), known, held_out])
        taken.append(rows)
    values = {
        name: np.concatenate([each[name][rows] for each, rows in zip(inputs, taken, strict=True)])
        for name in inputs[0]
    }
    return CustomerMonths(values, *(np.concatenate(each) for each in zip(*parts, strict=True)))


def _loss(log_odds: Floats, sample: CustomerMonths) -> float:
    """At the best intercept."""
    best = log_odds + intercept_for(log_odds, sample.left, sample.weight)
    return float(losses(best, sample.left) @ sample.weight / sample.weight.mean())


def fit_persistence(samples: Sequence[CustomerMonths], mean: float) -> float:
    loss = ((_PERSISTENCES - _USUAL_PERSISTENCE) / _PERSISTENCE_STD) ** 2 / 2
    for whole in samples:
        if len(whole.left):
            some = slice(None, None, len(whole.left) // 10_000 + 1)
            risk, step = whole.inputs[RISK][some], whole.step[some]
            sample = CustomerMonths(
                {}, step, whole.left[some], whole.weight[some], whole.known[some], step < 0
            )
            odds = (faded(risk, mean, each, step) for each in _PERSISTENCES)
            loss += [_loss(sample.known + np.log(each), sample) for each in odds]
    return round(float(_PERSISTENCES[loss.argmin()]), 4)


def fit_band(
    first: int,
    sample: CustomerMonths,
    start: Floats,
    earlier: Sequence[Band],
    categories: frozenset[str],
) -> Band:
    rows, previous = len(sample.left), np.zeros(len(sample.left))
    for band in earlier:
        previous = band.inherited * previous + band.trees.log_odds(sample.inputs, rows, 1)
    inherited = min((1.0, 0.7, 0.3, 0.0), key=lambda share: _loss(start + share * previous, sample))
    start = start + inherited * previous
    intercept = intercept_for(start, sample.left, sample.weight)
    trees = boosted(sample, start + intercept, categories)
    return Band(first=first, inherited=inherited, trees=trees.rescaled(1, intercept))


def boosted(sample: CustomerMonths, start: Floats, categories: frozenset[str]) -> Ensemble:
    """As many trees as help on customers who were held out, which may be none."""
    names, held = tuple(sample.inputs), sample.held_out
    if held.all() or not held.any():
        return Ensemble()
    matrix: Values = np.column_stack([sample.inputs[name] for name in names])
    weight = sample.weight / sample.weight.mean()
    kinds = [position for position, name in enumerate(names) if name in categories]
    learning = lgb.Dataset(
        matrix[~held],
        sample.left[~held].astype(np.float32),
        weight=weight[~held],
        init_score=start[~held],
        categorical_feature=kinds,
    )
    left = sample.left[held]
    watched = learning.create_valid(matrix[held], left * 1.0, weight[held], init_score=start[held])
    stop = lgb.early_stopping(6, verbose=False)
    booster = lgb.train(_TREES, learning, 60, [watched], callbacks=[stop])
    before = np.average(losses(start[held], left), weights=weight[held])
    if booster.best_score["valid_0"]["binary_logloss"] >= before:
        return Ensemble()
    return Ensemble(features=names, models=(booster.model_to_string(),), weights=(1.0,))
