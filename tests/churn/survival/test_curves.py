"""Companies whose hazards are simple enough to multiply out by hand."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from upath import UPath

from churn.buckets import EVERYONE
from churn.data.outcomes.spells import Follower
from churn.hashing import KEY, keys_of
from churn.model.calibration import probability
from churn.months import shift
from churn.parquet import save_table
from churn.settings import Settings
from churn.survival.curves import Curves
from churn.training.training import train
from tests.churn.timelines import timeline

MONTHLY, BETWEEN, AT_RENEWAL = 0.06, 0.005, 0.3
KINDS = {"contract": "category", "tenure": "number"}


def hazard(annual, tenure):
    return np.where(annual, np.where(tenure % 12 == 0, AT_RENEWAL, BETWEEN), MONTHLY)


def extracts(months, customers=10_000):
    random, files = np.random.default_rng(0), {}
    ids, tenure = np.arange(customers), random.integers(0, 40, customers)
    annual = random.random(customers) < 0.5
    for step in range(months):
        contract = np.where(annual, "annual", "monthly")
        frame = pd.DataFrame({"id": ids, "contract": contract, "tenure": tenure})
        files[shift("2025-01", step)] = frame.to_csv(index=False)
        left = random.random(customers) < hazard(annual, tenure + 1)
        ids, tenure = ids + left * customers, np.where(left, 0, tenure + 1)
    return files


def fitted(folder, months, horizon=1):
    line = timeline(folder, extracts(months), "absence", horizon, kinds=KINDS)
    model, *_ = train(line, Settings.model_validate({"training": {"effort": "quick"}}))
    panel = model.panel(line, line.month, EVERYONE, list(KINDS))
    log_odds = model.log_odds(panel)
    risks = {"churn_probability": probability(log_odds)} | model.curve_columns(panel, log_odds)
    now = panel.now.select(list(KINDS)).to_pandas()
    annual, tenure = (now.contract == "annual").to_numpy(), now.tenure.to_numpy()
    true = np.cumprod([1 - hazard(annual, tenure + step) for step in range(1, 25)], axis=0)
    return Curves(model.survival, line.month, pa.table(risks)), annual, tenure, true


@pytest.fixture(scope="module", params=[1, 3])
def long_history(request, tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("company"), 20, request.param)


def test_annual_renewals_show_as_steps(long_history):
    curves, annual, tenure, _ = long_history
    there = np.array(list(curves.alone(24)))[:, annual & (tenure % 12 == 5)].mean(axis=1)
    hazards = 1 - there[1:] / there[:-1]
    assert hazards[[5, 17]] == pytest.approx(AT_RENEWAL, rel=0.2)
    assert np.delete(hazards, [5, 17]).max() < 0.02


def test_each_contract_gets_its_own_lifetime(long_history):
    curves, annual, _, true = long_history
    months = sum(curves.alone(24))
    for group in (annual, ~annual):
        assert months[group].mean() == pytest.approx(true.sum(axis=0)[group].mean(), rel=0.06)


def test_a_curve_passes_through_the_published_risk(long_history):
    curves, *_ = long_history
    *_, there = curves.alone(curves.survival.horizon)
    assert 1 - there == pytest.approx(curves.table["churn_probability"].to_numpy(), abs=1e-5)


def test_a_save_at_renewal_is_worth_more_than_a_monthly_customers(long_history):
    curves, annual, tenure, _ = long_history
    gained = sum(curves.gained(24))
    assert gained[annual & (tenure % 12 == 11)].mean() > 1.4 * gained[~annual].mean()
    assert (sum(curves.gained(24, relapse=0.1)) < gained).all()


def test_a_save_gains_only_the_months_that_the_customer_would_have_missed(long_history):
    curves, annual, *_ = long_history
    horizon = curves.survival.horizon
    gained = [each[~annual].mean() for each in curves.gained(horizon)]
    assert gained == pytest.approx(np.arange(1, horizon + 1) / horizon, abs=0.06)


def test_with_three_months_of_history_the_curves_are_rough_and_sane(tmp_path):
    curves, *_, true = fitted(tmp_path, 3)
    assert curves.survival.months_followed == 2
    *_, there = curves.alone(12)
    assert 1 - there.mean() == pytest.approx(1 - true[11].mean(), rel=0.2)


@pytest.mark.parametrize(
    ("actions", "weights"),
    [
        (["target", "control", "extra"], [0, 10, 1, 1]),
        (["target", "target", "extra"], [1, 1, 1, 1]),
    ],
)
def test_a_contact_ends_a_spell_only_where_a_control_stands_in(tmp_path, actions, weights):
    keys = keys_of(pa.array(list("abcd")))
    sent = {KEY: keys[:3], "action": actions, "control_share": [0.1] * 3}
    sent["contacted"] = [action != "control" for action in actions]
    save_table(record := UPath(tmp_path / "sent.parquet"), pa.table(sent))
    files = dict.fromkeys(("2026-01", "2026-02", "2026-03"), "id,tenure\na,1\nb,2\nc,3\nd,4")
    line = timeline(
        tmp_path, files, "absence", kinds={"tenure": "number"}, sent={"2026-02": record}
    )
    spells = Follower(line, EVERYONE).spells("2026-01", keys, np.ones(4))
    assert spells.at_risk.tolist() == [[1, 1, 1, 1], weights]
