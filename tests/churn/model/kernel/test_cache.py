"""Numba's cache, on a copy of the package with two small kernels added."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from churn.model.kernel import blocks

OUTER = """
from forest.blocks import kernel
from forest.inner import inner

@kernel
def outer():
    return inner()
"""
INNER = """
from forest.blocks import inlined

@inlined
def inner():
    return {}
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "forest"
    folder.mkdir()
    shutil.copy(Path(blocks.__file__), folder)
    (folder / "outer.py").write_text(OUTER)
    (folder / "inner.py").write_text(INNER.format(1))
    return folder


def result_and_cache_hits(package, **variables):
    code = "from forest.outer import outer; print(outer(), len(outer.stats.cache_hits))"
    environment = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
    command = [sys.executable, "-B", "-c", code]
    printed = subprocess.check_output(command, cwd=package.parent, env=environment)
    return tuple(map(int, printed.split()))


def test_a_kernel_is_cached_until_a_function_in_another_file_changes(package):
    assert [result_and_cache_hits(package) for _ in range(2)] == [(1, 0), (1, 1)]
    (package / "inner.py").write_text(INNER.format(2))
    assert result_and_cache_hits(package) == (2, 0)


def test_kernels_run_where_no_cache_can_be_written(package):
    blocked = package / "__pycache__"
    blocked.touch()  # Not even root can make a folder in a file.
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(blocked))
    assert result_and_cache_hits(package, **home) == (1, 0)
