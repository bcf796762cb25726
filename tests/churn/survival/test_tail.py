import numpy as np
import pytest

from churn.survival.tail import fit_tail


def projected(survival, years):
    there = 1000 * np.array([1, *survival])
    tail = fit_tail(np.arange(1, len(there)), -np.diff(there), there[:-1])
    return np.prod(1 - tail.hazards(np.arange(1, years + 1)))


def test_fader_and_hardies_high_end_segment_projects_to_its_twelfth_year():
    seven_years = [0.869, 0.743, 0.653, 0.593, 0.551, 0.517, 0.491]
    assert projected(seven_years, 12) == pytest.approx(0.394, abs=0.02)


def test_customers_who_are_alike_keep_a_constant_hazard():
    assert projected(0.9 ** np.arange(1, 8), 12) == pytest.approx(0.9**12, abs=0.01)
