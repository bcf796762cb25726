"""Which file is each month's extract. A file is parsed once, and found again by its digest."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from upath import UPath

from churn.buckets import ParallelMap, on_threads
from churn.data.outcomes.timeline import Bridged
from churn.data.reading.extract import Extract, stored
from churn.data.reading.schema import Schema
from churn.errors import Finding, Refusal, UsageError
from churn.files import children, copy, move, remove
from churn.months import Month, month_in
from churn.record import digest_of
from churn.spelling import name_key
from churn.store import log
from churn.store.digests import content_digest, stamp
from churn.store.erasures import erased_in, oldest_kept
from churn.store.workspace import Workspace

logger = logging.getLogger("churn")


def data_files(folder: UPath) -> list[UPath]:
    from churn.data.reading.lists import is_data_file

    return [path for path in children(folder) if is_data_file(path)]


def suffix_of(path: UPath) -> str:
    packed = path.suffix.lower() in (".gz", ".zip")
    return "" if path.is_dir() else "".join(path.suffixes[-2 if packed else -1 :])


@dataclass
class Catalog:
    workspace: Workspace
    schema: Schema
    pmap: ParallelMap = on_threads
    cache: UPath | None = None
    """Where parsed extracts go, if not into the workspace."""
    given: UPath | None = None
    """A file that is yet to be copied in. If it holds many months, it stands for them all."""
    definition: str | None = None
    """With raw tables, what it means to have left, in a sentence."""
    notes: tuple[str, ...] = ()
    """About the raw tables, for the report."""
    _digests: dict[str, str] = field(default_factory=dict)
    _unreadable: dict[tuple[str, str], Refusal] = field(default_factory=dict)

    @cached_property
    def files(self) -> dict[Month, list[UPath]]:
        """The files that claim each month, oldest month first. A pruned month has none."""
        months = self.months_of(self.given) if self.given and self.schema.month else []
        given = {month: [self.given] for month in months if self.given}
        found, first = self._in_incoming() | given, oldest_kept(self.workspace)
        return {month: found[month] for month in sorted(found) if month >= first}

    @property
    def file_schema(self) -> Schema:
        """That of the files, which lack any columns that are joined to them."""
        return self.schema

    @property
    def contract_schema(self) -> Schema:
        """The columns that the contract watches. Raw tables are checked as tables."""
        return self.file_schema

    def faults(self, month: Month) -> tuple[Finding, ...]:
        """What is wrong with that month in the raw tables."""
        return ()

    def bridged(self, months: Collection[Month]) -> dict[Month, Bridged]:
        """Who was between two subscriptions, as far as the extracts of those months show."""
        return {}

    def _in_incoming(self) -> dict[Month, list[UPath]]:
        gone = [(e.month, e.file, e.digest) for e in log.entries(self.workspace, log.Superseded)]
        names = [name for _, name, _ in gone]
        found: dict[Month, list[UPath]] = {}
        spare: dict[Month, list[UPath]] = {}
        for path in data_files(self.workspace.incoming):
            for month in self.months_of(path):
                current = (
                    path.name not in names or (month, path.name, self.digest(path)) not in gone
                )
                (found if current else spare).setdefault(month, []).append(path)
        # If a successor is deleted, or was never copied in, the file before it stands again.
        newest = {m: max(paths, key=lambda p: names.index(p.name)) for m, paths in spare.items()}
        return {month: [path] for month, path in newest.items()} | found

    def months_of(self, path: UPath) -> list[Month]:
        if self.schema.month:
            return sorted(self.parse(path))
        if month := month_in(path.name):
            return [month]
        logger.warning("incoming/%s is passed over: its name holds no month.", path.name)
        return []

    def digest(self, path: UPath) -> str:
        now = stamp(path)
        if now not in self._digests:
            self._digests[now] = content_digest(self.workspace, path, self.pmap)
        return self._digests[now]

    @cached_property
    def renames(self) -> dict[str, str]:
        """Those accepted so far, oldest first. As `schema` lacks them, they change no digest."""
        entries = log.entries(self.workspace, log.Renamed)
        return {later: name for entry in entries for later, name in entry.names.items()}

    def record_renames(self, month: Month, names: Mapping[str, str]) -> None:
        log.append(self.workspace, log.Renamed(month=month, names=dict(names)))
        self.renames = {**self.renames, **names}

    def schema_with(self, renames: Mapping[str, str]) -> Schema:
        return self.file_schema.model_copy(update={"renamed": {**renames, **self.schema.renamed}})

    def parse(self, path: UPath, proposed: Mapping[str, str] = {}) -> dict[str, Extract]:
        """With the accepted renames, and any that are `proposed`."""
        before, renames = stamp(path), {**self.renames, **proposed}
        cache = self.cache or self.workspace.state / "extracts"
        # What was parsed before a rename stands, unless the file holds the new name.
        for count in range(len(renames) + 1):
            schema = self.schema_with(dict(islice(renames.items(), count)))
            folder = cache / digest_of(self.digest(path), schema)
            extracts = stored(folder)
            if extracts and not _affected(extracts, dict(islice(renames.items(), count, None))):
                return extracts
        if (before, folder.name) in self._unreadable:
            raise self._unreadable[before, folder.name]
        from churn.data.reading.ingest import ingest

        try:
            extracts = ingest(path, schema, folder, self.pmap, erased_in(self.workspace))
        except Refusal as refusal:
            # A copy, as the traceback would keep the rows in memory.
            self._unreadable[before, folder.name] = Refusal(refusal.file, refusal.findings)
            raise
        if stamp(path) != before:
            remove(folder)
            raise OSError(f"{path.name} changed while it was being read.")
        return extracts

    def file(self, month: Month) -> UPath:
        paths = self.files.get(month, [])
        if not paths:
            raise UsageError(
                f"There is no extract for {month} in {self.workspace.incoming}. Put one there with "
                f"the month in its name, or run `churn run FILE --month {month}`."
            )
        if len(paths) > 1:
            finding = Finding(
                check="two_extracts",
                expected=f"one extract for {month}",
                found=" and ".join(path.name for path in paths),
                remedy=f"Remove one, or choose with `churn run incoming/FILE --month {month}`. "
                "Parts of one month belong in one folder.",
            )
            raise Refusal(f"incoming/{paths[-1].name}", [finding])
        return paths[0]

    def extract(
        self, month: Month, path: UPath | None = None, proposed: Mapping[str, str] = {}
    ) -> Extract:
        """That month's rows of `path`, or of the month's own file, with every column."""
        return self.file_extract(month, path, proposed)

    def file_extract(
        self, month: Month, path: UPath | None = None, proposed: Mapping[str, str] = {}
    ) -> Extract:
        """Likewise, with the file's columns alone."""
        path = path or self.file(month)
        extracts = self.parse(path, proposed)
        if self.schema.month and month not in extracts:
            raise UsageError(f"{path.name} has no rows for {month}, only for {sorted(extracts)}.")
        return extracts[month if self.schema.month else ""]

    def adopt(self, path: UPath, month: Month) -> list[UPath]:
        """Copies an accepted file in, and gives the copy, unless there was one already.

        Earlier extracts of its months stay, marked as superseded.
        """
        months = self.months_of(path) if self.schema.month else [month]
        present = self._in_incoming()
        rivals = [(each, other) for each in months for other in present.get(each, [])]
        same = (other for _, other in rivals if self.digest(other) == self.digest(path))
        # A copy that some of its months have superseded cannot stand for them again.
        kept = next((each for each in same if all((m, each) in rivals for m in months)), None)
        if kept is None:
            target = self._free_name(path, month)
            draft = self.workspace.drafts / target.name
            copy(path, draft)
        for each, other in rivals:
            if other != kept:
                entry = log.Superseded(month=each, file=other.name, digest=self.digest(other))
                log.append(self.workspace, entry)
        if kept is None:
            move(draft, target)
        self.given = None
        del self.files
        return [target] if kept is None else []

    def _free_name(self, path: UPath, month: Month) -> UPath:
        taken = {each.name.split(".")[0] for each in children(self.workspace.incoming)}
        taken |= {each.file.split(".")[0] for each in log.entries(self.workspace, log.Superseded)}
        names = [month, *(f"{month}_v{number + 2}" for number in range(len(taken)))]
        return self.workspace.incoming / (
            next(n for n in names if n not in taken) + suffix_of(path)
        )


def _affected(extracts: Mapping[str, Extract], renames: Mapping[str, str]) -> bool:
    """Whether a column that they lack is in their file under one of those later names."""
    profile = next(iter(extracts.values())).profile
    new = set(map(name_key, profile.new))
    return any(
        name_key(later) in new and name in profile.missing for later, name in renames.items()
    )
