"""A workspace: its settings, and where each thing lives in it."""

import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel
from upath import UPath

from churn.data.reading.erased import ERASED_FILE
from churn.errors import UsageError
from churn.files import children, load_if_there, read, read_if_there, save
from churn.months import Month
from churn.settings import Settings
from churn.store.config import parse_settings
from churn.store.layout import LOG_ENTRY, named
from churn.store.migrations import FORMAT, Identity, has_exact_ids, migrate
from churn.store.object_storage import open_store
from churn.store.optouts import opt_out_files

_CONFIG = "churn.toml"
_INPUTS = ("expectations", "cancellations", "incoming", "tables")
_COMPARED_BYTES = 2**24
"""A larger file is compared with the store's by its size, as every command compares them."""


@dataclass(frozen=True)
class Workspace:
    folder: Path
    """The local folder, which holds the embedded servers' data."""
    root: UPath
    """Where the data is: the same folder, or `storage.url`."""
    config: UPath
    settings: Settings
    overrides: tuple[str, ...]
    logged: dict[str, BaseModel] = field(default_factory=dict, compare=False)
    """The log's entries that have been read, by name. They never change."""

    def __repr__(self) -> str:
        return f"Workspace({self.root})"  # Settings may hold credentials.

    @classmethod
    def open(cls, folder: str | Path | None = None, overrides: Sequence[str] = ()) -> "Workspace":
        """Reads the settings, and creates nothing."""
        local = _folder_of(Path(folder or os.environ.get("CHURN_WORKSPACE") or ".").expanduser())
        config = UPath(local / _CONFIG)
        # The other overrides may be whole only with a churn.toml that is in the bucket.
        storage = [each for each in overrides if each.strip().startswith("storage.")]
        root = UPath(local)
        if url := _settings(config, overrides if config.exists() else storage).storage.url:
            root = open_store(url) if "://" in url else UPath(local / url)
            if not config.exists():
                config = root / _CONFIG
        workspace = cls(local, root, config, _settings(config, overrides), tuple(overrides))
        if (identity := workspace.identity()) and identity.format > FORMAT:
            raise UsageError(
                f"This workspace has format {identity.format}, and this release reads up to "
                f"{FORMAT}. Upgrade the program."
            )
        if root != UPath(local):
            workspace._check_nothing_is_left_behind()
        return workspace

    def _check_nothing_is_left_behind(self) -> None:
        """A run would otherwise miss opt-outs, sent lists, edited checks, leavers or extracts."""
        here = UPath(self.folder)
        newest_entry = named(here / "state" / "log", LOG_ENTRY)[-1:]
        for file in _files_in([*opt_out_files(here), *newest_entry, *(here / n for n in _INPUTS)]):
            if self._only_here(file):
                raise UsageError(
                    f"{file} would be passed over, as storage.url does not hold the same. Move "
                    f"this folder's files to {self.root}, or delete those that are out of date."
                )

    def _only_here(self, file: UPath) -> bool:
        stored = self.root / Path(file.path).relative_to(self.folder).as_posix()
        if not file.is_file() or (file.name == ERASED_FILE and stored.exists()):  # It only grows.
            return False
        if (size := file.stat().st_size) > _COMPARED_BYTES:
            return not stored.exists() or stored.stat().st_size != size
        return read_if_there(stored) != read(file)

    @property
    def for_workers(self) -> Path:
        """What a deployment opens: the folder or, if storage.url lacks these settings, their file.

        A worker without that file then fails, where it would have planned on other economics.
        """
        config = self.folder / _CONFIG
        return config if self._only_here(UPath(config)) else self.folder

    def identity(self) -> Identity | None:
        return load_if_there(self.state / "format.json", Identity)

    @cached_property
    def exact_ids(self) -> bool:
        """For `Schema.exact_ids`. It needs no migration, and so no right to write."""
        identity = self.identity()
        return identity is not None and has_exact_ids(self.root, identity)

    def create(self) -> Identity:
        """Makes it a workspace of today's format. The caller holds the lock."""
        identity = self.identity()
        if identity is None:
            identity = Identity(format=FORMAT, id=uuid.uuid4().hex)
            save(self.state / "format.json", identity)
        return migrate(self.root, identity)

    @property
    def incoming(self) -> UPath:
        return self.root / "incoming"

    @property
    def tables(self) -> UPath:
        """The exports of raw tables."""
        return self.root / "tables"

    @property
    def derived(self) -> UPath:
        """The extracts that are derived from them."""
        return self.root / "extracts"

    @property
    def typed_tables(self) -> UPath:
        return self.state / "tables"

    @property
    def state(self) -> UPath:
        """The product's own files."""
        return self.root / "state"

    @property
    def cancellations(self) -> UPath:
        return self.root / "cancellations"

    @property
    def drafts(self) -> UPath:
        """Files on their way into place. What a killed run leaves here is deleted by the next."""
        return self.state / "drafts"

    @property
    def found_columns(self) -> UPath:
        return self.state / "columns.json"

    @property
    def unfinished_erasure(self) -> UPath:
        return self.state / "erasing.json"

    @property
    def unfinished_pruning(self) -> UPath:
        return self.state / "pruning.json"

    def result(self, month: Month) -> UPath:
        """What came of that month, as last measured."""
        return self.state / "ledger" / f"{month}.json"

    def follow_up(self, month: Month) -> UPath:
        """What became of that month's sent list in the year after it, as last measured."""
        return self.state / "ledger" / f"{month}.follow_up.json"

    def replaced_pull(self, month: Month, digest: str) -> UPath:
        return self.state / "pulled" / f"{month}_{digest[:12]}.parquet"

    def comparison(self, name: str) -> UPath:
        return self.root / "comparisons" / name

    def build(self, name: str) -> UPath:
        """What one run stored. A published month's summary names the builds that it rests on."""
        return self.state / "builds" / name

    def sent(self, month: Month) -> UPath:
        return self.state / "sent" / month

    def suite(self, name: str) -> UPath:
        return self.root / "expectations" / f"{name}.json"

    def scores(self, month: Month) -> UPath:
        return self.root / "scores" / f"month={month}" / "scores.parquet"

    def reports(self, month: Month) -> UPath:
        return self.root / "reports" / month

    def validation_page(self, month: Month) -> UPath:
        return self.root / "validation" / f"{month}.html"


def _files_in(paths: Sequence[UPath]) -> list[UPath]:
    return [file for path in paths for file in _files_in(children(path)) or [path]]


def _folder_of(given: Path) -> Path:
    if given.name == _CONFIG and not given.exists():
        raise UsageError(
            f"This machine has no {given}, whose settings the run needs. Give it that folder, or "
            "move the file to storage.url and deploy again."
        )
    folder = (given.parent if given.name == _CONFIG else given).resolve()
    if folder.is_file():
        raise UsageError(f"The workspace {folder} is a file. Give a folder to --workspace.")
    return folder


def _settings(config: UPath, overrides: Sequence[str]) -> Settings:
    try:
        text = config.read_text(encoding="utf-8-sig") if config.exists() else ""
    except UnicodeDecodeError:
        raise UsageError(f"{config} is not UTF-8 text. Save it again as UTF-8.") from None
    return parse_settings(text, overrides)
