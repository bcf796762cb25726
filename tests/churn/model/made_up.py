"""Customers whose true risks are known."""

import numpy as np
from scipy.special import expit

from churn.hashing import fold_of, mix
from churn.model.examples import Examples


def examples_of(inputs, log_odds, seed=0, categories=()):
    rows = len(log_odds)
    return Examples(
        inputs={name: np.asarray(values, np.float32) for name, values in inputs.items()},
        categories=frozenset(categories),
        plain=frozenset(inputs) - frozenset(categories),
        left=np.random.default_rng([seed, 1]).random(rows) < expit(log_odds),
        keys=mix(np.arange(rows, dtype=np.uint64)),
        weight=np.ones(rows),
        ip_weight=np.ones(rows),
    )


def noise(rows, columns, seed=0):
    values = np.random.default_rng(seed).normal(size=(columns, rows))
    return {f"x{number}": column for number, column in enumerate(values)}


def company(rows, seed=0, base=-1.5):
    """Examples with a slope, a step, a category and blanks, and their true log-odds."""
    inputs = noise(rows, 4, seed)
    inputs["plan"] = np.random.default_rng([seed, 2]).integers(0, 5, rows)
    truth = base + inputs["x0"] + 1.5 * (inputs["x1"] > 0.5) * (inputs["plan"] % 2)
    inputs["x2"][inputs["x3"] > 1] = np.nan
    return examples_of(inputs, truth, seed, categories=["plan"]), truth


def scores(ensemble, examples):
    return ensemble.log_odds(examples.inputs, len(examples))


def out_of_fold(ensembles, examples):
    every = np.array([scores(ensemble, examples) for ensemble in ensembles])
    return every[fold_of(examples.keys), np.arange(len(examples))]
