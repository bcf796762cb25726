"""Tuning, fitting and holding out: a month's model, and its held-out predictions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from churn.arrays import Floats
from churn.buckets import Bucket, ParallelMap, on_threads
from churn.data.features.pipeline import learn_pipeline
from churn.data.outcomes.timeline import Timeline
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.records import EvaluationKind
from churn.hashing import Keys
from churn.model.calibration import probability
from churn.model.ensemble import Ensemble
from churn.model.examples import Examples
from churn.model.fitting import cross_fit, untuned_fit
from churn.model.recipe import Recipe
from churn.model.tuning import tune
from churn.months import Month
from churn.scoring.model import Model
from churn.settings import Settings
from churn.survival.level import Level
from churn.survival.records import ChurnRate
from churn.training.ablation import risks_without
from churn.training.curves import fit_curves
from churn.training.holdout import Holdout
from churn.training.levels import level_ahead
from churn.training.protected import audited
from churn.training.recalibration import cross_calibrate, fit_calibrated, tuned_on_a_sample
from churn.training.records import TrainingCard
from churn.training.rows import MonthRows, TrainingSet, enough_to_learn, gather, month_panel
from churn.training.spend import spend_of

Progress = Callable[[int, int], None]
Search = Callable[[Examples], Recipe]
Fit = Callable[[Recipe, TrainingSet, Month], tuple[Ensemble, Level]]

CHARTED_ROWS = 50_000


@dataclass(frozen=True)
class _Validation:
    """The final ensembles, and the held-out log-odds by which they are judged."""

    kind: EvaluationKind
    recipe: Recipe
    ensembles: tuple[Ensemble, ...]
    months: list[MonthRows]
    held: Examples
    log_odds: Floats
    untuned: Floats
    base_rate: float
    level: Level | None


def train(
    whole: Timeline,
    settings: Settings,
    champion: Model | None = None,
    pmap: ParallelMap = on_threads,
    progress: Progress | None = None,
    kept: Mapping[Month, ChurnRate] = {},
) -> tuple[Model, TrainingCard, Holdout]:
    """`champion` is only measured on the same rows, for comparison.

    `kept` holds the churn rates of earlier months, for any whose extracts are gone.
    """
    timeline, rows = whole.within(settings.training), gather(whole, settings, pmap)
    fit = partial(_fit_for_month, kept=kept, horizon=timeline.outcome.horizon, pmap=pmap)
    earlier = rows.aged(timeline.outcome.known_after)
    search = partial(tune, pmap=pmap, progress=progress, effort=settings.training.effort)
    if enough_to_learn(earlier.examples.left) and enough_to_learn(rows.newest.left):
        validation = _out_of_time(rows, earlier, timeline.month, search, fit)
    else:
        validation = _by_folds(rows, timeline, search, fit, pmap)
    model = Model(
        month=timeline.month,
        learnt_from=tuple(each.month for each in rows.months),
        extract_schema=timeline.schema.model_copy(
            update={"conventions": timeline.extract.profile.conventions}
        ),
        pipeline=rows.pipeline,
        conversions=dict(timeline.conversions),
        unlinked=tuple(month for month in timeline.extracts if month not in timeline.linked),
        ensembles=validation.ensembles,
    )
    rates: dict[Month, ChurnRate] = {}
    if validation.level:
        survival, rates = fit_curves(model, whole, rows.all_months, validation.level, kept)
        survival = survival.model_copy(update={"spend": spend_of(model, whole, settings, pmap)})
        model = model.model_copy(update={"survival": survival})
    held, months = validation.held, validation.months
    unseen = champion and len(months) == 1 and months[0].month not in champion.learnt_from
    protected = audited(timeline, settings.columns)
    learnt = earlier.examples if validation.kind == "out_of_time" else None
    holdout = Holdout(
        heldout=LabelledScores(
            probability(validation.log_odds), held.left, held.ip_weight, held.people
        ),
        plain=probability(validation.untuned),
        champion=_champion_on(champion, timeline, months[0]) if champion and unseen else None,
        values=_values(model, timeline, months, held.keys, settings.columns.segment),
        row_keys=held.keys,
        without=risks_without(
            protected, model, validation.recipe, learnt, held, validation.log_odds, pmap
        ),
    )
    training = TrainingCard(
        month=timeline.month,
        outcome=timeline.outcome,
        kind=validation.kind,
        heldout_months=tuple(each.month for each in months),
        rows=len(rows.examples),
        base_rate=validation.base_rate,
        recipe=validation.recipe,
        columns=tuple(rows.pipeline.types),
        excluded=rows.excluded,
        rates=rates,
    )
    return model, training, holdout


def _fit_for_month(
    recipe: Recipe,
    rows: TrainingSet,
    month: Month,
    kept: Mapping[Month, ChurnRate],
    horizon: int,
    pmap: ParallelMap,
) -> tuple[Ensemble, Level]:
    """The recipe on all the rows, calibrated for customers and a month that it has not seen."""
    ensemble, optimism = fit_calibrated(recipe, rows.examples, pmap)
    level = level_ahead(ensemble, rows, kept, month, horizon, optimism)
    return ensemble.rescaled(1, level.means[0]), level


def _out_of_time(
    rows: TrainingSet, earlier: TrainingSet, month: Month, search: Search, fit: Fit
) -> _Validation:
    """Tunes and fits on the earlier months, tests on the newest, and then refits on all."""
    recipe, months, newest = search(earlier.examples), rows.months[-1:], rows.newest
    log_odds, untuned = (
        ensemble.log_odds(newest.inputs, len(newest))
        for ensemble in (fit(recipe, earlier, months[0].month)[0], untuned_fit(earlier.examples))
    )
    (final, level), rate = fit(recipe, rows, month), _rate(earlier.examples)
    return _Validation(
        "out_of_time", recipe, (final,), months, newest, log_odds, untuned, rate, level
    )


def _by_folds(
    rows: TrainingSet, timeline: Timeline, search: Search, fit: Fit, pmap: ParallelMap
) -> _Validation:
    examples = rows.examples
    recipe = search(examples)
    ensembles, folds = cross_fit(recipe, examples, pmap), examples.folds
    log_odds, untuned = np.empty(len(examples)), np.full(len(examples), np.nan)
    for fold, ensemble in enumerate(ensembles):
        held = examples.take(folds == fold)
        log_odds[folds == fold] = ensemble.log_odds(held.inputs, len(held))
        if fold == 0:  # One fold is enough for the baseline.
            untuned[folds == 0] = untuned_fit(examples, without=0).log_odds(held.inputs, len(held))
    if tuned_on_a_sample(recipe, examples):
        ensembles, log_odds = cross_calibrate(ensembles, log_odds, examples)
    level = None
    if not timeline.snapshot:
        final, level = fit(recipe, rows, timeline.month)
        ensembles = (final,)
    kind: EvaluationKind = "snapshot" if timeline.snapshot else "cross_validated"
    rate, months = _rate(examples), rows.months
    return _Validation(kind, recipe, ensembles, months, examples, log_odds, untuned, rate, level)


def _rate(examples: Examples) -> float:
    return float(np.average(examples.left, weights=examples.ip_weight))


def _champion_on(champion: Model, timeline: Timeline, rows: MonthRows) -> Floats:
    panel = champion.panel(timeline, rows.month, rows.bucket).take(rows.rows)
    return probability(champion.log_odds(panel))


def _values(
    model: Model, timeline: Timeline, months: list[MonthRows], keys: Keys, segment: str | None
) -> pd.DataFrame:
    """A sample of the held-out rows' columns, indexed by their position among them."""
    schema = timeline.schema
    columns = list(dict.fromkeys([*model.columns, *([schema.column(segment)] if segment else [])]))
    # The lowest keys are a random sample, and one that can be read without the rest.
    last = np.sort(keys)[:CHARTED_ROWS][-1]
    chosen = keys <= last
    by_month = np.split(chosen, np.cumsum([len(each.rows) for each in months])[:-1])
    months = [
        replace(each, bucket=Bucket(last=int(last)), rows=each.rows[some])
        for each, some in zip(months, by_month, strict=True)
    ]
    panels = [month_panel(timeline, each, columns) for each in months]
    types = {column: schema.types[column] for column in columns if schema.types[column] != "text"}
    pipeline = learn_pipeline([panel.now for panel in panels], types, 0)
    frame = pd.concat(
        [pipeline.readable(panel, list(types)) for panel in panels], ignore_index=True
    )
    return frame.set_axis(np.flatnonzero(chosen))
