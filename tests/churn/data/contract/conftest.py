import pytest

from churn.data.contract.changes import AcceptedExtract, compare_months
from churn.months import shift
from churn.settings import Outcome
from tests.churn.data.contract.company import Intake


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    """The last month's changes, with every month before it taken in."""

    def run(*frames, source="flag", months=None, every=False, **columns):
        if source == "absence":
            frames = [frame.drop(columns="churn", errors="ignore") for frame in frames]
        intake, earlier = Intake(tmp_path_factory.mktemp("months"), **columns), []
        intake.settings = intake.settings.model_copy(update={"outcome": Outcome(source=source)})
        for step, frame in zip(months or range(len(frames)), frames, strict=True):
            extract, month = intake(frame), shift("2026-01", step)
            changes = compare_months(
                extract, month, earlier, intake.schema, intake.settings.outcome
            )
            earlier.append(AcceptedExtract(month, extract, changes))
        return [each.changes for each in earlier] if every else changes

    return run
