import shutil
import signal

import numpy as np
import pandas as pd
import pytest
from upath import UPath

from churn.files import remove
from churn.store import cleanup
from churn.store.workspace import Workspace
from tests.commands import Churn
from tests.journeys.conftest import champion_of, published_files, read, rewrite, runs_of


def correct(frame):
    frame.loc[:20, "monthly_revenue"] = "12.34"
    return frame


def current_runs(churn):
    return sorted(r.info.run_name for r in runs_of(churn) if r.data.tags["state"] == "current")


def test_a_second_backfill_does_nothing_whatever_the_budget_or_the_order_of_rows(
    backfilled, monkeypatch
):
    monkeypatch.delattr("churn_flows.cli.building.loading_flows")  # It does not even start Prefect.
    rewrite(backfilled.folder / "incoming/2025-02.csv", lambda frame: frame[::-1])
    before = published_files(backfilled)
    assert backfilled("backfill", "--set", "campaign.budget=100")["built"] == []
    assert published_files(backfilled) == before
    assert len(runs_of(backfilled)) == 3


def test_a_corrected_file_makes_stale_the_months_that_read_it_and_only_those(backfilled):
    rewrite(backfilled.folder / "incoming/2025-02.csv", correct)
    assert list(backfilled.states().values()) == ["published", "stale", "stale"]
    before = published_files(backfilled)
    preview = backfilled("backfill", "--dry-run")
    assert preview["would_build"] == ["2025-02", "2025-03"]
    assert "the extract of 2025-02" in preview["months"][2]["reason"]
    assert published_files(backfilled) == before

    assert backfilled("backfill", "2025-02", "2025-02")["champion"] == "3"
    assert champion_of(backfilled)[0] == "3"
    config = backfilled.folder / "churn.toml"
    config.write_text(config.read_text().replace("incentive = 10.0", "incentive = 99"))
    assert backfilled("backfill")["built"] == ["2025-03"]
    assert backfilled.summary("2025-03")["campaign"]["terms"]["settings"]["incentive"] == 10
    assert current_runs(backfilled) == ["2025-01", "2025-02", "2025-03"]
    assert sum("superseded" in run.data.tags for run in runs_of(backfilled)) == 2


def test_a_setting_of_the_model_or_an_altered_file_makes_a_month_stale(backfilled):
    ignoring = backfilled("status", "--set", "columns.ignore=plan")
    assert {each["state"] for each in ignoring["months"]} == {"stale"}
    backfilled.report("2025-02", "deciles.csv").write_text("edited")
    assert list(backfilled.states().values()) == ["published", "stale", "published"]
    done = backfilled("backfill")
    assert done["built"] == ["2025-02"]
    assert "kept as reports/2025-02/deciles.edited.csv" in done["warnings"][-1]
    assert backfilled.report("2025-02", "deciles.edited.csv").read_text() == "edited"


def test_callers_notes_force_no_training_and_outlast_every_new_list(backfilled):
    def note(text):
        return rewrite(targets, lambda frame: frame.assign(notes=text)).read_bytes()

    def kept():
        return {path.name: path.read_bytes() for path in targets.parent.glob("*.edited*")}

    targets = backfilled.report("2025-03", "targets.csv")
    first = note("call back")
    assert backfilled("backfill")["built"] == []
    assert "targets.edited.csv" in backfilled("plan")["warnings"][-1]
    second = note("moved house")
    backfilled("plan")
    assert kept() == {"targets.edited.csv": first, "targets.edited-2.csv": second}

    backfilled("sent", "2025-03")
    third = note("stays")
    assert backfilled("backfill")["built"] == []
    backfilled("score")
    assert targets.read_bytes() == third
    backfilled.report("2025-03", "summary.json").unlink()
    assert backfilled("backfill")["built"] == ["2025-03"]
    assert set(kept().values()) == {first, second, third}


def test_status_and_every_path_of_a_backfill_warn_of_a_late_opt_out(backfilled):
    target = read(backfilled.report("2025-03", "targets.csv"))["customer_id"][0]
    (backfilled.folder / "do_not_contact.csv").write_text(f"customer_id\n{target}\n")
    nothing_in_range = "backfill", "2024-01", "2024-01", "--force"
    for command in (["status"], ["backfill", "--dry-run"], ["backfill"], nothing_in_range):
        assert any(target in each for each in backfilled(*command)["warnings"])


def sealed(status):
    return [each["month"] for each in status["months"] if each["sealed"]]


def test_months_whose_extracts_are_deleted_are_sealed_and_the_next_goes_on(backfilled, months):
    backfilled("sent", "2025-02")
    contacted = set(read(backfilled.report("2025-02", "targets.csv"))["customer_id"])
    assert sealed(backfilled("status")) == []
    (backfilled.folder / "incoming/2025-01.csv").unlink()
    before = published_files(backfilled)
    assert backfilled("backfill", "--dry-run", "--force")["would_build"] == []
    for done in (backfilled("backfill"), backfilled("backfill", "--force")):
        assert (done["built"], sealed(done)) == ([], ["2025-01", "2025-02", "2025-03"])
        assert {each["state"] for each in done["months"]} == {"published"}
    assert published_files(backfilled) == before
    for month in ("2025-01", "2025-03"):
        risks = backfilled.scores(month)["churn_probability"]
        explained = backfilled("explain", risks.idxmax(), "--month", month)
        assert explained["churn_probability"] == pytest.approx(risks.max())
    assert backfilled("plan", "--set", "campaign.max_contacts=5")["campaign"]["targets"] == 5
    assert backfilled("sent", "2025-03")["contacted"] == 5

    assert backfilled("run", months["2025-04"])["evaluation"]["kind"] == "out_of_time"
    assert not contacted & set(read(backfilled.report("2025-04", "targets.csv"))["customer_id"])
    assert sealed(backfilled("status")) == ["2025-01", "2025-02", "2025-03"]
    shutil.copy(months["2025-01"], backfilled.folder / "incoming")
    status = backfilled("status")
    assert sealed(status) == []
    assert "the extract of 2025-01" in status["months"][-1]["reason"]


def test_with_every_earlier_extract_deleted_a_month_is_no_snapshot(backfilled, months):
    shutil.rmtree(backfilled.folder / "incoming")
    assert backfilled("rollback")["champion"] == "2"
    assert backfilled("backfill")["built"] == []
    assert backfilled("run", months["2025-04"])["state"] == "skipped"
    assert backfilled("score")["model"]["version"] == "2"


def test_a_damaged_summary_costs_no_model_and_is_restored(backfilled):
    summary = backfilled.report("2025-03", "summary.json")
    whole, builds = summary.read_bytes(), {*(backfilled.folder / "state/builds").iterdir()}
    summary.write_bytes(whole[:100])
    status = backfilled("status")
    assert status["champion"] == "3"
    assert "reports/2025-03/summary.json is damaged" in status["warnings"][0]
    assert backfilled("backfill")["built"] == []
    assert summary.read_bytes() == whole

    shutil.rmtree(backfilled.folder / "state/summaries")
    summary.write_bytes(b"\xff")
    for command in ("status", "backfill", "run", "rollback"):
        assert f"{summary} is damaged" in backfilled.fails(1, command)
    assert {*(backfilled.folder / "state/builds").iterdir()} == builds
    assert (champion_of(backfilled)[0], len(current_runs(backfilled))) == ("3", 3)


def test_stray_files_among_the_products_own_are_neither_read_nor_deleted(backfilled):
    backfilled("sent", "2025-02")
    expected = backfilled("status")
    folders = [backfilled.folder / name for name in ("state", "reports")]
    folders += [path for each in folders for path in each.rglob("*") if path.is_dir()]
    names = ".DS_Store", "notes.txt", "000001 (conflicted copy).Sent.json", "2025-02 (copy).json"
    strays = [folder / name for folder in folders for name in names]
    for path in strays:
        path.write_text("not ours")
    assert backfilled("status") == expected
    backfilled("sent", "2025-03", backfilled.report("2025-03", "targets.csv"))
    assert backfilled("backfill")["built"] == ["2025-03"]
    cleaned_up = ("state/builds/2025-03-", "state/drafts/")
    assert all(
        path.exists() for path in strays if not any(each in str(path) for each in cleaned_up)
    )


@pytest.mark.parametrize(
    "name",
    ["format.json", "log/*", "intake/*", "ledger/*", "extracts/*/index.json", "sent/*/*.parquet"],
)
def test_a_damaged_file_of_the_products_own_is_named(backfilled, name):
    backfilled("sent", "2025-02")
    (backfilled.folder / "state" / "ledger" / "2025-02.json").unlink()  # So it is measured again.
    path = min((backfilled.folder / "state").glob(name))
    path.write_bytes(path.read_bytes()[:20])
    assert f"{path} is damaged" in backfilled.fails(1, "status")


def test_a_forced_backfill_reads_the_files_afresh(backfilled, monkeypatch):
    """A release whose reader is mended sees other values in the same bytes."""
    from churn.data.reading import ingest

    def mended(path, *others):
        return unmended(UPath(rewrite(path.path, correct, backfilled.folder / path.name)), *others)

    unmended = ingest.ingest
    monkeypatch.setattr(ingest, "ingest", mended)
    assert backfilled("backfill")["built"] == []
    before = backfilled.summary("2025-02")["fingerprint"]
    assert backfilled("backfill", "2025-02", "2025-02", "--force")["built"] == ["2025-02"]
    assert backfilled.summary("2025-02")["fingerprint"] != before
    assert list(backfilled.states().values()) == ["published", "published", "stale"]


def test_the_dry_run_names_a_month_whose_champion_is_built_again(backfilled, months):
    backfilled("score", months["2025-04"])
    backfilled.report("2025-03", "report.html").unlink()
    assert backfilled("backfill", "--dry-run")["would_build"] == ["2025-03", "2025-04"]
    assert backfilled("backfill")["built"] == ["2025-03", "2025-04"]


def test_a_rollback_outlasts_backfills(backfilled, months):
    assert backfilled("rollback")["champion"] == champion_of(backfilled)[0] == "2"
    assert backfilled("backfill")["built"] == ["2025-03"]
    summary = backfilled.summary("2025-03")
    assert (summary["model"]["version"], summary["model"]["promoted"]) == ("2", False)
    assert "NOT PROMOTED" in summary["warnings"][0]
    assert set(backfilled.scores("2025-03")["model_version"]) == champion_versions(backfilled)
    assert backfilled("backfill")["built"] == []
    assert backfilled("run", months["2025-04"])["model"]["promoted"]


def champion_versions(churn):
    return {churn("status")["champion"], champion_of(churn)[0]}


def test_a_model_that_fails_its_trial_is_not_promoted(backfilled, months, tmp_path):
    """In the newest month the safest customers leave, which no earlier month could teach."""
    scores = backfilled.scores("2025-03")
    there = scores[scores["action"] != "left"]["churn_probability"]
    leavers = there.nsmallest(70).index

    def reverse(frame):
        flags = np.where(frame["customer_id"].isin(leavers), "yes", "no")
        return frame.assign(churned=flags)

    summary = backfilled("run", rewrite(months["2025-04"], reverse, tmp_path / "2025-04.csv"))
    assert (summary["model"]["promoted"], summary["model"]["version"]) == (False, "3")
    assert "not promoted" in backfilled.report("2025-04", "report.html").read_text()
    assert len(summary["model"]["verdict"]["standings"]) == 4
    assert champion_versions(backfilled) == {"3"}
    assert backfilled.states()["2025-04"] == "published"


def test_an_error_in_judging_promotes_and_publishes_nothing(backfilled, months, monkeypatch):
    def broken(*arguments):
        raise ZeroDivisionError

    monkeypatch.setattr("churn.training.holdout.judge", broken)
    with pytest.raises(ZeroDivisionError):
        backfilled("run", months["2025-04"])
    assert champion_versions(backfilled) == {"3"}
    assert backfilled.states()["2025-04"] == "pending"
    assert "2025-04" not in {run.data.tags["month"] for run in runs_of(backfilled)}


def test_the_champion_scores_a_file_with_no_label_and_never_an_earlier_month(
    backfilled, months, tmp_path
):
    file = rewrite(months["2025-04"], lambda f: f.drop(columns="churned"), tmp_path / "2025-04.csv")
    assert "churn score" in backfilled.fails(3, "run", file)
    summary = backfilled("score", file)
    assert (summary["model"]["version"], summary["customers"]) == ("3", len(read(file)))
    assert backfilled("backfill")["built"] == []
    assert "no champion" in backfilled.fails(2, "score", file, "--month", "2024-12")


def test_a_moved_workspace_keeps_working(backfilled, months, tmp_path):
    backfilled("status")
    moved = Churn(shutil.move(backfilled.folder, tmp_path / "somewhere else"))
    assert set(moved.states().values()) == {"published"}
    assert "somewhere" in runs_of(moved)[0].info.artifact_uri
    assert champion_of(moved)[0] == "3"
    assert moved("explain", moved.scores("2025-03").index[0])["model_version"] == "3"


def all_files(churn):
    return {path: path.read_bytes() for path in churn.folder.rglob("*") if path.is_file()}


def test_a_later_format_is_not_touched(backfilled):
    (backfilled.folder / "state/format.json").write_text('{"format": 99, "id": "x"}')
    before = all_files(backfilled)
    for command in (["backfill"], ["run"], ["sent", "2025-03"], ["rollback"], ["status"]):
        assert "Upgrade" in backfilled.fails(2, *command)
    assert all_files(backfilled) == before


def test_after_a_kill_the_waiting_run_takes_over_and_nothing_is_lost(backfilled, months):
    before = published_files(backfilled)
    for month in ("2025-04", "2025-05"):
        shutil.copy(months[month], backfilled.folder / "incoming")
    first = backfilled.start_until("churn.scoring.risks.score_all", signal.SIGSTOP, "backfill")
    try:
        second = backfilled.start("backfill")
        assert f"process {first.pid}" in next(line for line in second.stderr if "Waiting" in line)
        assert before.items() <= published_files(backfilled).items()
    finally:
        first.kill()
    assert second.communicate() and second.returncode == 0
    assert set(backfilled.states().values()) == {"published"}
    assert current_runs(backfilled) == list(months)
    assert "RUNNING" not in {run.info.status for run in runs_of(backfilled)}
    assert (
        not pd.read_parquet(backfilled.folder / "scores").duplicated(["month", "customer_id"]).any()
    )
    first.wait()


def test_a_backfill_moves_the_alias_of_a_run_that_was_killed_just_before_that(backfilled, months):
    shutil.copy(months["2025-04"], backfilled.folder / "incoming")
    backfilled.start_until("churn_tasks.tracking.runs.reconcile", signal.SIGKILL, "run").wait()
    assert champion_versions(backfilled) == {"3", "4"}
    half_copied = backfilled.folder / "state/drafts/.2025-05.csv"
    half_copied.parent.mkdir(exist_ok=True)
    half_copied.touch()
    assert backfilled("backfill")["built"] == []
    assert champion_versions(backfilled) == {"4"}
    assert current_runs(backfilled) == list(months)[:4]
    assert not half_copied.exists()


def test_a_clean_up_that_is_cut_off_leaves_no_half_of_an_extract(backfilled, months, monkeypatch):
    def cut_off(path):
        for bucket in path.glob("bucket-*"):
            bucket.unlink()
            raise SystemError
        remove(path)

    shutil.copy(months["2025-04"], backfilled.folder / "incoming")
    backfilled("backfill", "--dry-run")  # Parses April, on which nothing rests yet.
    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(cleanup, "remove", cut_off)
        cleanup.remove_unused(Workspace.open(backfilled.folder))
    assert backfilled("backfill")["built"] == ["2025-04"]


def test_a_month_cut_off_while_publishing_is_stale_and_is_mended(backfilled, monkeypatch):
    def cut_off(*arguments):
        raise SystemError

    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr("churn.store.publishing.save", cut_off)
        backfilled("plan", "--set", "campaign.max_contacts=3")
    assert backfilled.states()["2025-03"] == "stale"
    assert "partly published" in backfilled.fails(2, "sent", "2025-03")
    assert backfilled("backfill")["built"] == ["2025-03"]


def test_a_month_that_was_scored_again_is_still_retrained_when_it_is_corrected(backfilled):
    backfilled("score")
    rewrite(backfilled.folder / "incoming/2025-03.csv", correct)
    assert backfilled("backfill")["champion"] == "4"


def test_a_rollback_to_a_snapshot_does_not_publish_the_withdrawn_model_again(backfilled):
    backfilled("rollback")
    assert backfilled("rollback")["champion"] == "1"
    assert "no earlier champion" in backfilled.fails(2, "rollback")
    backfilled("backfill", "2025-02", "2025-02")
    assert set(backfilled.scores("2025-02")["model_version"]) == {"1"}


def test_deleting_a_correction_brings_back_the_extract_before_it(backfilled, months, tmp_path):
    before = backfilled.scores("2025-03")["churn_probability"]
    backfilled("run", rewrite(months["2025-03"], correct, tmp_path / "2025-03.csv"))
    (backfilled.folder / "incoming/2025-03_v2.csv").unlink()
    assert backfilled("backfill")["built"] == ["2025-03"]
    assert backfilled.scores("2025-03")["churn_probability"].equals(before)


def test_a_published_month_that_can_no_longer_be_trained_is_skipped(backfilled):
    months = backfilled("backfill", "--dry-run", "--set", "outcome.horizon=2")["months"]
    assert [each["state"] for each in months] == ["stale", "skipped", "stale"]
