"""Tuning, fitting and holding out: a month's model, and the evidence about it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churn.arrays import Floats, Mask
from churn.buckets import Bucket, ParallelMap, on_threads
from churn.data.features.pipeline import learn_pipeline
from churn.data.outcomes.known import FEWEST
from churn.data.outcomes.timeline import Timeline
from churn.evaluation.heldout import Heldout
from churn.evaluation.records import EvaluationKind
from churn.hashing import Keys
from churn.model.calibration import probability
from churn.model.ensemble import Ensemble
from churn.model.examples import Examples
from churn.model.fitting import cross_fit, plain_fit
from churn.model.recipe import Recipe
from churn.model.tuning import tune
from churn.scoring.model import Model
from churn.settings import Settings
from churn.training.holdout import Holdout
from churn.training.recalibration import cross_calibrate, fit_forecast, tuned_on_a_sample
from churn.training.records import TrainingCard
from churn.training.rows import MonthRows, TrainingSet, gather, month_panel

Progress = Callable[[int, int], None]

CHARTED_ROWS = 50_000


@dataclass(frozen=True)
class _Trial:
    kind: EvaluationKind
    recipe: Recipe
    ensembles: tuple[Ensemble, ...]
    held: Mask
    log_odds: Floats
    plain: Floats
    base_rate: float


def train(
    timeline: Timeline,
    settings: Settings,
    champion: Model | None = None,
    pmap: ParallelMap = on_threads,
    progress: Progress | None = None,
) -> tuple[Model, TrainingCard, Holdout]:
    """`champion` is only measured on the same rows, for comparison."""
    rows = gather(timeline, settings, pmap)
    left, horizon = rows.examples.left, timeline.outcome.horizon
    if _enough(left[rows.ages >= horizon]) and _enough(left[rows.ages == 0]):
        trial, months = _out_of_time(rows, horizon, pmap, progress), rows.months[-1:]
    else:
        trial, months = _by_folds(rows, timeline.snapshot, pmap, progress), rows.months
    model = Model(
        month=timeline.month,
        learnt_from=tuple(each.month for each in rows.months),
        extract_schema=timeline.schema.model_copy(
            update={"conventions": timeline.extract.profile.conventions}
        ),
        pipeline=rows.pipeline,
        conversions=dict(timeline.conversions),
        unlinked=tuple(month for month in timeline.extracts if month not in timeline.linked),
        ensembles=trial.ensembles,
    )
    examples, held = rows.examples, trial.held
    heldout = Heldout(
        probability(trial.log_odds),
        examples.left[held],
        examples.ip_weight[held],
        examples.people[held],
    )
    unseen = champion and len(months) == 1 and months[0].month not in champion.learnt_from
    holdout = Holdout(
        heldout=heldout,
        plain=probability(trial.plain),
        champion=_champion_on(champion, timeline, months[0]) if champion and unseen else None,
        values=_values(model, timeline, months, examples.keys[held], settings.columns.segment),
    )
    training = TrainingCard(
        month=timeline.month,
        outcome=timeline.outcome,
        kind=trial.kind,
        heldout_months=tuple(each.month for each in months),
        rows=len(examples),
        base_rate=trial.base_rate,
        recipe=trial.recipe,
        columns=tuple(rows.pipeline.types),
        excluded=rows.excluded,
    )
    return model, training, holdout


def _enough(left: Mask) -> bool:
    return bool(min(left.sum(), (~left).sum()) >= FEWEST)


def _out_of_time(
    rows: TrainingSet, horizon: int, pmap: ParallelMap, progress: Progress | None
) -> _Trial:
    """Nothing about the newest known month touches the search or the trial fit."""
    before, newest = rows.aged(horizon), rows.ages == 0
    held = rows.examples.take(slice(newest.argmax(), None))
    recipe = tune(before.examples, pmap, progress)
    log_odds, plain = (
        ensemble.log_odds(held.inputs, len(held))
        for ensemble in (fit_forecast(recipe, before, pmap), plain_fit(before.examples))
    )
    final = fit_forecast(recipe, rows, pmap)
    return _Trial("out_of_time", recipe, (final,), newest, log_odds, plain, _rate(before.examples))


def _by_folds(
    rows: TrainingSet, snapshot: bool, pmap: ParallelMap, progress: Progress | None
) -> _Trial:
    examples = rows.examples
    recipe = tune(examples, pmap, progress)
    ensembles, folds = cross_fit(recipe, examples, pmap), examples.folds
    log_odds, plain = np.empty(len(examples)), np.full(len(examples), np.nan)
    for fold, ensemble in enumerate(ensembles):
        held = examples.take(folds == fold)
        log_odds[folds == fold] = ensemble.log_odds(held.inputs, len(held))
        if fold == 0:  # One fold is enough of a yardstick.
            plain[folds == 0] = plain_fit(examples, without=0).log_odds(held.inputs, len(held))
    if tuned_on_a_sample(recipe, examples):
        ensembles, log_odds = cross_calibrate(ensembles, log_odds, examples)
    if not snapshot:
        ensembles = (fit_forecast(recipe, rows, pmap),)
    kind: EvaluationKind = "snapshot" if snapshot else "cross_validated"
    everyone = np.ones(len(examples), bool)
    return _Trial(kind, recipe, ensembles, everyone, log_odds, plain, _rate(examples))


def _rate(examples: Examples) -> float:
    return float(np.average(examples.left, weights=examples.ip_weight))


def _champion_on(champion: Model, timeline: Timeline, rows: MonthRows) -> Floats:
    panel = champion.panel(timeline, rows.month, rows.bucket).take(rows.rows)
    return probability(champion.log_odds(panel, np.zeros(len(panel), bool)))


def _values(
    model: Model, timeline: Timeline, months: list[MonthRows], keys: Keys, segment: str | None
) -> pd.DataFrame:
    """A sample of the held-out rows' columns, indexed by their position among them."""
    schema = timeline.schema
    columns = list(dict.fromkeys([*model.columns, *([schema.column(segment)] if segment else [])]))
    # The lowest keys are a random sample, and one that can be read without the rest.
    last = np.sort(keys)[:CHARTED_ROWS][-1]
    chosen = keys <= last
    shares = np.split(chosen, np.cumsum([len(each.rows) for each in months])[:-1])
    months = [
        replace(each, bucket=Bucket(last=int(last)), rows=each.rows[some])
        for each, some in zip(months, shares, strict=True)
    ]
    panels = [month_panel(timeline, each, columns) for each in months]
    types = {column: schema.types[column] for column in columns if schema.types[column] != "text"}
    pipeline = learn_pipeline([panel.now for panel in panels], types, 0)
    frame = pd.concat(
        [pipeline.readable(panel, list(types)) for panel in panels], ignore_index=True
    )
    return frame.set_axis(np.flatnonzero(chosen))
