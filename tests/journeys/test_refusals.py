"""What the command does about a refusal. Each check has its own test beside its module."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from churn.simulation.company import Company, write_months
from tests.commands import Churn
from tests.journeys.conftest import published_files, read, rewrite, runs_of


def in_cents(frame):
    return frame.assign(monthly_revenue=(pd.to_numeric(frame["monthly_revenue"]) * 100).round())


def recoded(frame):
    return frame.assign(contract="code " + frame["contract"].str[::-1])


def conflicting(frame):
    return pd.concat([frame, frame[:1].assign(monthly_revenue="1")])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda frame: frame[:0], "row"),
        (lambda frame: frame[:300], "a third"),
        (lambda frame: frame.drop(columns="plan"), "plan"),
        (lambda frame: frame.assign(plan=""), "plan"),
        (lambda frame: frame.assign(churned=np.where(frame.index % 2, "yes", "no")), "churned"),
        (lambda frame: frame.assign(churned=frame["churned"].replace("yes", "paused")), "paused"),
        (in_cents, "monthly_revenue"),
        (recoded, "contract"),
        (conflicting, "line"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(backfilled, months, tmp_path, change, named):
    before = published_files(backfilled)
    file = rewrite(months["2025-04"], change, tmp_path / "april 2025.csv")
    message = backfilled.fails(3, "run", file)
    assert named in message and file.name in message
    assert named in (backfilled.folder / "validation/2025-04.html").read_text()
    assert published_files(backfilled) == before
    status = backfilled("status")
    assert status["champion"] == "3"
    assert [each["state"] for each in status["months"]] == ["published"] * 3 + ["refused"]
    newest = runs_of(backfilled)[0]
    assert (newest.info.run_name, newest.info.status) == ("2025-04 (refused)", "FAILED")


def test_last_months_file_again_and_two_files_for_a_month_are_refused(backfilled, months):
    assert "2025-03" in backfilled.fails(3, "run", months["2025-03"], "--month", "2025-04")
    for name in ("2025-04.csv", "export 2025-04.csv"):
        shutil.copy(months["2025-04"], backfilled.folder / "incoming" / name)
    assert "2025-04.csv and export 2025-04.csv" in backfilled.fails(3, "run")
    backfilled("run", backfilled.folder / "incoming" / "export 2025-04.csv")
    assert backfilled.states()["2025-04"] == "published"


def test_an_accepted_change_is_recorded_and_earlier_months_are_restated(
    backfilled, months, tmp_path
):
    plain = Churn(shutil.copytree(backfilled.folder, tmp_path / "plain"))
    plain("run", months["2025-04"])
    file = rewrite(months["2025-04"], lambda f: recoded(in_cents(f)), tmp_path / "2025-04.csv")
    assert "churn run" in backfilled.fails(2, "score", file, "--accept")
    summary = backfilled("run", file, "--accept")
    assert sum("Accepted" in note for note in summary["data"]["notes"]) == 2
    risks = [each.scores("2025-04")["churn_probability"] for each in (backfilled, plain)]
    assert np.corrcoef(*risks)[0, 1] > 0.97
    assert risks[0].mean() == pytest.approx(risks[1].mean(), rel=0.05)
    assert set(backfilled.states().values()) == {"published"}


def test_a_renamed_label_stops_scoring_until_it_is_carried_over(backfilled, months, tmp_path):
    names = {"churned": "gone", "monthly_revenue": "fee"}
    file = rewrite(months["2025-04"], lambda f: f.rename(columns=names), tmp_path / "2025-04.csv")
    assert "'gone'" in backfilled.fails(3, "score", file)
    backfilled("score", file, "--accept")
    scores = backfilled.scores("2025-04")
    leavers = read(file).query("gone == 'yes'")["customer_id"]
    assert set(scores.index[scores["action"] == "left"]) == set(leavers)
    assert set(backfilled.states().values()) == {"published"}


def test_a_refused_correction_leaves_the_earlier_extract_in_force(backfilled):
    rewrite(backfilled.folder / "incoming/2025-02.csv", lambda frame: frame[:100])
    printed = backfilled("backfill", status=3)
    assert [each["state"] for each in printed["months"]] == ["published", "refused", "published"]
    runs = len(runs_of(backfilled))
    assert "2025-02" in backfilled.fails(3, "backfill")
    assert len(runs_of(backfilled)) == runs


def test_half_a_file_does_not_become_a_wave_of_leavers(churn, months):
    (churn.folder / "incoming").mkdir(parents=True)
    for month, file in list(months.items())[:4]:
        staying = read(file).query("churned == 'no'").drop(columns="churned")
        staying = staying[::2] if month == "2025-03" else staying
        staying.to_csv(churn.folder / "incoming" / file.name, index=False)
    printed = churn("backfill", status=3)
    states = [each["state"] for each in printed["months"]]
    assert states == ["skipped", "published", "refused", "published"]
    assert "2025-03" in churn.summary("2025-04")["warnings"][0]
    assert churn.scores("2025-04")["churn_probability"].mean() < 0.06


def test_an_engineers_expectations_stop_the_extract_and_the_scores(backfilled, months):
    def expect(suite, column, most):
        path = backfilled.folder / "expectations" / f"{suite}.json"
        original = path.read_text()
        document = json.loads(original)
        kwargs = {"column": column, "max_value": most}
        added = {"type": "expect_column_values_to_be_between", "kwargs": kwargs}
        path.write_text(json.dumps(document | {"expectations": [*document["expectations"], added]}))
        assert column in backfilled.fails(3, "run", months["2025-04"])
        assert not backfilled.report("2025-04", "summary.json").exists()
        assert backfilled("status")["champion"] == "3"
        path.write_text(original)

    expect("extract", "monthly_revenue", 1)
    expect("scores", "churn_probability", 0.01)


def test_a_label_filled_in_for_leavers_alone_is_refused(backfilled, months, tmp_path):
    def blank(frame):
        return frame.assign(churned=frame["churned"].replace("no", ""))

    file = rewrite(months["2025-04"], blank, tmp_path / "2025-04.csv")
    assert "churned" in backfilled.fails(3, "run", file)


def test_status_trusts_no_file_that_has_not_been_checked(backfilled):
    def invert(frame):
        return frame.assign(churned=frame["churned"].map({"yes": "no", "no": "yes"}))

    before = backfilled("status")["months"][1]["accuracy"]
    rewrite(backfilled.folder / "incoming/2025-03.csv", invert)
    assert backfilled("status")["months"][1]["accuracy"] == before is not None


def test_cancellations_that_are_cut_or_late_never_read_as_customers_who_stayed(churn):
    write_months(Company(2_000, source="cancellations"), 5, churn.folder / "incoming")
    rewrite(churn.folder / "cancellations/2025-04.csv", lambda frame: frame[:3])
    (churn.folder / "cancellations/2025-05.csv").unlink()
    assert "cancellations in 2025-04" in churn.fails(3, "run", "--month", "2025-04")
    assert churn.states()["2025-04"] == "refused"
    summary = churn("run")
    assert summary["evaluation"]["months"] == ["2025-02"]
    assert sum("2025-05 have not arrived" in each for each in summary["warnings"]) == 1
    assert churn("run", "--month", "2025-04", "--accept")["evaluation"]["months"][-1] == "2025-03"
    assert churn.states()["2025-05"] == "stale"


def test_a_future_flag_is_judged_when_it_falls_due(churn):
    files = write_months(Company(2_000, source="future_flag"), 4, churn.folder / "incoming")
    label = read(files[0]).columns[-1]
    rewrite(files[2], lambda frame: frame.assign(**{label: np.where(frame.index % 2, "yes", "no")}))
    churn("run", "--month", "2025-03")
    assert "2025-03.csv" in churn.fails(3, "run")
    rewrite(files[2], lambda frame: frame.assign(**{label: frame[label].replace("no", "")}))
    assert "2025-03.csv" in churn.fails(3, "run")
    rewrite(files[2], lambda frame: frame.assign(**{label: ""}))
    assert "2025-03 were due" in churn("run")["warnings"][0]
