"""A company in which 5% of Basic and 1% of Premium customers leave a month, and 3 times as many in
January."""

import numpy as np
import pandas as pd
import pytest

from churn.months import shift
from churn.services.local import run_locally
from churn.services.status import current
from churn.store.workspace import Workspace

SIZE, START = 8_000, "2024-12"
HAZARD, FEE = {"Basic": 0.05, "Premium": 0.01}, {"Basic": 10, "Premium": 40}
SETTINGS = ["outcome.source=absence", "columns.id=id", "columns.monthly_revenue=fee"]
SETTINGS += ["columns.segment=plan", "training.window_months=4", "training.effort=quick"]


def extracts(months):
    random, ids = np.random.default_rng(0), np.arange(SIZE)
    plan = pd.Series(np.where(ids % 2, "Basic", "Premium"))
    for step in range(months):
        month = shift(START, step)
        yield month, pd.DataFrame({"id": ids, "plan": plan, "fee": plan.map(FEE)})
        peak = 3 if month.endswith("12") else 1
        ids = ids + SIZE * (random.random(SIZE) < plan.map(HAZARD).to_numpy() * peak)


EXTRACTS = dict(extracts(27))


def run(folder, month):
    return run_locally(Workspace.open(folder, SETTINGS), month=month, accept=True)


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seasons")
    (folder / "incoming").mkdir()
    for month, table in EXTRACTS.items():
        table.to_parquet(folder / "incoming" / f"{month}.parquet")
    return folder, run(folder, "2026-11"), run(folder, "2027-01")


def mean_risk(folder, month):
    return pd.read_parquet(folder / "scores" / f"month={month}").churn_probability.mean()


def test_the_forecast_has_the_january_peak_and_adds_up_by_segment(company):
    _, november, _ = company
    months, segments = november.forecast.months, november.forecast.segments
    assert [each.month for each in months[:2]] == ["2026-12", "2027-01"]
    assert months[0].leavers.estimate == pytest.approx(SIZE / 2 * 0.06, rel=0.1)
    january = SIZE / 2 * (0.95 * 0.15 + 0.99 * 0.03)
    assert months[1].leavers.estimate == pytest.approx(january, rel=0.12)
    assert months[1].leavers.low < january < months[1].leavers.high
    gone = {plan: SIZE / 2 * (1 - (1 - h) ** 11 * (1 - 3 * h)) for plan, h in HAZARD.items()}
    assert {s.name: s.year.leavers.estimate for s in segments} == pytest.approx(gone, rel=0.1)
    lost = sum(each.lost_revenue.estimate for each in months)
    assert lost == pytest.approx(sum(gone[plan] * FEE[plan] for plan in FEE), rel=0.1)
    assert lost == pytest.approx(sum(each.year.lost_revenue.estimate for each in segments))


def test_the_month_after_the_peak_is_ordinary_again(company):
    folder, *_ = company
    assert mean_risk(folder, "2027-01") == pytest.approx(0.03, rel=0.1)


def test_a_past_forecast_stands_beside_what_happened(company):
    _, november, january = company
    (past,) = january.forecast.past
    then = EXTRACTS["2026-11"]
    left = then[~then.id.isin(EXTRACTS["2027-01"].id)]
    assert (past.months, past.leavers, past.lost_revenue) == (2, len(left), left.fee.sum())
    assert past.forecast == november.forecast.running[1]


def test_an_older_extract_makes_a_month_stale_by_changing_and_not_by_going(company):
    folder, *_ = company

    def november():
        months = current(Workspace.open(folder, SETTINGS)).months
        return next(each for each in months if each.month == "2026-11")

    path = folder / "incoming" / "2025-03.parquet"
    EXTRACTS["2025-03"][5:].to_parquet(path)
    assert november().reason == "Changed since it was built: the older extract of 2025-03."
    for month in EXTRACTS:
        if month < "2026-03":
            (folder / "incoming" / f"{month}.parquet").unlink()
    assert (november().state, november().sealed) == ("published", False)
    # The Januaries' rates outlive their extracts.
    run(folder, "2026-12")
    assert mean_risk(folder, "2026-12") == pytest.approx(0.09, rel=0.12)
