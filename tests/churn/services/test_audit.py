"""Protected attributes and the single-column rule, through a whole month."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from churn.errors import UsageError
from churn.services.local import run_locally
from churn.services.model_cards import card_of
from churn.services.status import current
from churn.services.training import choose_champion
from churn.store.scorings import Scoring
from churn.store.workspace import Workspace

SIZE, MONTH = 3_000, "2026-01"


def customers():
    """The young leave most, then those of one faith. Gender plays no part."""
    random = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "customer_id": [f"c{n}" for n in range(SIZE)],
            "Age": random.integers(18, 80, SIZE),
            "q1": random.choice(["Male", "Female"], SIZE),
            "q2": random.choice(["Catholic", "Muslim"], SIZE),
            "region": random.choice(["<i>north|", "south"], SIZE),
            "calls": random.poisson(2, SIZE),
        }
    )
    risk = 0.04 + 0.5 * (table["Age"] < 30) + 0.15 * (table["q2"] == "Catholic")
    return table.assign(churn=(random.random(SIZE) < risk + 0.02 * table["calls"]).astype(int))


def run(folder, *settings):
    (folder / "incoming").mkdir(exist_ok=True)
    customers().to_csv(folder / "incoming" / f"{MONTH}.csv", index=False)
    return run_locally(Workspace.open(folder, ["campaign.save_rate=0.3", *settings]))


def timeline_of(folder, summary):
    workspace = Workspace.open(folder)
    return workspace, Scoring.load(workspace, summary.scoring).timeline(workspace)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    return folder, run(folder)


def test_religion_is_no_feature_and_the_list_is_audited_by_it_all_the_same(plain):
    folder, summary = plain
    assert "q2" not in summary.model.columns
    assert "protected (religion)" in summary.model.excluded["q2"]
    assert list(summary.fairness) == ["Age", "q1", "q2"]
    listed = pd.read_csv(folder / "reports" / MONTH / "targets.csv")["customer_id"]
    table = customers().assign(listed=lambda each: each["customer_id"].isin(listed))
    for column, group, rows in (
        ("q2", "Muslim", "q2 == 'Muslim'"),
        ("Age", "Under 30", "Age < 30"),
    ):
        found, everyone = summary.fairness[column][group], table.query(rows)
        there = everyone.query("churn == 0")
        assert (found.customers, found.targets) == (len(there), there["listed"].sum())
        assert found.share_targeted == pytest.approx(there["listed"].mean())
        assert found.test.actual.estimate == pytest.approx(everyone["churn"].mean())
    report = (folder / "reports" / MONTH / "report.html").read_text()
    assert "The list fails the four-fifths rule by &#39;Age&#39;" in report


def test_the_cost_of_leaving_age_out_is_what_a_month_without_it_loses(plain, tmp_path):
    with_age, without = plain[1], run(tmp_path, "columns.ignore=Age")
    assert "Age" not in without.model.columns
    lost = with_age.evaluation.profit - without.evaluation.profit
    assert with_age.protected["Age"].cost.estimate == pytest.approx(lost, rel=0.15)
    assert not without.protected["Age"].feature
    sizes = [[group.customers for group in e.fairness["Age"].values()] for e in (with_age, without)]
    assert sizes[0] == sizes[1]


def test_the_rule_is_the_most_telling_column_on_the_same_rows(plain):
    rule, table = plain[1].evaluation.rule, customers()
    assert rule.column == "Age"
    assert rule.auc == pytest.approx(roc_auc_score(table["churn"], table["Age"] < 30), abs=0.03)
    young = table.query("Age < 30")["churn"]
    assert rule.profit == pytest.approx((np.where(young, 0.3 * 450, -50) - 0.5).sum(), rel=0.1)


def test_settings_choose_what_is_audited_and_what_is_kept(tmp_path):
    summary = run(tmp_path, "columns.protected=Region", "columns.keep=q2")
    assert "q2" in summary.model.columns
    assert set(summary.fairness) == {"region"}
    assert "<i>north" not in (tmp_path / "reports" / MONTH / "report.html").read_text()
    card = card_of(*timeline_of(tmp_path, summary), summary.model.build)
    assert "- region: &lt;i&gt;north\\|. Predicted churn" in card
    titles = ["Purpose", "Data", "Limits", "Results by group", "Columns used", "Columns left out"]
    assert all(f"#### {title}\n" in card for title in titles)


def test_a_model_from_before_the_bar_keeps_its_month_and_scores_no_other(tmp_path):
    with patch("churn.training.rows.barred", return_value={}):
        summary = run(tmp_path)
    assert "These risks rest on 'q2'" in summary.warnings[0]
    workspace, timeline = timeline_of(tmp_path, summary)
    assert [each.state for each in current(workspace).months] == ["published"]
    with pytest.raises(UsageError, match="'q2', which is protected"):
        choose_champion(workspace, timeline)


def test_each_group_s_offers_are_those_on_the_list(tmp_path):
    offers = ["offers.gift.max_contacts=100", "offers.call.save_rate=0.2"]
    summary = run(tmp_path, *offers, "columns.protected=q1")
    scores = pd.read_parquet(tmp_path / "scores" / f"month={MONTH}")
    listed = scores.query("action == 'target'")[["customer_id", "offer"]]
    given = listed.merge(customers()).query("q1 == 'Female'")["offer"].value_counts().to_dict()
    assert len(given) == 2
    assert summary.fairness["q1"]["Female"].offers == given
