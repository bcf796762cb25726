import json
import re
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from tests.commands import Churn
from tests.journeys.conftest import champion_of, mlflow_of, read, rewrite, runs_of

MONTH = "2026-01"

# Loaded by every Python process of the run, so that Prefect's server is watched too.
WATCH = """
import os, sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        address = arguments[0] if event == "socket.getaddrinfo" else arguments[1]
        with open(os.environ["CONNECTIONS"], "a") as file:
            print(address[0] if isinstance(address, tuple) else address, file=file)
sys.addaudithook(watch)
open(os.environ["CONNECTIONS"], "a").close()
"""


@pytest.fixture(scope="module")
def telco(public_data, tmp_path_factory):
    """The installed command, on its own servers, from an empty folder."""
    scratch = tmp_path_factory.mktemp("telco")
    (scratch / "sitecustomize.py").write_text(WATCH)
    for name in ("cwd", "home", "tmp"):
        (scratch / name).mkdir()
    churn = Churn(scratch / "a workspace")
    env = {"PREFECT_API_URL": "", "PYTHONPATH": str(scratch), "CONNECTIONS": str(scratch / "to")}
    env |= {"HOME": str(scratch / "home"), "TMPDIR": str(scratch / "tmp")}
    file = public_data / "ibm_telco.csv"
    process = churn.start("run", file, "--month", MONTH, "--json", env=env, cwd=scratch / "cwd")
    out, errors = process.communicate()
    assert process.returncode == 0, errors
    churn.printed, churn.scratch, churn.raw = json.loads(out), scratch, pd.read_csv(file)
    return churn


def test_a_snapshot_is_scored_from_held_out_rows_and_lists_no_leaver(telco):
    summary, scores = telco.printed, telco.scores(MONTH)
    left = telco.raw.set_index("customerID")["Churn"].eq("Yes").loc[scores.index]
    assert summary == telco.summary(MONTH)
    assert (summary["customers"], summary["active"], len(scores)) == (7043, 5174, 7043)
    assert summary["evaluation"]["kind"] == "snapshot"
    assert summary["evaluation"]["auc"] >= 0.845
    risk = scores["churn_probability"]
    assert summary["evaluation"]["auc"] == pytest.approx(roc_auc_score(left, risk), abs=1e-4)
    assert summary["evaluation"]["log_loss"] == pytest.approx(log_loss(left, risk), abs=1e-4)
    assert risk.mean() == pytest.approx(1869 / 7043, abs=0.005)
    assert (scores["action"] == "left").equals(left)
    targets = read(telco.report(MONTH, "targets.csv"))["customer_id"]
    assert len(targets) == summary["campaign"]["targets"] > 0
    assert set(targets) == set(scores.index[scores["action"] == "target"])
    listed = risk[targets]
    promised = (listed * 0.1 * 450 - (1 - listed) * 50 - 0.5).sum()
    assert summary["campaign"]["expected_profit"] == pytest.approx(promised, abs=0.01)


def test_nothing_leaves_the_machine_or_lands_outside_the_workspace(telco):
    assert set((telco.scratch / "to").read_text().split()) <= {"127.0.0.1"}
    folders = [telco.scratch / name for name in ("cwd", "home", "tmp")]
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert [path for path in files if not path.match("matplotlib/fontlist-*.json")] == []


def test_mlflow_has_the_month_and_no_customer_id(telco):
    (run,) = runs_of(telco)
    assert (run.info.run_name, run.info.status) == (MONTH, "FINISHED")
    wanted = "auc log_loss brier accuracy f1 kappa mcc top_decile_lift empc profit trial_log_loss"
    assert set(wanted.split()) <= run.data.metrics.keys()
    assert (
        f"{telco.printed['campaign']['targets']} customers" in run.data.tags["mlflow.note.content"]
    )
    artifacts = {each.path for each in mlflow_of(telco).list_artifacts(run.info.run_id)}
    assert {"report.html", "charts", "model", "trials.json"} <= artifacts
    stored = b"".join(p.read_bytes() for p in (telco.folder / "mlflow").rglob("*") if p.is_file())
    like_ids = {each.decode() for each in re.findall(rb"\d{4}-[A-Z]{5}", stored)}
    assert not like_ids & set(telco.raw["customerID"])


def test_the_registered_model_gives_the_published_scores_from_raw_columns(telco):
    version, model = champion_of(telco)
    raw = telco.raw.sample(frac=1, random_state=0)
    published = telco.scores(MONTH)["churn_probability"][raw["customerID"]]
    assert version == telco.printed["model"]["version"]
    np.testing.assert_allclose(model.predict(raw[raw.columns[::-1]]), published, atol=1e-9)
    np.testing.assert_allclose(model.predict(raw.drop(columns="Churn")), published, atol=1e-9)


def test_the_same_customers_saved_another_way_get_the_same_scores_and_replace_the_month(
    telco, tmp_path
):
    churn = Churn(shutil.copytree(telco.folder, tmp_path / "copy"))
    other = telco.raw.sample(frac=1, random_state=1)[telco.raw.columns[::-1]]
    other["Contract"] = other["Contract"].str.upper()
    other.rename(columns=str.upper).to_csv(tmp_path / "again.csv", sep=";", index=False)
    churn("run", tmp_path / "again.csv", "--month", MONTH)
    fresh = Churn(tmp_path / "fresh")
    fresh("run", tmp_path / "again.csv", "--month", MONTH)
    for each in (churn, fresh):
        columns = ["churn_probability", "decile", "action"]
        pd.testing.assert_frame_equal(each.scores(MONTH)[columns], telco.scores(MONTH)[columns])
    assert len(pd.read_parquet(churn.folder / "scores")) == 7043
    assert len(list((churn.folder / "incoming").iterdir())) == 2
    assert sorted(run.info.run_name for run in runs_of(churn)) == [MONTH, f"{MONTH} (superseded)"]


def test_explain_adds_up_and_answers_what_if(telco):
    scores = telco.scores(MONTH)
    customer = scores["churn_probability"].idxmax()
    found = telco("explain", customer)
    total = found["base"] + sum(found["contributions"].values())
    assert 1 / (1 + np.exp(-total)) == pytest.approx(scores["churn_probability"][customer])
    assert list(found["contributions"])[:3] == list(scores.loc[customer].filter(regex="^reason_"))
    changed = telco("explain", customer, "--what-if", "contract=two year")
    raw = telco.raw[telco.raw["customerID"] == customer].assign(Contract="Two year")
    assert changed["churn_probability"] == pytest.approx(champion_of(telco)[1].predict(raw)[0])
    assert changed["churn_probability"] < changed["before"]["churn_probability"]
    assert "Two year" in telco.fails(2, "explain", customer, "--what-if", "Contract=2 years")
    assert "tenure" in telco.fails(2, "explain", customer, "--what-if", "tenure=long")
    assert "no customer 'nobody'" in telco.fails(2, "explain", "nobody")


def test_shuffled_labels_find_nothing(churn, public_data, tmp_path):
    def shuffle(frame):
        return frame.assign(Churn=np.random.default_rng(0).permutation(frame["Churn"]))

    file = rewrite(public_data / "ibm_telco.csv", shuffle, tmp_path / "shuffled.csv")
    summary, scores = churn("run", file, "--month", MONTH), churn.scores(MONTH)
    assert summary["evaluation"]["auc"] == pytest.approx(0.5, abs=0.03)
    auc = roc_auc_score(scores["action"] == "left", scores["churn_probability"])
    assert auc == pytest.approx(0.5, abs=0.03)
    assert read(churn.report(MONTH, "targets.csv")).empty
    assert "found nothing" in churn.report(MONTH, "report.html").read_text()


def few_leavers(count):
    return lambda frame: frame.assign(Churn=np.where(frame.index < count, "Yes", "No"))


@pytest.mark.parametrize(
    ("change", "arguments", "status", "message"),
    [
        ("missing", [], 2, "no file"),
        ("empty", [], 3, "refused"),
        (lambda frame: frame[:0], [], 3, "refused"),
        (few_leavers(0), [], 3, "0 who left"),
        (few_leavers(5), [], 3, "5 who left"),
        (lambda frame: frame, ["--set", "campaign.budgt=5"], 2, "campaign.budget"),
        (lambda frame: frame, ["--set", "campaign.save_rate=10"], 2, "campaign.save_rate"),
        (lambda frame: frame, ["--month", "January"], 2, "YYYY-MM"),
        (lambda frame: frame, ["--label", "Chrun"], 2, "Churn"),
        (lambda frame: frame.drop(columns="Churn"), [], 2, "--label"),
    ],
)
def test_what_cannot_be_used_gets_one_message_and_changes_nothing(
    churn, public_data, tmp_path, change, arguments, status, message
):
    file = tmp_path / "extract.csv"
    if change == "empty":
        file.touch()
    elif change != "missing":
        rewrite(public_data / "ibm_telco.csv", change, file)
    printed = churn.fails(status, "run", file, *arguments)
    assert message in printed
    assert printed.count("Error:") == 1
    assert not churn.folder.exists()


def test_init_writes_what_it_found_and_never_overwrites(churn, public_data):
    printed = churn.call("init", public_data / "Churn_Modelling.csv").stdout
    assert all(part in printed for part in ("20.4%", "53.2%", "Gender", "Age"))
    columns = tomllib.loads((churn.folder / "churn.toml").read_text())["columns"]
    assert (columns["id"], columns["label"]) == ("CustomerId", "Exited")
    assert [columns["kinds"][name] for name in ("RowNumber", "Surname", "Age", "Geography")] == [
        *("none", "none", "number", "category")
    ]
    assert "already there" in churn.fails(2, "init", public_data / "Churn_Modelling.csv")


@pytest.mark.parametrize(
    ("name", "customers", "least_auc"),
    [
        ("larose_3333.csv", 3333, 0.9),
        ("telecommunications_churn.csv", 3333, 0.9),
        ("Churn_Modelling.csv", 10000, 0.85),
        ("cell2cell_train.csv", 51047, 0.67),
        ("dth_accounts.xlsx", 11260, 0.95),
    ],
)
def test_public_files_run_with_no_settings(churn, public_data, name, customers, least_auc):
    summary = churn("run", public_data / name, "--month", MONTH)
    assert len(churn.scores(MONTH)) == summary["customers"] == customers
    assert summary["evaluation"]["auc"] > least_auc


def test_both_forms_of_a_leaky_file_give_the_same_honest_scores(public_data, tmp_path):
    scores = []
    for name in ("ibm_telco_extended.xlsx", "ibm_telco_extended_semicolons.csv"):
        churn = Churn(tmp_path / name)
        summary = churn("run", public_data / name, "--month", MONTH, "--label", "Churn Label")
        assert 0.845 < summary["evaluation"]["auc"] < 0.875
        assert {"Churn Value", "Churn Score", "Churn Reason"} <= summary["model"]["excluded"].keys()
        scores.append(churn.scores(MONTH))
    pd.testing.assert_frame_equal(*scores)


@pytest.mark.parametrize("arguments", [["--help"], ["status"], ["explain", "7590-VHVEG"]])
def test_quick_commands_load_no_framework(telco, arguments):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "from churn_flows.cli.main import main; main()",
    ]
    where = [] if arguments == ["--help"] else ["--workspace", telco.folder]
    imports = subprocess.run([*command, *arguments, *where], capture_output=True, text=True)
    assert imports.returncode == 0
    loaded = set(re.findall(r"\| +(\w+)$", imports.stderr, re.MULTILINE))
    assert "typer" in loaded
    assert not loaded & {"prefect", "mlflow", "great_expectations", "lightgbm", "sklearn"}
