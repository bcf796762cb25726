import hashlib
import json
from pathlib import Path

import pandas as pd
import pytest
from mlflow import MlflowClient

from churn.compare.records import Comparison
from churn.compare.words import METRICS
from churn_flows.cli.comparing import _text
from tests.browser import page  # noqa: F401
from tests.churn.compare.customers import AWKWARD, RARE, customers
from tests.commands import Churn


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {
        path: hashlib.sha256(path.read_bytes()).digest()
        for path in files
        if path.relative_to(folder).parts[0] not in ("comparisons", "mlflow")
    }


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """A comparison on two cores, in a workspace that has published a month."""
    folder = tmp_path_factory.mktemp("compared")
    churn, file = Churn(folder / "workspace"), saved(customers(), folder / "my base.csv")
    churn("run", file, "--month", "2026-01", "--set", "campaign.incentive=20")
    before = contents(churn.folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "2")
        found = churn("compare", file, "--models", "lightgbm_tuned,logit,neural_network")
    return churn, file, before, found


def test_methods_are_ranked_by_profit_at_the_workspaces_economics(compared):
    *_, found = compared
    models = {each["name"]: each for each in found["models"]}
    assert set(models) == {"lightgbm_tuned", "logit", "neural_network"}
    profits = [each["profit"] for each in found["models"]]
    assert profits == sorted(profits, reverse=True) and found["economics"]["incentive"] == 20
    assert all(0.75 < each["auc"] < 0.9 and each["accuracy"] > 0.65 for each in models.values())
    assert (found["rows"], found["folds"], found["failed"]) == (600, 10, {})


def test_a_comparison_changes_nothing_that_a_month_rests_on(compared):
    churn, _, before, _ = compared
    assert contents(churn.folder) == before
    assert churn.states() == {"2026-01": "published"}
    written = {path.name for path in (churn.folder / "comparisons" / "my_base").iterdir()}
    assert written == {"report.html", "comparison.json", "logit.py", "neural_network.py"}


def test_mlflow_gets_an_experiment_of_its_own_with_no_customer_in_it(compared):
    churn, _, _, found = compared
    client = MlflowClient(found["mlflow"]["tracking_uri"])
    runs = client.search_runs([client.get_experiment_by_name("churn-compare").experiment_id])
    logged = {run.info.run_name: run.data.metrics.get("auc") for run in runs}
    assert logged == {"my base.csv": None} | {each["name"]: each["auc"] for each in found["models"]}
    assert "report.html" in {each.path for each in client.list_artifacts(found["mlflow"]["run_id"])}
    for path in (churn.folder / "mlflow").rglob("*"):
        stored = path.read_bytes().lower() if path.is_file() else b""
        assert b"id-00" not in stored and RARE.split()[0].lower().encode() not in stored


def test_the_report_stands_alone_and_keeps_users_text_as_text(compared, page):  # noqa: F811
    page.goto(Path(compared[3]["report"]).as_uri())
    assert page.locator("#ranking tbody tr").count() == 3
    assert AWKWARD in page.inner_text("#logit") and not page.locator("#logit b").count()
    assert page.locator("#ranking svg").count() == 2 and page.locator("#dependence svg").count()
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert (page.errors, len(page.requests)) == ([], 1)


def test_one_core_and_a_new_workspace_give_the_same_and_a_rerun_replaces(compared, churn):
    _, file, _, found = compared
    (logit,) = churn("compare", file, "--models", "logit")["models"]
    assert logit["log_loss"] in [each["log_loss"] for each in found["models"]]
    assert {path.name for path in churn.folder.iterdir()} == {"comparisons", "mlflow"}
    shown = churn.call("compare", file, "--models", "LDA, naive-bayes").stdout
    assert all(word in shown for word in ("Profit", "±", "naive_bayes", "best", "report.html"))
    folder = churn.folder / "comparisons" / "my_base"
    assert not (folder / "logit.py").exists()
    assert len(json.loads((folder / "comparison.json").read_text())["models"]) == 2


def test_a_file_of_many_months_keeps_each_customer_on_one_side(churn, tmp_path):
    """Outcomes are random but lasting, so only meeting a customer twice could predict them."""
    base = customers(300).assign(churn=customers(300, seed=1)["churn"])
    months = [
        base.assign(month=f"2026-0{i}", visits=customers(300, seed=i + 1)["calls"])
        for i in range(1, 6)
    ]
    months[-1]["churn"] = ""
    file = saved(pd.concat(months), tmp_path / "history.csv")
    found = churn("compare", file, "--models", "lightgbm,logit", "--set", "columns.month=month")
    assert (found["months"], found["rows"], found["failed"]) == (4, 1200, {})
    assert all(each["auc"] < 0.62 for each in found["models"])


def test_a_workspaces_own_extract_is_compared_with_the_months_before_it(churn, tmp_path):
    """Leavers just drop out, so no single file says who left. March is a broken export."""
    base, incoming = customers(900), churn.folder / "incoming"
    gone = (base.pop("churn") == "yes") & (base.index % 2 == 0)
    incoming.mkdir(parents=True)
    saved(base, incoming / "2026-01.csv")
    saved(base[~gone].assign(spend=base["spend"] + 1), incoming / "2026-02.csv")
    saved(base[:50], incoming / "2026-03.csv")
    before = contents(churn.folder)
    found = churn("compare", incoming / "2026-03.csv", "--models", "lda")
    assert (found["rows"], found["months"], found["snapshot"]) == (900, 1, False)
    assert found["churn_rate"] == pytest.approx(gone.mean()) and found["models"][0]["auc"] > 0.7
    assert "2026-03 is left out" in found["warnings"][0] and contents(churn.folder) == before
    assert "does not say who left" in churn.fails(2, "compare", incoming / "2026-01.csv")


def test_a_narrow_terminal_gets_every_column_and_no_broken_row(compared):
    text = _text(Comparison.model_validate(compared[3]), width=80)
    table = text.partition("± is")[0]
    assert max(map(len, table.splitlines())) <= 80 and table.count("Method") == 2
    assert all(title in table for title, _ in METRICS.values())
    assert "Thresholds, where not 0.5: neural_network" in text


def test_a_label_that_was_filled_in_later_is_compared_too(churn, tmp_path):
    file = saved(customers(), tmp_path / "2026-01.csv")
    found = churn("compare", file, "--models", "lda", "--set", "outcome.source=future_flag")
    assert found["rows"] == 600 and found["models"][0]["auc"] > 0.75


def test_what_cannot_be_compared_gets_one_clear_message_and_leaves_nothing(churn, tmp_path):
    file = saved(customers(), tmp_path / "base.csv")
    assert "Did you mean 'xgboost'" in churn.fails(2, "compare", file, "--models", "xgb")
    assert "There is no file" in churn.fails(2, "compare", tmp_path / "nothing.csv")
    absent = ("--set", "outcome.source=absence")
    assert "does not say who left" in churn.fails(2, "compare", file, *absent)
    few = saved(customers(40), tmp_path / "few.csv")
    assert "at least 20 customers who left" in churn.fails(3, "compare", few)
    assert not churn.folder.exists()
