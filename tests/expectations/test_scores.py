import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from upath import UPath

from churn.buckets import on_threads
from churn.hashing import keys_of
from churn_expectations.scores import check_scores, scores_suite

COUNT = 200
IDS = np.array([f"C{each}" for each in range(COUNT)])
GOOD = {
    "customer_id": IDS[keys_of(pa.array(IDS)).argsort()].tolist(),
    "churn_probability": np.linspace(0, 1, COUNT).tolist(),
    "decile": [None] + [each % 10 + 1 for each in range(1, COUNT)],
    "expected_profit": [1.0] * COUNT,
    "action": ["left", "target", "control", "suppressed"] + ["none"] * (COUNT - 4),
    "model_version": ["1"] * COUNT,
    "value": [500.0] * COUNT,
    "expected_months": [None] + [20.0] * (COUNT - 1),
    "offer": [None] + ["default"] * (COUNT - 1),
    "save_rate": [None] + [0.1] * (COUNT - 1),
    **{f"reason_{each}": ["tenure"] * COUNT for each in (1, 2, 3)},
}


def as_on_a_cluster(work, items):
    return on_threads(pickle.loads(pickle.dumps(work)), items)


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    def run(columns=GOOD, customers=COUNT, group=70, added=None):
        path, table = tmp_path_factory.mktemp("scores") / "scores.parquet", pa.table(columns)
        place = table.column_names.index("action")
        table = table.set_column(place, "action", table["action"].dictionary_encode())
        pq.write_table(table, path, row_group_size=group)
        suite = json.dumps({"name": "scores", "expectations": [added]}) if added else scores_suite()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("churn_expectations.scores.PART_ROWS", 2 * group)
            return check_scores(suite, UPath(path), customers, as_on_a_cluster)

    return run


def test_sound_scores_pass(check):
    assert check() == ()


def test_every_customer_must_be_scored(check):
    assert [each.check for each in check(customers=COUNT + 1)] == ["scores_count"]


def test_a_missing_column_is_named(check):
    without = {name: values for name, values in GOOD.items() if name != "decile"}
    assert [each.column for each in check(without)] == ["decile"]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("customer_id", None),
        ("churn_probability", 1.01),
        ("churn_probability", float("nan")),
        ("churn_probability", None),
        ("decile", 11),
        ("decile", None),
        ("expected_profit", None),
        ("action", "call"),
    ],
)
def test_one_bad_cell_is_found_in_its_row(check, column, value):
    (finding,) = check({**GOOD, column: [*GOOD[column][:149], value, *GOOD[column][150:]]})
    assert (finding.column, finding.lines) == (column, (150,))


def test_an_id_repeated_in_another_row_group_is_found_and_not_quoted(check):
    ids = GOOD["customer_id"]
    (finding,) = check({**GOOD, "customer_id": [*ids[:-1], ids[0]]})
    assert finding.lines == (1, COUNT)
    assert ids[0] not in str(finding)


@settings(max_examples=15)
@given(st.integers(30, COUNT), st.integers(1, COUNT - 1), st.integers(1, COUNT))
def test_mostly_is_judged_on_the_whole_file_however_it_is_split(check, group, good, needed):
    limit = (good - 0.5) / (COUNT - 1)
    arguments = {"column": "churn_probability", "max_value": limit, "mostly": needed / COUNT}
    added = {"type": "expect_column_values_to_be_between", "kwargs": arguments}
    assert (check(group=group, added=added) == ()) == (good >= needed)


def test_a_sum_is_of_the_whole_file(check):
    arguments = {"column": "expected_profit", "max_value": 100}
    (finding,) = check(added={"type": "expect_column_sum_to_be_between", "kwargs": arguments})
    assert finding.found == "200"
