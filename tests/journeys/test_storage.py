import logging
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pandas as pd
import pytest
from upath import UPath

from churn import files
from churn.errors import UsageError
from churn.store.lease import Lease, LeaseLost
from churn.store.lock import locked
from churn.store.workspace import Workspace
from churn.warehouse.table import replace_month
from tests.commands import Churn
from tests.conftest import until
from tests.journeys.conftest import read
from tests.journeys.elsewhere import (
    InBucket,
    assert_same_month,
    object_store,
    on_hearing,
    restarted_as_scoring_begins,
)

SHORT_LEASE = "--set", "storage.lease_seconds=3"
HOLD = """
import sys
from churn.store.lock import locked
from churn.store.workspace import Workspace
with locked(Workspace.open(sys.argv[1], sys.argv[2:]), "a doomed run"):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def store():
    with object_store() as server:
        yield server


@pytest.fixture
def bucket(store, tmp_path, backfilled):
    return InBucket(tmp_path / "empty", like=backfilled)


def objects(folder):
    return {name: folder.fs.cat_file(name) for name in folder.fs.find(folder.path)}


def test_a_month_outlasts_a_restart_of_the_store(bucket, store, backfilled, months):
    with restarted_as_scoring_begins(store):
        bucket("run", months["2025-01"])
    assert_same_month(bucket, backfilled, "2025-01")
    assert [path.name for path in bucket.folder.iterdir()] == ["mlflow"]


def test_a_run_that_has_lost_the_workspace_publishes_nothing(bucket, backfilled, months, tmp_path):
    parts, whole = tmp_path / "2025-01", read(months["2025-01"])
    parts.mkdir()
    whole[:700].to_csv(parts / "part[1].csv", index=False)
    whole[700:].to_csv(parts / "part1.csv", index=False)
    table = "--set", "publish.url=sqlite:///scores.db", "--set", "publish.table=scores"
    bucket("run", parts, *table)
    profits = "select sum(expected_profit) from scores", f"sqlite:///{bucket.folder}/scores.db"
    promised = pd.read_sql(*profits)
    assert_same_month(bucket, backfilled, "2025-01")
    before = objects(bucket.root / "scores") | objects(bucket.root / "reports")

    def overtake():
        lease = bucket.root / "state" / "lease.json"
        rival = Lease(lease, "a rival", 1)
        while rival.take():
            lease.unlink()
        time.sleep(1)  # No real rival comes sooner than a renewal is due.

    def write_rows_then_lose(*arguments):
        replace_month(*arguments)
        overtake()

    change = "--set", "campaign.incentive=1", *table, *SHORT_LEASE
    with on_hearing("Scoring", overtake):
        assert "the workspace went to a rival" in bucket.fails(1, "run", *change)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("churn_tasks.warehouse.replace_month", write_rows_then_lose)
        assert "the workspace went to a rival" in bucket.fails(1, "plan", *change)
    assert objects(bucket.root / "scores") | objects(bucket.root / "reports") == before
    assert pd.read_sql(*profits).equals(promised)

    assert bucket("plan", "--set", "campaign.max_contacts=5")["campaign"]["targets"] == 5
    bucket("sent", "2025-01")
    assert bucket("status")["months"][0]["sent"]


def test_a_workspace_copied_to_the_store_and_back_is_whole(bucket, backfilled, tmp_path, caplog):
    backfilled("sent", "2025-02")
    backfilled("sent", "2025-03")
    expected = backfilled("status")
    shutil.rmtree(backfilled.folder / "mlflow")
    bucket.root.fs.put(f"{backfilled.folder}/", bucket.root.path, recursive=True)
    with caplog.at_level(logging.DEBUG, "s3fs"):
        assert bucket("status") == expected
    assert 0 < sum(message.startswith("CALL") for message in caplog.messages) < 50 * 3

    restored = Churn(tmp_path / "restored")
    bucket.root.fs.get(f"{bucket.root.path}/", str(restored.folder), recursive=True)
    assert restored("status") == expected
    restored("backfill", "2025-01", "2025-01", "--force")
    assert_same_month(restored, backfilled, "2025-01")


def test_opt_outs_and_sent_lists_are_not_left_behind_on_the_way_to_the_store(bucket, backfilled):
    def refusal():
        return backfilled.fails(2, "status", *bucket.settings)

    backfilled("sent", "2025-03")
    assert "Sent.json would be passed over" in refusal()
    shutil.rmtree(backfilled.folder / "mlflow")
    bucket.root.fs.put(f"{backfilled.folder}/", bucket.root.path, recursive=True)
    opted_out = backfilled.folder / "Do_Not_Contact.csv"
    for ids in ("C1\n", "C1\nC2\n"):
        opted_out.write_text(ids)
        assert f"{opted_out} would be passed over" in refusal()
        files.write_text(bucket.root / opted_out.name, ids)
        assert backfilled("status", *bucket.settings)["months"][-1]["sent"]


def test_a_worker_without_the_deployers_settings_does_not_plan_on_others(bucket):
    def incentive_on_a_worker(deployed):
        return Workspace.open(deployed, bucket.settings[1::2]).settings.campaign.incentive

    local = bucket.folder / "churn.toml"
    files.write_text(UPath(local), "[campaign]\nincentive = 7")
    only_here = bucket.open().for_workers
    assert incentive_on_a_worker(only_here) == 7
    files.copy(UPath(local), bucket.root / "churn.toml")
    in_both = bucket.open().for_workers
    shutil.rmtree(bucket.folder)
    assert incentive_on_a_worker(in_both) == 7
    with pytest.raises(UsageError, match=r"This machine has no .*churn\.toml"):
        incentive_on_a_worker(only_here)


@pytest.mark.filterwarnings("ignore:Logger .* without a flow run id")
def test_the_next_run_waits_for_a_living_holder_and_names_it(bucket):
    with ExitStack() as first:
        first.enter_context(locked(bucket.open(), "a run"))
        told = "Waiting for the workspace, which is held by a run"
        with on_hearing(told, first.close, "churn.store.lock"), locked(bucket.open(), "next"):
            pass


@pytest.mark.filterwarnings("ignore:Logger .* without a flow run id")
def test_a_holder_renews_its_lease_until_it_is_killed_and_then_loses_it(bucket):
    words = [sys.executable, "-c", HOLD, bucket.folder, bucket.settings[1], SHORT_LEASE[1]]
    lease = bucket.root / "state" / "lease.json"
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        claim = files.read(lease)
        until(lambda: files.read(lease) != claim)
        holder.kill()
    with locked(bucket.open(), "the next run"):
        assert b"the next run" in files.read(lease)


def test_of_many_who_reach_for_a_lease_one_gets_it(bucket):
    for _ in ("never taken", "given up"):
        leases = [Lease(bucket.root / "lease", f"run {number}", 600) for number in range(4)]
        with ThreadPoolExecutor(4) as pool:
            rivals = list(pool.map(Lease.take, leases))
        winner = rivals.index(None)
        assert rivals.count(f"run {winner}") == 3
        with pytest.raises(LeaseLost):
            leases[winner - 1].confirm()
        with leases[winner].kept():
            pass


def test_a_folder_shows_only_once_all_its_parts_have_arrived(bucket):
    drafts, incoming = bucket.root / "drafts", bucket.root / "incoming"
    for name in ("old/a.csv", "old/b.csv", "new/c.csv"):
        files.write_text(drafts / name, name)

    def cut_off():
        if (incoming / "2026-01" / "a.csv").exists():
            raise ConnectionError

    with files.guarded(incoming, cut_off), pytest.raises(ConnectionError):
        files.move(drafts / "old", incoming / "2026-01")
    assert files.children(incoming) == []
    files.move(drafts / "new", incoming / "2026-01")
    assert [*objects(incoming).values()] == [b"new/c.csv"]


def test_a_deleted_folder_is_gone_and_its_namesakes_stay(bucket):
    incoming = bucket.root / "incoming"
    for name in ("2026-01/a.csv", "2026-01_v2/a.csv", "2026-01.csv"):
        files.write_text(incoming / name, name)
    assert [path.name for path in files.children(incoming / "2026-01")] == ["a.csv"]
    files.remove(incoming / "2026-01")
    assert [path.name for path in files.children(incoming)] == ["2026-01.csv", "2026-01_v2"]


def test_a_folder_is_listed_beyond_the_first_page(bucket):
    names = [f"{number:04}" for number in range(1001)]
    bucket.root.fs.pipe({f"{bucket.root.path}/many/{name}": b"" for name in names})
    assert [path.name for path in files.children(bucket.root / "many")] == names


@pytest.mark.parametrize(
    ("url", "remedy"),
    [
        ("s3://no-such-bucket/team", "There is no bucket 'no-such-bucket'"),
        ("s3://team:hunter2@churn/team", "go in the environment"),
        ("gs://churn/team", "must be s3://bucket/prefix"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(store, churn, url, remedy):
    message = churn.fails(2, "status", "--set", f"storage.url={url}")
    assert remedy in message
    assert "hunter2" not in message


def test_wrong_keys_are_explained_and_not_shown(store, churn):
    wrong = {"AWS_SECRET_ACCESS_KEY": "hunter2"}
    process = churn.start("status", "--set", "storage.url=s3://churn/team", env=wrong)
    _, message = process.communicate()
    assert process.returncode == 2
    assert "Check AWS_ACCESS_KEY_ID" in message
    assert "hunter2" not in message


def test_without_the_extra_the_remedy_is_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(UsageError, match=r'pip install "\.\[cluster\]"'):
        Workspace.open(tmp_path, ["storage.url=s3://churn/team"])
