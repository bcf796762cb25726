"""Choosing a recipe: which features to construct, which trials to average, how to calibrate."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from churn.buckets import ParallelMap, on_threads
from churn.hashing import FOLDS
from churn.model.blending import beats_base_rate, blend_of, calibration_of, select_ensemble
from churn.model.boosting import BinnedSample
from churn.model.constructed import Constructed
from churn.model.discovery import propose
from churn.model.efforts import BUDGETS, Budget
from churn.model.examples import Examples
from churn.model.recipe import Recipe, Trial
from churn.model.sampling import sample_of
from churn.model.screening import shortlists
from churn.model.search import Search
from churn.model.space import DEFAULT, STARTS, parameters_of
from churn.model.validation import Labels, TrialResult, folds_for, run_trial, work_of
from churn.settings import Effort

_USUAL_ROWS = 40_000
_GAIN_FROM_ROWS = 0.02
"""The share of the loss that more rows must remove for the search to use them."""
_MARGIN = 0.5
"""The standard errors by which constructed features must lower the held-out loss."""


def tune(
    examples: Examples,
    pmap: ParallelMap = on_threads,
    progress: Callable[[int, int], None] | None = None,
    effort: Effort = "standard",
) -> Recipe:
    """`progress` is told how many trials are done, and how many there may be."""
    report, budget = progress or (lambda *_: None), BUDGETS[effort].for_rows(len(examples))
    sample = sample_of(examples, _USUAL_ROWS)
    folds = folds_for(sample.examples, budget.held_out)
    if not folds or not examples.inputs:
        report(budget.trials, budget.trials)
        return Recipe(effort=effort, trials=(), chosen=())
    report(0, budget.trials)
    table = BinnedSample(sample, shortlists(sample.examples, folds, pmap))
    table = _enlarged(table, examples, budget, pmap)
    constructed, table, first = _construct(table, budget, pmap)
    search = Search(table, first, budget, pmap, lambda done: report(done, budget.trials))
    search.run()
    if (done := len(search.results)) < budget.trials:
        report(done, done)
    recipe = _recipe(search.table, search.results, constructed, budget)
    slowdown = _slowdown(recipe, search.table, len(examples), budget)
    return recipe.model_copy(update={"effort": effort, "slowdown": slowdown})


def _enlarged(
    table: BinnedSample, examples: Examples, budget: Budget, pmap: ParallelMap
) -> BinnedSample:
    """The table of a larger sample, if deep trees learn clearly more from it."""
    larger = sample_of(examples, budget.rows)
    if len(larger.examples) < 1.25 * len(table.examples):
        return table
    fold = table.first_fold
    tables = [BinnedSample(each, {fold: table.features[fold]}) for each in (table.sample, larger)]
    deep = partial(run_trial, parameters=parameters_of(STARTS[0]), most_trees=budget.trees)
    few, many = pmap(deep, tables)
    # The larger sample holds the smaller, in the same order, so both can be tested on its rows.
    marks = [(each.examples.keys ^ each.examples.left)[each.rows(fold, True)] for each in tables]
    shared = np.isin(marks[1], marks[0])
    test = Labels.of(tables[1], tables[1].rows(fold, True)[shared])
    if test.loss(many.held_out[shared]) > (1 - _GAIN_FROM_ROWS) * few.log_loss:
        return table
    needed = len(folds_for(larger.examples, budget.held_out))
    return BinnedSample(larger, dict(list(table.features.items())[:needed]))


def _construct(
    table: BinnedSample, budget: Budget, pmap: ParallelMap
) -> tuple[tuple[Constructed, ...], BinnedSample, TrialResult]:
    """The first trial, with constructed features if held-out rows favour them."""
    default = parameters_of(DEFAULT)
    # The curves fit each input's own effect, so a sum is proposed only if it adds to those.
    proposed = propose(table, default | {"curves": True})
    tables = [table, table.plus(proposed)] if proposed else [table]
    results = pmap(partial(run_trial, parameters=default, most_trees=budget.trees), tables)
    # The proposals saw the outcomes of every fold but the first, so only the first can test them.
    test = Labels.of(table, table.rows(table.first_fold, held_out=True))
    before, after = (results[i].held_out[: len(test.left)] for i in (0, -1))
    if test.gain(before, after) > _MARGIN and beats_base_rate(after, test):
        return proposed, tables[-1], results[-1]
    return (), table, results[0]


def _recipe(
    table: BinnedSample,
    results: Sequence[TrialResult],
    constructed: tuple[Constructed, ...],
    budget: Budget,
) -> Recipe:
    trials = tuple(
        Trial(
            number=number,
            parameters=each.parameters,
            trees=each.trees,
            log_loss=each.log_loss,
            pruned=each.pruned,
        )
        for number, each in enumerate(results)
    )
    unseen = Labels.held_out(table)
    shares = select_ensemble(results, unseen, budget)
    held_out = blend_of([each.held_out for each in results], shares)
    if not beats_base_rate(held_out, unseen):
        return Recipe(trials=trials, chosen=())
    learnt = blend_of([each.learnt for each in results], shares)
    rows = table.rows(table.first_fold)
    return Recipe(
        trials=trials,
        chosen=tuple(shares),
        shares=tuple(shares.values()),
        constructed=constructed,
        choices=table.choices,
        calibration=calibration_of(held_out, unseen, learnt, Labels.of(table, rows)),
        rows=len(rows),
    )


def _slowdown(recipe: Recipe, table: BinnedSample, rows: int, budget: Budget) -> float:
    """As much as the budget allows for a model of each fold of so many rows."""
    members = [recipe.trials[number] for number in recipe.chosen]
    work = sum(
        recipe.trees_for(each, rows) * work_of(table, each.parameters, table.first_fold)
        for each in members
    )
    work *= (FOLDS - 1) * rows / recipe.rows
    return round(float(np.clip(budget.work / max(work, 1), 1, budget.slowdown)), 2)
