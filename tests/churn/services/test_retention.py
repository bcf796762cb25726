"""`retention.months` keeps customers' rows no longer than it says, and keeps all else."""

import numpy as np
import pandas as pd
import pytest
from upath import UPath

from churn.errors import UsageError
from churn.months import shift
from churn.services import retention
from churn.services.catalogs import reading
from churn.services.explain import explain
from churn.services.forgetting import Request, forget
from churn.services.local import run_locally
from churn.services.planning import reopen_month
from churn.services.retention_limit import first_to_keep, require_long_enough
from churn.services.setup import set_up
from churn.services.status import current
from churn.services.validation import Validator
from churn.simulation.company import Company, write_months
from churn.simulation.tables import write_orders, write_tables
from churn.store.intake import Acceptance, update_intake
from churn.store.workspace import Workspace
from tests.churn.data.tables.made_up import written
from tests.journeys.conftest import read
from tests.traces import files_in, stored_rows, traces

SHORT = "training.window_months=2", "training.history_months=1", "campaign.cooldown_months=1"


def run(folder, *settings, file=None, month=None, training=True):
    file = file and UPath(file)
    summary = run_locally(Workspace.open(folder, settings), file, month, training=training)
    retention.prune(Workspace.open(folder))
    return summary


def assert_newest_stands(folder, month):
    """It is neither stale nor sealed, and can be planned again. No other month is stale."""
    workspace = Workspace.open(folder)
    months = current(workspace).months
    assert "stale" not in {each.state for each in months}
    assert [(m.state, m.sealed) for m in months if m.month == month] == [("published", False)]
    with reading(workspace) as catalog:
        reopen_month(Validator(set_up(workspace), catalog), month)


@pytest.mark.parametrize(
    ("settings", "least", "why"),
    [
        ((), 1 + 12 + 3, "training"),
        (("outcome.horizon=6", "training.window_months=2"), 6 + 2 + 5, "training"),
        ((*SHORT, "campaign.cooldown_months=9"), 10, "cooldown"),
    ],
)
def test_a_limit_that_is_too_short_is_refused_with_the_least(tmp_path, settings, least, why):
    require_long_enough(Workspace.open(tmp_path, [*settings, f"retention.months={least}"]))
    with pytest.raises(UsageError, match=f"{why}.* The least that would do is {least}\\."):
        require_long_enough(Workspace.open(tmp_path, [*settings, f"retention.months={least - 1}"]))


def test_a_file_with_a_mistyped_year_does_not_take_the_others_with_it(tmp_path):
    workspace = Workspace.open(tmp_path, ["retention.months=4"])
    parsed = {"parsed": {"folder": "", "part": ""}, "changes": {}}
    passed = Acceptance(**parsed, content="", schema_digest="", context="")
    for month in ("2021-01", "2021-02", "2021-03", "2021-04", "2024-05"):
        update_intake(workspace, month, passed=passed)
    assert first_to_keep(workspace) == "2021-02"


def test_files_of_all_months_so_far_are_cut_and_a_killed_pruning_is_finished(tmp_path, monkeypatch):
    files = write_months(Company(1_000, source="cancellations"), 6, tmp_path / "made" / "extracts")
    folder, settings = tmp_path / "workspace", (*SHORT, "retention.months=5")
    (folder / "cancellations").mkdir(parents=True)

    def deliver(count):
        rows = pd.concat(read(file).assign(month=file.stem) for file in files[:count])
        rows.to_csv(tmp_path / "all.csv", index=False)
        left = [read(tmp_path / "made" / "cancellations" / file.name) for file in files[:count]]
        pd.concat(left).to_csv(folder / "cancellations" / files[count - 1].name, index=False)
        return tmp_path / "all.csv"

    run(folder, *settings, file=deliver(5))
    monkeypatch.setattr(retention, "restore", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(folder, file=deliver(6))
    monkeypatch.undo()
    assert retention.prune(Workspace.open(folder))
    assert_newest_stands(folder, "2025-06")
    assert not current(Workspace.open(folder)).months[-2].sealed
    kept = {each for file in files[1:] for each in read(file)["customer_id"]}
    assert traces(folder, *({*read(files[0])["customer_id"]} - kept)) == []
    newest = read(max((folder / "incoming").iterdir()))
    assert len(newest) == sum(len(read(file)) for file in files[1:])
    assert not retention.prune(Workspace.open(folder))


@pytest.mark.parametrize("repeats", [True, False])
def test_a_log_of_orders_stops_growing(tmp_path, repeats):
    log = pd.read_parquet(write_orders(tmp_path / "orders.parquet", 1_000, 14, months=20))
    log["date"], folder = log["date"].astype("datetime64[s]"), tmp_path / "workspace"
    settings = "training.window_months=4", "outcome.horizon=2", "retention.months=13"
    for month in ("2024-05", "2024-06", "2024-07"):
        first = month == "2024-05"
        since = "2000-01" if first or repeats else month
        export = log[(log["date"] >= since) & (log["date"] < shift(month, 1))]
        export.to_csv(file := tmp_path / "orders.csv", index=False)
        run(folder, *settings * first, file=file, training=first)
        assert_newest_stands(folder, month)
        wanted = log[(log["date"] >= shift(month, -12)) & (log["date"] < shift(month, 1))]
        kept = pd.concat(map(read, (folder / "tables").iterdir()))
        assert sorted(kept["date"]) == sorted(wanted["date"].astype(str))


def test_a_customer_can_be_erased_after_joined_months_were_pruned(tmp_path):
    files = write_months(Company(600), 14, tmp_path / "made")
    rows = pd.concat(read(file).assign(month=file.stem) for file in files)
    random, days = np.random.default_rng(0), pd.date_range("2024-06-01", "2026-02-28")
    visits = {"customer_id": random.choice(rows["customer_id"], 6_000)}
    folder = tmp_path / "workspace"
    written(folder / "incoming", all=rows)
    written(folder / "tables", visits=pd.DataFrame(visits | {"date": random.choice(days, 6_000)}))
    run(folder, "training.window_months=4", "retention.months=13")
    assert read(folder / "tables" / "visits.csv")["date"].min() == "2025-02-01"
    customer = rows["customer_id"].iloc[-1]
    assert forget(Workspace.open(folder), Request([customer])).complete
    assert traces(folder, customer) == []
    assert_newest_stands(folder, "2026-02")


def test_customers_who_left_long_ago_go_from_every_table(tmp_path):
    folder, exports = tmp_path / "workspace", tmp_path / "exports"
    tables = write_tables(Company(1_000, source="absence"), 16, exports)
    month = run(folder, "training.window_months=3", "retention.months=13", file=exports).month
    assert_newest_stands(folder, month)
    rows = read(tables["subscriptions"])
    last = rows["end_date"].replace("", "9999").groupby(rows["customer_id"]).max()
    gone, first = last.index[last < shift(month, -13)], shift(month, -12)
    assert len(gone) > 20
    assert traces(folder, *gone) == []
    kept = read(folder / "tables" / tables["subscriptions"].name)
    assert {*kept["customer_id"]} == {*last.index[last >= first]}


def test_months_are_sealed_with_their_results_and_the_rows_stop_growing(churn, tmp_path):
    files = write_months(Company(1_200), 7, tmp_path / "made")
    terms = "campaign.incentive=10", "campaign.save_rate=0.3", "campaign.control_share=0.3"
    publish = "publish.url=sqlite:///crm.db", "publish.table=scores"
    settings = [word for each in (*SHORT, *terms, *publish) for word in ("--set", each)]
    churn("run", files[0], *settings, "--set", "retention.months=4")
    churn("run", files[1])
    churn("sent", "2025-02")
    churn("score", files[2])
    measured = churn("status")
    assert "is 4." in churn.fails(2, "backfill", "--set", "retention.months=3")
    sizes, pooled = [], []
    for file in files[3:]:
        churn("score", file)
        sizes.append(stored_rows(churn.folder))
        pooled.append(churn("status")["pooled"])
    assert sizes[-1] <= 1.02 * sizes[-2] <= 1.02**2 * sizes[0]

    status = churn("status")
    assert [(m["state"], m["sealed"]) for m in status["months"]] == [
        *[("published", True)] * 6,
        ("published", False),
    ]
    assert status["pooled"]["save_rate"] == measured["pooled"]["save_rate"]
    assert pooled[-1] == pooled[-2]  # The list was followed for as long as it was kept.
    assert status["months"][1]["accuracy"] == measured["months"][1]["accuracy"]
    kept = {each for file in files[3:] for each in read(file)["customer_id"]}
    assert traces(churn.folder, *({*read(files[1])["customer_id"]} - kept)) == []
    assert sorted(files_in(churn.folder / "incoming")) == [file.name for file in files[3:]]
    assert churn.report("2025-02", "report.html").exists()
    assert churn("backfill")["built"] == []
    assert "retention.months" in churn.fails(2, "run", files[0])
    with pytest.raises(UsageError, match="has pruned"):
        explain(Workspace.open(churn.folder), min(kept), "2025-02", ())
