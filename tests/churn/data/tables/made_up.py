"""Small raw tables, and the way from their files to extracts."""

from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from upath import UPath

from churn.data.tables.coverage import coverage_of
from churn.data.tables.derivation import derive
from churn.data.tables.discovery import discover
from churn.data.tables.loading import Export, load
from churn.data.tables.settings import Table
from churn.data.tables.shapes import files_of
from churn.settings import Reading

TODAY = date(2027, 1, 15)


class Raw:
    """The tables at a path. With no `definition`, the settings are completed first."""

    def __init__(self, path, work, tables=None, definition=None, accepted=False, **outcome):
        self.work = UPath(work)
        self.exports = {
            name: [Export(file, str(file), accepted) for file in files]
            for name, files in files_of(UPath(path), Reading()).items()
        }
        self.tables, self.definition = tables, definition
        if definition is None:
            given = {name: Table(**each) for name, each in (tables or {}).items()}
            self.found = discover(self.exports, given, outcome, Reading(), self.work, TODAY)
            self.tables, self.definition = self.found.tables, self.found.definition

    @property
    def main(self):
        return self.tables[self.definition.table]

    @cached_property
    def loaded(self):
        return load(self.exports, self.tables, Reading(), self.work)

    @cached_property
    def coverage(self):
        return coverage_of(self.loaded, self.definition, TODAY)

    def files(self, *months):
        return derive(self.loaded, self.definition, months, self.work / "extracts")

    def arrow(self, month):
        with self.files(month)[month].open("rb") as file:
            return pq.read_table(file)

    def extract(self, month):
        return self.arrow(month).to_pandas().set_index("customer_id").sort_index()


def written(folder, **tables):
    """A folder with each frame, or text, as a CSV file."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        text = rows if isinstance(rows, str) else rows.to_csv(index=False)
        (folder / f"{name}.csv").write_text(text)
    return folder


def orders(count=6_000, customers=400, first="2024-01-01", last="2025-06-30", seed=0):
    random, days = np.random.default_rng(seed), pd.date_range(first, last)
    return pd.DataFrame(
        {
            "order_id": np.arange(count) + 70_000,
            "customer_id": [f"C{each}" for each in random.integers(customers, size=count)],
            "order_date": np.sort(random.choice(days, count)),
            "total": random.gamma(2, 20, count).round(2),
        }
    )


def subscriptions(count=2_000, seed=0, exported="2025-06-30", monthly=0.04):
    """A blank `end_date` is running."""
    random = np.random.default_rng(seed)
    start = pd.Series(random.choice(pd.date_range("2023-01-01", exported), count))
    end = start + pd.to_timedelta(random.exponential(30 / monthly, count).astype(int) + 1, "D")
    return pd.DataFrame(
        {
            "customer_id": [f"C{each}" for each in range(count)],
            "start_date": start,
            "end_date": end.where(end < exported),
            "price": random.choice([10.0, 20.0, 35.0], count),
        }
    )
