import pickle
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from churn.hashing import FOLDS
from churn.model.boosting import BinnedSample
from churn.model.constructed import Constructed
from churn.model.efforts import BUDGETS
from churn.model.fitting import cross_fit, fit
from churn.model.recipe import FeatureChoice, Recipe, Trial
from churn.model.sampling import sample_of
from churn.model.selection import choose_features, consensus
from churn.model.tuning import tune
from tests.churn.model.made_up import company, examples_of, noise, scores

pytestmark = pytest.mark.usefixtures("standard_effort")


def in_turn(work, items):
    return [pickle.loads(pickle.dumps(work))(item) for item in items]


def saddle(rows, seed=0):
    """The risk follows x0 × x1 and x2. The other three numbers are noise."""
    inputs = noise(rows, 6, seed)
    return examples_of(inputs, 3 * inputs["x0"] * inputs["x1"] + inputs["x2"])


def choices_of(examples):
    table = BinnedSample(sample_of(examples), dict.fromkeys(range(FOLDS), tuple(examples.inputs)))
    return choose_features(table, 60, in_turn)


def test_a_product_is_ranked_first_and_noise_is_found_useless():
    choice = consensus(choices_of(saddle(1_500)).values())
    assert (choice.pairs[0].operation, set(choice.pairs[0].sources)) == ("product", {"x0", "x1"})
    assert set(choice.useless) == {"x3", "x4", "x5"}


def test_an_input_that_is_blank_in_tuning_is_not_judged_useless():
    examples = saddle(400)
    blank = replace(examples, inputs=examples.inputs | {"x2": np.full(400, np.nan, np.float32)})
    assert all("x2" not in choice.useless for choice in choices_of(blank).values())


def test_a_folds_outcomes_have_no_say_in_its_own_choice_of_features():
    examples = saddle(600)
    flipped = replace(examples, left=examples.left ^ (examples.folds == 2))
    before, after = choices_of(examples), choices_of(flipped)
    assert [before[fold] == after[fold] for fold in before] == [fold == 2 for fold in range(FOLDS)]


def test_a_number_that_barely_changes_a_pair_is_not_given_half_its_reasons():
    inputs = noise(800, 2)
    examples = examples_of({"a": inputs["x0"], "b": 100 + inputs["x1"] / 100}, 2 * inputs["x0"])
    assert not consensus(choices_of(examples).values()).pairs


def test_trials_that_see_different_features_add_up_to_one_model_with_exact_reasons():
    examples, product = saddle(800), Constructed(operation="product", sources=("x0", "x1"))
    settings = {"num_leaves": 6, "learning_rate": 0.1, "selected": True}
    recipe = Recipe(
        trials=(
            Trial(number=0, parameters=settings, trees=20, log_loss=0),
            Trial(
                number=1, parameters=settings | {"pairs": 1, "curves": True}, trees=5, log_loss=0
            ),
        ),
        chosen=(0, 1),
        shares=(0.5, 0.5),
        choices={0: FeatureChoice(pairs=(product,), useless=("x3", "x4", "x5"))},
        rows=800,
    )
    ensemble = fit(recipe, examples)
    assert set(ensemble.inputs) == {"x0", "x1", "x2"}
    groups = {name: number for number, name in enumerate(examples.inputs)}
    reasons = ensemble.contributions(examples.inputs, len(examples), groups, len(groups))
    assert ensemble.base + reasons.sum(axis=1) == pytest.approx(
        scores(ensemble, examples), abs=1e-4
    )


def test_the_standard_search_beats_the_quick_one_where_numbers_interact():
    known, fresh = saddle(1_000), saddle(10_000, seed=1)
    quick, standard = (
        log_loss(fresh.left, expit(scores(fit(tune(known, effort=each), known), fresh)))
        for each in ("quick", "standard")
    )
    assert standard < 0.95 * quick


def test_on_pure_noise_the_search_stops_after_its_starts():
    recipe = tune(examples_of(noise(1_000, 8), np.full(1_000, -1.0)))
    assert len(recipe.trials) == 5
    assert not recipe.chosen


def test_a_search_ends_when_gains_do_and_is_the_same_in_any_order_and_anywhere():
    examples, told = company(700)[0], []
    recipe = tune(examples, progress=lambda *counts: told.append(counts))
    assert 8 < len(recipe.trials) < BUDGETS["standard"].trials
    assert told[-1] == (len(recipe.trials),) * 2
    shuffled = examples.take(np.random.default_rng(0).permutation(700))
    assert tune(shuffled, in_turn) == recipe
    stored = Recipe.model_validate_json(recipe.model_dump_json())
    assert cross_fit(stored, shuffled, in_turn, [0, None]) == cross_fit(
        recipe, examples, folds=[0, None]
    )


@pytest.mark.parametrize(("sharp", "more"), [(True, True), (False, False)])
def test_more_rows_are_tuned_on_only_where_they_pay(sharp, more):
    inputs = noise(8_000, 3)
    waves = np.sign(np.sin(4 * inputs["x0"]) * np.sin(4 * inputs["x1"]))
    examples = examples_of(inputs, 5 * waves if sharp else inputs["x0"])
    budget = BUDGETS["quick"]._replace(rows=8_000)
    with patch("churn.model.tuning._USUAL_ROWS", 4_000), patch.dict(BUDGETS, quick=budget):
        assert (tune(examples, effort="quick").rows > 4_000) == more


@pytest.mark.parametrize("kind", ["tiny", "categories", "two accounts", "extremes"])
def test_awkward_files_get_a_useful_model(kind):
    inputs = noise(60 if kind == "tiny" else 300, 3)
    signal = 6 * np.sign(inputs["x0"])
    if kind == "categories":
        inputs = {name: np.digitize(values, [-1, 0, 1]) for name, values in inputs.items()}
    if kind == "extremes":
        inputs |= {"x1": 1e30 * inputs["x1"], "x2": np.where(signal > 0, inputs["x2"], np.nan)}
    examples = examples_of(inputs, signal, categories=inputs if kind == "categories" else ())
    if kind == "two accounts":
        examples = replace(examples, accounts=np.tile(examples.keys[:2], 150))
    log_odds = scores(fit(tune(examples), examples), examples)
    assert np.mean((log_odds > 0) == examples.left) > 0.9
