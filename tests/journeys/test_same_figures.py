"""`status`, the overview, the summaries, the reports and MLflow tell one story."""

import math
import random
import re
import shutil

import pytest
from mlflow.artifacts import load_text

from tests.journeys.conftest import mlflow_of, read, rewrite


def text_of(html, name):
    """The text of the element with that id."""
    element = re.search(rf'<(\w+) id="{name}".*?</\1>', html, re.S)[0]
    return " ".join(re.sub(r"<[^>]*>", " ", element).split())


def written(amount):
    return f"{amount:,.0f}".replace("-", "−")


def artifact(client, run_id, name):
    return load_text(f"{client.get_run(run_id).info.artifact_uri}/{name}")


def assert_all_agree(churn):
    client, months = mlflow_of(churn), churn("status")["months"]
    (copy,) = client.search_runs([client.get_experiment_by_name("churn-overview").experiment_id])
    overviews = [
        (churn.folder / "reports" / "index.html").read_text(),
        artifact(client, copy.info.run_id, "index.html"),
    ]
    by_month = {each["month"]: each for each in months}
    for each in months:
        month, targets, promised = each["month"], each["targets"], each["promised_profit"]
        realised = each["realised_profit"] and each["realised_profit"]["estimate"]
        assert "Not as published" not in (each["reason"] or "")
        for overview in overviews:
            row = text_of(overview, f"month-{month}")
            listed = f"{targets:,} {'sent' if each['sent'] else 'not recorded as sent'}"
            listed = listed if targets else "empty"
            promise = "none: a snapshot" if promised is None else written(promised)
            result = "–" if realised is None else written(realised)
            assert f"{each['state']} {listed} {promise} {result}" in row

        summary, report = churn.summary(month), churn.report(month, "report.html").read_text()
        plan, run = summary["campaign"], client.get_run(summary["mlflow"]["run_id"])
        assert (summary["sent"], plan["targets"]) == (each["sent"], targets)
        assert promised in (None, plan["expected_profit"])
        who = f"{targets:,} customers"
        action = f"The list of {who} was sent" if each["sent"] else f"Contact {who}"
        headline = rf"{action}, for an \w+ profit of {written(plan['expected_profit'])}"
        for words in (text_of(report, "decision"), run.data.tags["mlflow.note.content"]):
            assert re.search(headline if targets else "Contact nobody", words)
        assert ("is a proposal" in report) == bool(targets and not each["sent"])
        for entry in summary["ledger"]:
            now = by_month[entry["month"]]
            assert entry["sent"] == now["sent"]
            if entry["sent"]:
                assert entry["promised_profit"] == now["promised_profit"]
            if entry["sent"] and now["effect"] and entry["accuracy"]:
                assert written(now["realised_profit"]["estimate"]) in text_of(report, "ledger")

        assert artifact(client, run.info.run_id, "report.html") == report
        tags, logged = run.data.tags, run.data.metrics
        assert (tags["status"], tags["sent"]) == (each["state"], str(each["sent"]).lower())
        for name, value in {
            "targets": targets,
            "promised_profit": promised,
            "realised_profit": realised,
        }.items():
            expected = pytest.approx(math.nan if value is None else value, abs=0.01, nan_ok=True)
            assert logged.get(name, math.nan) == expected


@pytest.mark.parametrize("seed", [0])
def test_the_figures_agree_after_each_of_any_sequence_of_commands(backfilled, months, seed):
    chance = random.Random(seed)
    commands = ["run", "plan", "sent", "sent", "sent", "rollback", "backfill"]
    for command in chance.sample(commands, len(commands)):
        known = backfilled("status")["months"]
        unsent = chance.choice([each["month"] for each in known if not each["sent"]] or [None])
        arguments = {
            "run": [months["2025-04"]],
            "plan": [
                unsent or "2025-03",
                "--set",
                f"campaign.max_contacts={chance.randint(60, 99)}",
            ],
            "sent": [chance.choice(known)["month"]],
        }
        backfilled(command, *arguments.get(command, []))
        assert_all_agree(backfilled)


def test_a_late_sent_shows_its_result_everywhere_and_the_next_month_as_stale(backfilled):
    backfilled("sent", "2025-02")
    assert_all_agree(backfilled)
    _, february, march = backfilled("status")["months"]
    assert february["realised_profit"]
    assert (march["state"], backfilled.summary("2025-03")["outdated"]) == ("stale", ["ledger"])
    assert "before you send the list" in backfilled.report("2025-03", "report.html").read_text()


def test_after_a_rollback_no_page_says_that_the_model_was_promoted(backfilled):
    client = mlflow_of(backfilled)

    def told():
        summary = backfilled.summary("2025-03")
        note = client.get_run(summary["mlflow"]["run_id"]).data.tags["mlflow.note.content"]
        versions = client.search_model_versions("tags.month = '2025-03'")
        report = backfilled.report("2025-03", "report.html").read_text()
        return [str(summary), note, report, *(each.description for each in versions)]

    assert all("model was promoted" in text for text in told())
    for command in ("rollback", "backfill"):
        backfilled(command)
        assert all("rollback" in text and "model was promoted" not in text for text in told())
        assert ("has been rolled back.</b>" in told()[2]) == (command == "rollback")
    assert len(told()) == 5
    assert "model was promoted" in client.get_model_version("churn", "2").description


def test_sending_an_earlier_list_gives_its_figures_and_warns_off_the_files(backfilled, tmp_path):
    earlier = shutil.copy(backfilled.report("2025-03", "targets.csv"), tmp_path)
    assert backfilled("plan", "--set", "campaign.max_contacts=30")["campaign"]["targets"] == 30
    backfilled("sent", "2025-03", earlier)
    assert_all_agree(backfilled)
    header = text_of(backfilled.report("2025-03", "report.html").read_text(), "decision")
    assert f"The list of {len(read(earlier))} customers was sent" in header
    assert "An earlier version of the list was sent." in header


def test_the_overview_shows_a_refusal_without_quoting_the_data(backfilled, months, tmp_path):
    twice = rewrite(
        months["2025-04"],
        lambda rows: rows.iloc[[*range(1000), *range(1000)]].assign(tenure_months=range(2000)),
        tmp_path / "2025-04.csv",
    )
    backfilled.fails(3, "run", twice)
    overview = (backfilled.folder / "reports" / "index.html").read_text()
    assert "April 2025 is refused." in overview
    assert not [each for each in read(twice)["customer_id"] if each in overview]
