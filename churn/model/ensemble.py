"""The fitted model: a weighted sum of LightGBM models and an intercept, in log-odds."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from churn.arrays import Inputs, Values
from churn.model.constructed import Feature, sources_of, values_of
from churn.record import Record

if TYPE_CHECKING:
    from churn.model.kernel.forest import Forest


class Ensemble(Record):
    """With no models, it gives everyone the same log-odds."""

    intercept: float = 0.0
    features: tuple[Feature, ...] = ()
    """What the models' columns hold, by position."""
    models: tuple[str, ...] = ()
    """In LightGBM's text format."""
    weights: tuple[float, ...] = ()

    @property
    def inputs(self) -> tuple[str, ...]:
        """The inputs that some tree depends on."""
        names = (name for feature in self._used().values() for name in sources_of(feature))
        return tuple(dict.fromkeys(names))

    @property
    def base(self) -> float:
        """SHAP's base value: the log-odds to which a row's contributions are added."""
        return self.intercept + (float(self._forest().base) if self.models else 0.0)

    def log_odds(
        self, inputs: Inputs, rows: int, threads: int | None = None
    ) -> NDArray[np.float64]:
        if not self.models:
            return np.full(rows, self.intercept)
        trees = self._forest().predict(self._columns(inputs), rows=rows, threads=threads)
        return trees + self.intercept

    def contributions(
        self,
        inputs: Inputs,
        rows: int,
        groups: Mapping[str, int],
        count: int,
        threads: int | None = None,
    ) -> NDArray[np.floating]:
        """Exact SHAP values, summed into `count` groups. With `base`, a row sums to its log-odds.

        `groups` gives each input's group. A constructed feature's sources share its value equally.
        """
        if not self.models:
            return np.zeros((rows, count))
        shares = np.zeros((len(self.features), count))
        for position, feature in self._used().items():
            sources = sources_of(feature)
            for name in sources:
                shares[position, groups[name]] += 1 / len(sources)
        columns = self._columns(inputs)
        return self._forest().contributions(columns, shares=shares, rows=rows, threads=threads)

    def rescaled(self, slope: float, shift: float) -> "Ensemble":
        """The ensemble whose log-odds are `slope` times these, plus `shift`."""
        weights = tuple(slope * weight for weight in self.weights)
        return self.model_copy(
            update={"intercept": slope * self.intercept + shift, "weights": weights}
        )

    def _forest(self) -> "Forest":
        return _forest_of(self.models, self.weights)

    def _used(self) -> dict[int, Feature]:
        return {position: self.features[position] for position in _split_on(self.models)}

    def _columns(self, inputs: Inputs) -> list[Values | None]:
        used = self._used()
        return [
            values_of(feature, inputs) if position in used else None
            for position, feature in enumerate(self.features)
        ]


@lru_cache(maxsize=12)
def _split_on(models: tuple[str, ...]) -> list[int]:
    """Read from the text, as a forest needs numba, whose import would slow `churn plan`."""
    lines = (line for model in models for line in re.findall(r"\nsplit_feature=(.*)", model))
    return sorted({int(position) for line in lines for position in line.split()})


@lru_cache(maxsize=12)
def _forest_of(models: tuple[str, ...], weights: tuple[float, ...]) -> "Forest":
    """Cached outside the record, so that copies share it and pickles and equality ignore it."""
    from churn.model.kernel.forest import Forest

    return Forest(models, weights)
