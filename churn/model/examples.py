"""The rows that a model learns from."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from churn.arrays import Inputs
from churn.hashing import Keys, fold_of


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    categories: frozenset[str]
    """The inputs that hold categories."""
    plain: frozenset[str]
    """The inputs that are an extract's own numbers, named by their `name_key`."""
    left: NDArray[np.bool_]
    keys: Keys
    """A customer's rows from several months share a key."""
    weight: NDArray[np.float64]
    """Each row's weight in fitting: 1 for the newest month, less for older ones."""
    ip_weight: NDArray[np.float64]
    """The inverse propensity weight, for calibration and evaluation: over 1 for a control."""
    accounts: Keys | None = None
    """Each row's `person_keys`, where several customers may be one person."""

    @property
    def people(self) -> Keys:
        return self.keys if self.accounts is None else self.accounts

    @property
    def folds(self) -> NDArray[np.intp]:
        """All of a person's rows are in one fold, or a model would be tested on people it knows."""
        return fold_of(self.people)

    def __len__(self) -> int:
        return len(self.left)

    def take(self, rows: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Examples":
        return replace(
            self,
            inputs={name: values[rows] for name, values in self.inputs.items()},
            left=self.left[rows],
            keys=self.keys[rows],
            weight=self.weight[rows],
            ip_weight=self.ip_weight[rows],
            accounts=None if self.accounts is None else self.accounts[rows],
        )
