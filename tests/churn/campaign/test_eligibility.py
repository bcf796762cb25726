from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from churn.campaign.eligibility import meets
from churn.errors import UsageError
from churn.store.config import parse_settings

CUSTOMERS = pa.table(
    {
        "months_to_renewal": [1.0, 3.0, 9.0, None],
        "plan": pa.array(["Basic", "one  year", "Premium", None]).dictionary_encode(),
        "orders in the last 3 months": [0.0, 2.0, 5.0, 1.0],
        "Signed up": [date(2024, 1, 5), date(2025, 6, 1), None, date(2026, 1, 1)],
        "consent": pa.array(["Y", "N", "TRUE", None]).dictionary_encode(),
        "bill ($)": [10.0, 90.0, 80.0, -1.0],
    }
)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("months_to_renewal <= 3", [0, 1]),
        ("Months To Renewal > 3", [2]),
        ("not months_to_renewal <= 3", [2]),
        ("plan != 'basic'", [1, 2]),
        ('plan = "One year" OR months_to_renewal = 9', [1, 2]),
        ("plan in ('Basic', 'Premium')", [0, 2]),
        ("plan not in ['Basic']", [1, 2]),
        ("orders in the last 3 months >= 1 and not (plan == 'Premium')", [1]),
        ("plan == 'Basic' or plan == 'Premium' and months_to_renewal > 5", [0, 2]),
        ("months_to_renewal < 2 or orders in the last 3 months == 1", [0, 3]),
        ("signed_up < 2025-06-01", [0]),
        ("consent == true", [0, 2]),
        ("`bill ($)` > -0.5", [0, 1, 2]),
    ],
)
def test_a_condition_holds_as_it_would_in_sql(condition, rows):
    assert np.flatnonzero(meets(condition, CUSTOMERS)).tolist() == rows


@pytest.mark.parametrize(
    "condition",
    [
        "len(plan) > 3",
        "plan.upper() == 'A'",
        "months_to_renewal + 1 <= 3 * 2",
        "plan == Basic",
        "1 < months_to_renewal < 3",
        "months_to_renewal <= 3; plan == 'a'",
        "(months_to_renewal <= 3",
        "plan",
        "(" * 5000,
    ],
    ids=lambda condition: condition[:30],
)
def test_anything_but_comparisons_is_refused_with_the_settings(condition):
    with pytest.raises(UsageError, match=r"campaign\.eligible"):
        parse_settings("", [f"campaign.eligible={condition}"])


@pytest.mark.parametrize("condition", ["plan > 3", "months_to_renewal == 'soon'", "signed_up > 5"])
def test_a_value_of_another_kind_than_its_column_is_an_error(condition):
    with pytest.raises(UsageError, match=r"columns\.kinds"):
        meets(condition, CUSTOMERS)
