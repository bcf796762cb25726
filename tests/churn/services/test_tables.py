"""Workspaces of raw tables, from the file to the published month."""

import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest
from upath import UPath

from churn.buckets import EVERYONE
from churn.data.outcomes.sources import LEAVER, STAYER, knows, outcomes
from churn.data.reading.schema import ID
from churn.errors import Refusal, UsageError
from churn.months import MonthRange
from churn.services.backfill import preview
from churn.services.catalogs import has_arrived, reading
from churn.services.history import accepted_extracts, reviews, timeline_of
from churn.services.init import initialise
from churn.services.local import run_locally
from churn.services.status import current
from churn.simulation.company import Company, write_months
from churn.simulation.tables import FILLED_LATER, write_orders, write_tables
from churn.store.workspace import Workspace
from tests.churn.data.tables.made_up import subscriptions, written

QUICK = ["training.window_months=4"]


def run(folder, file=None, month=None, accept=False, settings=()):
    return run_locally(Workspace.open(folder, settings), file and UPath(file), month, accept)


def scores(folder, month):
    found = pd.read_parquet(folder / "scores" / f"month={month}")
    return found.set_index("customer_id").sort_index()


def states(folder):
    return {each.month: each.state for each in current(Workspace.open(folder)).months}


def outcomes_of(folder, month, seen_from):
    with reading(Workspace.open(folder)) as catalog:
        timeline = timeline_of(catalog, seen_from, accepted_extracts(reviews(catalog, seen_from)))
        ids = timeline.extracts[month].read([ID])[ID].to_pylist()
        found = pd.Series(outcomes(timeline, month, EVERYONE)[1], ids)
        return found if knows(timeline, month) else None


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Orders from 2023-01 to 2024-06."""
    file = write_orders(tmp_path_factory.mktemp("log") / "orders.parquet", 1_500, 14, months=18)
    return pd.read_parquet(file).astype({"date": "datetime64[s]"})


@pytest.fixture(scope="module")
def published(log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    file = written(folder / "in", orders=log[log["date"] < "2024-05"]) / "orders.csv"
    run(folder / "workspace", file, settings=[*QUICK, "outcome.horizon=2"])
    return folder / "workspace"


@pytest.fixture
def shop(published, tmp_path):
    """A workspace that has published 2024-04."""
    return shutil.copytree(published, tmp_path / "shop")


def may(log):
    return log[log["date"].between("2024-05-01", "2024-05-31")]


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    folder = tmp_path_factory.mktemp("company")
    write_tables(Company(3_000, source="absence"), 8, folder / "in")
    return folder, run(folder / "workspace", folder / "in", "2025-06")


def test_the_simulated_companys_tables_give_a_forecast_without_the_planted_columns(company):
    _, summary = company
    planted = set().union(*FILLED_LATER.values())
    assert summary.evaluation.kind == "out_of_time"
    assert not [each for each in summary.model.columns if any(name in each for name in planted)]
    assert {"plan", "contract", "region", "payment_method"} <= set(summary.model.columns)


@pytest.mark.parametrize("seed", [None, 1])
def test_deleting_or_changing_what_is_dated_later_changes_no_score(company, tmp_path, seed):
    folder, random, end = company[0], np.random.default_rng(seed or 0), "2025-06-30"
    tables = {file.stem: pd.read_csv(file, dtype=str) for file in (folder / "in").iterdir()}
    for name, rows in tables.items():
        for column in FILLED_LATER.get(name, ()):
            rows[column] = random.permutation(rows[column])
        dated = "start_date" if name == "subscriptions" else f"{name}_date"
        later = rows[dated] > end if dated in rows else np.zeros(len(rows), bool)
        if name == "subscriptions":
            ending = rows["end_date"].between("2025-07", "2026") & (random.random(len(rows)) < 0.8)
            rows.loc[ending | (rows["end_date"] > end) & (seed is None), "end_date"] = "9999-12-31"
        for column in rows.columns.difference([dated, "end_date", "subscription_id"]):
            rows.loc[later, column] = random.permutation(rows.loc[later, column])
        tables[name] = rows[~later | (random.random(len(rows)) < (0.8 if seed else 0))]
    written(tmp_path / "tables", **tables)
    shutil.copy(folder / "workspace" / "churn.toml", tmp_path)
    run(tmp_path, None, "2025-06", settings=[f"tables.{n}.complete_through={end}" for n in tables])
    pd.testing.assert_frame_equal(
        scores(tmp_path, "2025-06"), scores(folder / "workspace", "2025-06"), check_exact=True
    )


def test_later_orders_change_no_score_of_a_shop(published, log, tmp_path):
    later = log[log["date"] >= "2024-05"].assign(amount=lambda rows: rows["amount"] * 3)
    written(tmp_path / "tables", orders=pd.concat([later.iloc[::2], log[log["date"] < "2024-05"]]))
    shutil.copy(published / "churn.toml", tmp_path)
    run(tmp_path, None, "2024-04")
    pd.testing.assert_frame_equal(
        scores(tmp_path, "2024-04"), scores(published, "2024-04"), check_exact=True
    )


def test_a_short_gap_over_a_months_end_is_no_leaving_and_is_known_a_month_later(tmp_path):
    rows = subscriptions(600)
    rows.loc[600] = ["back", pd.Timestamp("2024-01-05"), pd.Timestamp("2025-03-30"), 10.0]
    rows.loc[601] = ["back", pd.Timestamp("2025-04-02"), pd.NaT, 20.0]
    rows.loc[602] = ["gone", pd.Timestamp("2024-01-05"), pd.Timestamp("2025-03-30"), 10.0]
    file = written(tmp_path / "in", subscriptions=rows) / "subscriptions.csv"
    initialise(Workspace.open(tmp_path, ["outcome.grace_days=7", "outcome.horizon=1"]), UPath(file))
    assert outcomes_of(tmp_path, "2025-02", seen_from="2025-03") is None
    known = outcomes_of(tmp_path, "2025-02", seen_from="2025-04")
    assert (known["back"], known["gone"]) == (STAYER, LEAVER)


def test_policies_in_force_are_no_leavers_and_nothing_from_the_exit_is_a_feature(
    public_data, tmp_path
):
    file = public_data / "tables" / "savings_policies.parquet"
    summary, policies = run(tmp_path, file, settings=QUICK), pd.read_parquet(file)
    assert (summary.month, summary.evaluation.kind) == ("2007-12", "out_of_time")
    assert not [each for each in summary.model.columns if "relvar" in each or "lapse" in each]
    in_force = policies[policies["lapse.reason"] == "In force"]
    assert set(scores(tmp_path, "2007-12").index) >= set(in_force["policy.ID"].astype(str))
    assert outcomes_of(tmp_path, "2007-12", seen_from="2008-01") is None


def test_a_december_that_is_cut_short_is_neither_built_nor_a_month_without_purchases(
    public_data, tmp_path
):
    file = public_data / "tables" / "giftware_invoices.parquet"
    summary = run(tmp_path, file, settings=["outcome.horizon=3", "training.window_months=12"])
    assert (summary.month, summary.evaluation.months) == ("2011-11", ("2011-08",))
    assert set(states(tmp_path).values()) <= {"published", "pending", "skipped"}
    assert "2010-12" in states(tmp_path) and "2011-12" not in states(tmp_path)
    assert outcomes_of(tmp_path, "2011-09", seen_from="2011-12") is None
    with pytest.raises(Refusal, match="none after 2011-12-09"):
        run(tmp_path, None, "2011-12")


def test_the_report_repeats_the_definition_and_revenue_gives_the_value(published, log):
    report = (published / "reports" / "2024-04" / "report.html").read_text()
    assert "A customer has left after no orders for 2 months" in report
    extract = pd.read_parquet(published / "extracts" / "2024-04.parquet").set_index("customer_id")
    year = log[log["date"].between("2023-05-01", "2024-04-30")]
    old = log.loc[log["date"] < "2023-05", "customer_id"].astype(str)
    spend = year.groupby(year["customer_id"].astype(str))["amount"].sum() / 12
    revenue = extract.loc[extract.index.isin(old), "monthly revenue"]
    assert revenue.to_numpy() == pytest.approx(spend[revenue.index].to_numpy(), abs=1e-3)


@pytest.mark.parametrize("delivery", ["given", "dropped", "replaced"])
def test_the_next_export_adds_a_month_and_leaves_the_old_ones_alone(shop, log, tmp_path, delivery):
    written_at = {file: file.stat().st_mtime_ns for file in (shop / "extracts").iterdir()}
    assert not has_arrived(Workspace.open(shop), "2024-05")
    file = None
    if delivery == "given":
        file = written(tmp_path / "in", export=log[log["date"] < "2024-06"]) / "export.csv"
    elif delivery == "dropped":
        written(shop / "tables", **{"orders_2024-05": may(log)})
    else:
        written(shop / "tables", orders=log[log["date"] < "2024-06"])
    if not file:
        assert has_arrived(Workspace.open(shop), "2024-05")
        wanted = MonthRange("2024-04", None)
        assert preview(Workspace.open(shop), wanted, False).would_build == ("2024-05",)
    assert run(shop, file).month == "2024-05"
    assert (states(shop)["2024-04"], states(shop)["2024-05"]) == ("published", "published")
    assert {file: file.stat().st_mtime_ns for file in written_at} == written_at


def test_an_edited_table_makes_the_months_since_the_edit_stale(shop):
    rows = pd.read_csv(shop / "tables" / "orders.csv")
    rows.loc[rows["date"] >= "2024-04-20", "amount"] += 1
    written(shop / "tables", orders=rows)
    assert states(shop)["2024-04"] == "stale"


def test_a_table_that_is_replaced_by_a_shorter_one_is_refused(shop, log):
    written(shop / "tables", orders=log[log["date"] < "2024-04-10"])
    with pytest.raises(Refusal, match="none after 2024-04-09"):
        run(shop)


@pytest.mark.parametrize("since", ["2023-01", "2024-05"])
def test_an_export_in_cents_is_refused_and_not_taken_in(shop, log, tmp_path, since):
    rows = log[log["date"].between(since, "2024-05-31")]
    file = written(tmp_path / "in", orders=rows.assign(amount=rows["amount"] * 100)) / "orders.csv"
    with pytest.raises(Refusal, match="same unit"):
        run(shop, file)
    assert [each.name for each in (shop / "tables").iterdir()] == ["orders.csv"]


def test_a_refused_delivery_shows_in_the_status_until_it_is_accepted(shop, log):
    written(shop / "tables", orders_v2=may(log).assign(amount=5_000.0))
    assert "orders_v2.csv is refused" in current(Workspace.open(shop)).warnings[-1]
    assert states(shop)["2024-04"] == "published"
    assert run(shop, accept=True).month == "2024-05"
    assert states(shop)["2024-05"] == "published"


def test_a_hole_is_refused_and_accepted_once_for_every_month_that_it_hides(shop, log):
    rows = log[log["date"].between("2024-05-01", "2024-05-03") | (log["date"] > "2024-05-29")]
    written(shop / "tables", orders_v2=rows)
    with pytest.raises(Refusal, match="none from 2024-05-04"):
        run(shop)
    assert states(shop)["2024-05"] == "refused"
    assert not [each for each in run(shop, accept=True).warnings if "refused" in each]
    assert "refused" not in states(shop).values()


def test_a_file_that_is_of_no_known_table_is_asked_about(shop, tmp_path):
    file = written(tmp_path / "in", other=subscriptions(50)) / "other.csv"
    with pytest.raises(UsageError, match="neither the name nor the columns of orders"):
        run(shop, file)


def test_findings_are_added_to_a_churn_toml_that_is_already_there(log, tmp_path):
    (tmp_path / "churn.toml").write_text("# Ours\n[training]\nwindow_months = 3\n")
    file = written(tmp_path / "in", orders=log.rename(columns={"customer_id": "who"}))
    run(tmp_path, file / "orders.csv", settings=["columns.id=who", "outcome.horizon=1"])
    text = (tmp_path / "churn.toml").read_text()
    stored = tomllib.loads(text)
    assert text.startswith("# Ours") and stored["training"]["window_months"] == 3
    assert (stored["tables"]["orders"]["id"], stored["outcome"]["source"]) == ("who", "inactivity")
    assert states(tmp_path)["2024-06"] == "published"


def test_the_list_follows_the_newest_opt_outs_in_a_table(published, log, tmp_path):
    people = pd.DataFrame({"customer_id": log["customer_id"].unique(), "do_not_contact": "no"})
    people["phone"] = "+44 20 7946 " + people["customer_id"].astype(str).str.zfill(4)
    written(tmp_path / "tables", orders=log, customers=people)
    settings = [*QUICK, "outcome.horizon=1", "campaign.min_contacts=50", "columns.carry=phone"]
    month = run(tmp_path, settings=settings).month
    first = pd.read_csv(tmp_path / "reports" / month / "targets.csv")
    people.loc[people["customer_id"].isin(first["customer_id"]), "do_not_contact"] = "yes"
    written(tmp_path / "tables", customers_v2=people)
    run(tmp_path)
    second = pd.read_csv(tmp_path / "reports" / month / "targets.csv")
    assert len(second) >= 50 and second["phone"].notna().all()
    assert not set(first["customer_id"]) & set(second["customer_id"])


def test_an_opt_out_under_the_tables_own_id_bars_the_whole_account(tmp_path):
    rows = subscriptions(3_000).rename(columns={"customer_id": "ref"})
    rows["family"] = "F" + (rows.index // 3).astype(str)
    written(tmp_path / "tables", subscriptions=rows)
    asked = rows.loc[rows["end_date"].isna(), ["price", "ref"]].iloc[:200:5]
    written(tmp_path, do_not_contact=asked)
    month = run(tmp_path, settings=[*QUICK, "columns.id=ref", "columns.account=family"]).month
    found = scores(tmp_path, month)
    family = rows.set_index("ref")["family"]
    barred = family[found.index].isin(family[asked["ref"]])
    assert barred.sum() > len(asked)
    assert ((found["action"] == "suppressed") == barred).all()


def test_events_add_columns_to_ordinary_extracts(tmp_path):
    simulated = Company(3_000, source="absence")
    write_months(simulated, 5, tmp_path / "incoming", "parquet")
    tickets = pd.read_csv(write_tables(simulated, 5, tmp_path / "raw")["tickets"])
    written(tmp_path / "tables", tickets=tickets[tickets["tickets_date"] < "2025-05-10"])
    summary = run(tmp_path, None, "2025-04")
    assert "tickets in the last 3 months" in summary.model.columns
    with reading(Workspace.open(tmp_path)) as catalog:
        joined = catalog.extract("2025-04").read(["tickets in the last month", "support_calls"])
    assert joined["tickets in the last month"].to_pylist() == joined["support_calls"].to_pylist()
    with pytest.raises(Refusal, match="rows of tickets up to the end of 2025-05"):
        run(tmp_path)
    written(tmp_path / "tables", tickets_v2=tickets)
    assert run(tmp_path).month == "2025-05"
    assert states(tmp_path)["2025-04"] == "published"


def test_status_of_unchanged_tables_loads_no_slow_library(published):
    script = (
        "import sys; from churn.services.status import current;"
        "from churn.store.workspace import Workspace; current(Workspace.open(sys.argv[1]));"
        "print(*{'duckdb', 'sklearn', 'prefect'} & sys.modules.keys())"
    )
    assert not subprocess.check_output([sys.executable, "-c", script, published]).strip()
