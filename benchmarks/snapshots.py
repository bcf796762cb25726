"""The model alone on one file, so that its training can be timed."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from upath import UPath

from churn.buckets import EVERYONE
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.discovery import discover
from churn.data.reading.ingest import ingest
from churn.data.reading.schema import ID, LINE, schema_of
from churn.model.calibration import probability
from churn.months import last_month, month_in
from churn.scoring.risks import unlabelled
from churn.settings import Outcome, Settings
from churn.training.training import train

DEFAULTS = Settings()


@dataclass(frozen=True)
class Scored:
    scores: pd.DataFrame
    """`customer_id` and `churn_probability`, in the file's order."""
    train_cpu_seconds: float


@contextmanager
def snapshot_of(file: Path, settings: Settings = DEFAULTS) -> Iterator[Timeline]:
    """One labelled file, as the month in its name or else last month. Nothing is validated."""
    source, month = UPath(file), month_in(file.name) or last_month()
    found = discover(source, settings)
    schema = schema_of(found.columns, settings.reading, found.reasons)
    with tempfile.TemporaryDirectory() as folder:
        part, extract = max(ingest(source, schema, UPath(folder)).items())
        yield Timeline(part or month, schema, Outcome(), {part or month: extract})


def score_snapshot(file: Path, settings: Settings = DEFAULTS) -> Scored:
    """Labelled rows are scored by the fold that left them out, and the others by all folds."""
    with snapshot_of(file, settings) as timeline:
        started = time.process_time()
        model, _, _ = train(timeline, settings)
        seconds = time.process_time() - started
        panel = model.panel(timeline, timeline.month, EVERYONE, [ID, LINE])
    risks = probability(model.log_odds(panel, unlabelled(panel, pooled=True)))
    scores = pd.DataFrame({"customer_id": panel.now[ID].to_pandas(), "churn_probability": risks})
    in_order = scores.iloc[panel.now[LINE].to_numpy().argsort()]
    return Scored(in_order.reset_index(drop=True), seconds)
