"""Whether a campaign was randomised: if so, no column can predict who got which arm."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from churn.arrays import Floats, Mask
from churn.campaign.bins import Codes

_PREDICTABLE = 4.0
"""In standard errors of an AUC. A randomised campaign all but never reaches it."""
_ROUNDS = 12
_SMALL_TREES = {
    "objective": "binary",
    "num_leaves": 8,
    "learning_rate": 0.35,
    "lambda_l2": 20,
    "bin_construct_sample_cnt": 5000,  # The inputs are in bins already.
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


def cross_fitted(
    inputs: Codes, label: Mask, folds: NDArray[np.intp], asked: Codes
) -> tuple[Floats, Floats]:
    """The label's chance for each row of `asked`, from the other folds; and each input's gain."""
    import lightgbm  # It is slow to import, and most plans need none.

    chances, gains = np.full(len(label), 0.5), np.zeros(inputs.shape[1])
    for fold in np.unique(folds) if np.ptp(folds) else []:
        rest = lightgbm.Dataset(inputs[folds != fold].astype(np.float32), label[folds != fold])
        trees = lightgbm.train(_SMALL_TREES, rest, _ROUNDS)
        chances[folds == fold] = trees.predict(
            asked[folds == fold].astype(np.float32), num_threads=1
        )
        gains += trees.feature_importance("gain")
    return chances, gains


def why_not_random(
    arms: NDArray[np.object_], codes: Mapping[str, Codes], folds: NDArray[np.intp]
) -> str | None:
    """As the end of a sentence that begins "The campaign was not randomised:"."""
    inputs, names = np.column_stack(list(codes.values())), sorted({*arms})
    halves = folds % 2
    for arm in names[: 1 if len(names) == 2 else None]:
        got = arms == arm
        chances, gains = cross_fitted(inputs, got, halves, inputs)
        # Ranked within each half, as the halves' models start from different shares.
        ranks = np.zeros(len(got))
        for half in (halves == 0, halves == 1):
            ranks[half] = rankdata(chances[half]) / (half.sum() + 1)
        auc = 0.5 + ranks[got].mean() - ranks[~got].mean()
        if auc - 0.5 > _PREDICTABLE * math.sqrt((1 / got.sum() + 1 / (~got).sum()) / 12):
            return (
                f"who is in the arm '{arm}' can be predicted from the columns, above all from "
                f"'{list(codes)[gains.argmax()]}' (AUC {auc:.2f}, where chance gives 0.50)"
            )
    return None
