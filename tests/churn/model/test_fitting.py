import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from churn.hashing import FOLDS, fold_of
from churn.model.fitting import cross_fit, fit, untuned_fit
from churn.model.recipe import Recipe, Trial
from churn.model.sampling import sample_of
from churn.model.tuning import tune
from tests.churn.model.made_up import company, examples_of, noise, out_of_fold, scores

SETTINGS = {"num_leaves": 6, "learning_rate": 0.1}
RECIPE = Recipe(
    trials=(
        Trial(number=0, parameters=SETTINGS, trees=30, log_loss=0),
        Trial(number=1, parameters=SETTINGS | {"curves": True}, trees=10, log_loss=0),
    ),
    chosen=(0, 1),
    shares=(0.5, 0.5),
    rows=2_000,
)


@pytest.mark.parametrize("extra_columns", [0, 150])
def test_a_folds_outcomes_change_every_ensemble_but_its_own(extra_columns):
    examples, _ = company(600)
    examples = replace(examples, inputs=noise(600, extra_columns, 5) | examples.inputs)
    flipped = replace(examples, left=examples.left ^ (fold_of(examples.keys) == 2))
    pairs = zip(cross_fit(RECIPE, examples), cross_fit(RECIPE, flipped), strict=True)
    assert [a == b for a, b in pairs] == [fold == 2 for fold in range(FOLDS)]


def test_choosing_among_many_noisy_inputs_does_not_flatter_held_out_rows():
    examples = examples_of(noise(600, 400), np.zeros(600))
    held_out = out_of_fold(cross_fit(RECIPE, examples), examples)
    assert roc_auc_score(examples.left, held_out) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("base", [-4.5, 4.0])
def test_thinning_the_common_outcome_leaves_risks_true(base):
    examples, truth = company(120_000, base=base)
    assert len(sample_of(examples).examples) < 45_000
    rare = np.sign(base) * -np.array([scores(untuned_fit(examples), examples), truth])
    assert expit(rare[0]).mean() == pytest.approx(expit(rare[1]).mean(), rel=0.06)


def test_calibration_counts_a_control_as_those_that_it_stands_for():
    examples, _ = company(3_000)
    examples = replace(examples, ip_weight=np.where(examples.left, 3.0, 1.0))
    risks = expit(scores(fit(RECIPE, examples), examples))
    expected = np.average(examples.left, weights=examples.ip_weight)
    assert np.average(risks, weights=examples.ip_weight) == pytest.approx(expected, abs=0.001)


def test_recent_rows_outweigh_old_ones():
    inputs, recent = noise(4_000, 2), np.arange(4_000) < 2_000
    examples = examples_of(inputs, np.where(recent, 2, -2) * inputs["x0"])
    ensemble = fit(RECIPE, replace(examples, weight=np.where(recent, 1, 0.1)))
    assert np.corrcoef(scores(ensemble, examples), inputs["x0"])[0, 1] > 0.9


def test_an_input_that_was_blank_in_tuning_is_used_once_it_is_filled():
    examples, _ = company(1_500)
    blank = replace(examples, inputs=examples.inputs | {"x1": np.full(1_500, np.nan, np.float32)})
    assert "x1" in fit(tune(blank), examples).inputs


def test_inputs_that_never_vary_give_the_base_rate():
    examples = examples_of({"a": np.ones(200), "b": np.full(200, np.nan)}, np.full(200, -1.0))
    for ensemble in untuned_fit(examples), fit(tune(examples), examples):
        assert expit(scores(ensemble, examples)) == pytest.approx(examples.left.mean(), abs=0.005)


def test_row_order_and_workers_change_nothing_even_where_customers_repeat():
    def on_a_cluster(work, items):
        return [pickle.loads(pickle.dumps(work))(pickle.loads(pickle.dumps(i))) for i in items]

    examples, _ = company(1_200)
    examples = replace(examples, keys=np.tile(examples.keys[:400], 3))
    shuffled = examples.take(np.random.default_rng(0).permutation(1_200))
    recipe = tune(examples)
    assert recipe.chosen
    assert tune(shuffled, on_a_cluster) == recipe
    assert cross_fit(recipe, shuffled, on_a_cluster) == cross_fit(recipe, examples)
