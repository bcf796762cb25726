import numpy as np
import pyarrow as pa

from churn.campaign.accuracy import by_segment
from churn.evaluation.heldout import LabelledScores


def test_a_segment_counts_its_controls_for_their_targets_and_a_tiny_one_is_not_shown():
    names = ["North"] * 20 + ["South"] * 30 + ["Jo Bloggs"] * 3
    control = (np.arange(53) < 5) | (np.arange(53) >= 50)
    known = LabelledScores(
        np.full(53, 0.5), control, np.where(control, 10.0, 1), np.arange(53, dtype="u8")
    )
    results = by_segment(pa.chunked_array([names]), known)
    assert [(each.name, each.customers, each.actual_churn) for each in results] == [
        ("South", 30, 0),
        ("North", 65, round(50 / 65, 6)),
    ]
