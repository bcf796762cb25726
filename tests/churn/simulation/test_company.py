from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from churn.errors import UsageError
from churn.hashing import keys_of
from churn.simulation.company import Company, truth, write_month, write_months


def months_of(company, months, folder):
    paths = write_months(company, months, folder / "incoming", "parquet")
    return [pd.read_parquet(path).set_index("customer_id") for path in paths]


def left_by(company, people, month, *offers):
    return ~people.customer_id.isin(truth(company, month, *offers).customer_id).to_numpy()


@pytest.mark.parametrize(("horizon", "end"), [(1, "2025-03"), (3, "2025-05")])
def test_customers_leave_at_their_true_risks(horizon, end):
    company = Company(60_000, horizon=horizon)
    people = truth(company, "2025-02")
    people["left"] = left_by(company, people, end)
    for _, band in people.groupby(pd.cut(people.risk, [0, 0.01, 0.05, 0.15, 0.3, 0.5, 1])):
        assert abs(band.left.sum() - band.risk.sum()) < 3.5 * np.sqrt(band.risk.sum())
    assert 0.035 < people.risk.mean() / horizon < 0.045
    assert (people.risk > 0.3).mean() > 0.03


def test_an_offer_cuts_leaving_by_the_save_rate_and_the_saved_stay_risky():
    company = Company(60_000, horizon=2, save_rate=0.4)
    people = truth(company, "2025-01")
    offered = np.arange(len(people)) % 4 > 0
    offers = {"2025-01": keys_of(pa.array(people.customer_id[offered]))}
    alone, treated = (left_by(company, people, "2025-03", each) for each in ({}, offers))
    assert (alone == treated)[~offered].all() and not (treated & ~alone).any()
    assert 1 - treated[offered].sum() / alone[offered].sum() == pytest.approx(0.4, abs=0.025)
    later = truth(company, "2025-03", offers).set_index("customer_id").risk
    assert later[people.customer_id[alone & ~treated]].mean() > 2.5 * later.mean()
    assert truth(company, "2025-01", offers).equals(people)


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_month_is_the_same_alone_or_in_a_run_and_follows_the_seed(tmp_path, format):
    company = Company(500)
    run = write_months(company, 3, tmp_path / "run", format)
    assert [path.name for path in run] == [f"2025-0{month}.{format}" for month in (1, 2, 3)]
    for seed in (0, 1):
        alone = write_month(replace(company, seed=seed), "2025-03", tmp_path, format=format)
        assert (alone.read_bytes() == run[2].read_bytes()) == (seed == 0)


def test_a_wide_company_written_in_blocks_has_each_customer_once(tmp_path):
    (month,) = months_of(Company(20_000, extra_columns=184), 1, tmp_path)
    assert month.shape == (20_000, 199) and month.index.is_unique
    strength = [roc_auc_score(month.churned, month[f"extra_00{n}"]) for n in (1, 2, 3, 4, 5)]
    assert np.mean(strength[:3]) > 0.52 > np.mean(strength[3:])


def test_every_source_shows_the_same_leavers(tmp_path):
    flag, future, absence, cancelled = (
        months_of(Company(2000, source=source, horizon=2), 4, tmp_path / source)
        for source in ("flag", "future_flag", "absence", "cancellations")
    )
    leavers = [set(month.index[month.churned == "yes"]) for month in flag]
    assert all(50 < len(each) < 110 for each in leavers)
    for index in (0, 1):
        there = set(absence[index].index)
        gone = there & (leavers[index + 1] | leavers[index + 2])
        assert there == set(flag[index].index) - leavers[index] == set(future[index].index)
        assert gone == there - set(absence[index + 2].index)
        assert gone == set(future[index].index[future[index].churned == "yes"])
        assert future[index + 2].churned.isna().all()
    listed = pd.read_parquet(tmp_path / "cancellations" / "cancellations" / "2025-02.parquet")
    assert set(listed.customer_id) == leavers[1]
    assert {day.month for day in listed.cancelled_on} == {2}
    assert "churned" not in {*absence[0], *cancelled[0]}


def test_with_behaviour_only_levels_say_nothing_and_habits_say_all(tmp_path):
    company = Company(30_000, source="future_flag", behaviour_only=True)
    months = months_of(company, 6, tmp_path)

    def rows(index):
        month, before = months[index], pd.concat(m.usage_hours for m in months[index - 3 : index])
        levels = month.select_dtypes("number")
        habit = before.groupby("customer_id").mean().reindex(month.index)
        return levels.assign(ratio=month.usage_hours / habit), month.churned == "yes"

    def auc(columns):
        model = lightgbm.LGBMClassifier(n_estimators=30, num_leaves=6, n_jobs=1, verbose=-1)
        model.fit(train[columns], taught)
        return roc_auc_score(left, model.predict_proba(test[columns])[:, 1])

    (train, taught), (test, left) = rows(3), rows(4)
    best = roc_auc_score(left, truth(company, "2025-05").risk)
    assert auc(train.columns.drop("ratio")) < 0.55
    assert auc(train.columns) > best - 0.015 > 0.8


def test_impossible_requests_are_usage_errors(tmp_path):
    with pytest.raises(UsageError, match="customers is 0"):
        Company(0)
    with pytest.raises(UsageError, match="starts in 2025-01"):
        write_month(Company(5), "2024-12", tmp_path)
    assert not list(tmp_path.iterdir())
