"""The logit as a statistician reads it: odds ratios, information criteria and deviance."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from churn.arrays import Floats, Mask
from churn.compare.cases import Cases, Matrix
from churn.compare.records import Odds, Regression
from churn.compare.terms import Term, TermEncoder
from churn.evaluation.metrics import losses
from churn.formats import figure
from churn.hashing import Keys
from churn.intervals import Z95
from churn.record import Interval

MOST_ROWS = 20_000
_ITERATIONS = 25
_NO_ESTIMATE = 10
"""An estimate or a standard error beyond this, in log-odds, is running off to infinity."""


class Logit:
    """Maximum likelihood with an intercept. A term that those before it determine is dropped."""

    def __init__(self, terms: Matrix, left: Mask, customers: Keys | None = None) -> None:
        """With `customers`, the standard errors allow for rows that are the same person's."""
        from statsmodels.discrete.discrete_model import Logit as Model

        design = np.c_[np.ones(len(terms)), terms]
        self.kept = _independent(design)
        errors: dict[str, Any] = {}
        if customers is not None:
            groups = np.unique(customers, return_inverse=True)[1]
            errors = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
        model = Model(left, design[:, self.kept], check_rank=False)
        self.fitted = model.fit(maxiter=_ITERATIONS, disp=False, **errors)

    def risk(self, terms: Matrix) -> Floats:
        return np.asarray(self.fitted.predict(np.c_[np.ones(len(terms)), terms][:, self.kept]))


def _independent(design: Matrix) -> list[int]:
    """The columns that add something to those before them, by Gaussian elimination."""
    gram, kept = design.T @ design, []
    sizes = gram.diagonal().copy()
    for column, size in enumerate(sizes):
        if gram[column, column] > 1e-9 * size:
            kept.append(column)
            gram -= np.outer(gram[column], gram[column] / gram[column, column])
    return kept


def deviances(logit: Logit, terms: Matrix, left: Mask, folds: NDArray[np.intp]) -> Regression:
    """Of a logit that was fitted on these rows, and of the same refitted without each fold."""
    risk, null = np.empty(len(left)), np.empty(len(left))
    for fold in np.unique(folds):
        held = folds == fold
        risk[held] = Logit(terms[~held], left[~held]).risk(terms[held])
        null[held] = left[~held].mean()
    own, of_null = (np.bincount(folds, losses(left, each)) for each in (risk, null))
    deviance = 2 * losses(left, logit.risk(terms)).sum()
    null_deviance = 2 * losses(left, np.full(len(left), left.mean())).sum()
    return Regression(
        rows=len(left),
        coefficients=len(logit.kept),
        null_deviance=null_deviance,
        deviance=deviance,
        aic=deviance + 2 * len(logit.kept),
        bic=deviance + math.log(len(left)) * len(logit.kept),
        r2=1 - deviance / null_deviance,
        r2_held_out=1 - own.sum() / of_null.sum(),
        r2_by_fold=tuple(1 - own / of_null),
    )


def regress(cases: Cases) -> Regression:
    cases = cases.sample(MOST_ROWS)
    encoding = TermEncoder(cases.categorical).fit(cases.matrix())
    terms = encoding.transform(cases.matrix())
    repeated = cases.months > 1 or cases.examples.accounts is not None
    logit = Logit(terms, cases.left, cases.examples.people if repeated else None)
    found = deviances(logit, terms, cases.left, cases.folds)
    odds = sorted(_odds(logit, encoding, cases), key=lambda each: 2 if each.p is None else each.p)
    return found.model_copy(update={"odds": tuple(odds)})


def _odds(logit: Logit, encoding: TermEncoder, cases: Cases) -> Iterator[Odds]:
    fitted, matrix = logit.fitted, cases.matrix()
    estimates = dict(zip(logit.kept, np.c_[fitted.params, fitted.bse, fitted.pvalues], strict=True))
    for column, term in enumerate(encoding.terms_, 1):
        slope, error, p = estimates.get(column, [math.inf] * 3)
        factor = 1.0
        if term.kind == "number":
            step = _step(term, matrix)
            factor, against = step / term.scale, f"{figure(step)} less"
        elif reference := encoding.references_.get(term.position):
            against = reference.name(cases.inputs)
        else:
            against = "the mean"
        name = term.name(cases.inputs)
        if factor * max(error, abs(slope)) < _NO_ESTIMATE:
            low, middle, high = np.exp(factor * (slope + Z95 * error * np.array([-1, 0, 1])))
            ratio = Interval(estimate=middle, low=low, high=high)
            yield Odds(term=name, against=against, ratio=ratio, p=p)
        else:
            yield Odds(term=name, against=against, ratio=None, p=None)


def _step(term: Term, matrix: Matrix) -> float:
    """The power of ten nearest to a number's standard deviation, and at least 1 for a count."""
    whole = not np.nan_to_num(matrix[:, term.position] % 1).any()
    return max(10.0 ** round(math.log10(term.scale)), whole)
