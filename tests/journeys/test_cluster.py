import os
import shutil
import signal
import sys
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import cloudpickle
import dask.config
import pyarrow
import pytest
from distributed import Client, WorkerPlugin
from hypothesis import given
from hypothesis import strategies as st
from upath import UPath

from churn.buckets import cores
from churn.data.reading.sources import Source
from churn.errors import ChurnError, Refusal, UsageError
from churn.settings import Reading
from churn.store.workspace import Workspace
from churn_tasks.dask.connection import check_workers, connected
from churn_tasks.dask.mapping import OnDask, batches
from tests.commands import Churn
from tests.conftest import until
from tests.journeys.elsewhere import assert_same_month, on_hearing
from tests.servers import dask_cluster, free_ports


@pytest.fixture(scope="module")
def cluster():
    with dask_cluster(env={"OMP_NUM_THREADS": "4"}) as scheduler:
        yield scheduler


@pytest.fixture
def client(cluster, _backfilled):
    """The workspace is only there to have started Prefect's server."""
    with connected(cluster.url) as connection:
        yield connection


@given(st.integers(0, 5_000), st.integers(1, 200))
def test_batches_hold_every_item_once_and_give_every_thread_work(count, threads):
    items = list(range(count))
    cut = [items[batch] for batch in batches(count, threads)]
    assert [item for batch in cut for item in batch] == items
    assert all(cut)
    assert len(cut) >= min(count, threads)


def test_a_worker_keeps_order_and_uses_one_thread(client):
    pmap = OnDask(client)
    assert pmap(partial(pow, 2), range(40)) == [2**power for power in range(40)]
    assert pmap(abs, []) == []
    assert set(client.run(cores).values()) == set(client.run(pyarrow.cpu_count).values()) == {1}


def test_a_refusal_on_a_worker_stays_a_refusal(client, tmp_path):
    (tmp_path / "picture.csv").write_bytes(b"%PDF-1.7")
    with pytest.raises(Refusal, match=r"picture\.csv is refused") as raised:
        OnDask(client)(partial(Source, reading=Reading()), [UPath(tmp_path / "picture.csv")])
    assert raised.value.findings[0].check == "unreadable"


def test_workers_must_see_the_workspace_and_the_file(client, tmp_path, monkeypatch):
    # A worker has another working folder, so a relative path is one that only we can see.
    monkeypatch.chdir(tmp_path)
    workspace = Workspace.open(tmp_path)
    (tmp_path / "extract.csv").write_text("id")
    check_workers(client, workspace, UPath(tmp_path / "extract.csv"))
    with pytest.raises(UsageError, match=r"cannot see extract\.csv\. Put the file in"):
        check_workers(client, workspace, UPath("extract.csv"))
    private = replace(workspace, root=UPath("private"))
    with pytest.raises(UsageError, match="cannot see the workspace private"):
        check_workers(client, private, None)


def test_workers_must_reach_prefect(client, tmp_path):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    closed = {PREFECT_API_URL: f"http://127.0.0.1:{free_ports(1)[0]}/api"}
    with temporary_settings(closed), pytest.raises(UsageError, match="Set PREFECT_API_URL"):
        check_workers(client, Workspace.open(tmp_path), None)


@contextmanager
def killing(client, marker):
    """The first worker to have scored some buckets dies, before it can say so."""

    class Killer(WorkerPlugin):
        name = "killer"

        def transition(self, key, start, finish, **_):
            if key.startswith("risks.store") and finish == "memory":
                with suppress(FileExistsError):
                    marker.mkdir()
                    os.kill(os.getpid(), signal.SIGKILL)

    client.register_plugin(Killer())
    yield
    client.unregister_worker_plugin("killer")


def test_a_worker_killed_while_scoring_changes_nothing(
    cluster, client, backfilled, _backfilled, monkeypatch, tmp_path
):
    monkeypatch.setattr("churn.scoring.risks.MOST_ROWS", 256)
    sent, submit = [], Client.submit

    def overhear(self, function, *arguments, **options):
        sent.append(options.get("context"))
        return submit(self, function, *arguments, **options)

    monkeypatch.setattr(Client, "submit", overhear)
    settings = [f"cluster.address={cluster.url}", "source.url=postgresql://me:hunter2@127.0.0.1/x"]
    settings += ["source.query=select :month"]
    with killing(client, tmp_path / "killed"):
        summary = backfilled("run", "--month", "2025-03", *(f"--set={each}" for each in settings))
    assert {each.process.poll() for each in cluster.workers} == {None, -signal.SIGKILL}
    assert summary["cluster_workers"] == 2
    assert_same_month(backfilled, _backfilled, "2025-03")
    contexts = [context for context in sent if context]
    assert all(context["flow_run_context"] for context in contexts)
    assert contexts
    assert b"hunter2" not in cloudpickle.dumps(contexts)


def test_local_workers_read_and_score_as_threads_do(backfilled, months, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    on_threads = Churn(shutil.copytree(backfilled.folder, tmp_path / "threads"))
    assert on_threads("score", months["2025-04"])["cluster_workers"] == 0
    summary = backfilled("score", months["2025-04"], "--set", "cluster.address=local")
    assert summary["cluster_workers"] == 1
    assert_same_month(backfilled, on_threads, "2025-04")


@pytest.mark.filterwarnings("ignore:Logger .* without a flow run id")
def test_losing_every_worker_and_then_the_scheduler_is_explained(cluster, client):
    pmap = OnDask(client)
    client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0))
    with pytest.raises(ChurnError, match="for want of memory"):
        pmap(os._exit, [1])
    for worker in cluster.workers:
        worker.stop()
    until(lambda: not client.nthreads())

    def stop_the_scheduler():
        client._timeout = 0  # Or it would try to come back for half a minute.
        cluster.stop()
        until(lambda: client.status == "closed")

    with on_hearing("Waiting", stop_the_scheduler), pytest.raises(ChurnError, match="has gone"):
        pmap(abs, [1])


def test_a_cluster_that_cannot_be_used_is_explained(backfilled, monkeypatch):
    def message(status, address):
        return backfilled.fails(status, "plan", "--set", f"cluster.address={address}")

    assert "Give tcp://HOST:PORT, or local" in message(2, "dask://127.0.0.1")
    with dask.config.set({"distributed.comm.timeouts.connect": "0.5s"}):
        assert "No Dask scheduler answers" in message(1, f"tcp://127.0.0.1:{free_ports(1)[0]}")
    monkeypatch.delitem(sys.modules, "churn_tasks.dask.connection")
    monkeypatch.setitem(sys.modules, "prefect_dask.client", None)
    assert 'pip install ".[cluster]"' in message(2, "local")
