import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from churn.errors import UsageError
from churn.hashing import keys_of
from churn.settings import Campaign
from churn.simulation.company import COMPANIES, Company, Effect, Offer, Simulation, write_month

TERMS = Campaign(margin=0.5, incentive=15, contact_cost=2, lifetime_cap_months=12)
OFFERS = (
    Offer("discount", 0.05, (Effect("monthly_revenue", 80, 0.4),)),
    Offer("call", 0.4, (Effect("lines", 2, 0.2, width=1), Effect("plan", "Basic", -1.0))),
)


def simulated(name, customers, months=1, **options):
    simulation = Simulation(replace(COMPANIES[name], customers=customers, **options))
    for _ in range(months - 1):
        simulation.step()
    return simulation


def extract(simulation, folder):
    return pd.read_parquet(simulation.write(folder, "parquet")).set_index("customer_id")


def keys(ids):
    return keys_of(pa.array(ids))


def still_there(customers, simulation):
    return np.isin(keys(customers.customer_id), keys(simulation.risks().customer_id))


def churn_rates(name, months):
    simulation, rates = simulated(name, 8000), {}
    for _ in range(months):
        rate = simulation.risks().risk.mean()
        simulation.step()
        rates[simulation.month] = rate
    return rates


def test_the_plain_company_writes_what_the_first_release_wrote(tmp_path):
    written = write_month(Company(300, seed=2), "2025-04", tmp_path).read_bytes()
    assert hashlib.sha256(written).hexdigest()[:16] == "3ac12ed47819aae8"


def test_the_level_follows_the_calendar():
    plain = churn_rates("plain", 26)
    january, season, trend, noise = (
        pd.Series(churn_rates(name, 26)) / pd.Series(plain)
        for name in ("january peak", "smooth season", "trend", "noise")
    )
    assert january["2026-01"] / january["2025-12"] == pytest.approx(2.7, abs=0.15)
    assert season["2026-01"] > 1.1 > 0.9 > season["2026-07"]
    assert trend["2026-12"] > 1.15 * trend["2024-12"]
    assert noise["2026-12"] > 1.4 and 0.02 < noise.drop("2026-12").std() < 0.08


def test_long_contracts_mostly_end_at_their_anniversary(tmp_path):
    month = extract(simulated("renewals", 60_000, 14), tmp_path).query("churned == 'yes'")
    signup = pd.to_datetime(month.signup_date).dt
    tenure = 12 * (2025 - signup.year) + 12 - signup.month
    assert (tenure % 12 == 0)[month.contract == "One year"].mean() > 0.55
    assert (tenure % 24 == 0)[month.contract == "Two years"].mean() > 0.5
    assert (tenure % 12 == 0)[month.contract == "Monthly"].mean() < 0.12


def test_blurred_columns_tell_less_of_the_same_risks(tmp_path):
    plain, faint = (simulated(name, 5000) for name in ("plain", "faint signs"))
    assert plain.risks().equals(faint.risks())
    sharp, blurred = (
        extract(each, tmp_path).query("churned == 'no'").days_since_login.rank().to_numpy()
        for each in (plain, faint)
    )
    risk = plain.risks().risk
    assert 0.1 < np.corrcoef(blurred, risk)[0, 1] < np.corrcoef(sharp, risk)[0, 1] - 0.05


def test_revenue_has_a_long_tail_of_safer_customers():
    truth = simulated("skewed values", 20_000).truth(TERMS)
    largest = truth.nlargest(2000, "monthly_revenue")
    assert largest.monthly_revenue.sum() > 0.4 * truth.monthly_revenue.sum()
    assert largest.risk.mean() < 0.8 * truth.risk.mean()


def test_subscriptions_of_one_customer_leave_together(tmp_path):
    month = extract(simulated("several subscriptions", 20_000, 8), tmp_path)
    accounts = month.assign(left=month.churned == "yes").groupby("account_id")
    assert accounts.size().value_counts().to_dict() == {1: 6000, 2: 4000, 3: 2000}
    assert accounts.phone.nunique().max() == 1
    left = accounts.left.sum()[accounts.size() == 2]
    assert 2 * (left == 2).sum() / left.sum() > 0.15  # By chance it would be 0.04.


def test_stepping_writes_what_a_replay_in_blocks_writes(tmp_path):
    simulation = simulated("all together", 10_000, extra_columns=184, offers=OFFERS)
    ids = simulation.risks().customer_id
    contacts = {"discount": keys(ids[::2]), "call": keys(ids[1::2])}
    simulation.step(contacts)
    simulation.step()
    replay = write_month(simulation.company, "2025-01", tmp_path / "b", {"2024-11": contacts})
    assert simulation.write(tmp_path / "a").read_bytes() == replay.read_bytes()


def test_the_forecast_is_what_happens_to_those_left_alone():
    simulation = simulated("all together", 30_000, 3)
    today, forecast = simulation.truth(TERMS), simulation.forecast(12)
    for month in forecast.itertuples():
        simulation.step()
        left = ~still_there(today, simulation)
        assert (month.month, month.realised_leavers) == (simulation.month, left.sum())
        assert month.realised_lost_revenue == pytest.approx(today.monthly_revenue[left].sum())
        assert abs(month.leavers - left.sum()) < 4 * np.sqrt(month.leavers)
        today = today[~left]


@pytest.mark.parametrize(
    ("name", "horizon", "offer"),
    [("hidden frailty", 1, "discount"), ("all together", 3, "discount"), ("plain", 2, "call")],
)
def test_profit_is_the_margin_that_targets_go_on_to_pay(name, horizon, offer):
    alone, treated = (simulated(name, 40_000, horizon=horizon, offers=OFFERS) for _ in range(2))
    truth = alone.truth(TERMS).query("risk > 0.05 and monthly_revenue < 300")
    profit = alone.profit(truth.assign(offer=offer), TERMS)
    paid = -2.0 * len(truth)
    for ahead in range(1, 13):
        alone.step()
        treated.step({offer: keys(truth.customer_id)} if ahead == 1 else None)
        without, there = (still_there(truth, s) for s in (alone, treated))
        paid += 0.5 * truth.monthly_revenue @ (1 * there - without) / 1.1 ** (ahead / 12)
        paid -= 15 * there.sum() * (ahead == horizon)
    assert profit.realised.sum() == pytest.approx(paid)
    chance = profit.realised - profit.expected
    assert abs(chance.mean()) < 3 * chance.sem()
    stays = 1 - truth.risk * (1 - truth[f"save_rate_{offer}"])
    assert np.allclose(profit.expected, truth[f"gain_{offer}"] - 15 * stays - 2)


def test_a_save_that_wears_off_at_once_is_worth_one_month():
    truth = simulated("plain", 100, wear_off=1).truth(TERMS)
    assert np.allclose(truth.value, 0.5 * truth.monthly_revenue / 1.1 ** (1 / 12))


def test_each_offer_has_its_own_save_rates_and_may_drive_customers_away(tmp_path):
    simulation = simulated("plain", 80_000, offers=OFFERS)
    truth = simulation.truth(TERMS).join(
        extract(simulation, tmp_path)[["plan", "lines"]], "customer_id"
    )
    assert np.allclose(truth.save_rate_discount, np.where(truth.monthly_revenue > 80, 0.45, 0.05))
    two_lines = truth.query("lines == 2 and risk < 0.6")
    assert np.allclose(two_lines.save_rate_call, np.where(two_lines.plan == "Basic", -0.5, 0.5))
    simulation.step({"call": keys(truth.customer_id)})
    truth["left"] = ~still_there(truth, simulation)
    for _, group in truth.groupby("plan"):
        expected = group.risk @ (1 - group.save_rate_call)
        assert abs(group.left.sum() - expected) < 3 * np.sqrt(expected)
    with pytest.raises(UsageError, match="no offer 'gift'"):
        simulation.step({"gift": keys(truth.customer_id)})
