"""Following sent lists' targets and controls, as they were drawn, beside their own forecasts.

Only their difference counts as evidence, so a season or a poor forecast does not pass for relapse.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from upath import UPath

from churn.arrays import Floats, Values
from churn.buckets import Bucket, ParallelMap, split
from churn.campaign.follow_up import Contrast, FollowedMonth, FollowUp
from churn.campaign.records import Terms
from churn.campaign.value import discounts
from churn.data.outcomes.purchases import Purchases, purchases_in
from churn.data.outcomes.spells import Follower
from churn.data.outcomes.timeline import Timeline
from churn.hashing import KEY, Keys, locate
from churn.intervals import Z95, share_of
from churn.months import Month, ordinal, shift
from churn.parquet import load_table
from churn.record import Interval
from churn.scoring.risks import risks_file, survival_in
from churn.survival.curves import Curves, Survival
from churn.survival.spend import ORDER, Spending

_FEWEST = 20
"""In each group."""
_PRIOR_CONTROLS = 200
"""The weight of the curves, against the controls who were seen to follow them or not."""


@dataclass(frozen=True)
class SentList:
    month: Month
    terms: Terms
    risks: UPath
    buckets: Sequence[Bucket]
    months: int
    """How many have passed, with known outcomes."""


class _Sums(NamedTuple):
    """Each is first by month and customer, and then summed by targets or controls, and month."""

    drawn: Floats
    known: Floats
    amount: Floats
    """Leavers, or spend."""
    squares: Floats
    expected: Floats
    weight: Floats
    """This and the rest make up a `Contrast`."""
    residual: Floats
    variance: Floats
    planned: Floats
    slope: Floats
    saved: Floats
    saved_squares: Floats
    running_variance: Floats
    """Of the sum of the residuals after the horizon."""


def follow(
    timeline: Timeline, lists: Sequence[SentList], saves: Mapping[Month, float], pmap: ParallelMap
) -> list[FollowUp | None]:
    """None for a list with too small a group. `saves` are those that each sent list promised."""
    first = min(each.month for each in lists)
    rates = {m: count / _leavers(timeline.sent[m]) for m, count in saves.items() if m >= first}
    buckets = split(max(len(each.buckets) for each in lists))
    survivals = [survival_in(each.risks) for each in lists]
    parts = pmap(partial(_in_bucket, timeline, lists, survivals, rates), buckets)
    return [
        _follow_up(each, survival, _Sums(*sum(sums for sums, _ in own)), sum(x for _, x in own))
        for each, survival, own in zip(lists, survivals, zip(*parts, strict=True), strict=True)
    ]


def _leavers(record: UPath) -> float:
    table = load_table(record, ["action", "churn_probability"])
    targets = table["action"].to_numpy() == "target"
    return float(table["churn_probability"].to_numpy() @ targets) or 1


def _in_bucket(
    timeline: Timeline,
    lists: Sequence[SentList],
    survivals: Sequence[Survival | None],
    rates: Mapping[Month, float],
    bucket: Bucket,
) -> list[tuple[Floats, Floats]]:
    """For each list, its `_Sums`, and the value of its saves by month ahead."""
    follower, found = Follower(replace(timeline, sent={}), bucket), []
    months = [each for each in timeline.extracts if each >= min(sent.month for sent in lists)]
    nouns = {each.spend.buyers.noun for each in survivals if each and each.spend}
    bought = {noun: purchases_in(timeline, months, noun, bucket) for noun in nouns}
    tables = {m: _listed(timeline.sent[m], bucket) for m in rates if m in months}
    for sent, survival in zip(lists, survivals, strict=True):
        table, risks = tables[sent.month], None
        if survival:
            own = next(each for each in sent.buckets if each.last >= bucket.last)
            risks = load_table(risks_file(sent.risks, own), bucket=bucket)
            rows = locate(table[KEY].to_numpy(), risks[KEY].to_numpy())
            table, risks = table.filter(rows >= 0), risks.take(rows[rows >= 0])
        keys, action = table[KEY].to_numpy(), table["action"].to_numpy()
        listed = _Listed(sent, rates[sent.month], table, _forecasts(survival, sent.month, risks))
        if survival and survival.spend:
            each = listed.spending(bought[survival.spend.buyers.noun])
        else:
            each = listed.leaving(follower, _later_saves(sent, keys, tables, rates))
        arms = np.array([action == "target", action == "control"], np.float64)
        found.append((np.array([arms @ x[: sent.months].T for x in each]), listed.gained()))
    return found


def _listed(record: UPath, bucket: Bucket) -> pa.Table:
    table = load_table(record, [KEY, "action", "contacted", "churn_probability"])
    keys, extra = table[KEY].to_numpy(), table["action"].to_numpy() == "extra"
    return table.filter((keys >= bucket.first) & (keys <= bucket.last) & ~extra).sort_by(KEY)


def _forecasts(
    survival: Survival | None, month: Month, risks: pa.Table | None
) -> Curves | Spending | None:
    if not survival or risks is None:
        return None
    shop = survival.spend
    return Spending(shop, month, risks) if shop else Curves(survival, month, risks)


def _later_saves(
    sent: SentList, keys: Keys, tables: Mapping[Month, pa.Table], rates: Mapping[Month, float]
) -> Floats:
    """By month and customer, the chance that a later list kept them from leaving."""
    saves, horizon = np.zeros((sent.months, len(keys))), sent.terms.horizon
    for month, table in tables.items():
        if (since := ordinal(month) - ordinal(sent.month)) > 0:
            risk = table["churn_probability"].to_numpy() * table["contacted"].to_numpy()
            own = np.append(risk, 0)[locate(keys, table[KEY].to_numpy())]
            saves[since : since + horizon] += rates[month] * own / horizon
    return saves


@dataclass(frozen=True)
class _Listed:
    """One bucket's rows of a sent list."""

    sent: SentList
    save_rate: float
    """The plan's mean, among the targets who would have left."""
    table: pa.Table
    forecasts: Curves | Spending | None

    @property
    def _risk(self) -> Floats:
        return np.asarray(self.table["churn_probability"].to_numpy())

    @property
    def _contacted(self) -> Floats:
        return np.asarray(self.table["contacted"].to_numpy(), np.float64)

    def gained(self) -> Floats:
        factors = discounts(self.sent.terms)
        if not self.forecasts:
            return 0 * factors
        return factors * [self._risk @ each for each in self.forecasts.gained(len(factors))]

    def _ahead(self) -> tuple[Floats, Floats, Floats]:
        """By month: the forecast if left alone; and what a contact adds, at best and as planned."""
        months, relapse = self.sent.months, self.sent.terms.relapse
        if not (own := self.forecasts):
            return (zeros := np.zeros((months, len(self.table)))), zeros, zeros
        saves, hazard = self.save_rate * self._risk, relapse.hazard.estimate if relapse else 0
        best, planned = (saves * _matrix(own.gained(months, each)) for each in (0, hazard))
        return _matrix(own.alone(months)), best, planned

    def leaving(self, follower: Follower, later_saves: Floats) -> _Sums:
        keys, months = self.table[KEY].to_numpy(), self.sent.months
        spells = follower.spells(self.sent.month, keys, np.ones(len(keys)))
        known = np.zeros((months, len(keys)))
        known[: len(spells.at_risk)] = spells.at_risk[:months]
        left = 1.0 * (spells.left_in == np.arange(1, months + 1)[:, None])
        alone, best, planned = self._ahead()
        hazard, saved_hazard = (1 - x / _before(x).clip(min=1e-9) for x in (alone, best))
        saved = _before(best) / (_before(alone) + _before(best)).clip(min=1e-9)
        signal = saved * (saved_hazard - hazard), saved * (1 - saved_hazard), saved, saved**2
        weight = known * saved / (hazard * (1 - hazard) + 0.02)
        at_horizon = left.cumsum(axis=0)
        return self._sums(
            (known, left, left, alone + self._contacted * planned),
            weight,
            left + later_saves - hazard,
            signal,
            np.where((known > 0) | (at_horizon > 0), 1 - at_horizon, np.nan),
        )

    def spending(self, bought: Mapping[Month, Purchases]) -> _Sums:
        assert self.forecasts
        keys, steps = self.table[KEY].to_numpy(), range(1, self.sent.months + 1)
        spend = np.array([bought[shift(self.sent.month, step)].of(keys)[0] for step in steps])
        alone, best, planned = self._ahead()
        size = self.forecasts.table[ORDER].to_numpy()
        return self._sums(
            (np.ones_like(spend), spend, spend**2, alone + self._contacted * planned),
            best / ((alone + best) * (alone + size)).clip(min=1e-9),
            spend - alone,
            (best, -best, 0 * best, 0 * best),
            1.0 * (spend.cumsum(axis=0) > 0),
        )

    def _sums(
        self,
        shown: tuple[Floats, ...],
        weight: Floats,
        residual: Floats,
        signal: tuple[Floats, ...],
        there: Floats,
    ) -> _Sums:
        """The contrast at the horizon is of who is `there`, which is NaN where that is unknown."""
        horizon, signals = self.sent.terms.horizon, np.array(signal)
        weight[:horizon], signals[:, :horizon] = 0, 0
        running = (weight * residual).cumsum(axis=0)
        if horizon <= len(there):
            weight[horizon - 1] = ~np.isnan(there[horizon - 1])
            residual[horizon - 1] = np.nan_to_num(there[horizon - 1]) - (1 - self._risk)
            signals[0, horizon - 1] = self.save_rate * self._risk
        weighted = weight * residual
        contrast = weight, weighted, weighted**2, *(signals * weight * self._contacted)
        return _Sums(np.ones_like(weight), *shown, *contrast, running**2)


def _matrix(months: Iterator[Values]) -> Floats:
    return np.array(list(months), np.float64)


def _before(months: Floats) -> Floats:
    """Each month's row holds the month before. The first is its own, and is never used."""
    return np.concatenate([months[:1], months[:-1]])


def _follow_up(
    sent: SentList, survival: Survival | None, sums: _Sums, gained: Floats
) -> FollowUp | None:
    sizes, horizon = sums.drawn[:, 0], sent.terms.horizon
    if sums.known[:, 0].min() < _FEWEST:
        return None
    shop = bool(survival and survival.spend)
    seen = [(_mean_spend if shop else _still_there)(sums, arm) for arm in (0, 1)]
    # A shop's customer who spends more than forecast in one month does so in the next too.
    repeats = sums.running_variance[:, -1].sum() / (sums.variance[:, horizon:].sum() or 1)
    from_curves = (
        survival and not shop and sent.terms.revenue_column and not sent.terms.value_column
    )
    months = []
    for step, (targets, controls) in enumerate(zip(*seen, strict=False)):
        month, after = _Sums(*np.array(sums)[:, :, step]), step >= horizon
        expected = (month.expected / sizes).round(5).tolist() if survival else [None, None]
        trusted = month.known[1] / (month.known[1] + _PRIOR_CONTROLS)
        excess = trusted * month.residual[1] / (month.weight[1] or 1)
        followed = FollowedMonth(
            targets=targets,
            controls=controls,
            expected_targets=expected[0],
            expected_controls=expected[1],
            contrast=_contrast(month, max(repeats, 1) if shop and after else 1),
            excess_hazard=round(excess, 5) if from_curves and after else 0,
        )
        months.append(followed)
    return FollowUp(
        targets=round(sizes[0]),
        controls=round(sizes[1]),
        horizon=horizon,
        spend=shop,
        months=tuple(months),
        gained=(gained / gained.sum()).round(6).tolist() if gained.any() else (),
    )


def _still_there(sums: _Sums, arm: int) -> Iterator[Interval]:
    """Kaplan and Meier's estimate, with Wilson's interval at the effective sample size."""
    share = 1.0
    for known, left in zip(sums.known[arm], sums.amount[arm], strict=True):
        if not known:
            return
        size, share = known / share, share * (1 - left / known)
        yield _rounded(**dict(share_of(share, size)))


def _mean_spend(sums: _Sums, arm: int) -> Iterator[Interval]:
    for known, total, squares in zip(
        sums.known[arm], sums.amount[arm], sums.squares[arm], strict=True
    ):
        mean = total / known
        half = Z95 * np.sqrt(max(squares / known - mean**2, 0) / (known - 1))
        yield _rounded(estimate=mean, low=max(mean - half, 0), high=mean + half)


def _rounded(**ends: float) -> Interval:
    return Interval(**{name: round(value, 5) for name, value in ends.items()})


def _contrast(month: _Sums, repeats: float) -> Contrast | None:
    weight = month.weight
    if not weight.all() or not month.variance.any():
        return None
    # A small group with no leaver shows too little variance, so the pooled one is a floor.
    pooled = month.variance.sum() / weight.sum() * np.sum(1 / weight)
    observed, planned, slope = (
        float(f"{-np.diff(each / weight)[0]:.6g}")
        for each in (month.residual, month.planned, month.slope)
    )
    return Contrast(
        observed=observed,
        variance=float(f"{repeats * max(pooled, np.sum(month.variance / weight**2)):.6g}"),
        planned=planned,
        slope=slope,
        saved=round(month.saved_squares[0] / (month.saved[0] or 1), 6),
    )
