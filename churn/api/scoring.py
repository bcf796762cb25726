"""One month from a DataFrame or a file, with no workspace to keep and no server."""

import html
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq
from upath import UPath

from churn.api.errors import naming_arguments
from churn.api.workspace import Workspace
from churn.data.reading.frames import table_of
from churn.data.reading.schema import LINE
from churn.errors import NothingToLearn
from churn.services.local import run_locally
from churn.store import workspace
from churn.store.scorings import Scoring
from churn.summary import Skipped


@dataclass(frozen=True)
class Result:
    """What the command would have published."""

    scores: pd.DataFrame = field(repr=False)
    """A row for each customer, in the order of the data."""
    deciles: pd.DataFrame = field(repr=False)
    summary: dict[str, Any] = field(repr=False)
    report: str = field(repr=False)
    """HTML."""

    def save_report(self, path: str | Path) -> None:
        Path(path).expanduser().write_text(self.report, encoding="utf-8")

    def _repr_html_(self) -> str:
        """In a frame, so that the report's styles leave the notebook's alone."""
        size = 'style="width: 100%; height: 720px; border: 0" sandbox="allow-scripts"'
        return f'<iframe title="Churn report" {size} srcdoc="{html.escape(self.report)}"></iframe>'


def score(
    data: pd.DataFrame | str | Path,
    *,
    label: str | None = None,
    churned: object = None,
    id: str | None = None,
    month: str | None = None,
    accept: bool = False,
    settings: Mapping[str, object] = {},
) -> Result:
    """Trains on `data`, scores every customer in it, and plans a campaign, as `churn run` does.

    Args:
        data: A DataFrame, whose index counts as a column if it has a name; or a path.
        label: The column that says who has left. Like the next two, it is found if left out.
        churned: The label's value, or list of values, for "left".
        id: The column of ids. With "", rows are numbered from 1.
        month: YYYY-MM. By default the one in the file's name, or else last month.
        accept: Takes in what would be refused but could be real.
        settings: Any of `churn.toml`'s, such as `{"campaign.incentive": 20}`.
    """
    columns = {"columns.label": label, "columns.churned": churned, "columns.id": id}
    given = {**settings, **{key: value for key, value in columns.items() if value is not None}}
    overrides = [f"{key}={_as_text(value)}" for key, value in given.items()]
    with naming_arguments(), tempfile.TemporaryDirectory() as folder:
        stored = workspace.Workspace.open(Path(folder, "workspace"), overrides)
        summary = run_locally(stored, _as_file(data, Path(folder)), month, accept)
        if isinstance(summary, Skipped):
            raise NothingToLearn(summary.reason)
        published = Workspace(stored.folder)
        lines = Scoring.load(stored, summary.scoring).timeline(stored).extract.read([LINE])[LINE]
        scores = published.scores().iloc[lines.to_numpy().argsort()].reset_index(drop=True)
        return Result(scores, published.deciles(), published.summary(), published.report())


def _as_text(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple | set) else str(value)


def _as_file(data: pd.DataFrame | str | Path, folder: Path) -> UPath:
    if not isinstance(data, pd.DataFrame):
        return UPath(data).expanduser()
    named = [name for name in data.index.names if name is not None and name not in data.columns]
    pq.write_table(table_of(data.reset_index(named) if named else data), folder / "data.parquet")
    return UPath(folder / "data.parquet")
