"""A model's survival curves, from its training rows and the months before them."""

from collections.abc import Mapping, Sequence

import numpy as np

from churn.buckets import Bucket
from churn.data.outcomes.sources import source_of
from churn.data.outcomes.spells import Follower, Spells
from churn.data.outcomes.timeline import Timeline
from churn.months import Month
from churn.scoring.model import Model
from churn.survival.cohorts import Cohort
from churn.survival.curves import Survival
from churn.survival.fitting import fit_survival
from churn.survival.level import Level
from churn.survival.records import ChurnRate
from churn.training.rows import MonthExamples

_MOST_INPUTS = 40
_AGREEMENT = 0.25
"""How far those who go missing may outnumber, or fall short of, those labelled as leaving."""


def fit_curves(
    model: Model,
    timeline: Timeline,
    months: Sequence[MonthExamples],
    level: Level,
    kept: Mapping[Month, ChurnRate],
) -> tuple[Survival, dict[Month, ChurnRate]]:
    """The curves, and every month's churn rate."""
    pipeline, outcome, ensemble = model.pipeline, timeline.outcome, model.ensembles[0]
    cycles = [name for name in pipeline.cycles if pipeline.features[name][0] in model.columns]
    levels = [name for name in model.inputs if pipeline.features[name][1] == "level"]
    names = list(dict.fromkeys([*cycles, *levels, *model.inputs]))[:_MOST_INPUTS]
    followed = list(zip(months, _spells(timeline, months), strict=True))
    cohorts = [
        Cohort(
            each.rows.month,
            each.keys,
            each.people,
            {name: each.inputs[name] for name in names if name in each.inputs},
            ensemble.log_odds(each.inputs, len(each.people)),
            spells,
        )
        for each, spells in followed
        # A month with no history at all would pass for one of new customers.
        if each.rows.history or not pipeline.history_months or each.rows.month in model.learnt_from
    ]
    rates = dict(sorted({**kept, **{m.rows.month: _rate(m, own) for m, own in followed}}.items()))
    gone = {month: rates[month] for month in rates.keys() - {each.month for each in cohorts}}
    survival = fit_survival(
        cohorts,
        gone,
        timeline.month,
        outcome.horizon,
        anchored=outcome.source != "inactivity",
        risk_level=level,
        cycles=cycles,
        levels=[name for name in levels if name in names],
        categories=pipeline.named("category"),
    )
    return survival, rates


def _spells(timeline: Timeline, months: Sequence[MonthExamples]) -> list[Spells]:
    follower = Follower(timeline, Bucket(last=max(each.rows.bucket.last for each in months)))
    spells = [follower.spells(each.rows.month, each.keys, each.rows.ip_weight) for each in months]
    if source_of(timeline.outcome).labels_later:
        horizon = timeline.outcome.horizon
        labelled = missing = 0
        for each, followed in zip(months, spells, strict=True):
            if len(followed.at_risk) >= horizon:
                labelled += each.rows.left.sum()
                missing += int(np.isin(followed.left_in, range(1, horizon + 1)).sum())
        if abs(missing - labelled) >= _AGREEMENT * labelled:
            return [Spells.unknown(len(each.keys)) for each in months]
    return spells


def _rate(month: MonthExamples, spells: Spells) -> ChurnRate:
    if not (len(spells.at_risk) and spells.at_risk[0].any()):
        return month.rate
    share = float(np.average(spells.leaves(1), weights=spells.at_risk[0]))
    return month.rate.model_copy(update={"next_month": round(share, 6)})
