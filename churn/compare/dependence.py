"""What goes with leaving: correlations, and one model's importances and partial dependence."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from churn.arrays import Floats
from churn.compare.cases import Cases, Input, Matrix
from churn.compare.learners import Fitted
from churn.compare.methods import Method
from churn.compare.terms import TermEncoder
from churn.data.features.pipeline import FEWEST_IN_CATEGORY
from churn.evaluation.metrics import log_loss

_ROWS = 2_000
_SHOWN = 12
_COLUMNS = 6
_POINTS = 25
_CATEGORIES = 8


def correlations(cases: Cases) -> tuple[dict[str, float], pd.DataFrame]:
    """Each input's strongest correlation with leaving, largest first, and the top terms' matrix."""
    cases = cases.sample(10 * _ROWS)
    matrix = cases.matrix()
    encoding = TermEncoder(cases.categorical).fit(matrix)
    every = [*encoding.terms_, *encoding.references_.values()]
    terms = pd.DataFrame({term.name(cases.inputs): term.of(matrix) for term in every})
    owners = {term.name(cases.inputs): term.position for term in every}
    with_churn = terms.corrwith(pd.Series(cases.left, dtype=float)).dropna()
    ranked = with_churn.sort_values(key=lambda each: -each.abs().round(9), kind="stable")
    strongest = ranked[~ranked.index.map(owners).duplicated()]
    among = terms[strongest.index[:_SHOWN]].corr()
    return dict(zip(strongest.index, strongest, strict=True)), among


@dataclass(frozen=True)
class Curve:
    """The mean risk if every customer had each of these values, and all else stayed as it is."""

    input: Input
    values: Floats
    risks: Floats


@dataclass(frozen=True)
class Dependence:
    model: str
    importance: dict[str, float]
    """The rise in held-out log loss when an input is shuffled, largest first."""
    curves: list[Curve]


def dependence(method: Method, cases: Cases) -> Dependence:
    """On held-out rows, from as many folds as it takes: a small file's one fold is too noisy."""
    enough = np.cumsum(np.r_[0, np.bincount(cases.folds)[:-1]]) < _ROWS
    tests = [
        (method.learn(cases.take(cases.folds != fold).sample(method.most)), held, held.matrix())
        for fold in np.flatnonzero(enough)
        for held in [cases.take(cases.folds == fold).sample(_ROWS)]
    ]
    random = np.random.default_rng(0)
    rises = np.mean([_rises(*test, random) for test in tests], axis=0)
    order, everyone, curves = np.argsort(-rises, kind="stable"), cases.matrix(), []
    for i in order[rises[order] > 0][:_COLUMNS]:
        if len(grid := _grid(everyone[:, i], cases.categorical[i])) > 1:
            risks = [
                np.mean([_risk_if(fitted, matrix, i, value).mean() for fitted, _, matrix in tests])
                for value in grid
            ]
            curves.append(Curve(cases.inputs[i], grid, np.array(risks)))
    return Dependence(method.name, {cases.inputs[i].name: rises[i] for i in order}, curves)


def _rises(fitted: Fitted, held: Cases, matrix: Matrix, random: np.random.Generator) -> Floats:
    """The rise in log loss when each input in turn is shuffled."""
    risks = [_risk_if(fitted, matrix, i, random.permutation(v)) for i, v in enumerate(matrix.T)]
    before, *after = (
        log_loss(held.left, risk, held.examples.ip_weight) for risk in (fitted.risk(matrix), *risks)
    )
    return np.array([each - before for each in after])


def _risk_if(fitted: Fitted, matrix: Matrix, position: int, values: Floats | float) -> Floats:
    changed = matrix.copy()
    changed[:, position] = values
    return fitted.risk(changed)


def _grid(values: Floats, categorical: bool) -> Floats:
    """The commonest categories, or quantiles that stop short of any one customer's extreme."""
    known = np.sort(values[~np.isnan(values)])
    if categorical:
        codes, counts = np.unique(known, return_counts=True)
        return np.sort(codes[np.argsort(-counts, kind="stable")[:_CATEGORIES]])
    inner = known[max(FEWEST_IN_CATEGORY, len(known) // 100) :]
    inner = inner[: len(inner) - max(FEWEST_IN_CATEGORY, len(known) // 100)]
    return np.unique(np.quantile(inner, np.linspace(0, 1, _POINTS))) if len(inner) else inner
