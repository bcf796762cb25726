"""What the journeys through a team's servers share."""

import logging
import uuid
from contextlib import contextmanager

import pandas as pd
import pytest
from upath import UPath

from churn.store.workspace import Workspace
from tests.commands import Churn
from tests.servers import seaweedfs


@contextmanager
def object_store():
    """SeaweedFS, with its keys in the environment."""
    import s3fs

    with seaweedfs() as store, pytest.MonkeyPatch.context() as patch:
        for name, value in store.env.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()  # An instance keeps the keys that it first saw.
        yield store


class InBucket(Churn):
    """The command on a workspace in the store, with the settings of the workspace `like`."""

    def __init__(self, folder, like, extracts=()):
        super().__init__(folder)
        self.url = f"s3://churn/{uuid.uuid4().hex}"
        self.root = UPath(self.url, use_listings_cache=False)
        self.settings = ["--set", f"storage.url={self.url}"]
        (self.root / "churn.toml").write_bytes((like.folder / "churn.toml").read_bytes())
        for path in extracts:
            (self.root / "incoming" / path.name).write_bytes(path.read_bytes())

    def call(self, *arguments):
        return super().call(*arguments, *self.settings)

    def open(self):
        return Workspace.open(self.folder, self.settings[1::2])

    def scores(self, month):
        frame = pd.read_parquet(str(self.root / "scores" / f"month={month}"))
        return frame.set_index("customer_id").sort_index()

    def report(self, month, name):
        return self.root / "reports" / month / name


def assert_same_month(one, other, month):
    """To the last bit. Only the number under which MLflow keeps the model may differ."""
    scores = [each.scores(month).drop(columns="model_version") for each in (one, other)]
    pd.testing.assert_frame_equal(*scores, check_exact=True)
    assert scores[0].index.is_unique
    for name in ("targets.csv", "deciles.csv"):
        assert one.report(month, name).read_bytes() == other.report(month, name).read_bytes()
    summaries = [each.summary(month) for each in (one, other)]
    for part in ("evaluation", "campaign"):
        assert summaries[0][part] == summaries[1][part]


@contextmanager
def on_hearing(words, action, logger="churn"):
    """Calls `action` when a message that starts so is first logged. Its sender waits meanwhile."""
    waiting = [action]

    def watch(record):
        if waiting and record.getMessage().startswith(words):
            waiting.pop()()
        return True

    logging.getLogger(logger).addFilter(watch)
    try:
        yield
    finally:
        logging.getLogger(logger).removeFilter(watch)
    assert not waiting


@contextmanager
def restarted_as_scoring_begins(server):
    """It is down until a step has failed, and up before that step is tried again."""
    from churn_tasks import step

    impatient = pytest.MonkeyPatch()

    def go_down():
        impatient.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        server.stop()

    def come_back(error, transient=step.transient):
        if server.process.poll() is not None:
            impatient.undo()
            server.start()
        return transient(error)

    with pytest.MonkeyPatch.context() as patch, on_hearing("Scoring", go_down):
        patch.setattr(step, "transient", come_back)
        try:
            yield
        finally:
            impatient.undo()
    assert server.process.poll() is None
