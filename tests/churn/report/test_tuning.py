import pytest

from churn.evaluation.promotion import NEW, UNTUNED
from churn.evaluation.records import ModelResult, Verdict
from churn.report.tuning import tuning
from churn_tasks.tracking.tuning import tuning_points
from tests.churn.report.company import RECIPE, month


def verdict(new, untuned):
    losses = {NEW: new, UNTUNED: untuned}
    results = [ModelResult(name=name, log_loss=loss, profit=0) for name, loss in losses.items()]
    return Verdict(promoted=True, sentence="", standings=tuple(results))


def sentence(new, untuned, own=True):
    summary = month()[0]
    build = summary.model.build if own else "another"
    judged = summary.challenger.model_copy(
        update={"verdict": verdict(new, untuned), "build": build}
    )
    return tuning(RECIPE, summary.model_copy(update={"challenger": judged})).sentence


@pytest.mark.parametrize(
    ("new", "words"), [(0.45, "10.0% lower than"), (0.51, "2.0% higher than"), (0.5, "the same as")]
)
def test_the_report_says_what_tuning_gained_or_lost(new, words):
    assert f"{words} with fixed settings" in sentence(new, 0.5)


def test_a_champion_is_not_credited_with_the_gain_of_a_model_that_did_not_score():
    assert "fixed settings" not in sentence(0.45, 0.5, own=False)


def test_mlflow_gets_the_best_loss_by_trial_and_the_gain():
    points = tuning_points(RECIPE, verdict(0.45, 0.5))
    best = [(step, value) for name, value, step in points if name == "best_trial_log_loss"]
    assert best == list(enumerate([0.412, 0.409, 0.409, 0.407, 0.407, 0.407, 0.406, 0.406]))
    assert points[-1] == ("tuning_gain", pytest.approx(0.1), 0)
