"""Names for the types of arrays."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Values = NDArray[np.float32]
Inputs = Mapping[str, Values]
"""Features by name. A blank is NaN, and a category is its code from 0."""
