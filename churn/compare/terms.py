"""Inputs as any method can take them: standardised numbers and indicators, each with a name."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from churn.arrays import Floats
from churn.compare.cases import Input, Matrix
from churn.data.features.pipeline import FEWEST_IN_CATEGORY

MOST_INDICATORS = 50
"""For one column. Rarer categories count as its commonest, which has no indicator."""


class Term(NamedTuple):
    position: int
    kind: Literal["number", "category", "blank"]
    value: float = 0.0
    """A number's mean, which also stands in for its blanks, or a category's code."""
    scale: float = 1.0

    def of(self, matrix: Matrix) -> Floats:
        values = matrix[:, self.position]
        if self.kind == "number":
            return np.nan_to_num((values - self.value) / self.scale)
        marked = np.isnan(values) if self.kind == "blank" else values == self.value
        return np.asarray(marked, float)

    def name(self, inputs: Sequence[Input]) -> str:
        source = inputs[self.position]
        if self.kind == "number":
            return source.name
        if source.categories is None:
            return f"{source.name} is blank"
        category = "blank or rare" if self.kind == "blank" else source.categories[int(self.value)]
        return f"{source.name}: {category}"


class TermEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """One-hot encoding and standardising in one step, so that a formula can be read off it."""

    def __init__(self, categorical: Sequence[bool] = ()) -> None:
        self.categorical = categorical

    def fit(self, matrix: Matrix, left: object = None) -> Self:
        self.terms_: list[Term] = []
        self.references_: dict[int, Term] = {}
        for position, values in enumerate(matrix.T):
            if self.categorical and self.categorical[position]:
                commonest, *others = _categories(position, values) or [Term(position, "blank")]
                self.references_[position] = commonest
                self.terms_ += others[:MOST_INDICATORS]
            else:
                self.terms_ += _number(position, values)
        if not self.terms_:
            raise ValueError("No input varies among the rows to learn from.")
        return self

    def transform(self, matrix: Matrix) -> Matrix:
        return np.column_stack([term.of(matrix) for term in self.terms_])


def _categories(position: int, values: Floats) -> list[Term]:
    codes, counts = np.unique(values, return_counts=True)
    return [
        Term(position, "blank") if np.isnan(code) else Term(position, "category", float(code))
        for code in codes[np.argsort(-counts, kind="stable")][: sum(counts >= FEWEST_IN_CATEGORY)]
    ]


def _number(position: int, values: Floats) -> list[Term]:
    known, terms = values[~np.isnan(values)], []
    if len(known) >= FEWEST_IN_CATEGORY and known.min() < known.max():
        terms.append(Term(position, "number", float(known.mean()), float(known.std())))
    if min(len(known), len(values) - len(known)) >= FEWEST_IN_CATEGORY:
        terms.append(Term(position, "blank"))
    return terms
