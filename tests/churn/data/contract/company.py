"""A small company's months as frames, and those frames as real extracts."""

import numpy as np
import pandas as pd
from upath import UPath

from churn.data.reading.discovery import discover
from churn.data.reading.ingest import ingest
from churn.data.reading.schema import schema_of
from churn.settings import Columns, Settings


def customers(count=1500, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "customer_id": [f"C{each}" for each in random.choice(10**9, count, replace=False)],
            "plan": random.choice(["Basic", "Plus", "Max"], count, p=[0.5, 0.3, 0.2]),
            "region": random.choice(["North", "South", "East", "West"], count),
            "autopay": random.integers(0, 2, count),
            "tenure": random.integers(1, 72, count),
            "price": random.uniform(20, 110, count).round(2),
            "minutes": (200 * random.lognormal(0, 0.8, count)).round(1),
            "churn": np.where(random.random(count) < 0.04, "yes", "no"),
        }
    )


def month_after(frame, seed=1, rate=0.04, joiners=60, noise=0.2):
    """Last month's leavers drop out, others leave, and some join."""
    random = np.random.default_rng(seed)
    stayed = frame[frame.churn == "no"]
    moved = stayed.assign(
        tenure=stayed.tenure + 1,
        minutes=(stayed.minutes * random.lognormal(0, noise, len(stayed))).round(1),
        churn=np.where(random.random(len(stayed)) < rate, "yes", "no"),
    )
    return pd.concat([moved, customers(joiners, 1000 + seed)], ignore_index=True)


class Intake:
    """Reads frames and files with the schema of the first."""

    def __init__(self, folder, **columns):
        self.folder, self.schema, self.count = UPath(folder), None, 0
        self.settings = Settings(columns=Columns(**columns))

    def __call__(self, source):
        self.count += 1
        if isinstance(source, pd.DataFrame):
            frame, source = source, self.folder / f"{self.count}.csv"
            frame.to_csv(source.path, index=False)
        if self.schema is None:
            found = discover(UPath(source), self.settings).columns
            self.schema = schema_of(found, self.settings.reading)
        return ingest(UPath(source), self.schema, self.folder / f"extract{self.count}")[""]


def checks(changes):
    return [(each.check, each.column) for each in changes.findings]
