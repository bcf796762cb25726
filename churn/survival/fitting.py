"""Fitting survival curves to customers who were followed on from each past month."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from churn.arrays import Inputs
from churn.model.calibration import probability
from churn.model.ensemble import Ensemble
from churn.months import Month, ordinal, shift
from churn.survival.bands import FEWEST_LEAVERS, boosted, fit_band, fit_persistence, sample_months
from churn.survival.cohorts import Cohort
from churn.survival.curves import RISK, Band, Curves, Survival, faded, monthly_risk
from churn.survival.level import UNKNOWN_CUSTOMERS, Level, Reading, forecast_level
from churn.survival.records import ChurnRate
from churn.survival.renewals import Renewals, find_renewals
from churn.survival.tail import Tail, fit_tail
from churn.survival.unseen import Measurements, unseen_scale

_BAND_STARTS = (1, 2, 3, 5, 9)
_PRIOR_LEAVERS = 30
"""The weight of "no correction", against the leavers that were seen."""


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
        first: sample_months(cohorts, inputs, range(first, end), raw, renewals)
        for first, end in pairwise([*starts, longest + 1])
    }
    persistence = fit_persistence([each for first, each in samples.items() if first < 9], mean)
    bands: list[Band] = []
    for first, sample in samples.items():
        if sample.left.sum() >= FEWEST_LEAVERS:
            start = sample.known + np.log(
                faded(sample.inputs[RISK], mean, persistence, sample.step)
            )
            bands.append(fit_band(first, sample, start, bands, categories))
    now = sample_months(
        cohorts, [{n: each[n] for n in levels} for each in inputs], range(1, 2), raw, renewals
    )
    current = Ensemble()
    if levels and now.left.sum() >= FEWEST_LEAVERS:
        current = boosted(now, now.known + np.log(usual), categories).rescaled(1, np.log(usual))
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
