import pytest
from upath import UPath

from churn.data.reading.schema import schema_of
from churn.errors import Refusal
from churn.settings import Columns, Reading
from churn.store.catalog import Catalog
from churn.store.workspace import Workspace


def test_an_unreadable_file_is_parsed_once_until_it_changes(tmp_path):
    passes = []

    def pmap(work, items):
        passes.append(work)
        return list(map(work, items))

    catalog = Catalog(Workspace.open(tmp_path), schema_of(Columns(id="id"), Reading()), pmap)
    file = UPath(tmp_path / "2026-01.csv")
    file.write_text("id,spend\na,1\nb")
    for _ in range(2):
        with pytest.raises(Refusal, match="cut off"):
            catalog.parse(file)
    assert len(passes) == 1
    file.write_text("id,spend\na,1\nb,2\n")
    assert catalog.parse(file)[""].profile.rows == 2
