import pytest

from churn.errors import UsageError
from churn.store.workspace import Workspace


@pytest.mark.parametrize(
    "name", ["expectations/extract.json", "cancellations/2025-01.csv", "incoming/2025-01/a.csv"]
)
def test_an_input_that_the_store_lacks_stops_every_command(tmp_path, name):
    for folder, text in ((tmp_path, "edited"), (tmp_path / "store", "before")):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    with pytest.raises(UsageError, match=f"{name} would be passed over"):
        Workspace.open(tmp_path, ["storage.url=store"])
    (tmp_path / "store" / name).write_text("edited")
    assert Workspace.open(tmp_path, ["storage.url=store"]).root.name == "store"
