"""Leavers and lost revenue among a month's customers, for each of the next twelve months."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from upath import UPath

from churn.arrays import Floats
from churn.buckets import Bucket, ParallelMap, sample
from churn.campaign.records import Terms
from churn.campaign.segments import BLANK, group_names, in_order, spellings
from churn.campaign.value import amounts_in
from churn.data.outcomes.sources import has_left
from churn.data.outcomes.spells import Follower
from churn.data.outcomes.timeline import Timeline
from churn.hashing import KEY
from churn.intervals import Z95
from churn.months import Month, shift
from churn.parquet import load_table
from churn.record import Interval
from churn.scoring.risks import risks_file
from churn.survival.curves import Curves, Survival
from churn.survival.records import Forecast, ForecastMonth, Losses, PastForecast, SegmentForecast

MONTHS = 12
_MOST_FOLLOWED = 250_000
"""What became of more customers than this is measured on a sample."""


@dataclass(frozen=True)
class _Sums:
    customers: int = 0
    amounts: Floats | float = 0
    """By leavers and revenue, then by three sums, then by month: the expected amount, its variance
    by chance, and the variance of the total up to that month."""

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(self.customers + other.customers, self.amounts + other.amounts)


def forecast(
    timeline: Timeline,
    survival: Survival,
    folder: UPath,
    buckets: Sequence[Bucket],
    terms: Terms,
    pmap: ParallelMap,
) -> Forecast:
    """`folder` and `buckets` are those of the month's stored risks."""
    by_spelling: dict[str, _Sums] = {}
    for part in pmap(partial(_sums, timeline, survival, folder, terms), buckets):
        for spelling, sums in part.items():
            by_spelling[spelling] = by_spelling.get(spelling, _Sums()) + sums
    everyone = sum(by_spelling.values(), _Sums(0, np.zeros((2, 3, MONTHS))))
    names = group_names(Counter({name: each.customers for name, each in by_spelling.items()}))
    groups = dict.fromkeys(names.values(), _Sums())
    for spelling, sums in by_spelling.items():
        groups[names[spelling]] += sums
    shown = in_order(Counter({name: each.customers for name, each in groups.items()}))
    ranges = _Ranges(timeline.month, survival.covariance(timeline.month, MONTHS), terms)
    return Forecast(
        customers=everyone.customers,
        months=ranges.months(everyone),
        running=ranges.running(everyone),
        segments=tuple(
            SegmentForecast(
                name=name,
                customers=groups[name].customers,
                months=ranges.months(groups[name]),
                year=ranges.running(groups[name])[-1],
            )
            for name in (shown if terms.segment_column else ())
        ),
        months_followed=survival.months_followed,
    )


def _sums(
    timeline: Timeline, survival: Survival, folder: UPath, terms: Terms, bucket: Bucket
) -> dict[str, _Sums]:
    """By the segment's spelling, for those who are still there."""
    risks = load_table(risks_file(folder, bucket))
    names = list(dict.fromkeys(filter(None, [terms.revenue_column, terms.segment_column])))
    active = ~risks["gone"].to_numpy()
    risks, columns = risks.filter(active), timeline.extract.read(names, bucket).filter(active)
    texts, codes = [BLANK], np.zeros(len(risks), np.intp)
    if terms.segment_column:
        coded = spellings(columns[terms.segment_column]).combine_chunks().dictionary_encode()
        texts, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy()
    amounts = [np.ones(len(risks))]
    if terms.revenue_column:
        amounts.append(amounts_in(columns, terms.revenue_column, "monthly_revenue")[0])
    sums, before = np.zeros((len(texts), 2, 3, MONTHS)), np.ones(len(risks), np.float32)
    for month, there in enumerate(Curves(survival, timeline.month, risks).alone(MONTHS)):
        leaves, before = before - there, there
        variances = leaves * (1 - leaves), there * (1 - there)
        for kind, amount in enumerate(amounts):
            parts = leaves * amount, *(each * amount**2 for each in variances)
            for position, each in enumerate(parts):
                total = np.bincount(codes, each, len(texts)) if len(texts) > 1 else each.sum()
                sums[:, kind, position, month] = total
    counts = np.bincount(codes, minlength=len(texts)).tolist()
    return {text: _Sums(count, own) for text, count, own in zip(texts, counts, sums, strict=True)}


@dataclass(frozen=True)
class _Ranges:
    month: Month
    covariance: Floats
    """Of the logarithms of the months' expected losses."""
    terms: Terms

    def months(self, sums: _Sums) -> tuple[ForecastMonth, ...]:
        own = (self._losses(sums, slice(step, step + 1), 1) for step in range(MONTHS))
        return tuple(
            ForecastMonth(month=shift(self.month, step), **dict(each))
            for step, each in enumerate(own, 1)
        )

    def running(self, sums: _Sums) -> tuple[Losses, ...]:
        return tuple(self._losses(sums, slice(0, step + 1), 2) for step in range(MONTHS))

    def _losses(self, sums: _Sums, months: slice, chance: int) -> Losses:
        def interval(amounts: Floats) -> Interval:
            expected = amounts[0, months]
            total = expected.sum()
            # A higher level of churn finds fewer customers still there to leave.
            there = 1 - np.asarray(sums.amounts)[0, 0, months].sum() / max(sums.customers, 1) / 2
            model = there**2 * expected @ self.covariance[months, months] @ expected
            spread = Z95 * np.sqrt(model) / (total or 1)
            luck = Z95 * np.sqrt(amounts[chance, months][-1])
            down, up = (np.hypot(total * np.expm1(side * spread), luck) for side in (-1, 1))
            low, high = max(total - down, 0), total + up
            return Interval(estimate=round(total, 2), low=round(low, 2), high=round(high, 2))

        leavers, revenue = map(interval, np.asarray(sums.amounts))
        return Losses(
            leavers=leavers.model_copy(update={"high": min(leavers.high, sums.customers)}),
            lost_revenue=revenue if self.terms.revenue_column else None,
        )


def what_happened(
    timeline: Timeline, forecasts: Sequence[tuple[Month, Forecast, str | None]]
) -> dict[Month, PastForecast]:
    """For earlier months whose extracts are there, each with its forecast and revenue column.

    Customers whose outcome is unknown count like the others (Kaplan and Meier).
    """
    bucket = sample(_MOST_FOLLOWED, max(each.profile.rows for each in timeline.extracts.values()))
    follower, found = Follower(replace(timeline, sent={}), bucket), {}
    for month, made, column in forecasts:
        column = column if column in timeline.schema.types else None
        table = timeline.extracts[month].read([column] if column else [], bucket)
        table = table.filter(~has_left(timeline, month, bucket))
        spells = follower.spells(month, table[KEY].to_numpy(), np.ones(len(table)))
        if not len(table) or not (passed := min(len(spells.at_risk), MONTHS)):
            continue
        amounts = [np.ones(len(table))]
        if column:
            amounts.append(amounts_in(table, column, "monthly_revenue")[0])
        lost = []
        for amount in amounts:
            steps = range(1, passed + 1)
            hazards = [
                amount @ spells.leaves(step) / (amount @ spells.at_risk[step - 1] or 1)
                for step in steps
            ]
            lost.append((1 - np.prod(1 - np.array(hazards))) * amount.mean() * made.customers)
        found[month] = PastForecast(
            month=month,
            months=passed,
            forecast=made.running[passed - 1],
            leavers=round(lost[0]),
            lost_revenue=round(lost[1], 2) if column else None,
            contacted=any(month <= each < shift(month, passed) for each in timeline.sent),
        )
    return found
