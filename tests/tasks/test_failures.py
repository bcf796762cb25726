"""The command on a machine, or with a server, that fails it."""

import errno
import gc
import json
import os
import resource
import sqlite3
import sys
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa
import xlsxwriter

from churn.simulation.company import Company, write_months
from churn_tasks.failures import explained, transient
from tests.commands import Churn
from tests.servers import HOST, free_ports, scratch, stand_in

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and ld.so")
FULL = "/dev/full"


def by_python():
    with open(FULL, "wb", buffering=0) as file:  # noqa: PTH123
        file.write(b"x")


def by_arrow():
    with pa.OSFile(FULL, "wb") as file:
        pq.write_table(pa.table({"a": [1]}), file)


def by_xlsxwriter():
    xlsxwriter.Workbook(FULL).close()


def by_mlflows_database():
    with sa.create_engine("sqlite://").connect() as connection:
        connection.exec_driver_sql("pragma max_page_count = 1")
        connection.exec_driver_sql("create table runs (name)")


@on_linux
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("write", [by_python, by_arrow, by_xlsxwriter, by_mlflows_database])
def test_a_full_disk_is_named_whichever_library_meets_it(write):
    with pytest.raises(Exception) as failure:
        write()
    known = explained(failure.value)
    assert str(known).startswith("The disk is full") and known.status == 1
    assert not transient(failure.value)
    del failure
    gc.collect()  # XlsxWriter's file fails again as it is collected.


def test_a_bug_keeps_its_traceback_even_while_a_full_disk_is_handled(churn, monkeypatch):
    def buggy(workspace):
        try:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError:
            {}["Permission denied"]

    monkeypatch.setattr("churn.services.status.current", buggy)
    with pytest.raises(KeyError):
        churn.call("status")
    with closing(sqlite3.connect(":memory:")) as database, pytest.raises(sqlite3.Error) as typo:
        database.execute("selct")
    assert explained(typo.value) is None


def test_a_read_only_folder_is_named(churn, tmp_path):
    words = ["--customers", 100, "--months", 1]
    churn("simulate", tmp_path / "loads-the-modules", *words)
    with scratch() as folder:
        folder.chmod(0o555)
        user = os.geteuid()
        os.seteuid(user or 65534)  # Nothing is read-only to root.
        try:
            failure = Churn(folder)("simulate", folder / "incoming", *words, status=1)
        finally:
            os.seteuid(user)
    assert "read-only" in failure["error"] and str(folder / "incoming") in failure["error"]


def failure_of(churn, *words, **options):
    process = churn.start(*words, "--json", **options)
    printed, said = process.communicate()
    assert "Traceback" not in said and "hunter2" not in said, said
    return process.returncode, json.loads(printed)["error"]


def test_an_unreachable_prefect_is_named(churn):
    address = f"{HOST}:{free_ports(1)[0]}/api"
    status, error = failure_of(
        churn, "run", env={"PREFECT_API_URL": f"http://me:hunter2@{address}"}
    )
    assert status == 1 and address in error and "PREFECT_API_URL" in error


@pytest.mark.parametrize("command", ["run", "deploy"])
@pytest.mark.parametrize(("answer", "status"), [(401, 2), (404, 1), (200, 1)])
def test_an_address_that_is_not_prefects_api_is_named(churn, command, answer, status):
    from prefect.settings import temporary_settings

    with (
        stand_in(lambda _: (answer, {}, b"<html></html>")) as server,
        temporary_settings({"api.url": server.url}),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("PREFECT_API_URL", server.url)
        assert "PREFECT_API_URL" in churn(command, status=status)["error"]


@on_linux
def test_a_missing_openmp_library_is_named(churn, tmp_path):
    (tmp_path / "libgomp.so.1").touch()  # The loader stops at it, as it does when there is none.
    env = {"LD_LIBRARY_PATH": str(tmp_path), "PREFECT_API_URL": ""}
    (file,) = write_months(Company(1_000), 1, tmp_path)
    status, error = failure_of(churn, "run", file, env=env)
    assert status == 1 and "libgomp1" in error and "brew install libomp" in error


def test_prefects_own_server_names_a_disk_that_takes_no_more(churn):
    def small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    words = ["plan", "--set", "cluster.address=local"]
    env = {"PREFECT_API_URL": "", "PYTHONDONTWRITEBYTECODE": "1"}
    status, error = failure_of(churn, *words, env=env, preexec_fn=small_files_only)
    assert status == 1 and "Prefect's server did not start. The disk is full" in error
