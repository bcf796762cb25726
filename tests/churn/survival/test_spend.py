"""Forecasts of a shop's spend, from its log of orders to the published values."""

import numpy as np
import pandas as pd
import pytest
from upath import UPath

from churn.services.local import run_locally
from churn.services.sending import record_sent
from churn.store.workspace import Workspace

TODAY, PEAK = "2025-12", 3


def orders(customers=1500):
    """Three years of steady buyers, who spend thrice as much in December."""
    rng, months = np.random.default_rng(1), pd.period_range("2024-01", periods=36, freq="M")
    pace, size = rng.gamma(2, 0.2, customers), rng.lognormal(3.5, 0.5, customers)
    counts = rng.poisson(np.outer(np.where(months.month == 12, PEAK, 1), pace))
    month, who = (np.repeat(each.ravel(), counts.ravel()) for each in np.indices(counts.shape))
    days = months[month].start_time + pd.to_timedelta(
        rng.random(len(who)) * months[month].days_in_month // 1, "D"
    )
    amount = (size[who] * rng.gamma(5, 0.2, len(who))).round(2)
    return pd.DataFrame({"customer_id": who + 1, "date": days, "amount": amount})


def run(folder, log, control_share=0):
    log[log["date"] < "2026-01-01"].to_csv(folder / "orders.csv", index=False)
    settings = [
        "outcome.horizon=3",
        "campaign.min_contacts=5000",
        f"campaign.control_share={control_share}",
    ]
    summary = run_locally(Workspace.open(folder / "shop", settings), UPath(folder / "orders.csv"))
    assert summary.month == TODAY
    return summary, pd.read_csv(folder / "shop" / "reports" / TODAY / "targets.csv")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return run(tmp_path_factory.mktemp("shop"), orders())


def test_a_peak_is_expected_again_and_is_not_carried_into_the_spring(shop):
    summary, targets = shop
    later = orders().query("date >= '2026-01-01'")
    later = later[later["customer_id"].isin(targets["customer_id"])]
    actual = later.groupby(later["date"].dt.month)["amount"].sum().to_numpy()
    forecast, year = (
        np.array([m.estimate for m in summary.forecast.spend]),
        summary.forecast.running_spend[-1],
    )
    assert forecast[:3].sum() == pytest.approx(actual[:3].sum(), rel=0.15)
    assert forecast[-1] > 1.7 * forecast[:9].mean()
    assert year.low < actual.sum() < year.high


def test_a_save_is_worth_little_more_than_an_order_where_nobody_leaves_for_good(shop):
    summary, targets = shop
    margin_on_an_order = summary.campaign.terms.settings.margin * orders()["amount"].mean()
    value = np.average(targets["value"], weights=targets["churn_probability"])
    assert 0.8 * margin_on_an_order < value < 2.5 * margin_on_an_order


def test_one_giant_buyer_decides_neither_the_promise_nor_the_others_values(shop, tmp_path):
    days = pd.to_datetime(["2025-06-10", "2025-10-02"])
    giant = pd.DataFrame({"customer_id": 9999, "date": days, "amount": 5e6})
    _, targets = run(tmp_path, pd.concat([orders(), giant]))
    at_risk, usual = (each["value"] @ each["churn_probability"] for each in (targets, shop[1]))
    assert at_risk == pytest.approx(usual, rel=0.15)


def test_a_shops_list_and_forecast_are_followed_by_what_was_spent(tmp_path):
    log = orders(600)
    _, targets = run(tmp_path, log, control_share=0.5)
    record_sent(Workspace.open(tmp_path / "shop"), TODAY, None)
    listed = pd.read_parquet(tmp_path / "shop" / "scores" / f"month={TODAY}")["customer_id"]
    log[log["date"] < "2026-05-01"].to_csv(file := tmp_path / "orders.csv", index=False)
    later = run_locally(Workspace.open(tmp_path / "shop"), UPath(file), training=False)
    since = log.query("'2026-01-01' <= date < '2026-05-01'")
    of_targets = since[since["customer_id"].isin(targets["customer_id"])]
    means = of_targets.groupby(of_targets["date"].dt.month)["amount"].sum() / len(targets)
    found = [month.targets.estimate for month in later.ledger[0].follow_up.months]
    assert found == pytest.approx(means.tolist(), abs=1e-4)
    spent = since.loc[since["customer_id"].isin(listed.astype(int)), "amount"].sum()
    assert later.forecast.past[0].spend == pytest.approx(spent)
