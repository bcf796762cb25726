import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import lightgbm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from churn.model.kernel.forest import Forest

TINY = float(np.float32(1e-35))
ODD = [np.nan, np.inf, -np.inf, 0, -0.0, TINY, -TINY, 1e-36, -1e-36, 2e-35, -2e-35, 1e300, -1e300]
ODD_CODES = [-1, -0.5, -7, 0.5, 1.9, 31, 32, 33, 63, 64, 65, 99_999, 2**31, 2**32, 2**32 + 1]


def train(values, label, trees=10, categories=(), **parameters):
    fixed = {"objective": "binary", "verbose": -1, "num_threads": 1, "min_data_in_leaf": 2}
    data = lightgbm.Dataset(values, label, categorical_feature=list(categories))
    return lightgbm.train(fixed | parameters, data, trees)


def numeric(rows=600, features=4, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, features))
    return values, values[:, 0] * values[:, 1] + values[:, 2] + random.logistic(size=rows) > 0


def forest_of(model):
    return Forest([model.model_to_string()], [1])


def thresholds(model):
    """Pairs of a feature and a threshold."""
    text = model.model_to_string()
    features = " ".join(re.findall(r"^split_feature=(.*)", text, re.M)).split()
    values = " ".join(re.findall(r"^threshold=(.*)", text, re.M)).split()
    return [(int(a), float(b)) for a, b in zip(features, values, strict=True)]


def awkward(model, values, rows=150):
    """Training rows in which a third of the cells are odd, on a threshold or right beside one."""
    random = np.random.default_rng(0)
    values = values[random.integers(len(values), size=rows)]
    splits = thresholds(model)
    for feature, column in enumerate(values.T):
        on = np.array([value for own, value in splits if own == feature])
        for pool in ODD + ODD_CODES, [*on, *np.nextafter(on, np.inf), *np.nextafter(on, -np.inf)]:
            if pool:
                column[:] = np.where(random.random(rows) < 0.17, random.choice(pool, rows), column)
    return values


def assert_equals_lightgbm(model, values):
    forest, columns = forest_of(model), list(values.T)
    scores = model.predict(values, raw_score=True, num_threads=1)
    shap = model.predict(values, pred_contrib=True, num_threads=1)
    np.testing.assert_allclose(forest.predict(columns), scores, rtol=0, atol=1e-12)
    np.testing.assert_allclose(forest.contributions(columns), shap[:, :-1], rtol=0, atol=3e-6)
    assert forest.base == pytest.approx(shap[0, -1], abs=1e-12)


@settings(max_examples=100)
@given(
    seed=st.integers(0, 2**32),
    kinds=st.lists(st.sampled_from(["real", "whole", 3, 40, 150]), min_size=1, max_size=9),
    blanks=st.sampled_from([0, 0.2]),
    dtype=st.sampled_from([np.float32, np.float64]),
    parameters=st.fixed_dictionaries(
        {
            "num_leaves": st.integers(2, 40),
            "use_missing": st.sampled_from([True, True, False]),
            "zero_as_missing": st.booleans(),
            "extra_trees": st.booleans(),
            "bagging_fraction": st.sampled_from([1, 0.6]),
            "min_data_per_group": st.sampled_from([1, 20]),
        }
    ),
)
def test_random_models_agree_with_lightgbm_on_awkward_values(
    seed, kinds, blanks, dtype, parameters
):
    random = np.random.default_rng(seed)
    values = random.normal(size=(800, len(kinds)))
    for kind, column in zip(kinds, values.T, strict=True):
        if kind != "real":
            column[:] = column.round() if kind == "whole" else random.integers(kind, size=800)
    values[random.random(values.shape) < blanks] = np.nan
    signal = np.nan_to_num(np.sin(2 * values), nan=1.5).sum(axis=1)
    label = signal + random.logistic(size=800) > np.median(signal)
    categories = [feature for feature, kind in enumerate(kinds) if isinstance(kind, int)]
    model = train(values, label, 6, categories, bagging_freq=1, cat_smooth=1, **parameters)
    with np.errstate(over="ignore"):
        assert_equals_lightgbm(model, awkward(model, values).astype(dtype))


def test_thousands_of_codes_agree_with_lightgbm():
    random = np.random.default_rng(0)
    codes = random.integers(3000, size=(30_000, 1)).astype(float)
    label = random.random(30_000) < np.where(codes[:, 0] % 3 == 0, 0.8, 0.2)
    options = {"min_data_per_group": 1, "cat_smooth": 1, "max_cat_threshold": 500}
    model = train(codes, label, 3, [0], num_leaves=6, **options)
    assert len(re.search(r"cat_threshold=(.*)", model.model_to_string())[1].split()) > 90
    assert_equals_lightgbm(model, np.arange(-5.0, 3200)[:, None])


def test_more_thresholds_and_leaves_than_fit_a_byte_agree_with_lightgbm():
    values, label = numeric(rows=5000, features=3)
    model = train(values, label, 4, num_leaves=600, max_bin=4000, min_data_in_bin=1)
    assert len({value for feature, value in thresholds(model) if feature == 0}) > 255
    assert "num_leaves=600" in model.model_to_string()
    assert_equals_lightgbm(model, awkward(model, values))


def test_a_path_through_thirty_features_agrees_with_lightgbm():
    # Each feature singles out one group of churners, so a tree can only be a chain.
    values = np.eye(60)[:, :30].repeat(10, axis=0)
    model = train(values, values.any(axis=1), 2, num_leaves=31)
    assert model.trees_to_dataframe()["node_depth"].max() == 31
    assert_equals_lightgbm(model, awkward(model, values))


def test_rounding_does_not_build_up_over_many_trees():
    values, label = numeric()
    model = train(values, label, 1500, num_leaves=4, learning_rate=0.02)
    assert_equals_lightgbm(model, values[:50])


def test_a_forest_is_the_weighted_sum_of_its_models_even_of_single_leaves():
    values, label = numeric()
    models = [train(values, label, num_leaves=leaves) for leaves in (2, 9)]
    models.append(train(values, values[:, 0] > 1, min_data_in_leaf=500))
    assert "num_leaves=1\n" in models[-1].model_to_string()
    weights = [0.5, -2, 0.25]
    forest = Forest([model.model_to_string() for model in models], weights)
    shap = np.tensordot(weights, [model.predict(values, pred_contrib=True) for model in models], 1)
    np.testing.assert_allclose(forest.predict(list(values.T)), shap.sum(axis=1), atol=1e-12)
    np.testing.assert_allclose(forest.contributions(list(values.T)), shap[:, :-1], atol=1e-6)
    assert forest.base == pytest.approx(shap[0, -1])


def test_a_forest_without_splits_gives_everyone_the_base_rate():
    values, _ = numeric()
    forest = forest_of(train(values, np.arange(600) < 150, min_data_in_leaf=500))
    assert (forest.features, forest.used) == (4, ())
    assert forest.predict([None] * 4, rows=2) == pytest.approx([np.log(1 / 3)] * 2)
    assert forest.contributions([None] * 4, rows=2).tolist() == [[0] * 4] * 2


def test_a_forest_without_models_scores_zero():
    forest = Forest([], [])
    assert forest.predict([], rows=2).tolist() == [0, 0]
    assert forest.contributions([], np.zeros((0, 3)), rows=2).tolist() == [[0] * 3] * 2


@pytest.fixture(scope="module")
def model():
    """Its feature 1 is constant, so that no split reads it."""
    values, label = numeric(features=5)
    values[:, 1] = 0
    return train(values, label, num_leaves=12)


def test_an_unused_feature_needs_no_column(model):
    values, _ = numeric(features=5)
    forest = forest_of(model)
    columns = [None if feature == 1 else column for feature, column in enumerate(values.T)]
    assert forest.used == (0, 2, 3, 4)
    np.testing.assert_allclose(forest.predict(columns), model.predict(values, raw_score=True))


def test_shares_sum_contributions_into_groups(model):
    values, _ = numeric(features=5)
    shares = np.array([[1, 0, 0], [0, 1, 0], [0.25, 0, 0.75], [0, 0, 0], [1, 0, 0]])
    expected = model.predict(values, pred_contrib=True)[:, :-1] @ shares
    found = forest_of(model).contributions(list(values.T), shares)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("method", ["predict", "contributions"])
def test_a_row_gets_the_same_bits_whatever_the_threads_and_the_other_rows(model, method):
    values, _ = numeric(rows=20_001, features=5)
    call = getattr(pickle.loads(pickle.dumps(forest_of(model))), method)
    parts = [slice(None), slice(None, None, -1), slice(777, 778), slice(5, 517), slice(0, 0)]
    with ThreadPoolExecutor(len(parts)) as pool:
        found = list(pool.map(lambda part: call(list(values[part].T), threads=3), parts))
    whole = call(list(values.T), threads=1)
    for part, result in zip(parts, found, strict=True):
        np.testing.assert_array_equal(result, whole[part])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ([np.zeros(3)] * 4, "5 features, not 4"),
        ([None, *[np.zeros(3)] * 4], r"features \[0\]"),
        ([np.zeros(2), *[np.zeros(3)] * 4], r"one length, not \[2, 3\]"),
    ],
)
def test_columns_that_do_not_fit_are_refused(model, columns, message):
    with pytest.raises(ValueError, match=message):
        forest_of(model).predict(columns)


@pytest.mark.parametrize(
    "parameters",
    [
        {"linear_tree": True},
        {"boosting": "rf", "feature_fraction": 0.5},
        {"objective": "multiclass", "num_class": 2},
    ],
)
def test_models_that_would_be_scored_wrongly_are_refused(parameters):
    with pytest.raises(ValueError, match="one output and constant leaves"):
        forest_of(train(*numeric(), **parameters))


def test_importing_the_forest_loads_no_training_library():
    code = "import sys, churn.model.kernel.forest; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"lightgbm", "sklearn", "scipy.stats"} & set(loaded)
