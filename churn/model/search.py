"""Five fixed starting points, then Optuna's TPE around the best of them, in fixed batches."""

from collections.abc import Iterator
from functools import partial

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

from churn.buckets import ParallelMap
from churn.model.boosting import BinnedSample
from churn.model.recipe import Parameters
from churn.model.validation import TrialResult, run_trial


def _settings(
    max_depth: int,
    min_data_in_leaf: int,
    lambda_l2: float,
    feature_fraction: float,
    extra_trees: bool = False,
    curves: bool = False,
) -> Parameters:
    """Leaves and learning rate follow from the rest, which spares the search two dimensions."""
    return {
        "max_depth": max_depth,
        "min_data_in_leaf": min_data_in_leaf,
        "lambda_l2": lambda_l2,
        "feature_fraction": feature_fraction,
        "extra_trees": extra_trees,
        "curves": curves,
        "num_leaves": min(2**max_depth, max(2, 5 * max_depth - 4)),
        "learning_rate": round(max(0.15, 0.4 / max_depth) * (1.4 if extra_trees else 1), 3),
    }


DEFAULT = _settings(4, 10, 5.0, 0.6)
_ADDITIVE = _settings(1, 10, 3.0, 0.5)
_SMOOTH = _settings(4, 5, 5.0, 0.8, extra_trees=True)
_DEEP = _settings(14, 5, 0.1, 0.5)
_CURVED = _settings(3, 10, 30.0, 0.6, curves=True)
_STARTS = (_DEEP, _SMOOTH, _CURVED, _ADDITIVE)
_BATCHES = (2, 1)
"""The trials that run side by side. They are fixed, so that no result depends on the cores."""

TRIALS = 1 + len(_STARTS) + sum(_BATCHES)


def search(
    table: BinnedSample, default: TrialResult, pmap: ParallelMap
) -> Iterator[list[TrialResult]]:
    """The results of each batch of trials, given the result of the `DEFAULT` settings."""
    starts = pmap(partial(run_trial, table, to_beat=default.log_loss), _STARTS)
    yield starts
    best = min([default, *starts], key=lambda each: each.log_loss)
    space = _around(best.parameters)
    style = {name: bool(best.parameters[name]) for name in ("extra_trees", "curves")}
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=1))
    study.enqueue_trial({name: best.parameters[name] for name in space})
    study.tell(study.ask(space), best.log_loss)
    for size in _BATCHES:
        trials = [study.ask(space) for _ in range(size)]
        settings = [_settings(**trial.params, **style) for trial in trials]
        results = pmap(partial(run_trial, table, to_beat=study.best_value), settings)
        for trial, each in zip(trials, results, strict=True):
            study.tell(trial, each.log_loss)
        yield results


def _around(start: Parameters) -> dict[str, BaseDistribution]:
    """A few trials cannot cover every setting, but they can cover a neighbourhood."""
    depth, leaf = int(start["max_depth"]), int(start["min_data_in_leaf"])
    return {
        "max_depth": IntDistribution(max(1, round(depth * 0.7)), round(depth * 1.5)),
        "min_data_in_leaf": IntDistribution(max(2, leaf // 3), leaf * 5, log=True),
        "lambda_l2": FloatDistribution(start["lambda_l2"] / 20, start["lambda_l2"] * 10, log=True),
        "feature_fraction": FloatDistribution(0.3, 1),
    }
