import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import log_loss

from churn.model.curves import fit_curves
from churn.model.kernel.forest import Forest
from churn.model.steps import Steps, model_text
from tests.churn.model.made_up import examples_of, noise


def test_curves_find_a_line_a_bowl_and_a_category():
    inputs = noise(20_000, 2) | {"plan": np.arange(20_000) % 3}
    truth = inputs["x0"] + np.abs(inputs["x1"]) + np.array([-2, 0, -1])[inputs["plan"]]
    examples = examples_of(inputs, truth)
    columns = list(zip(examples.inputs.values(), (False, False, True), strict=True))
    intercept, curves = fit_curves(columns, examples.left, examples.weight)
    fitted = intercept + sum(curve.at(columns[curve.position][0]) for curve in curves)
    assert np.abs(fitted - truth).mean() < 0.15


@given(st.lists(st.integers(-20, 20), min_size=1, max_size=24, unique=True), st.integers(0, 99))
def test_steps_as_trees_score_the_same_in_lightgbm_and_in_the_forest(edges, seed):
    chance, edges = np.random.default_rng(seed), np.sort(edges) / 4
    heights, counts = chance.normal(size=len(edges) + 2), chance.integers(0, 50, len(edges) + 2)
    values = np.array([*edges, *(edges + 0.1), -np.inf, 1e30, np.nan], np.float32)
    expected = 0.7 + heights[np.where(np.isnan(values), -1, np.searchsorted(edges, values))]
    steps = Steps(1, edges, heights, counts)
    text = model_text(0.7, [steps], features=2)
    booster, forest = lightgbm.Booster(model_str=text), Forest([text], [1])
    matrix = np.column_stack([np.zeros(len(values)), values])
    assert 0.7 + steps.at(values) == pytest.approx(expected)
    assert booster.predict(matrix, raw_score=True) == pytest.approx(expected)
    assert forest.predict([None, values]) == pytest.approx(expected)
    reasons = booster.predict(matrix, pred_contrib=True)[:, :2]
    assert forest.contributions([None, values]) == pytest.approx(reasons, abs=1e-5)


@pytest.mark.parametrize("level", [-7, 7])
def test_curves_follow_a_strong_effect_on_a_rare_outcome(level):
    inputs = noise(20_000, 2)
    truth = level + 3 * inputs["x0"]
    examples = examples_of(inputs, truth)
    columns = [(values, False) for values in examples.inputs.values()]
    intercept, curves = fit_curves(columns, examples.left, examples.weight)
    fitted = intercept + sum(curve.at(columns[curve.position][0]) for curve in curves)
    assert log_loss(examples.left, expit(fitted)) < 1.03 * log_loss(examples.left, expit(truth))
