import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from churn.economics import Economics
from churn.settings import Campaign

DEFAULT = Economics.assumed(Campaign())


def test_worth_sums_to_the_published_profit_table():
    churners, customers = np.array([[164, 123, 84, 65, 51, 29], [209, 208, 208, 209, 208, 208]])
    profit = np.cumsum(customers * DEFAULT.expected_profit(churners / customers))
    assert profit == pytest.approx([5026, 6206, 3682, -697, -6356, -14105], abs=0.51)


def test_the_default_economics_break_even_at_the_published_risk():
    assert round(DEFAULT.break_even, 4) == 0.5316


@given(st.integers(0, 999), st.integers(0, 200), st.integers(0, 20), st.integers(0, 100))
def test_a_contact_earns_nothing_at_break_even_and_without_one_never_pays(value, offer, cost, rate):
    economics = Economics(value=value, incentive=offer, contact_cost=cost, save_rate=rate / 100)
    if economics.break_even is None:
        assert economics.expected_profit(np.linspace(0, 1, 11)).max() <= 0
    else:
        assert economics.expected_profit(economics.break_even) == pytest.approx(0, abs=1e-9)
