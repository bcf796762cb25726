"""Reading what the command has published."""

from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from churn.api.errors import naming_arguments
from churn.files import read
from churn.months import Month, parse_month
from churn.parquet import load_table
from churn.services.status import current
from churn.store import workspace
from churn.store.erasures import require_kept
from churn.store.published import summaries, summary_of


class Workspace:
    """A workspace's published months. Wherever `month` is left out, it is the newest."""

    def __init__(self, folder: str | Path | None = None) -> None:
        """By default `CHURN_WORKSPACE`, else the current folder."""
        with naming_arguments():
            self._stored = workspace.Workspace.open(folder)

    def __repr__(self) -> str:
        return repr(self._stored)

    def months(self) -> list[Month]:
        return list(summaries(self._stored))

    def status(self) -> dict[str, Any]:
        """What `churn status --json` prints."""
        with naming_arguments():
            return current(self._stored).model_dump(mode="json")

    def scores(self, month: Month | None = None) -> pd.DataFrame:
        require_kept(self._stored, month := self._month(month))
        scores: pd.DataFrame = load_table(self._stored.scores(month)).to_pandas()
        return scores

    def deciles(self, month: Month | None = None) -> pd.DataFrame:
        return pd.read_csv(BytesIO(self._file(month, "deciles.csv")))

    def summary(self, month: Month | None = None) -> dict[str, Any]:
        return summary_of(self._stored, self._month(month)).model_dump(mode="json")

    def report(self, month: Month | None = None) -> str:
        """The report's HTML."""
        return self._file(month, "report.html").decode()

    def _file(self, month: Month | None, name: str) -> bytes:
        return read(self._stored.reports(self._month(month)) / name)

    def _month(self, month: Month | None) -> Month:
        return summary_of(self._stored, month and parse_month(month)).month
