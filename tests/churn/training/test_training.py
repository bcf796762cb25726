import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import expit
from upath import UPath

from benchmarks.snapshots import score_snapshot
from churn.buckets import EVERYONE
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.discovery import discover
from churn.data.reading.ingest import ingest
from churn.data.reading.schema import schema_of
from churn.hashing import fold_of, keys_of, locate
from churn.model.calibration import intercept_for, probability, slope_for
from churn.model.examples import Examples
from churn.settings import Settings
from churn.simulation import company as simulation
from churn.training.recalibration import optimism_correction
from churn.training.training import train
from tests.churn.timelines import timeline


def company(levels, customers=3_000):
    """Future flags for each month, with log-odds of `x` plus that month's level."""
    random, files = np.random.default_rng(0), {}
    for number, level in enumerate(levels, 1):
        x, region = random.normal(size=customers), random.choice(["NA", "EU"], customers)
        left = random.random(customers) < expit(x + level + (region == "NA") - 0.5)
        frame = pd.DataFrame({"id": range(customers), "gone": left, "x": x, "region": region})
        files[f"2026-{number:02}"] = frame.to_csv(index=False)
    return files


def trained(folder, files, **settings):
    line = timeline(folder, files, "future_flag", kinds={"x": "number", "region": "category"})
    return line, *train(line, Settings.model_validate(settings))


def mean_risk(model, line):
    panel = model.panel(line, line.month, EVERYONE)
    return probability(model.log_odds(panel, np.zeros(len(panel), bool))).mean()


def test_probabilities_follow_a_base_rate_that_has_moved(tmp_path):
    line, model, training, _ = trained(tmp_path, company([-2] * 4 + [-1] * 5))
    assert (training.kind, training.heldout_months) == ("out_of_time", ("2026-08",))
    newest = line.extracts["2026-08"].profile.labels["yes"] / 3_000
    assert mean_risk(model, line) == pytest.approx(newest, rel=0.06)


def test_the_held_out_months_outcomes_do_not_touch_its_trial_scores(tmp_path):
    files = company([-1] * 3)
    flipped = files["2026-02"].replace("True", "no").replace("False", "yes")
    *_, before = trained(tmp_path, files)
    (tmp_path / "again").mkdir()
    *_, after = trained(tmp_path / "again", files | {"2026-02": flipped})
    assert (before.heldout.left != after.heldout.left).all()
    assert (before.heldout.probability == after.heldout.probability).all()


def test_the_window_and_the_rows_are_bounded(tmp_path):
    limits = {"window_months": 2, "max_rows": 2_000}
    _, model, training, _ = trained(tmp_path, company([-1] * 5), training=limits)
    assert model.learnt_from == ("2026-03", "2026-04")
    assert training.rows == pytest.approx(2_000, rel=0.1)


def test_blank_labels_are_scored_and_not_learnt_from(tmp_path):
    x = np.random.default_rng(0).normal(size=2_000)
    left = np.random.default_rng(1).random(2_000) < expit(x)
    labels = np.where(np.arange(2_000) < 1_000, np.where(left, "yes", "no"), "")
    frame = pd.DataFrame({"customer_id": [f"c{i}" for i in range(2_000)], "x": x, "churn": labels})
    frame.to_csv(tmp_path / "half.csv", index=False)
    scores = score_snapshot(tmp_path / "half.csv").scores
    assert scores["customer_id"].tolist() == frame["customer_id"].tolist()
    assert np.abs(scores["churn_probability"] - expit(x))[1_000:].mean() < 0.05


def test_calibration_sees_through_a_model_that_flatters_its_own_rows():
    random = np.random.default_rng(0)
    keys, truth = (
        random.integers(2**63, size=200_000, dtype=np.uint64),
        random.normal(-2, 1, 200_000),
    )
    left, ones = random.random(len(keys)) < expit(truth), np.ones(len(keys))
    in_sample = truth + 0.2 * (left - expit(truth))
    examples = Examples({}, frozenset(), frozenset(), left, keys, ones, ones)
    found = optimism_correction(
        in_sample, [np.where(fold_of(keys) == 0, truth, in_sample)], examples
    )
    assert slope_for(in_sample, left, ones) > 1.1
    assert found.slope == pytest.approx(1, abs=0.03)
    level = intercept_for(found.slope * in_sample, left, ones) + found.shift
    assert expit(found.slope * truth + level).mean() == pytest.approx(expit(truth).mean(), rel=0.01)


def test_a_small_companys_third_month_does_not_overstate_its_top_decile(tmp_path):
    """Sixty leavers are easily learnt by heart, and one fold holds too few to show it."""
    settings, predicted, true = Settings(), 0, 0
    for seed in range(200, 212):
        simulated = simulation.Company(700, seed=seed)
        files = [
            UPath(each) for each in simulation.write_months(simulated, 3, tmp_path / f"{seed}")
        ]
        schema = schema_of(discover(files[0], settings).columns, settings.reading)
        read = {each.stem: ingest(each, schema, each.with_suffix(""))[""] for each in files}
        line = Timeline(max(read), schema, settings.outcome, read, frozenset(list(read)[1:]))
        model, *_ = train(line, settings)
        panel, truth = (
            model.panel(line, line.month, EVERYONE),
            simulation.truth(simulated, line.month),
        )
        risk = probability(model.log_odds(panel, np.zeros(len(panel), bool)))
        risk = risk[locate(keys_of(pa.array(truth.customer_id)), panel.keys)]
        top = risk > np.quantile(risk, 0.9)
        predicted, true = predicted + risk[top].sum(), true + truth.risk[top].sum()
    assert predicted / true == pytest.approx(1, abs=0.1)


def test_habits_reach_no_further_back_in_scoring_than_they_did_in_training(tmp_path):
    _, model, *_ = trained(tmp_path, company([-1] * 3), training={"history_months": 3})
    assert (model.learnt_from, model.pipeline.history_months) == (("2026-01", "2026-02"), 1)
