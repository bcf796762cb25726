import numpy as np
import pytest

from churn.buckets import EVERYONE
from churn.data.conversions import Conversion
from churn.data.features.panel import load_panel
from churn.data.features.pipeline import Pipeline, learn_pipeline
from churn.scoring.words import Others, value_words
from tests.churn.timelines import by_id, timeline

KINDS = {"Usage": "number", "Plan": "category", "Since": "date"}
HEADER = "id,gone,Usage,Plan,Since\n"
FILES = {
    "2026-01": HEADER + "old,no,10,Gold,2025-12-31\nback,no,8,Gold,2025-01-01\n",
    "2026-03": HEADER + "old,no,30,Gold,2025-12-31\n",
    "2026-04": HEADER + "old,no,10,BASIC,2025-12-31\nback,no,8, gold,2026-04-01\nnew,no,0,Rare,\n",
}
PIPELINE = Pipeline(
    types=KINDS, categories={"Plan": {"basic": "Basic", "gold": "Gold"}}, history_months=3
)


def april(line):
    panel = load_panel(line, "2026-04", EVERYONE, list(KINDS), list(KINDS), 3)
    inputs = PIPELINE.inputs(panel, PIPELINE.features)
    return panel, {name: by_id(line, "2026-04", values) for name, values in inputs.items()}


@pytest.mark.parametrize(
    ("name", "old", "back", "new"),
    [
        ("usage", 10, 8, 0),
        ("usage change", -20, 0, np.nan),
        ("usage growth", -20 / 40, 0, np.nan),
        ("usage habit", -10 / 30, 0, np.nan),
        ("plan", 0, 1, np.nan),
        ("plan change", 1, 0, np.nan),
        ("since", 120, 29, np.nan),
        ("since change", 0, 455, np.nan),
    ],
)
def test_history_works_for_old_returning_and_new_customers(tmp_path, name, old, back, new):
    _, inputs = april(timeline(tmp_path, FILES, kinds=KINDS))
    assert inputs[name] == pytest.approx({"old": old, "back": back, "new": new}, nan_ok=True)


def test_earlier_months_are_restated_in_accepted_units_and_codes(tmp_path):
    changes = (
        Conversion(column="Usage", factor=1 / 3),
        Conversion(column="Plan", categories={"gold": "Basic"}),
    )
    _, inputs = april(timeline(tmp_path, FILES, kinds=KINDS, conversions={"2026-04": changes}))
    assert (inputs["usage change"]["old"], inputs["plan change"]["old"]) == (0, 0)


def test_a_value_that_moved_is_told_with_what_it_was(tmp_path):
    line = timeline(tmp_path, FILES, kinds=KINDS)
    words = by_id(line, "2026-04", value_words(april(line)[0], "Usage", Others({})))
    assert words == {"old": "10, was 30", "back": "8", "new": "0"}


def test_a_category_of_a_few_customers_is_not_stored_however_many_months_they_stay(tmp_path):
    rows = [
        f"{i},no,1,{'Mr Rare' if i < 9 else ['Gold', 'gold '][i % 3 == 0]},\n" for i in range(21)
    ]
    line = timeline(tmp_path, dict.fromkeys(FILES, HEADER + "".join(rows)), kinds=KINDS)
    tables = [extract.read() for extract in line.extracts.values()]
    assert learn_pipeline(tables, KINDS, 3).categories == {"Plan": {"gold": "Gold"}}
