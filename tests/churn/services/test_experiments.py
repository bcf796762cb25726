"""Randomised campaigns that were run without the product."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from upath import UPath

from churn.errors import Refusal, UsageError
from churn.hashing import keys_of
from churn.services.experiments import record_experiment
from churn.services.local import run_locally
from churn.services.sending import record_sent
from churn.services.status import current
from churn.simulation.company import Company, Offer, Simulation
from churn.store.workspace import Workspace

OFFERS = ["offers.gift.incentive=10% of monthly_revenue", "offers.call.incentive=0"]
TRUE = {"gift": 0.8, "call": 0.0}


def scores_of(folder, month):
    return pd.read_parquet(folder / "scores" / f"month={month}").set_index("customer_id")


def experiment(folder, months_before):
    """Everyone who is still there takes part. Gives the month and the file's rows."""
    offers = tuple(Offer(name, rate) for name, rate in TRUE.items())
    simulation = Simulation(Company(9_000, offers=offers))
    for _ in range(months_before):
        simulation.write(folder / "incoming")
        simulation.step()
    simulation.write(folder / "incoming")
    month, rows = simulation.month, simulation.risks()
    rows["offer"] = np.random.default_rng(0).choice([*TRUE, "control"], len(rows))
    arms = rows.query("offer != 'control'").groupby("offer")["customer_id"]
    simulation.step({name: keys_of(pa.array(ids)) for name, ids in arms})
    simulation.write(folder / "incoming")
    return month, rows


def record(folder, month, rows):
    rows[["customer_id", "offer"]].to_csv(file := UPath(folder / "trial.csv"), index=False)
    return record_experiment(Workspace.open(folder, OFFERS), month, file)


@pytest.mark.parametrize("months_before", [0, 1])
def test_a_past_experiment_gives_each_offer_its_rate_and_is_kept_out_of_the_risk(
    tmp_path, months_before
):
    month, rows = experiment(tmp_path, months_before)
    if months_before:
        run_locally(Workspace.open(tmp_path, OFFERS), month=month)
    record(tmp_path, month, rows.assign(offer=rows["offer"].str.title()))
    summary = run_locally(Workspace.open(tmp_path, OFFERS))
    for offer in summary.campaign.terms.offers:
        assert offer.evidence.save_rate.low < TRUE[offer.name] < offer.evidence.save_rate.high
    scores = scores_of(tmp_path, summary.month).loc[rows["customer_id"]].reset_index()
    left_alone = scores["action"][rows["offer"] == "control"]
    assert summary.evaluation.churn_rate == pytest.approx((left_alone == "left").mean())
    resting = (scores["suppressed_reason"] == "cooldown")[scores["action"] != "left"]
    assert resting.equals((rows["offer"] != "control")[resting.index])
    assert current(Workspace.open(tmp_path, OFFERS)).offers.keys() == TRUE.keys()
    if months_before:
        assert summary.ledger[-1].experiment
        assert summary.ledger[-1].offers["gift"].profit.high > 0
        with pytest.raises(UsageError, match="one campaign"):
            record_sent(Workspace.open(tmp_path), month, None)


def test_a_file_that_would_mislead_is_refused_with_the_reason(tmp_path):
    month, rows = experiment(tmp_path, 0)
    riskiest = np.where(rows["risk"] > rows["risk"].median(), "gift", "control")
    wrong = {
        "randomised campaign, found that who is in the arm": rows.assign(offer=riskiest),
        "only one of the two": rows.query("offer != 'control'"),
        "'voucher'": rows.replace("gift", "voucher"),
        "1 row with a second": pd.concat([rows, rows[:1].assign(offer="other")]),
        "1 row with another id": pd.concat([rows, rows[:1].assign(customer_id="stranger")]),
    }
    for words, file in wrong.items():
        with pytest.raises(Refusal, match=words):
            record(tmp_path, month, file)
    assert not (tmp_path / "state" / "log").exists()


def one_file(folder, rows, *settings):
    rows.to_csv(file := UPath(folder / "2026-01.csv"), index=False)
    common = ["outcome.source=future_flag", "columns.treatment=treatment"]
    return run_locally(Workspace.open(folder / "workspace", [*common, *settings]), file)


def hillstrom(folder, rows):
    label = "columns.label=visit", "columns.churned=0", "columns.ignore=conversion,spend"
    return one_file(folder, rows, *label, "columns.control=No E-Mail")


def test_hillstroms_womens_mail_is_found_to_work_on_those_who_bought_womens_goods(
    tmp_path, public_data
):
    rows = pd.read_csv(public_data / "hillstrom.csv")
    summary = hillstrom(tmp_path, rows)
    split = next(o for o in summary.campaign.terms.offers if "Womens" in o.name).own_rates.split
    assert split.binning.column == "womens"
    assert split.inside.difference == pytest.approx(0.074, abs=0.005)
    assert split.outside.difference == pytest.approx(0.011, abs=0.005)
    scores = scores_of(tmp_path / "workspace", "2026-01")
    assert summary.active == len(rows)
    assert scores["churn_probability"].mean() == pytest.approx(1 - 0.1062, abs=0.005)
    page = (tmp_path / "workspace" / "reports" / "2026-01" / "report.html").read_text()
    assert "whose “womens” is over 0" in page


def test_with_the_arms_shuffled_nothing_is_found(tmp_path, public_data):
    rows = pd.read_csv(public_data / "hillstrom.csv")
    rows["treatment"] = np.random.default_rng(0).permutation(rows["treatment"])
    plan = hillstrom(tmp_path, rows).campaign
    assert not plan.targets
    for offer in plan.terms.offers:
        assert offer.own_rates is None
        assert offer.evidence.save_rate.low < 0 < offer.evidence.save_rate.high


def test_arms_in_a_file_that_follow_a_column_are_no_evidence(tmp_path):
    random = np.random.default_rng(0)
    calls = random.poisson(2, 3000)
    rows = pd.DataFrame(
        {
            "calls": calls,
            "bill": random.uniform(20, 90, 3000).round(2),
            "treatment": (random.random(3000) < 0.2 + 0.1 * calls).astype(int),
            "churn": (random.random(3000) < 0.05 + 0.1 * calls).astype(int),
        }
    )
    plan = one_file(tmp_path, rows, "columns.control=0").campaign
    assert plan.terms.evidence is None
    assert "not randomised" in plan.advice[-1]
    assert "'calls'" in plan.advice[-1]


def test_a_files_campaign_still_counts_when_the_next_extract_has_no_arms(tmp_path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"customer_id": [f"C{number}" for number in range(4000)]})
    rows["calls"], rows["bill"] = random.poisson(2, 4000), random.uniform(20, 90, 4000).round(2)
    offered, risk = random.random(4000) < 0.5, 0.1 + 0.08 * rows["calls"]
    left = random.random(4000) < risk * (1 - 0.6 * offered)
    first = rows.assign(treatment=np.where(offered, "gift", "none"), churn=left.astype(int))
    before = one_file(tmp_path, first, "columns.control=none").campaign.terms.evidence
    assert before.save_rate.low < 0.6 < before.save_rate.high
    later = rows.assign(churn="", calls=random.poisson(2, 4000))[~left]
    later.to_csv(file := UPath(tmp_path / "2026-02.csv"), index=False)
    summary = run_locally(Workspace.open(tmp_path / "workspace"), file)
    assert summary.campaign.terms.evidence == before
    predicted = scores_of(tmp_path / "workspace", "2026-02")["churn_probability"]
    assert predicted.mean() == pytest.approx(risk.mean(), rel=0.15)
