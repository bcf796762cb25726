import itertools

import pytest
from upath import UPath

from churn.data.reading import ingest as ingest_module
from churn.data.reading import pieces
from churn.data.reading.discovery import discover
from churn.data.reading.ingest import ingest
from churn.data.reading.schema import LINE, schema_of
from churn.errors import Refusal
from churn.settings import Columns, Reading, Settings


class Desk:
    """Writes small files and reads them as the product does."""

    def __init__(self, folder):
        self._folder = UPath(folder)
        self._numbers = itertools.count()

    def path(self, name="extract.csv"):
        folder = self._folder / str(next(self._numbers))
        folder.mkdir()
        return folder / name

    def file(self, content, name="extract.csv"):
        if isinstance(content, UPath):
            return content
        path = self.path(name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def discover(self, content, **columns):
        return discover(self.file(content), Settings(columns=Columns(**columns)))

    def schema(self, kinds, reading=None, **columns):
        columns = {"id": "id", "label": "churn", "churned": ["yes"], "kinds": kinds} | columns
        return schema_of(Columns(**columns), Reading(**reading or {}))

    def months(self, content, kinds, reading=None, **columns):
        schema = self.schema(kinds, reading, **columns)
        return ingest(self.file(content), schema, self.path("typed"))

    def extract(self, content, kinds, reading=None, **columns):
        return self.months(content, kinds, reading, **columns)[""]

    def rows(self, content, kinds, reading=None, **columns):
        """The typed columns in the file's order."""
        return self.extract(content, kinds, reading, **columns).read().sort_by(LINE).to_pydict()

    def column(self, cells, kind, **reading):
        lines = "".join(f"{i}\t{cell}\n" for i, cell in enumerate(cells))
        return self.rows("id\tx\n" + lines, {"x": kind}, reading)["x"]

    def refusal(self, content, kinds=None, reading=None, **columns):
        with pytest.raises(Refusal) as caught:
            self.months(content, kinds or {}, reading, **columns)
        return caught.value.findings[0]


@pytest.fixture(scope="session")
def desk(tmp_path_factory):
    return Desk(tmp_path_factory.mktemp("reading"))


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a file of a few hundred rows take several pieces and buckets."""
    monkeypatch.setattr(pieces, "BLOCK_BYTES", 1_000)
    monkeypatch.setattr(pieces, "BLOCK_CELLS", 200)
    monkeypatch.setattr(ingest_module, "BUCKET_CELLS", 300)
