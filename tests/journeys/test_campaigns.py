import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from churn.hashing import keys_of
from churn.simulation.company import Company, Offer, write_month
from tests.journeys.conftest import read, rewrite, runs_of

MONTH = "2025-03"


def ids_with(churn, month, *actions):
    scores = churn.scores(month)
    return set(scores.index[scores["action"].isin(actions)])


def test_plan_enforces_todays_caps_and_exclusions_on_the_stored_scores(backfilled, months):
    before = backfilled.scores(MONTH)
    best = read(backfilled.report(MONTH, "targets.csv"))["customer_id"][:3]
    best.str.lower().to_csv(backfilled.folder / "do_not_contact.csv", index=False)
    settings = ["campaign.budget=210", "columns.eligible=may_contact", "columns.carry=name,phone"]
    summary = backfilled("plan", *(word for each in settings for word in ("--set", each)))
    scores, targets = backfilled.scores(MONTH), read(backfilled.report(MONTH, "targets.csv"))
    assert scores["churn_probability"].equals(before["churn_probability"])
    assert (len(targets), summary["campaign"]["highest_cost"]) == (20, 210)
    assert set(scores["suppressed_reason"][best]) == {"do_not_contact"}
    extract = read(months[MONTH]).set_index("customer_id").loc[targets["customer_id"]]
    assert set(extract["may_contact"]) == {"yes"}
    assert list(targets["name"]) == list(extract["name"])
    for customer, why in zip(targets["customer_id"], targets["why_1"], strict=True):
        assert why.lower().startswith(scores["reason_1"][customer].replace("_", " ") + ": ")
    stored = b"".join(p.read_bytes() for p in (backfilled.folder / "mlflow").rglob("*.*"))
    assert not [name for name in targets["name"] if name.encode() in stored]
    assert set(backfilled.states().values()) == {"published"}


def test_a_sent_list_is_frozen_measured_and_rested(backfilled, tmp_path):
    planned = backfilled("plan", "--set", "campaign.control_share=0.4")["campaign"]
    assert MONTH in backfilled("status")["warnings"][0]
    file = backfilled.report(MONTH, "targets.csv")
    targets, controls = read(file)["customer_id"], ids_with(backfilled, MONTH, "control")
    backfilled("sent", MONTH, rewrite(file, lambda frame: frame[:5], tmp_path / "wrong.csv"))
    assert backfilled("sent", MONTH, file)["contacted"] == len(targets)
    assert len(list((backfilled.folder / "state/sent" / MONTH).iterdir())) == 2
    assert "was sent" in backfilled.fails(2, "plan", MONTH)

    before, text = backfilled.scores(MONTH), file.read_bytes()
    rewrite(
        backfilled.folder / "incoming/2025-02.csv",
        lambda frame: frame.drop(index=range(0, 2000, 100)),
    )
    assert backfilled("run", "--month", MONTH)["campaign"] == planned
    after, frozen = backfilled.scores(MONTH), ["churn_probability", "expected_profit", "action"]
    on_list = [*targets, *controls]
    pd.testing.assert_frame_equal(after.loc[on_list, frozen], before.loc[on_list, frozen])
    assert not after["churn_probability"].equals(before["churn_probability"])
    assert file.read_bytes() == text

    offers = {MONTH: keys_of(pa.array(targets))}
    april = write_month(Company(2_000, save_rate=0.6), "2025-04", tmp_path, offers)
    summary = backfilled("run", april)
    assert not ids_with(backfilled, "2025-04", "target", "control") & set(on_list)
    left = read(april).set_index("customer_id")["churned"] == "yes"
    rate = 1 - left[targets].mean() / left[list(controls)].mean()
    entry = backfilled("status")["months"][2]
    assert entry["save_rate"]["estimate"] == pytest.approx(rate)
    assert entry["save_rate"]["low"] < 0.6 < entry["save_rate"]["high"]
    kept = ((~left[targets]) * 490 - 0.5).sum() - (~left[list(controls)]).mean() * 500 * len(
        targets
    )
    assert entry["realised_profit"]["estimate"] == pytest.approx(kept, abs=0.01)
    terms = summary["campaign"]["terms"]
    assert terms["save_rate"]["estimate"] == pytest.approx(
        0.3 + terms["evidence_weight"] * (rate - 0.3), abs=0.02
    )
    assert terms["evidence_weight"] > 0
    (run,) = [each for each in runs_of(backfilled) if each.info.run_name == MONTH]
    assert run.data.metrics["realised_profit"] == pytest.approx(kept, abs=0.01)

    # Had the saved customers counted as stayers, churn would look lower than when left alone.
    others = left[before.index[before["action"] == "none"]]
    share = np.average(
        [*others, *left[list(controls)]], weights=[1] * len(others) + [2.5] * len(controls)
    )
    assert entry["accuracy"]["actual_churn"] == pytest.approx(share, abs=0.002)
    assert summary["evaluation"]["churn_rate"] == pytest.approx(share, abs=0.002)


def test_the_demo_plays_the_loop_and_measures_each_offers_true_save_rate(churn, monkeypatch):
    churn.fails(2, "score")  # Starts Prefect before the demo is imported.
    offers = Offer("discount", 0.5), Offer("call", 0.1)
    monkeypatch.setattr("churn_flows.demo.COMPANY", Company(8_000, start="2026-01", offers=offers))
    monkeypatch.setattr("churn_flows.demo.HISTORY", 2)
    monkeypatch.setattr("churn_flows.demo.CAMPAIGNS", 3)
    churn.folder.mkdir()
    (churn.folder / "churn.toml").write_text("# A real workspace")
    played = churn("demo")
    assert [each["sent"] for each in played["months"]] == [False, True, True, True, False]
    for offer in offers:
        measured = played["offers"][offer.name]["save_rate"]
        assert measured["low"] < offer.save_rate < measured["high"]
    assert sorted(path.name for path in churn.folder.iterdir()) == ["churn-demo", "churn.toml"]


def test_the_list_that_went_out_is_frozen_even_if_it_was_replaced_meanwhile(backfilled, tmp_path):
    file = rewrite(backfilled.report(MONTH, "targets.csv"), lambda f: f, tmp_path / "calls.csv")
    promised = backfilled.summary(MONTH)["campaign"]
    backfilled("plan", "--set", "campaign.max_contacts=20")
    others = backfilled.scores(MONTH).query("decile == 10").index.to_frame()
    others.to_csv(tmp_path / "others.csv", index=False)
    assert "--accept" in backfilled.fails(3, "sent", MONTH, tmp_path / "others.csv")
    assert backfilled("sent", MONTH, file)["plan"] == promised
    assert backfilled("backfill")["built"] == [MONTH]
    assert read(backfilled.report(MONTH, "targets.csv"))["customer_id"].equals(
        read(file)["customer_id"]
    )
