"""Fitting survival curves to customers who were followed on from each past month."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import lightgbm as lgb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from churn.arrays import Floats, Inputs, Mask, Values
from churn.data.outcomes.spells import Spells
from churn.hashing import Keys, draw
from churn.model.calibration import intercept_for, losses, probability
from churn.model.ensemble import Ensemble
from churn.months import Month, ordinal, shift
from churn.survival.curves import RISK, Band, Curves, Survival, faded, monthly_risk
from churn.survival.level import UNKNOWN_CUSTOMERS, Level, Reading, forecast_level
from churn.survival.records import ChurnRate
from churn.survival.renewals import CYCLE, Renewals, find_renewals
from churn.survival.tail import Tail, fit_tail
from churn.survival.unseen import Measurements, unseen_scale

_BAND_STARTS = (1, 2, 3, 5, 9)
_MOST_LEAVERS, _STAYERS_FOR_EACH, _FEWEST_LEAVERS = 25_000, 3, 60
"""In the sample of one band's customer-months."""
_PERSISTENCES, _USUAL_PERSISTENCE, _PERSISTENCE_STD = np.linspace(0, 1, 21), 0.8, 0.25
_PRIOR_LEAVERS = 30
"""The weight of "no correction", against the leavers that were seen."""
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
class Cohort:
    """One past month's customers, as they looked then, and what became of them."""

    month: Month
    keys: Keys
    people: Keys
    inputs: Inputs
    log_odds: Floats
    """The risk model's, at the level of churn in its own month."""
    spells: Spells


@dataclass(frozen=True)
class _Sample:
    """Customer-months of one band: most of those that ended in leaving, and some of the others."""

    inputs: Inputs
    step: NDArray[np.intp]
    left: Mask
    weight: Floats
    known: Floats
    """The log-odds that come from the calendar month, a renewal, and the sampling itself."""
    held_out: Mask


def fit_survival(
    cohorts: Sequence[Cohort],
    gone: Mapping[Month, ChurnRate],
    month: Month,
    horizon: int,
    anchored: bool,
    risk_level: Level,
    cycles: Sequence[str],
    levels: Sequence[str],
    categories: frozenset[str],
) -> Survival:
    """`gone` holds the rates of months with no cohort.

    Of the inputs, `levels` are columns' own values, with no history in them.
    """
    usual, raw = _raw_levels(cohorts)
    renewals = _renewals(cohorts, cycles, levels, usual, raw)
    inputs = [_with_risk(cohort, risk_level, horizon, renewals) for cohort in cohorts]
    mean = float(np.concatenate([each[RISK] for each in inputs]).mean())
    longest = max(len(cohort.spells.at_risk) for cohort in cohorts)
    starts = [first for first in _BAND_STARTS if first <= longest and (horizon > 1 or first > 1)]
    samples = {
        first: _sample(cohorts, inputs, range(first, end), raw, renewals)
        for first, end in pairwise([*starts, longest + 1])
    }
    persistence = _persistence([each for first, each in samples.items() if first < 9], mean)
    bands: list[Band] = []
    for first, sample in samples.items():
        if sample.left.sum() >= _FEWEST_LEAVERS:
            start = sample.known + np.log(
                faded(sample.inputs[RISK], mean, persistence, sample.step)
            )
            bands.append(_band(first, sample, start, bands, categories))
    now = _sample(
        cohorts, [{n: each[n] for n in levels} for each in inputs], range(1, 2), raw, renewals
    )
    current = Ensemble()
    if levels and now.left.sum() >= _FEWEST_LEAVERS:
        current = _boosted(now, now.known + np.log(usual), categories).rescaled(1, np.log(usual))
    rough = Survival(
        horizon=horizon,
        anchored=anchored,
        risk_level=risk_level,
        mean_risk=mean,
        persistence=persistence,
        unseen=unseen_scale(_measurements(cohorts, inputs, renewals, current), mean),
        renewals=renewals,
        bands=tuple(bands),
        steps=(),
        tail=Tail(a=1, concentration=1),
        level=risk_level,
        leavers=(),
    )
    survival, readings = _calibrated(rough, cohorts, raw, month)
    for past, rate in gone.items():
        if rate.next_month and rate.next_month < 1:
            odds = rate.next_month / (1 - rate.next_month)
            variance = 1 / (rate.customers * rate.next_month) + UNKNOWN_CUSTOMERS**2
            readings[shift(past, 1)] = Reading(np.log(odds / usual), variance)
    # With nobody followed, the risk model's level stands in, a month late.
    level = risk_level.model_copy(update={"first": shift(month, 1)})
    level = forecast_level(readings, level.first) if readings else level
    return survival.model_copy(update={"level": level})


def _raw_levels(cohorts: Sequence[Cohort]) -> tuple[float, dict[int, float]]:
    """The usual monthly odds of leaving, and each calendar month's log-odds beside them."""
    firsts = {ordinal(each.month) + 1: each.spells for each in cohorts if len(each.spells.at_risk)}
    leavers = np.array([each.at_risk[0] @ each.leaves(1) for each in firsts.values()])
    rows = np.array([each.at_risk[0].sum() for each in firsts.values()])
    rate = (leavers.sum() + 0.5) / (rows.sum() + 1)
    rates = (leavers + _PRIOR_LEAVERS) / (rows + _PRIOR_LEAVERS / rate)
    usual = float(rate / (1 - rate))
    return usual, dict(zip(firsts, np.log(rates / (1 - rates) / usual).tolist(), strict=True))


def _renewals(
    cohorts: Sequence[Cohort],
    cycles: Sequence[str],
    contracts: Sequence[str],
    usual: float,
    raw: Mapping[int, float],
) -> Renewals | None:
    followed = [each for each in cohorts if len(each.spells.at_risk)]
    if not cycles or not followed:
        return None
    inputs = {
        name: np.concatenate([each.inputs[name] for each in followed])
        for name in (*cycles, *contracts)
    }
    odds = [np.full(len(c.people), usual * np.exp(raw[ordinal(c.month) + 1])) for c in followed]
    return find_renewals(
        {name: inputs.pop(name) for name in cycles},
        inputs,
        np.concatenate([each.spells.leaves(1) for each in followed]),
        np.concatenate([each / (1 + each) for each in odds]),
        np.concatenate([each.spells.at_risk[0] for each in followed]).astype(np.float64),
    )


def _with_risk(cohort: Cohort, level: Level, horizon: int, renewals: Renewals | None) -> Inputs:
    cells = renewals.cells(cohort.inputs) if renewals else None
    return {
        **cohort.inputs,
        RISK: monthly_risk(cohort.log_odds - level.means[0], horizon, renewals, cells),
    }


def _measurements(
    cohorts: Sequence[Cohort],
    inputs: Sequence[Inputs],
    renewals: Renewals | None,
    current: Ensemble,
) -> list[Measurements]:
    """Those who are about to renew are given no weight."""
    months = []
    for cohort, own in zip(cohorts, inputs, strict=True):
        weight = cohort.spells.at_risk[:1].sum(axis=0, dtype=float)
        if renewals:
            weight *= renewals.table[renewals.cells(own) + 1] == 1
        left = cohort.spells.leaves(1)
        score = probability(current.log_odds(own, len(left)))
        months.append(Measurements(cohort.keys, own[RISK], score, left, weight))
    return months


def _sample(
    cohorts: Sequence[Cohort],
    inputs: Sequence[Inputs],
    steps: range,
    raw: Mapping[int, float],
    renewals: Renewals | None,
) -> _Sample:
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
    return _Sample(values, *(np.concatenate(each) for each in zip(*parts, strict=True)))


def _loss(log_odds: Floats, sample: _Sample) -> float:
    """At the best intercept."""
    best = log_odds + intercept_for(log_odds, sample.left, sample.weight)
    return float(losses(best, sample.left) @ sample.weight / sample.weight.mean())


def _persistence(samples: Sequence[_Sample], mean: float) -> float:
    loss = ((_PERSISTENCES - _USUAL_PERSISTENCE) / _PERSISTENCE_STD) ** 2 / 2
    for whole in samples:
        if len(whole.left):
            some = slice(None, None, len(whole.left) // 10_000 + 1)
            risk, step = whole.inputs[RISK][some], whole.step[some]
            sample = _Sample(
                {}, step, whole.left[some], whole.weight[some], whole.known[some], step < 0
            )
            odds = (faded(risk, mean, each, step) for each in _PERSISTENCES)
            loss += [_loss(sample.known + np.log(each), sample) for each in odds]
    return round(float(_PERSISTENCES[loss.argmin()]), 4)


def _band(
    first: int, sample: _Sample, start: Floats, earlier: Sequence[Band], categories: frozenset[str]
) -> Band:
    rows, previous = len(sample.left), np.zeros(len(sample.left))
    for band in earlier:
        previous = band.inherited * previous + band.trees.log_odds(sample.inputs, rows, 1)
    inherited = min((1.0, 0.7, 0.3, 0.0), key=lambda share: _loss(start + share * previous, sample))
    start = start + inherited * previous
    intercept = intercept_for(start, sample.left, sample.weight)
    trees = _boosted(sample, start + intercept, categories)
    return Band(first=first, inherited=inherited, trees=trees.rescaled(1, intercept))


def _boosted(sample: _Sample, start: Floats, categories: frozenset[str]) -> Ensemble:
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


def _calibrated(
    rough: Survival, cohorts: Sequence[Cohort], raw: Mapping[int, float], month: Month
) -> tuple[Survival, dict[Month, Reading]]:
    """Factors by month ahead, and levels by calendar month, that match the leavers seen."""
    longest = max(len(cohort.spells.at_risk) for cohort in cohorts)
    seen, squares, expected = np.zeros((3, len(cohorts), longest))
    for row, cohort in enumerate(cohorts):
        table = pa.table(rough.columns(cohort.inputs, cohort.log_odds))
        ahead = range(1, len(cohort.spells.at_risk) + 1)
        factors = np.exp([raw.get(ordinal(cohort.month) + step, 0) for step in ahead])
        for step, odds in zip(ahead, Curves(rough, cohort.month, table).odds(factors), strict=True):
            at_risk = cohort.spells.at_risk[step - 1]
            leavers = at_risk[cohort.spells.leaves(step)].astype(float)
            seen[row, step - 1], squares[row, step - 1] = leavers.sum(), leavers @ leavers
            expected[row, step - 1] = (at_risk * odds / (1 + odds)).sum(dtype=float)
    by_step = seen.sum(axis=0), expected.sum(axis=0)
    last = rough.bands[-1].first if rough.bands else 1
    # Cohorts share their customers, so the same leaver is seen once from each earlier month.
    repeats = max((longest - last + 1) / 2, 1)
    known = slice(last - 1, None)
    periods = np.arange(last, max(longest, last) + 1)
    tail = fit_tail(periods, *(np.resize(each[known], len(periods)) / repeats for each in by_step))
    steps = ((by_step[0] + _PRIOR_LEAVERS) / (by_step[1] + _PRIOR_LEAVERS))[: last - 1]
    update = {"steps": tuple(steps), "tail": tail, "leavers": tuple(by_step[0].round(1))}
    survival = rough.model_copy(update=update)
    expected *= survival.factors(longest)
    calendar = np.add.outer([ordinal(each.month) for each in cohorts], np.arange(1, longest + 1))
    readings = {}
    for when, level in raw.items():
        left, due = seen[calendar == when], expected[calendar == when]
        residual = np.log((left.sum() + 0.5) / (due.sum() + 0.5))
        # A month's leavers are seen again from each cohort, so the newest alone tells how many.
        variance = (squares[calendar == when][-1] + 1) / (left[-1] + 1) ** 2
        readings[shift(month, when - ordinal(month))] = Reading(level + residual, variance)
    return survival, readings
