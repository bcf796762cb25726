import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.snapshots import score_snapshot
from churn.api.classifier import ChurnClassifier

pytestmark = pytest.mark.filterwarnings("ignore:.*every row gets the base rate")

SIGNALS = ["plan", "region", "autopay", "joined", "bill", "age_band"]


def customers(rows, seed=0):
    """A frame as people have them, the labels, and the true risks."""
    rng = np.random.default_rng(seed)
    plan, region = rng.choice(["Basic", "Plus", "Max"], rows), rng.integers(1, 6, rows)
    autopay, days = rng.random(rows) < 0.5, rng.integers(0, 1500, rows)
    bill, age = rng.uniform(500, 3000, rows).round(2), rng.integers(18, 80, rows)
    risk = expit(
        1.5 * (plan == "Basic")
        + 1.5 * (region == 3)
        - 1.5 * autopay
        + (days - 750) / 500
        + (bill - 1750) / 800
        - 1.5 * (age > 50)
    )
    frame = pd.DataFrame(
        {
            "customer_id": rng.permutation(rows) + 70_000,
            "Surname": rng.choice(["Ng", "Okafor", "Silva", "Weber"], rows),
            "plan": pd.Series(plan).mask(rng.random(rows) < 0.03),
            "region": pd.Categorical(region),
            "autopay": autopay,
            "joined": (pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")).strftime(
                "%d/%m/%Y"
            ),
            "bill": [f"{each:,.2f}" if each > 550 else " " for each in bill],
            "age_band": pd.cut(age, [0, 30, 50, 100]),
            "seen": pd.Timestamp("2025-01-01", tz="UTC") + pd.to_timedelta(days % 7, "D"),
            "calls": pd.array(rng.choice([1, 2, None], rows), "Int64"),
            "channel": pd.Categorical(rng.choice(["web", "shop"], rows)),
            "nothing": np.nan,
        }
    ).set_axis([f"row {i // 2}" for i in range(rows)])
    return frame, np.where(rng.random(rows) < risk, "Yes", "No"), risk


@pytest.fixture(scope="module")
def model():
    X, y, _ = customers(2000)
    return ChurnClassifier().fit(X, y)


@pytest.fixture
def new():
    return customers(300, seed=1)[0]


@parametrize_with_checks([ChurnClassifier()])
def test_it_passes_the_checks_of_scikit_learn(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Or one check is skipped.
    check(estimator)


def test_it_finds_the_true_risks_in_columns_of_every_type(model):
    X, _, risk = customers(1000, seed=1)
    assert list(model.classes_) == ["No", "Yes"]
    assert np.abs(model.predict_proba(X)[:, 1] - risk).mean() < 0.06
    assert (model.explain(X)[SIGNALS].abs().mean() > 0.2).all()


def test_ids_and_names_are_no_features(model):
    assert set(model.excluded_) == {"customer_id", "Surname", "nothing"}


def test_contributions_add_up_to_the_log_odds(model, new):
    shares = model.explain(new)
    assert shares.index.equals(new.index) and shares.columns.equals(new.columns)
    assert not shares[list(model.excluded_)].any(axis=None)
    total = model.base_value_ + shares.sum(axis=1)
    np.testing.assert_allclose(total, logit(model.predict_proba(new)[:, 1]), atol=1e-4)


def test_a_row_scores_the_same_alone_and_in_any_order_of_rows_and_columns(model, new):
    together = model.predict_proba(new)
    alone = [model.predict_proba(new.iloc[[i]])[0] for i in range(30)]
    np.testing.assert_array_equal(alone, together[:30])
    np.testing.assert_array_equal(model.predict_proba(new.iloc[::-1, ::-1]), together[::-1])


def test_values_score_the_same_as_text_and_parsed(model, new):
    parsed = new.assign(
        joined=pd.to_datetime(new.joined, dayfirst=True),
        bill=pd.to_numeric(new.bill.str.replace(",", ""), errors="coerce"),
        region=new.region.astype(float),
        plan=new.plan.astype(pd.CategoricalDtype(["Plus", "Max", "Basic"])),
        autopay=new.autopay.astype(int),
    )
    np.testing.assert_array_equal(model.predict_proba(parsed), model.predict_proba(new))


def test_it_scores_the_same_after_pickling(model, new):
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict_proba(new), model.predict_proba(new))


def test_columns_named_by_numbers_are_matched_by_name():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)))
    model = ChurnClassifier().fit(X, X[0] + X[1] / 2 > np.random.default_rng(1).normal(size=300))
    assert np.ptp(model.decision_function(X)) > 1
    np.testing.assert_array_equal(model.predict_proba(X[[1, 0]]), model.predict_proba(X))


def test_a_column_written_after_the_outcome_is_left_out_unless_kept():
    X, y, _ = customers(300)
    y = np.where(y == "Yes", "Attrited", "Existing")
    X = X[["plan"]].assign(why=np.where((y == "Attrited") & X.autopay, "price", None))
    with pytest.warns(UserWarning, match="'why' of X is left out.*`keep`"):
        assert "customers who left" in ChurnClassifier().fit(X, y).excluded_["why"]
    assert not ChurnClassifier(keep=["why"]).fit(X, y).excluded_


def test_it_learns_from_rows_that_are_nearly_all_alike():
    X = pd.DataFrame({"plan": ["Basic"] * 500 + ["Plus"] * 500})
    y = [1] * 250 + [0] * 250 + [1] * 50 + [0] * 450
    risks = ChurnClassifier().fit(X, y).predict_proba(X.iloc[[0, -1]])[:, 1]
    np.testing.assert_allclose(risks, [0.5, 0.1], atol=0.04)


@pytest.mark.parametrize("told_by", ["groups", "id"])
def test_knowing_a_person_again_is_not_taken_for_skill(told_by):
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(100), 8)
    X = pd.DataFrame(rng.normal(size=(100, 3))[person] + rng.normal(0, 1e-3, (800, 3)))
    X, y = X.add_prefix("x"), (rng.random(100) < 0.5)[person]
    X, groups = (X, person) if told_by == "groups" else (X.assign(customer_id=person), None)
    assert ChurnClassifier().fit(X, y, groups=groups).predict_proba(X).max() < 0.75


def test_too_few_rows_give_the_base_rate_with_a_warning():
    X, y = customers(20)[0], [1] * 4 + [0] * 16
    with pytest.warns(UserWarning, match="base rate"):
        model = ChurnClassifier().fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], 0.2, atol=0.02)
    assert not model.explain(X).any(axis=None)


def test_it_works_inside_the_tools_of_scikit_learn():
    X, y, _ = customers(500)
    calibrated = CalibratedClassifierCV(ChurnClassifier(), cv=2).fit(X, y)
    assert roc_auc_score(y, calibrated.predict_proba(X)[:, 1]) > 0.7
    pipeline = make_pipeline(StandardScaler(), ChurnClassifier())
    numbers = np.column_stack([X.autopay, X.age_band.cat.codes, X.plan == "Basic"])
    assert cross_val_score(pipeline, numbers, y, cv=2, scoring="roc_auc").min() > 0.6


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"keep": ["plam"]}, {}, r"`keep` names \['plam'\]"),
        ({"kinds": {"plan": "text"}}, {}, "`kinds` holds"),
        ({"effort": "fast"}, {}, "effort must be one of"),
        ({"kinds": {"plan": "number"}}, {}, "Column 'plan' of X: expected numbers.*`kinds`"),
        ({}, {"joined": "01/02/2026"}, "Column 'joined' of X.*reads in two"),
        ({}, {"Plan": "Basic"}, "names that differ"),
    ],
)
def test_errors_name_arguments(options, change, message):
    X, y, _ = customers(100)
    with pytest.raises(ValueError, match=message) as error:
        ChurnClassifier(**options).fit(X.assign(**change), y)
    assert "--" not in str(error.value) and "columns." not in str(error.value)


def test_rows_that_cannot_be_scored_are_refused(model, new):
    with pytest.raises(ValueError, match="yet now missing:\n- bill"):
        model.predict(new.drop(columns="bill"))
    with pytest.raises(ValueError, match="Column 'bill' of X: expected numbers"):
        model.predict(new.assign(bill="high"))


@pytest.mark.parametrize("name", ["ibm_telco", "larose_3333"])
def test_held_out_log_loss_is_about_that_of_the_command(name, public_data, tmp_path):
    X = pd.read_csv(public_data / f"{name}.csv")
    y = X.pop(next(column for column in X if "churn" in column.lower()))
    learnt, held = train_test_split(X.index, stratify=y, random_state=0)
    model = ChurnClassifier().fit(X.loc[learnt], y[learnt])
    loss = log_loss(y[held], model.predict_proba(X.loc[held]))

    X.assign(Churn=y[learnt]).to_csv(tmp_path / "customers.csv", index=False)
    command = score_snapshot(tmp_path / "customers.csv").scores.churn_probability[held]
    constant = np.full(len(held), np.mean(y[learnt] == model.classes_[1]))
    assert loss < log_loss(y[held], command) + 0.01
    assert loss < 0.8 * log_loss(y[held], constant)
