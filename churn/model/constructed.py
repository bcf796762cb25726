"""Features made from an extract's own numbers, because trees cannot add, multiply or divide."""

from typing import Literal

import numpy as np

from churn.arrays import Inputs, Values
from churn.record import Record


class Constructed(Record):
    operation: Literal["sum", "difference", "ratio", "product"]
    sources: tuple[str, ...]

    def __str__(self) -> str:
        sign = {"sum": " + ", "difference": " − ", "ratio": " ÷ ", "product": " × "}[self.operation]
        return sign.join(self.sources)


Feature = str | Constructed
"""What a tree splits on: an input, by its name, or something made from inputs."""

_OPERATIONS = {"sum": np.add, "difference": np.subtract, "ratio": np.divide, "product": np.multiply}


def sources_of(feature: Feature) -> tuple[str, ...]:
    return (feature,) if isinstance(feature, str) else feature.sources


def values_of(feature: Feature, inputs: Inputs) -> Values:
    """A constructed value is blank where a source is, and after a division by zero."""
    if isinstance(feature, str):
        return inputs[feature]
    first, *others = feature.sources
    values = inputs[first].astype(np.float32)
    with np.errstate(all="ignore"):
        for name in others:
            _OPERATIONS[feature.operation](values, inputs[name], out=values)
    values[np.isinf(values)] = np.nan
    return values
