"""Workspaces that the first release stored, which every later one must open whole."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from tests.commands import Churn
from tests.conftest import missing

COMMIT = "47d7f9e"
_SCRIPT = Path(__file__).with_name("build.py")


class Released(Churn):
    """A copy of one of the workspaces of `build.py`."""

    def __init__(self, cache, name, folder):
        shutil.copytree(_built(cache) / name, folder)
        super().__init__(folder / "workspace")
        self.status_then = json.loads((folder / "status.json").read_text())
        (self.next_extract,) = folder.glob("*.csv")


def _built(cache):
    """Kept in pytest's cache for as long as the script is the same."""
    kept = cache.mkdir("released") / hashlib.sha256(_SCRIPT.read_bytes()).hexdigest()[:12]
    with FileLock(f"{kept}.lock"):
        if not kept.exists():
            _build(kept)
    return kept


def _build(target):
    repository = _SCRIPT.parents[2]
    archive = subprocess.run(["git", "archive", COMMIT], cwd=repository, capture_output=True)
    if archive.returncode:
        missing(f"commit {COMMIT} is not in this clone; fetch the whole history")
    with tempfile.TemporaryDirectory() as code, tempfile.TemporaryDirectory(dir=target.parent) as d:
        subprocess.run(["tar", "-x"], cwd=code, input=archive.stdout, check=True)
        theirs = ("PREFECT_", "MLFLOW_", "CHURN_")  # Other tests may have set these.
        env = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
        words = [sys.executable, "-P", _SCRIPT, Path(d, "built")]
        subprocess.run(words, cwd=code, env=env | {"PYTHONPATH": code}, check=True)
        Path(d, "built").rename(target)
