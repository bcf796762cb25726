import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from churn.campaign.ranking import quantile_ends, quantile_of, tie_breaks


@given(st.sampled_from([1, 9, 77, 300_000]), st.sampled_from([1, 7, 10**9]), st.integers(1, 4))
def test_deciles_equal_those_of_a_full_sort_however_the_base_is_split(size, levels, parts):
    scores = np.random.default_rng(size).integers(levels, size=size) / levels
    ties = tie_breaks(np.arange(size, dtype=np.uint64))
    table = pa.table({"score": scores, "tie": ties})
    ends = quantile_ends((table.take(rows) for rows in np.array_split(np.arange(size), parts)), 10)
    deciles = quantile_of(scores, ties, ends)[np.lexsort((ties, -scores))]
    assert (deciles == 1 + np.arange(size) * 10 // size).all()
