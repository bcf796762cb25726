"""Following sent lists' targets and controls, as they were drawn, a bucket at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from upath import UPath

from churn.arrays import Floats
from churn.buckets import Bucket, ParallelMap, split
from churn.campaign.contrasts import contrasts_of
from churn.campaign.follow_up import FollowedMonth, FollowUp
from churn.campaign.followed import Followed, Sums
from churn.campaign.records import Plan, Terms
from churn.data.outcomes.purchases import purchases_in, shows_purchases
from churn.data.outcomes.spells import Follower
from churn.data.outcomes.timeline import Timeline
from churn.hashing import KEY, Keys, locate
from churn.intervals import Z95, share_of
from churn.months import Month, shift
from churn.parquet import load_table
from churn.record import Interval
from churn.scoring.risks import risks_file, survival_in
from churn.survival.curves import Curves, Survival
from churn.survival.spend import Spending

_FEWEST = 20
"""In each group."""
_PRIOR_CONTROLS = 200
"""The weight of the curves, against the controls who were seen to follow them or not."""

ByKey = tuple[Keys, np.ndarray]


@dataclass(frozen=True)
class Scored:
    """Where a published month's risks are stored."""

    folder: UPath
    buckets: Sequence[Bucket]

    def risks(self, bucket: Bucket) -> pa.Table:
        own = next(each for each in self.buckets if each.last >= bucket.last)
        return load_table(risks_file(self.folder, own), bucket=bucket)


def follow(
    timeline: Timeline,
    due: Mapping[Month, int],
    plans: Mapping[Month, Plan],
    scored: Mapping[Month, Scored],
    pmap: ParallelMap,
) -> dict[Month, FollowUp | None]:
    """Follows each list that is `due` for so many months. None where a group is too small.

    `plans` and `scored` hold those months and the later ones that were sent, or published.
    """
    survivals = {
        month: _usable(survival_in(each.folder), timeline) for month, each in scored.items()
    }
    rates = {m: plan.expected_saves / _leavers(timeline.sent[m]) for m, plan in plans.items()}
    terms = {month: plan.terms for month, plan in plans.items()}
    work = partial(_in_bucket, timeline, due, terms, rates, scored, survivals)
    parts = pmap(work, split(max(len(each.buckets) for each in scored.values())))
    totals = {m: [np.sum(x, 0) for x in zip(*(p[m] for p in parts), strict=True)] for m in due}
    return {
        month: _follow_up(terms[month], survivals[month], Sums(*sums), gained)
        for month, (gained, *sums) in totals.items()
    }


def _usable(survival: Survival | None, timeline: Timeline) -> Survival | None:
    """Without its forecasts of spend, if the extracts no longer show what was spent."""
    if survival and survival.spend and not shows_purchases(timeline, survival.spend.buyers.noun):
        return survival.model_copy(update={"spend": None})
    return survival


def _leavers(record: UPath) -> float:
    table = load_table(record, ["action", "churn_probability"])
    targets = table["action"].to_numpy() == "target"
    return float(table["churn_probability"].to_numpy() @ targets) or 1


def _in_bucket(
    timeline: Timeline,
    due: Mapping[Month, int],
    terms: Mapping[Month, Terms],
    rates: Mapping[Month, float],
    scored: Mapping[Month, Scored],
    survivals: Mapping[Month, Survival | None],
    bucket: Bucket,
) -> dict[Month, list[Floats]]:
    """For each list, the value of its saves by month ahead, and then its `Sums`."""
    tables = {month: _listed(timeline.sent[month], bucket) for month in terms}
    anyone = np.concatenate([tables[month][KEY].to_numpy() for month in due])
    risks, hazards, saves = {}, {}, {}
    for month, survival in survivals.items():
        if survival:
            everyone = scored[month].risks(bucket)
            risks[month] = own = everyone.filter(np.isin(everyone[KEY].to_numpy(), anyone))
            hazards[month] = own[KEY].to_numpy(), 1.0 - next(Curves(survival, month, own).alone(1))
    for month, table in tables.items():
        risk = table["churn_probability"].to_numpy() * table["contacted"].to_numpy()
        saves[month] = table[KEY].to_numpy(), rates[month] * risk / terms[month].horizon

    follower, found = Follower(replace(timeline, sent={}), bucket), {}
    nouns = {each.spend.buyers.noun for each in map(survivals.get, due) if each and each.spend}
    since = [month for month in timeline.extracts if month > min(due)]
    bought = {noun: purchases_in(timeline, since, noun, bucket) for noun in nouns}
    for month, count in due.items():
        table, survival, forecasts = tables[month], survivals[month], None
        if survival:
            rows = locate(table[KEY].to_numpy(), risks[month][KEY].to_numpy())
            table, own = table.filter(rows >= 0), risks[month].take(rows[rows >= 0])
            shop = survival.spend
            forecasts = Spending(shop, month, own) if shop else Curves(survival, month, own)
        followed = Followed(table, terms[month], rates[month], forecasts, count)
        keys, starts = table[KEY].to_numpy(), [shift(month, step) for step in range(count)]
        if isinstance(forecasts, Spending):
            months = bought[forecasts.spend.buyers.noun]
            sums = followed.spending(np.array([months[shift(m, 1)].of(keys)[0] for m in starts]))
        else:
            later_risks = np.array([_of(keys, hazards.get(each), np.nan) for each in starts])
            later_saves = np.zeros_like(later_risks)
            for step, each in enumerate(starts[1:], 1):
                later_saves[step : step + terms[month].horizon] += _of(keys, saves.get(each), 0)
            spells = follower.spells(month, keys, np.ones(len(keys)))
            sums = followed.leaving(spells, later_risks, later_saves)
        found[month] = [followed.gained(), *sums]
    return found


def _listed(record: UPath, bucket: Bucket) -> pa.Table:
    table = load_table(record, [KEY, "action", "contacted", "churn_probability"])
    keys = table[KEY].to_numpy()
    table = table.filter((keys >= bucket.first) & (keys <= bucket.last))
    return table.filter(table["action"].to_numpy() != "extra").sort_by(KEY)


def _of(keys: Keys, known: ByKey | None, otherwise: float) -> Floats:
    if not known:
        return np.full(len(keys), otherwise, np.float64)
    return np.append(known[1], otherwise)[locate(keys, known[0])]


def _follow_up(
    terms: Terms, survival: Survival | None, sums: Sums, gained: Floats
) -> FollowUp | None:
    drawn, known, amount, squares, expected, added, excess = sums.shown
    if known[:, 0].min() < _FEWEST:
        return None
    shop = bool(survival and survival.spend)
    groups = zip(known, amount, squares, strict=True)
    seen = [_mean_spend(*each) if shop else _still_there(*each[:2]) for each in groups]
    saves = contrasts_of(sums.saves)[terms.horizon - 1 :]
    unforeseen, foreseen = contrasts_of(sums.unforeseen, shop), contrasts_of(sums.foreseen, True)
    from_curves = survival and terms.revenue_column and not terms.value_column
    excess = (excess[1] / (known[1] + _PRIOR_CONTROLS)).round(5)
    months = []
    for step, (targets, controls) in enumerate(zip(*seen, strict=False)):
        planned = (expected / drawn)[:, step].round(5).tolist() if survival else [None, None]
        month = FollowedMonth(
            targets=targets,
            controls=controls,
            expected_targets=planned[0],
            expected_controls=planned[1],
            expected_gain=round(np.subtract(*(added / drawn)[:, step]), 5),
            unforeseen=unforeseen[step],
            foreseen=foreseen[step],
            excess_hazard=excess[step] if from_curves and step >= terms.horizon else 0,
        )
        months.append(month)
    return FollowUp(
        targets=round(drawn[0, 0]),
        controls=round(drawn[1, 0]),
        horizon=terms.horizon,
        spend=shop,
        months=tuple(months),
        saves=saves[0] if saves else None,
        gained=(gained / gained.sum()).round(6).tolist() if gained.any() else (),
    )


def _still_there(known: Floats, leavers: Floats) -> Iterator[Interval]:
    """Kaplan and Meier's estimate, with Wilson's interval at the effective sample size."""
    share = 1.0
    for count, left in zip(known[known > 0], leavers, strict=False):
        size, share = count / share, share * (1 - left / count)
        yield _rounded(**dict(share_of(share, size)))


def _mean_spend(known: Floats, spend: Floats, squares: Floats) -> Iterator[Interval]:
    means = spend / known
    halves = Z95 * np.sqrt((squares / known - means**2).clip(min=0) / (known - 1))
    for mean, half in zip(means, halves, strict=True):
        yield _rounded(estimate=mean, low=max(mean - half, 0), high=mean + half)


def _rounded(**ends: float) -> Interval:
    return Interval(**{name: round(value, 5) for name, value in ends.items()})
