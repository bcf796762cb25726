"""A sent list's result, after `outcome.horizon` has changed."""

import pandas as pd
import pytest

from churn.services.local import run_locally
from churn.services.sending import record_sent
from churn.services.status import current
from churn.simulation.company import Company, write_months
from churn.store.workspace import Workspace

SENT, NEXT = "2025-03", "2025-04"


def campaign(folder, source):
    """Sends a list at a horizon of one month, and gives the workspace at any horizon."""
    write_months(Company(customers=1_500, source=source), 6, folder / "incoming")

    def at(horizon):
        settings = [f"outcome.source={source}", f"outcome.horizon={horizon}"]
        return Workspace.open(folder, [*settings, "campaign.min_contacts=300"])

    run_locally(at(1), month=SENT)
    record_sent(at(1), SENT, None)
    return at


def effect_in(summary):
    return next(entry.effect for entry in summary.ledger if entry.month == SENT)


def test_a_list_is_first_measured_over_its_own_horizon_after_the_setting_has_changed(tmp_path):
    at = campaign(tmp_path, "absence")
    targets = pd.read_csv(tmp_path / "reports" / SENT / "targets.csv", dtype=str)["customer_id"]
    stayed = pd.read_csv(tmp_path / "incoming" / f"{NEXT}.csv", dtype=str)["customer_id"]
    effect = effect_in(run_locally(at(2), month="2025-06"))
    assert effect.target_churn == pytest.approx(1 - targets.isin(stayed).mean())
    assert current(at(2)).pooled == effect


def test_a_list_keeps_its_result_where_the_labels_now_cover_another_horizon(tmp_path):
    at = campaign(tmp_path, "future_flag")
    before = effect_in(run_locally(at(1), month=NEXT))
    assert before is not None
    file = tmp_path / "incoming" / f"{SENT}.csv"
    table, label = pd.read_csv(file, dtype=str), at(1).settings.columns.label
    left = table[label].value_counts().idxmin()
    table.loc[::25, label] = left
    table.to_csv(file, index=False)
    after = effect_in(run_locally(at(2), month="2025-06", accept=True))
    # The profit's range also holds the doubt about value, which follow-up changes.
    assert after.model_copy(update={"profit": before.profit}) == before
    assert after.profit.estimate == before.profit.estimate
