"""Offers through whole months."""

import pandas as pd
import pyarrow.parquet as pq
import pytest
from upath import UPath

from churn.errors import Refusal, UsageError
from churn.months import MonthRange
from churn.services.backtest import backtest_locally
from churn.services.demo import write_next_month
from churn.services.local import run_locally
from churn.services.sending import record_sent
from churn.services.status import current
from churn.simulation.company import Company, Effect, Offer, write_months
from churn.store.workspace import Workspace

FIRST, SECOND = "2025-02", "2025-03"


def test_a_list_with_one_offer_is_evidence_once_there_are_several(tmp_path):
    offer = Offer("default", 0.0, (Effect("payment_method", "Card", 1.0),))
    company = Company(12_000, offers=(offer,))
    write_months(company, 2, tmp_path / "incoming")
    wide = ["campaign.min_contacts=3000", "campaign.control_share=0.5"]
    run_locally(Workspace.open(tmp_path, wide))
    sent = record_sent(Workspace.open(tmp_path), FIRST, None)
    write_next_month(company, Workspace.open(tmp_path), tmp_path / "incoming")
    # The first release stored neither offers nor chances.
    path = tmp_path / "state" / "sent" / FIRST / sent.record
    table = pq.read_table(path)
    added = ("offer", "save_rate", "incentive", "contact_cost", "chance of ")
    pq.write_table(table.select([n for n in table.column_names if not n.startswith(added)]), path)

    offers = ["offers.default.incentive=10% of monthly_revenue", "offers.call.incentive=0"]
    offers += ["campaign.min_contacts=0"]
    offers += ["offers.call.contact_cost=10", "campaign.eligible=region != 'west'"]
    workspace = Workspace.open(tmp_path, [*offers, "columns.ignore=region"])
    default, call = run_locally(workspace).campaign.terms.offers
    assert default.own_rates.split.binning.categories == ("Card",)
    assert call.evidence is None
    extract = pd.read_csv(tmp_path / "incoming" / f"{SECOND}.csv")
    targets = pd.read_csv(tmp_path / "reports" / SECOND / "targets.csv").merge(extract)
    assert "West" not in set(targets["region"])
    given = targets.query("offer == 'default'")
    assert (given["payment_method"] == "Card").mean() > 0.8
    assert given["incentive"].to_numpy() == pytest.approx(0.1 * given["monthly_revenue"])
    scores = pd.read_parquet(tmp_path / "scores" / f"month={SECOND}")
    assert scores["offer"].isna().equals(scores["action"] == "left")
    assert [*current(workspace).offers] == ["default"]

    targets[["customer_id"]].assign(offer="call").to_csv(
        calls := UPath(tmp_path / "calls.csv"), index=False
    )
    with pytest.raises(Refusal, match=f"another in {len(given):,} rows"):
        record_sent(workspace, SECOND, calls)
    record_sent(workspace, SECOND, workspace.reports(SECOND) / "targets.csv")
    ignoring = Workspace.open(tmp_path, [*offers, "columns.ignore=payment_method"])
    assert run_locally(ignoring).campaign.targets == len(targets)


def test_a_backtest_replays_several_offers(tmp_path):
    write_months(Company(3_000), 3, tmp_path / "incoming")
    offers = ["offers.gift.incentive=10% of monthly_revenue", "offers.call.incentive=0"]
    offers += ["offers.call.contact_cost=10", "offers.call.max_contacts=20"]
    (month,) = backtest_locally(Workspace.open(tmp_path, offers), MonthRange.of(FIRST)).months
    assert month.earned == pytest.approx(month.promised, rel=0.5)
    assert month.random < month.earned


def test_a_mistyped_category_stops_the_plan(tmp_path):
    write_months(Company(1_500), 2, tmp_path / "incoming")
    with pytest.raises(UsageError, match="If you mean 'Premium'"):
        run_locally(Workspace.open(tmp_path, ["campaign.eligible=plan != 'Premum'"]))
