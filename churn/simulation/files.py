"""Writing the company's extracts."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from upath import UPath

from churn.files import replacing
from churn.months import Month
from churn.simulation import columns
from churn.simulation.lives import People
from churn.simulation.parameters import Company

Format = Literal["csv", "parquet"]


class Files:
    """Files that grow block by block, and appear whole when the stack closes."""

    def __init__(self, stack: ExitStack, folder: Path, format: Format) -> None:
        self._stack, self._folder, self._format = stack, folder, format
        self._writers: dict[Path, Any] = {}

    def add_month(
        self, company: Company, month: Month, people: People, later: People | None = None
    ) -> None:
        path = self.path(month)
        self._add(path, columns.extract(company, people, later))
        if company.source == "cancellations":
            beside = self._folder.resolve().parent / "cancellations" / path.name
            self._add(beside, columns.cancellations(people, month))

    def path(self, month: Month) -> Path:
        return self._folder / f"{month}.{self._format}"

    def _add(self, path: Path, table: pa.Table) -> None:
        if path not in self._writers:
            draft = self._stack.enter_context(replacing(UPath(path)))
            if self._format == "csv":
                bare = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
                writer = pyarrow.csv.CSVWriter(draft, table.schema, write_options=bare)
            else:
                writer = pq.ParquetWriter(draft, table.schema, store_schema=False)
            self._writers[path] = self._stack.enter_context(writer)
        self._writers[path].write_table(table)
