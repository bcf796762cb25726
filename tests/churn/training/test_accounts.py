"""Several rows of one person, who share their features and their outcome."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.snapshots import snapshot_of
from churn.buckets import EVERYONE, on_threads
from churn.compare.cases import cases_of
from churn.data.reading.schema import ID
from churn.evaluation.metrics import auc
from churn.model.boosting import BinnedSample
from churn.model.calibration import probability
from churn.model.sampling import sample_of
from churn.scoring.registered import RegisteredModel
from churn.settings import Columns, Settings
from churn.training.rows import gather
from churn.training.training import train

PEOPLE, EACH = 300, 6


def settings_with(account):
    return Settings(columns=Columns(id="id", label="churn", account=account))


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """`x` tells a little about leaving. `mark` tells nothing, except who a person is."""
    random = np.random.default_rng(0)
    x = random.normal(size=PEOPLE).round(3)
    people = pd.DataFrame({"owner": [f"P{i}" for i in range(PEOPLE)], "x": x})
    people["mark"] = random.permutation(PEOPLE) + 0.5
    people["churn"] = np.where(x + random.logistic(size=PEOPLE) > 0.5, "yes", "no")
    rows = people.loc[people.index.repeat(EACH)]
    path = tmp_path_factory.mktemp("accounts") / "subscriptions.csv"
    rows.assign(id=[f"S{i}" for i in range(len(rows))]).to_csv(path, index=False)
    return path


def test_no_person_is_on_both_sides_of_a_fold(file):
    settings = settings_with("owner")
    with snapshot_of(file, settings) as line:
        table = BinnedSample(sample_of(gather(line, settings, on_threads).examples), {0: ("x",)})
        cases = cases_of(line, settings)
    for examples, folds, count in (
        (table.examples, table.folds, 5),
        (cases.examples, cases.folds, 10),
    ):
        by_person = pd.Series(folds).groupby(examples.inputs["mark"]).nunique()
        assert (len(by_person), by_person.max(), len(set(folds))) == (PEOPLE, 1, count)
    assert len(set(cases.heldout(cases.left).keys)) == PEOPLE


def test_every_score_comes_from_the_fold_that_left_the_person_out(file):
    with snapshot_of(file, settings_with("owner")) as line:
        model, _, holdout = train(line, settings_with("owner"))
        panel = model.panel(line, line.month, EVERYONE, [ID])
    heldout = holdout.heldout
    assert 0.6 < auc(heldout.left, heldout.probability) < 0.8  # The truth is about 0.74.
    assert len(set(heldout.keys)) == PEOPLE
    published = probability(model.log_odds(panel, np.zeros(len(panel), bool)))
    assert published == pytest.approx(heldout.probability)

    frame = pd.read_csv(file).set_index("id").loc[panel.now[ID].to_pylist()].reset_index()
    assert RegisteredModel(model).predict(frame) == pytest.approx(published)
    assert np.isfinite(RegisteredModel(model).predict(frame.drop(columns="owner"))).all()
