"""Choosing a recipe: which features to construct, which trials to average, how to calibrate."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from churn.buckets import ParallelMap, on_threads
from churn.model.blending import beats_base_rate, calibration_of, select_ensemble
from churn.model.boosting import Table
from churn.model.calibration import losses
from churn.model.constructed import Constructed
from churn.model.discovery import propose
from churn.model.examples import Examples
from churn.model.recipe import Recipe, Trial
from churn.model.sampling import sample_of
from churn.model.screening import shortlists
from churn.model.search import MIDDLING, TRIALS, search
from churn.model.validation import Attempt, Outcomes, attempt, folds_for

_ROWS = 40_000
_MARGIN = 0.5
"""The standard errors by which constructed features must lower the held-out loss."""


def tune(
    examples: Examples,
    pmap: ParallelMap = on_threads,
    progress: Callable[[int, int], None] | None = None,
) -> Recipe:
    """`progress` is told how many trials are done, and of how many."""
    report = progress or (lambda *_: None)
    sample = sample_of(examples, _ROWS)
    folds = folds_for(sample.examples)
    if not folds or not examples.inputs:
        report(TRIALS, TRIALS)
        return Recipe(trials=(), chosen=())
    report(0, TRIALS)
    table = Table(sample, shortlists(sample.examples, folds, pmap))
    constructed, table, first = _construct(table, pmap)
    attempts = [first]
    report(1, TRIALS)
    for batch in search(table, first, pmap):
        attempts += batch
        report(len(attempts), TRIALS)
    return _recipe(table, attempts, constructed)


def _construct(table: Table, pmap: ParallelMap) -> tuple[tuple[Constructed, ...], Table, Attempt]:
    """The first trial, with constructed features if held-out rows favour them."""
    # On top of curves, a sum has to offer more than its terms do one by one.
    proposed = propose(table, MIDDLING | {"curves": True})
    tables = [table, table.plus(proposed)] if proposed else [table]
    attempts = pmap(partial(attempt, parameters=MIDDLING), tables)
    # The proposals saw the outcomes of every fold but the first, so that alone may judge them.
    judges = Outcomes.of(table, table.rows(table.first_fold, held_out=True))
    before, after = (attempts[i].held_out[: len(judges.left)] for i in (0, -1))
    gain = judges.weight * (losses(before, judges.left) - losses(after, judges.left))
    if gain.sum() > _MARGIN * np.sqrt(np.sum(gain**2)) and beats_base_rate(after, judges):
        return proposed, tables[-1], attempts[-1]
    return (), table, attempts[0]


def _recipe(
    table: Table, attempts: Sequence[Attempt], constructed: tuple[Constructed, ...]
) -> Recipe:
    trials = tuple(
        Trial(
            number=number,
            parameters=each.parameters,
            trees=each.trees,
            log_loss=each.log_loss,
            pruned=each.pruned,
        )
        for number, each in enumerate(attempts)
    )
    unseen = Outcomes.held_out(table)
    shares = select_ensemble(attempts, unseen)
    held_out = np.sum([share * attempts[i].held_out for i, share in shares.items()], axis=0)
    if not beats_base_rate(held_out, unseen):
        return Recipe(trials=trials, chosen=())
    learnt = np.sum([share * attempts[i].learnt for i, share in shares.items()], axis=0)
    rows = table.rows(table.first_fold)
    return Recipe(
        trials=trials,
        chosen=tuple(shares),
        shares=tuple(shares.values()),
        constructed=constructed,
        calibration=calibration_of(held_out, unseen, learnt, Outcomes.of(table, rows)),
        rows=len(rows),
    )
