"""What a campaign means for later training: controls stand in for those who were contacted."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from churn.chance import Keys, locate
from churn.reading.schema import KEY


def inverse_propensity_weights(keys: Keys, sent: pa.Table, by: str = KEY) -> NDArray[np.float64]:
    """How many customers left alone each one counts as. `by` is the column that holds such keys."""
    drawn, contacted = sent[by].to_numpy(), sent["contacted"].to_numpy()
    untouched = pc.equal(sent["action"], "control").to_numpy() & ~np.isin(drawn, drawn[contacted])
    weights = np.zeros(sent.num_rows)
    weights[untouched] = 1 / sent["control_share"].to_numpy()[untouched]
    order = np.argsort(drawn)
    return np.append(weights[order], 1.0)[locate(keys, drawn[order])]
