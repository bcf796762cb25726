"""`churn forget`, as a data protection officer would check it."""

import json
import re
import shutil
import signal

import pandas as pd
import pytest

from churn.simulation.company import Company, write_months
from tests.commands import Churn
from tests.journeys.conftest import read, rewrite
from tests.journeys.elsewhere import InBucket, object_store
from tests.released import Released
from tests.servers import Prefect, prefect_server
from tests.traces import files_in, published_rows, traces

TERMS = "campaign.incentive=10", "campaign.save_rate=0.3", "campaign.control_share=0.3"
SETTINGS = *TERMS, "columns.carry=name", "publish.url=sqlite:///crm.db", "publish.table=scores"
MONTHS = "2025-01", "2025-02", "2025-03"


def name_of(customer):
    return f"Ada {customer[::-1].lower()}ston"


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    files = write_months(Company(1_500), 4, tmp_path_factory.mktemp("named"))
    for file in files:
        rewrite(file, lambda rows: rows.assign(name=rows["customer_id"].map(name_of)))
    return {file.stem: file for file in files}


@pytest.fixture(scope="module")
def _measured(tmp_path_factory, named):
    """February's list is sent and measured, and one of its targets is in every month."""
    churn = Churn(tmp_path_factory.mktemp("measured"))
    (churn.folder / "incoming").mkdir()
    for month in MONTHS[:2]:
        shutil.copy(named[month], churn.folder / "incoming")
    churn("backfill", *(word for each in SETTINGS for word in ("--set", each)))
    churn("sent", "2025-02")
    churn("run", named["2025-03"])
    return churn


@pytest.fixture
def measured(_measured, tmp_path):
    return Churn(shutil.copytree(_measured.folder, tmp_path / "copy"))


@pytest.fixture(scope="module")
def customer(_measured, named):
    targets = read(_measured.report("2025-02", "targets.csv"))["customer_id"]
    everywhere = set.intersection(*({*read(file)["customer_id"]} for file in named.values()))
    return next(each for each in targets if each in everywhere)


def test_nothing_is_left_of_a_customer_and_nothing_else_changes(measured, customer, named):
    other = next(each for each in measured.scores("2025-03").index if each != customer)
    (measured.folder / "do_not_contact.csv").write_text(f"{customer}\n{other}\n")
    rewrite(measured.report("2025-02", "targets.csv"), lambda rows: rows.assign(note="rang"))
    status, scores = measured("status"), {month: measured.scores(month) for month in MONTHS}
    status["warnings"], explained = None, measured("explain", other)
    held, before = traces(measured.folder, customer, name_of(customer)), files_in(measured.folder)

    shown = measured("forget", customer, "--dry-run")
    assert files_in(measured.folder) == before
    places = {each["name"] for each in shown["places"]}
    assert {*held} - places == {"crm.db"}
    assert "publish.table scores" in places

    receipt = measured("forget", customer)
    assert (receipt["complete"], receipt["places"]) == (True, shown["places"])
    assert json.loads((measured.folder / receipt["stored_as"]).read_text())["customers"] == 1
    assert traces(measured.folder, customer, name_of(customer)) == []
    assert measured("status") | {"warnings": None} == status
    assert status["pooled"]["controls"] > 0
    for month in MONTHS:
        pd.testing.assert_frame_equal(measured.scores(month), scores[month].drop(customer))
        lines = named[month].read_text().splitlines(keepends=True)
        kept = "".join(line for line in lines if customer not in line)
        assert (measured.folder / "incoming" / f"{month}.csv").read_text() == kept
    rows = {(month, each) for month in MONTHS for each in scores[month].index if each != customer}
    assert {*published_rows(measured.folder / "crm.db")} == rows
    assert (measured.folder / "do_not_contact.csv").read_text() == f"{other}\n"
    assert {*read(measured.report("2025-02", "targets.csv"))["note"]} == {"rang"}
    assert measured("explain", other) == explained
    assert measured("backfill")["built"] == []
    assert measured("forget", customer)["places"] == []
    assert not [each for each in measured("plan")["warnings"] if "Somebody changed" in each]


def test_no_file_brings_an_erased_customer_back(measured, customer, named, tmp_path):
    calls = shutil.copy(measured.report("2025-02", "targets.csv"), tmp_path)
    measured("forget", customer)
    shuffled = rewrite(named["2025-01"], lambda rows: rows[::-1], tmp_path / "again.csv")
    shutil.copy(shuffled, measured.folder / "incoming" / "2025-01.csv")
    shutil.copy(named["2025-02"], measured.folder / "incoming")
    assert measured("backfill")["built"] == []
    assert measured("sent", "2025-02", calls)["contacted"] == len(read(calls)) - 1
    measured("run", named["2025-04"])
    users_own = ["incoming/2025-01.csv", "incoming/2025-02.csv"]
    assert traces(measured.folder, customer, name_of(customer)) == users_own
    assert "churn forget" in " ".join(measured("status")["warnings"])
    states = measured.states()
    assert [each["name"] for each in measured("forget")["places"]] == users_own
    assert traces(measured.folder, customer, name_of(customer)) == []
    assert measured.states() == states
    assert "churn forget" not in " ".join(measured("status")["warnings"])


def test_a_mistyped_id_erases_nobody(measured, customer):
    before = files_in(measured.folder)
    assert "nobody was erased" in measured.fails(2, "forget", customer[:-1])
    assert f"'{customer}' for '{customer.lower()}'" in measured.fails(2, "forget", customer.lower())
    changed = {name for name, data in files_in(measured.folder).items() if before.get(name) != data}
    assert changed <= {"state/lock.holder", "mlflow/mlflow.db"}  # The copy has a new address.


def test_a_killed_erasure_stops_runs_until_it_is_finished(measured, customer):
    status = measured("status")
    for step in ("churn.services.forgetting.profile_again", "churn.store.records.keep_results"):
        measured.start_until(step, signal.SIGKILL, "forget", customer).wait()
        assert "churn forget" in " ".join(measured("status")["warnings"])
        assert "churn forget" in measured.fails(1, "plan")
    receipt = measured("forget", customer)
    assert "incoming/2025-01.csv" in {each["name"] for each in receipt["places"]}
    assert traces(measured.folder, customer, name_of(customer)) == []
    assert measured("status") == status


def test_an_id_that_a_refusal_quoted_goes_from_prefects_database(measured, named, tmp_path):
    lower = rewrite(named["2025-04"], lambda rows: rows.map(str.lower), tmp_path / "2025-04.csv")
    (database := measured.folder / "prefect" / "prefect.db").parent.mkdir()
    with prefect_server(f"sqlite+aiosqlite:///{database}") as url:
        said = measured.start("run", lower, env={"PREFECT_API_URL": url}).communicate()[1]
        quoted = re.search(r"'(\w+)' is now", said)[1]
        assert any(name.startswith("prefect/") for name in traces(measured.folder, quoted))
        assert measured("forget", quoted)["complete"]
        assert traces(measured.folder, quoted) == []
        assert "(erased)" in Prefect(url).all("flow_runs")[0]["state"]["message"]


def test_the_same_holds_in_a_bucket(measured, customer, named, tmp_path):
    with object_store():
        bucket = InBucket(tmp_path / "local", like=measured)
        bucket.folder.mkdir()
        shutil.move(measured.folder / "crm.db", bucket.folder)
        shutil.move(measured.folder / "mlflow", bucket.folder)
        for name, data in files_in(measured.folder).items():
            bucket.root.fs.pipe_file(f"{bucket.root.path}/{name}", data)
        status, scores = bucket("status"), bucket.scores("2025-03")
        words = "forget", customer, *bucket.settings, "--set", "storage.lease_seconds=3"
        bucket.start_until("churn.services.forgetting.profile_again", signal.SIGKILL, *words).wait()
        assert bucket("forget", customer)["complete"]
        assert bucket("status") == status
        pd.testing.assert_frame_equal(bucket.scores("2025-03"), scores.drop(customer))
        bucket("run", rewrite(named["2025-03"], lambda rows: rows[::-1], tmp_path / "2025-03.csv"))
        assert traces(bucket.root, customer, name_of(customer)) == []
        assert traces(bucket.folder, customer, name_of(customer)) == []


@pytest.mark.parametrize(("kind", "sent"), [("history", "2025-03"), ("floats", "2025-02")])
def test_a_workspace_of_the_release_forgets_too(cache, tmp_path, kind, sent):
    released = Released(cache, kind, tmp_path / "released")
    spelt = read(released.report(sent, "targets.csv"))["customer_id"][0]
    status, customer = released("status"), spelt.removesuffix(".0")
    assert released("forget", customer)["complete"]
    assert traces(released.folder, spelt) == []
    assert released("status") == status
    month = released("run", released.next_extract)["month"]
    assert spelt not in released.scores(month).index
    assert traces(released.folder, spelt) == []
    assert "stale" not in released.states().values()
