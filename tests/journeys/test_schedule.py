"""`churn serve` as the installed command, with Prefect's real server, scheduler and worker."""

import json
import shutil
import signal
import threading
from contextlib import contextmanager
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zoneinfo import ZoneInfo

import httpx
import psutil
import pytest

from churn.store.lock import locked
from churn.store.workspace import Workspace
from tests.browser import page  # noqa: F401
from tests.conftest import PATIENCE, until
from tests.journeys.conftest import rewrite
from tests.servers import HOST, Prefect, free_ports

ZONE = "Pacific/Auckland"
QUICK = {
    "PREFECT_API_URL": "",
    "HTTP_PROXY": f"http://{HOST}:{free_ports(1)[0]}",  # Whatever went to it would fail.
    "PREFECT_WORKER_QUERY_SECONDS": "0.5",
    "PREFECT_LOGGING_TO_API_BATCH_INTERVAL": "0.3",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "INFO",
    "PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "1",
}


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.notices.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.answer)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def webhook():
    with ThreadingHTTPServer((HOST, 0), Hook) as server:
        server.notices, server.answer = [], 200
        server.url = f"http://{HOST}:{server.server_port}/hooks/t0ps3cret"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def served(churn, log, *settings, stop):
    """Afterwards, nothing that it started is left."""
    words = ["serve", "--json", "--port", *free_ports(1)]
    words += [word for each in settings for word in ("--set", each)]
    with (
        log.open("a") as said,
        churn.start(*words, env=QUICK, stderr=said, cwd=churn.folder) as serve,
    ):
        try:
            text = ""
            while not text.endswith("\n}\n"):
                text += serve.stdout.readline() or pytest.fail(log.read_text())
            yield json.loads(text)
        finally:
            children = psutil.Process(serve.pid).children(recursive=True)
            serve.send_signal(stop)
    assert serve.returncode == (-stop if stop == signal.SIGKILL else 0)
    until(lambda: not any(map(alive, children)))


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_schedule_fires_waits_survives_a_kill_and_backfills(
    backfilled, months, webhook, request, tmp_path
):
    from prefect.settings import temporary_settings

    churn, log = backfilled, tmp_path / "serve.log"
    for shadow in ("flows.py", "tasks.py", "prefect.py"):
        (churn.folder / shadow).write_text("raise SystemExit('shadowed')")
    settings = [f"schedule.timezone={ZONE}", "schedule.settle_seconds=1"]
    settings.append(f"schedule.webhook={webhook.url}")
    months_away = f"schedule.cron=0 6 2 {(datetime.now().month + 5) % 12 + 1} *"

    with served(churn, log, *settings, months_away, stop=signal.SIGKILL) as deployed:
        prefect = Prefect(deployed["api_url"])
        front = httpx.get(deployed["url"], follow_redirects=True, trust_env=False, timeout=PATIENCE)
        assert "<html" in front.text
        assert "already runs" in churn.fails(2, "serve")
        # It is May in Auckland, and still April in UTC.
        due = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2025-04-30T18:00:00Z"}}
        late = prefect.start("monthly", state=due).json()
        until(lambda: "Waiting up to 48 hours for 2025-04" in prefect.log(late))
        with locked(Workspace.open(churn.folder), "a test, while the run waits"):
            assert "2025-04" not in churn.states()

    settings += ["schedule.wait_hours=0"]
    for month in ("2025-04", "2025-05"):
        shutil.copy(months[month], churn.folder / "incoming")
    with served(churn, log, *settings, months_away, stop=signal.SIGTERM) as deployed:
        prefect = Prefect(deployed["api_url"])
        second = (datetime.now().second + 12) % 60
        cron = f"schedule.cron=* * * * * {second}"
        words = ["deploy", "--work-pool", deployed["work_pool"], "--set", cron]
        for each in settings:
            words += ["--set", each.replace(webhook.url, "env:CHURN_SCHEDULE_WEBHOOK")]
        with temporary_settings({"api.url": deployed["api_url"]}):
            churn(*words)

        assert prefect.ended(late)["type"] == "COMPLETED", prefect.log(late)
        assert churn.summary("2025-04")["data"]["file"] == "2025-04.csv"

        assert prefect.start("backfill", parameters={"start": "2025-13"}).is_client_error
        assert churn.states()["2025-05"] == "pending"
        june = churn.folder / "incoming" / "2025-06.csv"
        rewrite(months["2025-05"], lambda rows: rows.drop(columns="usage_hours")[50:], june)
        backfill = prefect.start("backfill", parameters={"start": "2025-05"}).json()
        assert prefect.ended(backfill)["type"] == "FAILED"
        # Not before now: beside Playwright's event loop, Prefect would deploy nothing.
        check_the_refusal_in_the_ui(request.getfixturevalue("page"), prefect, backfill)

        begun = {"tags": {"all_": ["auto-scheduled"]}, "start_time": {"is_null_": False}}
        fired = until(lambda: prefect.all("flow_runs", flow_runs=begun, sort="START_TIME_ASC"))[0]
        when = datetime.fromisoformat(fired["expected_start_time"]).astimezone(ZoneInfo(ZONE))
        assert when.second == second
        last_month = f"{when.replace(day=1) - timedelta(days=1):%Y-%m}"
        ending = prefect.ended(fired)
        assert ending["type"] == "FAILED" and f"{last_month} has not arrived" in ending["message"]

        summaries = prefect.all("artifacts", artifacts={"type": {"any_": ["markdown"]}})
        artifacts = {each["flow_run_id"]: each["data"] for each in summaries}
        assert "April 2025" in artifacts[late["id"]] and "not arrived" in artifacts[fired["id"]]
        assert str(churn.report("2025-04", "report.html")) in artifacts[late["id"]]
        stored = [prefect.all(kind) for kind in ("deployments", "flow_runs", "logs")]

    assert churn.states() == dict.fromkeys(months, "published") | {"2025-06": "refused"}
    told = {(each["flow"], each["status"], each.get("month")) for each in webhook.notices}
    assert ("churn-monthly", "failed", last_month) in told
    assert {each for each in told if each[:2] != ("churn-monthly", "failed")} == {
        ("churn-monthly", "published", "2025-04"),
        ("churn-backfill", "failed", None),
    }
    assert [each["built"] for each in webhook.notices if "built" in each] == [["2025-05"]]
    assert "Traceback" not in json.dumps(stored)
    assert "t0ps3cret" not in json.dumps(stored) + log.read_text()


def check_the_refusal_in_the_ui(browser, prefect, run):
    ui, own = prefect.url.removesuffix("/api"), {"flow_run_id": {"any_": [run["id"]]}}
    until(lambda: "and refused:" in prefect.log(run))
    assert "--accept" not in prefect.log(run) + prefect.ended(run)["message"]
    (failed,) = [a for a in prefect.all("artifacts", artifacts=own) if a["description"] == "failed"]
    browser.goto(f"{ui}/artifacts/artifact/{failed['id']}")
    browser.get_by_text("column gone in 'usage_hours'").wait_for()
    shown = browser.locator("body").inner_text()
    assert "The backfill built 2025-05. Refused: 2025-06." in shown
    assert "churn-monthly with month set to 2025-06 and the switch accept on" in shown


def test_a_run_by_hand_notifies_and_a_broken_webhook_fails_nothing(
    backfilled, months, webhook, tmp_path
):
    hook = "--set", f"schedule.webhook={webhook.url}"
    webhook.answer = 500
    result = backfilled.call("score", months["2025-04"], *hook)
    assert result.exit_code == 0 and "webhook was not notified" in result.stderr
    assert "t0ps3cret" not in result.output
    rewrite(months["2025-05"], lambda rows: rows.assign(churned="Ada"), tmp_path / "2025-05.csv")
    assert "ada" in backfilled.fails(3, "run", tmp_path / "2025-05.csv", *hook).lower()

    published, refused = webhook.notices
    assert published["targets"] == backfilled.summary("2025-04")["campaign"]["targets"]
    assert refused["status"] == "failed" and "refused" in refused["text"]
    assert "ada" not in json.dumps(refused).lower()


@pytest.mark.parametrize(
    "setting",
    [
        "cron=monthly",
        "cron=0 6 31 2 *",
        "cron=61 * * * *",
        "timezone=Mars/Base",
        "timezone=",
        "webhook=t0ps3cret",
    ],
)
def test_a_wrong_schedule_is_a_wrong_setting(churn, setting):
    message = churn.fails(2, "serve", "--set", f"schedule.{setting}")
    assert f"schedule.{setting.partition('=')[0]}" in message and "t0ps3cret" not in message


def test_deploy_needs_a_server(churn, tmp_path):
    with churn.start(
        "deploy", env={"PREFECT_API_URL": "", "PREFECT_HOME": str(tmp_path)}, cwd=tmp_path
    ) as deploy:
        assert deploy.wait() == 2 and "PREFECT_API_URL" in deploy.stderr.read()
