import json
import os
import sqlite3
import tomllib
from contextlib import closing
from datetime import datetime

import pandas as pd
import pytest
import sqlalchemy as sa

from churn.simulation.company import Company, write_months
from tests.conftest import until
from tests.journeys.conftest import published_files
from tests.servers import Prefect, postgres, prefect_server

QUERY = "select * from customers where month = :month"


def sets(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def load(engine, extracts):
    frames = [pd.read_csv(path).assign(month=month) for month, path in extracts.items()]
    pd.concat(frames).to_sql("customers", engine, index=False, if_exists="replace")


class Warehouse:
    """A SQLite database."""

    def __init__(self, folder):
        self.file = folder / "warehouse.db"
        self.settings = sets({"source.url": f"sqlite:///{self.file}", "source.query": QUERY})

    def load(self, extracts):
        with closing(sqlite3.connect(self.file)) as connection:
            load(connection, extracts)

    def execute(self, statement):
        with closing(sqlite3.connect(self.file)) as connection, connection:
            connection.execute(statement)


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path)


@pytest.fixture
def prefect():
    """A server that keeps its task runs, which the embedded one does not."""
    from prefect.events.worker import EventsWorker
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with prefect_server() as url, temporary_settings({PREFECT_API_URL: url}):
        EventsWorker.drain_all()  # A process has one, which keeps to the server that it first met.
        yield Prefect(url)
        EventsWorker.drain_all()


def test_a_month_goes_from_postgres_and_back_twice_with_every_customer_once(
    backfilled, months, prefect
):
    from prefect.blocks.system import Secret
    from prefect.logging.handlers import APILogHandler

    churn, ids = backfilled, pd.read_csv(months["2025-04"]).customer_id
    with postgres() as url:
        engine = sa.create_engine(url)
        load(engine, {"2025-04": months["2025-04"]})
        Secret(value=url).save("scores-database", overwrite=True)
        source = {"source.url": url, "source.query": QUERY}
        both = sets(source | {"publish.url": "secret:scores-database", "publish.table": "scores"})

        def published():
            table = pd.read_sql_table("scores", engine).set_index("customer_id").sort_index()
            assert list(table.index) == sorted(ids) and set(table.pop("month")) == {"2025-04"}
            assert (table["why_1"].str.contains(": ", na=False) == table["reason_1"].notna()).all()
            table = table.drop(columns=["why_1", "why_2", "why_3"])
            pd.testing.assert_frame_equal(table, churn.scores("2025-04"), check_dtype=False)
            return table

        said = churn.call("run", "--month", "2025-04", *both).output
        first = published()
        said += churn.call("backfill", "2025-04", "2025-04", "--force", *both).output
        assert set(published().model_version) != set(first.model_version)
        churn("plan", *both, "--set", "campaign.max_contacts=7")
        assert (published().action == "target").sum() == 7

        before = published_files(churn)
        with engine.begin() as connection:
            connection.exec_driver_sql("alter table scores add check (decile < 5) not valid")
        said += churn.fails(2, "plan", *both, "--set", "campaign.max_contacts=3")
        assert published_files(churn) == before
        assert (published().action == "target").sum() == 7
        engine.dispose()

    APILogHandler().flush()
    until(lambda: prefect.all("task_runs", task_runs={"name": {"like_": "publish table"}}))
    newest = {"logs": "TIMESTAMP_DESC", "artifacts": "CREATED_DESC"}
    for kind in ("logs", "flow_runs", "task_runs", "artifacts"):
        said += json.dumps(prefect.all(kind, sort=newest.get(kind, "EXPECTED_START_TIME_DESC")))
    password = sa.make_url(url).password
    assert "Pulled" in said and password not in said
    files = [path for path in churn.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if password.encode() in path.read_bytes()]

    churn("run", months["2025-04"])
    assert churn.scores("2025-04").churn_probability.equals(first.churn_probability)


def test_the_command_that_creates_churn_toml_writes_no_credential_there(churn, months):
    url = "postgresql://me:hunter2@127.0.0.1/x"
    given = {
        "source.url": url,
        "source.query": QUERY,
        "schedule.webhook": "http://127.0.0.1/hunter2",
    }
    given |= {"publish.url": "postgresql://me@127.0.0.1/x", "publish.table": "scores"}
    result = churn.call("init", months["2025-01"], *sets(given))
    text = (churn.folder / "churn.toml").read_text()
    assert "hunter2" not in text + result.output and "CHURN_SOURCE_URL" in result.stderr
    written = tomllib.loads(text)
    assert written["source"] == {"url": "env:CHURN_SOURCE_URL", "query": QUERY}
    assert written["schedule"] == {"webhook": "env:CHURN_SCHEDULE_WEBHOOK"}
    assert written["publish"]["url"] == given["publish.url"]


def test_a_backfill_pulls_what_has_rows_and_a_dry_run_pulls_nothing(churn, warehouse, months):
    warehouse.load({month: months[month] for month in ("2025-01", "2025-02")})
    words = "backfill", "2025-01", "2025-03", *warehouse.settings
    assert churn(*words, "--dry-run")["would_build"] == ["2025-01", "2025-02", "2025-03"]
    assert not churn.folder.exists()

    done = churn(*words)
    assert done["built"] == ["2025-01", "2025-02"]
    assert "source.query has no rows for 2025-03." in done["warnings"]
    assert "no rows for 2025-03" in churn.fails(2, "run", "--month", "2025-03")

    kept = (churn.folder / "incoming" / "2025-02_pulled.parquet").read_bytes()
    warehouse.execute("update customers set support_calls = 9 where rowid % 500 = 0")
    assert churn("backfill")["built"] == []
    mid_february = datetime(2025, 2, 15).timestamp()
    os.utime(churn.folder / "incoming" / "2025-02_pulled.parquet", (mid_february, mid_february))
    assert churn("backfill", "--dry-run")["would_build"] == ["2025-02"]
    (churn.folder / "incoming" / "2025-02_pulled.parquet").touch()
    url_alone = warehouse.settings[:2]  # The query is in churn.toml.
    assert churn("backfill", "2025-02", "2025-02", "--force", *url_alone)["built"] == ["2025-02"]
    assert [path.read_bytes() for path in (churn.folder / "state" / "pulled").iterdir()] == [kept]


def test_a_refused_month_is_pulled_again_and_a_users_file_never(backfilled, warehouse, months):
    warehouse.load(months)
    warehouse.execute("update customers set customer_id = null")
    words = "score", "--month", "2025-04", *warehouse.settings
    assert "refused" in backfilled.fails(3, *words)
    warehouse.load(months)
    assert backfilled(*words)["customers"] == len(pd.read_csv(months["2025-04"]))
    preview = backfilled("backfill", "--force", "--dry-run", "2025-01", "2025-04", *words[3:])
    assert [m["month"] for m in preview["months"] if "pulled" in (m["reason"] or "")] == ["2025-04"]


class SecondOfMarch(datetime):
    @classmethod
    def now(cls, zone):
        return datetime(2025, 3, 2, tzinfo=zone)


def test_last_month_is_pulled_with_the_labels_that_have_fallen_due(
    churn, warehouse, tmp_path, monkeypatch
):
    monkeypatch.setattr("churn.months.datetime", SecondOfMarch)
    last, company = "2025-02", Company(2_000, source="future_flag")
    files = {path.stem: path for path in write_months(company, 3, tmp_path / "files")}
    blank = "update customers set churned = null where month = '{}'"
    warehouse.load(files)
    warehouse.execute(blank.format(company.start))
    words = *warehouse.settings, "--set", "outcome.source=future_flag", "--label", "churned"
    assert churn("run", "--month", company.start, *words, "--churned", "yes")["state"] == "skipped"

    warehouse.load(files)
    warehouse.execute(blank.format(last))
    assert churn("run")["month"] == last
    assert churn.states()[last] == "published"


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"source.url": "postgresql://me:hunter2@127.0.0.1/x"}, "source.query"),
        ({"source.url": "sqlite://", "source.query": "select ':month'"}, ":month"),
        ({"publish.table": "scores"}, "publish.url"),
        ({"source.url": "env:CHURN_NO_SUCH", "source.query": QUERY}, "CHURN_NO_SUCH"),
        ({"source.url": "secret:no-such", "source.query": QUERY}, "no-such"),
    ],
)
def test_half_a_warehouse_is_a_wrong_setting(churn, setting, words):
    message = churn.fails(2, "run", *sets(setting))
    assert words in message and "hunter2" not in message
