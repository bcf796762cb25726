"""Choosing a recipe: which features to construct, which trials to average, how to calibrate."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from churn.buckets import ParallelMap, on_threads
from churn.model.blending import beats_base_rate, calibration_of, select_ensemble
from churn.model.boosting import BinnedSample
from churn.model.calibration import losses
from churn.model.constructed import Constructed
from churn.model.discovery import propose
from churn.model.efforts import BUDGETS
from churn.model.examples import Examples
from churn.model.recipe import Recipe, Trial
from churn.model.sampling import sample_of
from churn.model.screening import shortlists
from churn.model.search import DEFAULT, TRIALS, search
from churn.model.validation import Labels, TrialResult, folds_for, run_trial
from churn.settings import Effort

_MARGIN = 0.5
"""The standard errors by which constructed features must lower the held-out loss."""


def tune(
    examples: Examples,
    pmap: ParallelMap = on_threads,
    progress: Callable[[int, int], None] | None = None,
    effort: Effort = "standard",
) -> Recipe:
    """`progress` is told how many trials are done, and of how many."""
    report = progress or (lambda *_: None)
    sample = sample_of(examples, BUDGETS[effort].rows)
    folds = folds_for(sample.examples)
    if not folds or not examples.inputs:
        report(TRIALS, TRIALS)
        return Recipe(trials=(), chosen=())
    report(0, TRIALS)
    table = BinnedSample(sample, shortlists(sample.examples, folds, pmap))
    constructed, table, first = _construct(table, pmap)
    results = [first]
    report(1, TRIALS)
    for batch in search(table, first, pmap):
        results += batch
        report(len(results), TRIALS)
    return _recipe(table, results, constructed)


def _construct(
    table: BinnedSample, pmap: ParallelMap
) -> tuple[tuple[Constructed, ...], BinnedSample, TrialResult]:
    """The first trial, with constructed features if held-out rows favour them."""
    # The curves fit each input's own effect, so a sum is proposed only if it adds to those.
    proposed = propose(table, DEFAULT | {"curves": True})
    tables = [table, table.plus(proposed)] if proposed else [table]
    results = pmap(partial(run_trial, parameters=DEFAULT), tables)
    # The proposals saw the outcomes of every fold but the first, so only the first can test them.
    test = Labels.of(table, table.rows(table.first_fold, held_out=True))
    before, after = (results[i].held_out[: len(test.left)] for i in (0, -1))
    gain = test.weight * (losses(before, test.left) - losses(after, test.left))
    if gain.sum() > _MARGIN * np.sqrt(np.sum(gain**2)) and beats_base_rate(after, test):
        return proposed, tables[-1], results[-1]
    return (), table, results[0]


def _recipe(
    table: BinnedSample, results: Sequence[TrialResult], constructed: tuple[Constructed, ...]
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
    shares = select_ensemble(results, unseen)
    held_out = np.sum([share * results[i].held_out for i, share in shares.items()], axis=0)
    if not beats_base_rate(held_out, unseen):
        return Recipe(trials=trials, chosen=())
    learnt = np.sum([share * results[i].learnt for i, share in shares.items()], axis=0)
    rows = table.rows(table.first_fold)
    return Recipe(
        trials=trials,
        chosen=tuple(shares),
        shares=tuple(shares.values()),
        constructed=constructed,
        calibration=calibration_of(held_out, unseen, learnt, Labels.of(table, rows)),
        rows=len(rows),
    )
