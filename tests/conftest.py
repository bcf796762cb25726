import os
import time
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, settings

from churn.model.efforts import BUDGETS

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

_STANDARD = BUDGETS["standard"]
PATIENCE = 600
"""Seconds after which a wait counts as a hang. No test may rely on anything being quicker."""


def until(found):
    """The first true result of `found`."""
    deadline = time.monotonic() + PATIENCE
    while not (result := found()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return result


def missing(reason):
    """Skips the test, except in CI, which must provide everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def public_data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("CHURN_PUBLIC_DATA", default))
    if not folder.is_dir():
        missing(f"the public data sets are not in {folder}; set CHURN_PUBLIC_DATA")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _quick_by_default():
    """In this process, the default effort spends what `quick` does. `standard_effort` undoes it."""
    with patch.dict(BUDGETS, standard=BUDGETS["quick"]):
        yield


@pytest.fixture
def standard_effort():
    with patch.dict(BUDGETS, standard=_STANDARD):
        yield


@pytest.fixture
def churn(tmp_path):
    from tests.commands import Churn

    return Churn(tmp_path / "workspace")
