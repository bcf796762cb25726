import json
import subprocess
import sys
from itertools import islice

import numpy as np
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from scipy.optimize import check_grad

from benchmarks.logits import logit_figures
from benchmarks.network import penalised
from churn.compare.dependence import correlations, dependence
from churn.compare.formulas import FORMULAS, formula
from churn.compare.learners import quietly
from churn.compare.methods import METHODS
from churn.compare.regression import regress
from churn.hashing import keys_of
from tests.churn.compare.customers import AWKWARD, RARE, customers

CALL = """import csv, json, sys
from formula import churn_probability
print(json.dumps([churn_probability(row) for row in csv.DictReader(sys.stdin)]))"""


def test_the_tutorials_logit_figures_reproduce_to_the_digits_given(public_data):
    figures = list(islice(logit_figures(public_data / "ibm_telco.csv", folds=2), 11))
    assert [each.shown for each in figures] == [each.published for each in figures]


def test_the_studys_network_follows_the_true_slope_of_its_error():
    random = np.random.default_rng(0)
    rows = random.normal(size=(30, 4)), random.random(30) < 0.3, random.random(30)
    error, slope = (lambda x, i=i: penalised(x, *rows)[i] for i in range(2))
    assert check_grad(error, slope, random.normal(size=11)) < 1e-5


@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_gives_its_models_risks_with_nothing_installed(cases, name, tmp_path):
    with quietly():
        fitted = METHODS[name].learn(cases)
    text, frame = formula(name, fitted, cases), customers()
    (tmp_path / "formula.py").write_text(text)
    frame = frame.iloc[np.argsort(keys_of(pa.array(frame["customer_id"])))]
    rows = frame.assign(plan=frame["plan"].str.upper()).to_csv()
    command = [sys.executable, "-S", "-E", "-c", CALL]
    done = subprocess.run(command, input=rows, cwd=tmp_path, text=True, capture_output=True)
    assert json.loads(done.stdout) == pytest.approx(fitted.risk(cases.matrix()), abs=1e-5)
    assert "lonely" not in text.lower()


def test_odds_ratios_and_criteria_are_those_of_the_model_written_by_hand(read):
    frame = customers().drop(columns=["spend", "region"])
    found = regress(read(frame.assign(twice=2 * frame["calls"])))
    frame["left"] = (frame["churn"] == "yes").astype(int)
    expected = smf.logit("left ~ calls + C(plan, Treatment('plus'))", frame).fit(disp=False)
    assert (found.aic, found.bic) == pytest.approx((expected.aic, expected.bic))
    assert found.r2_held_out < found.r2 == pytest.approx(expected.prsquared)
    assert min(found.r2_by_fold) < found.r2_held_out < max(found.r2_by_fold)
    calls, basic, awkward, twice = found.odds
    assert (twice.term, twice.ratio) == ("twice", None)
    assert (calls.term, calls.against) == ("calls", "1 less")
    assert (basic.term, basic.against) == ("plan: basic", "plan: plus")
    assert awkward.term == f"plan: {AWKWARD}"
    ends = np.exp(expected.conf_int().loc["calls"]).tolist()
    assert [calls.ratio.low, calls.ratio.high] == pytest.approx(ends)


def test_a_category_in_which_nobody_left_has_no_odds_ratio(read):
    frame = customers()
    frame.loc[frame.index[frame["churn"] == "no"][-14:], "region"] = "calm"
    with quietly():
        odds = {each.term: each.ratio for each in regress(read(frame)).odds}
    assert odds["region: calm"] is None and odds["calls"].low > 1
    assert RARE not in str(odds)


def test_correlations_and_dependence_point_at_the_true_causes(cases):
    frame, (with_churn, among) = customers(), correlations(cases)
    assert list(with_churn)[:2] == list(among)[:2] == ["calls", "plan: basic"]
    assert with_churn["calls"] == pytest.approx(frame["calls"].corr(frame["churn"] == "yes"))
    found = dependence(METHODS["logit"], cases)
    assert list(found.importance)[:2] == ["calls", "plan"]
    calls, plan = found.curves[:2]
    assert (np.diff(calls.risks) > 0).all() and calls.values.max() < frame["calls"].max()
    assert plan.input.categories[int(plan.values[plan.risks.argmax()])] == "basic"


@pytest.mark.parametrize("seed", range(5))
def test_importance_on_a_small_file_does_not_rest_on_one_folds_luck(read, seed):
    found = dependence(METHODS["logit"], read(customers(400, seed)))
    assert list(found.importance)[:2] == ["calls", "plan"] and found.importance["plan"] > 0
