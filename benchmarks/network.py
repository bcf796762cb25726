"""Neural Designer's procedure, whose class-weighted squared error scikit-learn does not offer.

What its example leaves unsaid is set as its library, OpenNN, sets it by default.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.utils.class_weight import compute_sample_weight

from churn.arrays import Floats, Mask
from churn.compare.cases import Cases, Matrix
from churn.compare.learners import quietly
from churn.compare.terms import TermEncoder

_MOST_UNITS, _STARTS, _ITERATIONS = 10, 3, 1000
_PENALTY = 0.01
"""On the weights' norm, which is not squared."""


class Tested(NamedTuple):
    units: int
    left: Mask
    output: Floats


def on_a_split(cases: Cases, seed: int) -> Tested:
    """Three fifths of the rows to learn from, one to choose the network by, and one to test."""
    random, left, fifth = np.random.default_rng(seed), cases.left, len(cases) // 5
    tested, held, learnt = np.split(random.permutation(len(cases)), [fifth, 2 * fifth])
    terms = TermEncoder(cases.categorical).fit(cases.matrix()[learnt]).transform(cases.matrix())
    terms, least = np.c_[np.ones(len(terms)), terms], math.inf
    for units in range(1, _MOST_UNITS + 1):
        fits = _fits(terms[learnt], left[learnt], units, random)
        errors = [_error(weights, terms[held], left[held]) for weights in fits]
        if min(errors) >= least:
            break
        least, output = min(errors), _layers(fits[np.argmin(errors)], terms[tested])[1]
        chosen = Tested(units, left[tested], output)
    return chosen


def _fits(terms: Matrix, left: Mask, units: int, random: np.random.Generator) -> list[Floats]:
    starts = random.uniform(-0.3, 0.3, (_STARTS, units * (len(terms.T) + 1) + 1))
    rows, options = (terms, left, _say(left)), {"maxiter": _ITERATIONS}
    with quietly():
        return [minimize(penalised, x, rows, "BFGS", jac=True, options=options).x for x in starts]


def _say(left: Mask) -> Floats:
    """Each class has an equal say, and an output of one half for everyone has an error of one."""
    return np.asarray(4 * compute_sample_weight("balanced", left) / len(left))


def _error(weights: Floats, terms: Matrix, left: Mask) -> float:
    return float(_say(left) @ (_layers(weights, terms)[1] - left) ** 2)


def _layers(weights: Floats, terms: Matrix) -> tuple[Matrix, Floats]:
    """The hidden units and the output. The weights run: output's bias, output's, then hidden."""
    units = (len(weights) - 1) // (len(terms.T) + 1)
    hidden = expit(terms @ weights[1 + units :].reshape(-1, units))
    return hidden, expit(weights[0] + hidden @ weights[1 : 1 + units])


def penalised(weights: Floats, terms: Matrix, left: Mask, say: Floats) -> tuple[float, Floats]:
    """The squared error with the penalty, and its gradient."""
    hidden, output = _layers(weights, terms)
    outer = 2 * say * (output - left) * output * (1 - output)
    inner = np.outer(outer, weights[1 : 1 + len(hidden.T)]) * hidden * (1 - hidden)
    gradient = np.r_[outer.sum(), outer @ hidden, (terms.T @ inner).ravel()]
    norm = np.linalg.norm(weights)
    return float(say @ (output - left) ** 2 + _PENALTY * norm), gradient + _PENALTY * weights / norm
