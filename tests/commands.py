"""Running `churn` as a user does, in this process (quick) or as the installed command."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
from typer.testing import CliRunner

from churn_flows.cli.main import app

INSTALLED = Path(sys.executable).with_name("churn")
_SIGNALLING = """
import signal, sys, unittest.mock
from churn_flows.cli.main import main
function, how = sys.argv.pop(1), int(sys.argv.pop(1))
unittest.mock.patch(function, lambda *_: signal.raise_signal(how)).start()
main()
"""


def _quickly(command, *arguments):
    """The words for another process, which conftest's quick default does not reach."""
    trains = command in ("run", "backfill", "backtest", "serve", "deploy")
    return [command, *(["--set", "training.effort=quick"] if trains else []), *map(str, arguments)]


class Churn:
    """The command on one workspace. All calls in a process share one real Prefect server."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def call(self, *arguments):
        words = [*map(str, arguments), "--workspace", str(self.folder)]
        return CliRunner().invoke(app, words, catch_exceptions=False)

    def __call__(self, *arguments, status=0):
        """The JSON that the command prints."""
        result = self.call(*arguments, "--json")
        assert result.exit_code == status, result.stderr
        return json.loads(result.stdout)

    def fails(self, status, *arguments):
        """The message of a command that must fail."""
        result = self.call(*arguments)
        assert result.exit_code == status, result.output
        assert "Traceback" not in result.output
        return result.stderr

    def start(self, *arguments, env=None, **options):
        """The installed command, in a process of its own."""
        words = [INSTALLED, *_quickly(*arguments), "--workspace", self.folder]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(words, env=os.environ | (env or {}), text=True, **pipes | options)

    def start_until(self, function, how, *arguments):
        """The command, once it has sent itself the signal `how` in place of calling `function`."""
        words = [sys.executable, "-c", _SIGNALLING, function, str(int(how)), *_quickly(*arguments)]
        process = subprocess.Popen([*words, "--workspace", self.folder])
        seen = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        assert seen.si_status == how
        return process

    def states(self):
        return {each["month"]: each["state"] for each in self("status")["months"]}

    def scores(self, month):
        frame = pd.read_parquet(self.folder / "scores" / f"month={month}")
        return frame.set_index("customer_id").sort_index()

    def report(self, month, name):
        return self.folder / "reports" / month / name

    def summary(self, month):
        return json.loads(self.report(month, "summary.json").read_text())
