"""What a command loads and starts, on a machine with no Prefect server and no pip."""

import json
import os
import subprocess
import sys

from tests.journeys.conftest import runs_of

WATCHED = """
import atexit, importlib.metadata, json, sys
from churn_flows.cli.main import main

def without_pip(name, found=importlib.metadata.distribution):
    return found("no-such-package" if name == "pip" else name)

importlib.metadata.distribution, started = without_pip, []
sys.addaudithook(lambda event, words: event == "subprocess.Popen" and started.append(words[1]))
atexit.register(lambda: print(json.dumps([[*sys.modules], str(started)])))
main()
"""


def watched(churn, *words):
    """The modules that it imported, the commands that it started, and what it said."""
    command = [sys.executable, "-c", WATCHED, *map(str, words), "--workspace", churn.folder]
    env = os.environ | {"PREFECT_API_URL": "", "PREFECT_HOME": str(churn.folder / "home")}
    done = subprocess.run(command, env=env, cwd=churn.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return *json.loads(done.stdout.splitlines()[-1]), done.stderr


def test_a_plan_is_tracked_without_loading_prefect_or_the_learners(backfilled):
    modules, _, _ = watched(backfilled, "plan", "--set", "campaign.incentive=7")
    assert not {"prefect", "lightgbm", "optuna"} & set(modules)
    runs = {run.info.run_id: run for run in runs_of(backfilled)}
    run = runs[backfilled.summary("2025-03")["mlflow"]["run_id"]]
    assert run.data.tags["state"] == "current" and float(run.data.params["campaign.incentive"]) == 7


def test_a_run_starts_no_server_and_does_not_miss_pip(backfilled, months):
    _, started, said = watched(
        backfilled, "run", months["2025-04"], "--set", "training.effort=quick"
    )
    assert "prefect" not in started and "embedded" not in started
    assert "pip" not in said
