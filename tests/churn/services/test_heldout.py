"""The test's profits, where leavers are worth far less than the average customer."""

import numpy as np
import pandas as pd
import pytest
from upath import UPath

from churn.services.heldout import valued_holdout
from churn.services.local import run_locally
from churn.store.models import StoredModel
from churn.store.scorings import Scoring
from churn.store.workspace import Workspace

SIZE, MONTHS = 600, ["2026-01", "2026-02", "2026-03"]


def extracts():
    """Those with many calls leave. They spend 100 in January and 200 in February; others 5,000."""
    random, people = np.random.default_rng(0), np.arange(SIZE)
    for number, month in enumerate(MONTHS, 1):
        risky = random.random(SIZE) < 0.3
        columns = {"id": [f"c{n}" for n in people], "owner": [f"p{n // 2}" for n in people]}
        columns |= {"calls": 5 * risky + random.random(SIZE).round(2)}
        leaves = risky & (random.random(SIZE) < 0.8)
        yield month, pd.DataFrame(columns | {"spend": np.where(risky, 100 * number, 5000)}), leaves
        people = np.where(leaves, people + 10_000 * number, people)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small_leavers")
    (folder / "incoming").mkdir()
    for month, table, _ in extracts():
        table.to_csv(folder / "incoming" / f"{month}.csv", index=False)
    settings = ["outcome.source=absence", "columns.id=id", "columns.account=owner"]
    settings += ["columns.value=spend", "campaign.save_rate=0.5"]
    summary = run_locally(Workspace.open(folder, settings), month=MONTHS[-1], accept=True)
    return folder, summary


def test_the_deciles_and_the_verdict_value_leavers_as_they_were_in_the_held_out_month(published):
    folder, summary = published
    leavers = list(extracts())[1][2].sum()
    deciles = pd.read_csv(folder / "reports" / MONTHS[-1] / "deciles.csv")
    assert summary.evaluation.months == ("2026-02",)
    everyone = leavers * 0.5 * (200 - 50) - (SIZE - leavers) * 50 - SIZE * 0.5
    assert deciles["cumulative_profit"].iloc[-1] == pytest.approx(everyone)
    assert deciles["random_profit"].iloc[-1] == pytest.approx(everyone)
    most = leavers * 0.5 * (200 - 50)
    assert 0 < summary.evaluation.profit < most
    assert all(each.profit < most for each in summary.challenger.verdict.standings)
    report = (folder / "reports" / MONTHS[-1] / "report.html").read_text()
    assert "everyone has the average value" not in report


def test_a_later_plan_revalues_the_same_rows_and_a_lost_extract_leaves_no_values(published):
    folder, summary = published
    workspace = Workspace.open(UPath(folder))
    stored = StoredModel(workspace, summary.model.build)
    timeline = Scoring.load(workspace, summary.scoring).timeline(workspace)
    terms = summary.campaign.terms.model_copy(
        update={"value_column": None, "revenue_column": "spend"}
    )
    plan = summary.campaign.model_copy(update={"terms": terms, "lifetime_months": 10})
    rows = valued_holdout(stored, timeline, plan).heldout
    # A saved customer pays once, and then leaves at between their own 80% and everyone's 24%.
    lifetimes = rows.value[rows.left] / (200 * terms.settings.margin)
    assert 1 / 0.8 < lifetimes.min() < lifetimes.max() < 1 / 0.24
    del timeline.extracts["2026-02"]
    assert valued_holdout(stored, timeline, plan).heldout.value is None
