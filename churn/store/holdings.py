"""Every file in which a workspace could hold a customer, and replacing one by its swept copy."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from upath import UPath

from churn.data.reading.optouts import is_opt_out_file
from churn.data.reading.parts import DATA_SUFFIXES, may_be_data
from churn.files import children, copy, is_local, replacing
from churn.store.digests import content_digest, current_digest, stamp
from churn.store.erasures import keep_former_digest
from churn.store.rewriting.formats import without_rows
from churn.store.rewriting.rules import Rule, Swept
from churn.store.workspace import Workspace

Role = Literal["extract", "table", "cancellations", "opt_outs", "own", "list", "other"]
"""`own` is the product's Parquet, `list` any table among the reports, and `other` no table."""

_INPUTS: dict[str, Role] = {
    "incoming": "extract",
    "tables": "table",
    "cancellations": "cancellations",
}
_OUTPUTS = ("state", "extracts", "scores", "reports", "validation", "expectations")
_AGGREGATES = ("comparisons", "backtest", "mlflow", "prefect")
_HALF_WRITTEN = re.compile(
    r"(^|/)\.[0-9a-f]{32}([./]|$)|^state/drafts/|^state/extracts/\w+/spilled/"
)


@dataclass(frozen=True)
class Holding:
    path: UPath
    name: str
    """Its path from the workspace's root."""
    role: Role
    beside_store: bool = False
    """Whether it is in the local folder of a workspace whose data is at `storage.url`."""

    @property
    def half_written(self) -> bool:
        """What a killed command left behind."""
        return bool(_HALF_WRITTEN.search(self.name))

    @property
    def is_input(self) -> bool:
        return self.name.split("/")[0] in (*_INPUTS, "extracts")


def holdings(workspace: Workspace) -> list[Holding]:
    """Those in the product's folders, and the opt-outs. A workspace's folder may hold much else."""
    found = []
    for root in dict.fromkeys([workspace.root, UPath(workspace.folder)]):
        places = [root / name for name in (*_INPUTS, *_OUTPUTS, *_AGGREGATES)]
        places += [path for path in children(root) if is_opt_out_file(path.name)]
        for place in places:
            inside = holdings_in(root, place)
            found += [replace(each, beside_store=root != workspace.root) for each in inside]
    return [each for each in found if not each.name.startswith("prefect/ui/")]  # Its scripts.


def holdings_in(root: UPath, place: UPath) -> list[Holding]:
    """A file, or all that is under a folder, hidden files included."""
    if not is_local(place):
        paths = place.fs.find(place.path)
    elif place.is_dir():
        walked = os.walk(place.path, followlinks=True)
        paths = [f"{folder}/{name}" for folder, _, names in walked for name in names]
        paths = [each for each in paths if Path(each).is_file()]
    else:
        paths = [place.path] * place.is_file()
    names = sorted(each.removeprefix(root.path.rstrip("/") + "/") for each in paths)
    return [Holding(root / name, name, _role(name)) for name in names if not name.endswith("/")]


def strays(workspace: Workspace) -> list[Holding]:
    """The tables that lie beside `churn.toml`. They are not the product's, and never changed."""
    paths = [each for each in children(UPath(workspace.folder)) if each.is_file()]
    tables = [each for each in paths if re.search(DATA_SUFFIXES, each.name)]
    return [
        Holding(each, each.name, "extract") for each in tables if not is_opt_out_file(each.name)
    ]


def _role(name: str) -> Role:
    first, *inside = name.split("/")
    file = name.rpartition("/")[2]
    if is_opt_out_file(first) or (first == "incoming" and is_opt_out_file(inside[0])):
        return "opt_outs" if may_be_data(file) else "other"
    if first in _INPUTS or name.startswith("state/pulled/"):
        return _INPUTS.get(first, "extract") if may_be_data(file) else "other"
    if first in _OUTPUTS and file.endswith(".parquet"):
        return "own"
    table = re.search(DATA_SUFFIXES, file) and may_be_data(file) and not file.endswith(".json")
    return "list" if first in ("reports", "scores") and table else "other"


@contextmanager
def on_disk(path: UPath) -> Iterator[Path]:
    """The file itself or, from an object store, a copy of it."""
    if is_local(path):
        yield Path(path.path)
        return
    with tempfile.TemporaryDirectory() as folder:
        copy(path, UPath(folder, path.name))
        yield Path(folder, path.name)


@contextmanager
def swept_copy(holding: Holding, rule: Rule) -> Iterator[tuple[Swept, Path]]:
    """What the file holds, and a temporary copy without the rows that go. It changes nothing."""
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "copy")
        try:
            before = stamp(holding.path)
            with on_disk(holding.path) as file:
                found = without_rows(file, target, rule)
            if found.rows and not found.obstacle:
                found = replace(found, obstacle=_obstacle(holding.path, before))
        except PermissionError:
            found = Swept(obstacle="it may not be read")
        yield found, target


def _obstacle(path: UPath, before: str) -> str | None:
    if stamp(path) != before:
        return "it changed while it was being read"
    if is_local(path) and Path(path.path).is_symlink():
        return "it is a link to a file elsewhere"
    if is_local(path) and not os.access(path.parent.path, os.W_OK):
        return "its folder is read-only"
    return None


def replace_with(workspace: Workspace, holding: Holding, swept: Path) -> None:
    """An input goes by the digest that it had. A local file keeps its rights and its date."""
    path = holding.path
    if holding.is_input and not holding.beside_store:
        new, former = current_digest(UPath(swept)), content_digest(workspace, path)
        keep_former_digest(workspace, path.name, new, former)
    with replacing(path) as draft:
        shutil.copyfile(swept, draft)
        if is_local(path):
            shutil.copystat(path.path, draft)
