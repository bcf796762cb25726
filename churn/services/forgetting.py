"""`churn forget`: erasing customers from all that a workspace holds."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field
from upath import UPath

from churn.data.reading.extract import INDEX
from churn.data.reading.lists import ACCOUNT, read_opt_outs
from churn.data.reading.schema import ID, resolve
from churn.errors import PartlyRefused, UsageError
from churn.files import load_if_there, remove, save
from churn.parquet import load_table
from churn.record import Record
from churn.services.baseline import Baseline, baseline_of, restore
from churn.services.id_columns import IdColumns
from churn.services.retention import finish_pruning
from churn.services.setup import set_up
from churn.services.status import has_inputs
from churn.services.subjects import Subjects, Survey, identify, plain, returned
from churn.services.sweeping import Place, Sweep
from churn.store.erasures import erased_in, new_revision, save_erased
from churn.store.holdings import Holding, holdings, strays
from churn.store.lock import ERASURE, locked
from churn.store.parsed import profile_again
from churn.store.published import summaries
from churn.store.workspace import Workspace
from churn.warehouse.erasing import Connect, delete_customers, rows_of

_MOST = 0.9
_CACHES = ("state/tables/", "state/cancellations/")


class Receipt(Record):
    """What is stored of an erasure. It names nobody."""

    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    complete: bool
    """False if some place has an obstacle."""
    customers: int
    """The ids that were erased, counting each row of an account."""
    places: tuple[Place, ...]
    not_ours: tuple[str, ...] = ()
    """Files beside `churn.toml` that hold the customers too, and are left as they are."""


class Erasure(Receipt):
    """What is shown of it, once."""

    dry_run: bool
    not_found: tuple[str, ...] = ()
    with_them: tuple[str, ...] = ()
    """The other rows of the people who were named."""
    similar: tuple[str, ...] = ()
    """Ids that differ only in zeros, case or punctuation, and were kept."""
    stored_as: str | None = None


class PartlyErased(PartlyRefused):
    """An erasure that did all it could, but had to leave some files as they are."""

    status = 1


@dataclass(frozen=True)
class Request:
    """With neither ids nor a file, it is for whoever was erased and has come back."""

    ids: Sequence[str] = ()
    file: UPath | None = None
    column: str | None = None
    """Whether they are ids or accounts, by that column's name."""


class _Unfinished(Record):
    subjects: Subjects
    before: Baseline
    places: dict[str, Place] = {}


def forget(
    workspace: Workspace,
    request: Request,
    dry_run: bool = False,
    connect: Connect | None = None,
    refresh: Callable[[], None] = lambda: None,
) -> Erasure:
    """An erasure that was cut off is finished first. `refresh` is called last, under the lock."""
    if not (workspace.identity() or has_inputs(workspace)):
        raise UsageError(f"{workspace.folder} is no workspace, or an empty one. Nobody was erased.")
    with nullcontext() if dry_run else locked(workspace, ERASURE):
        eraser = _Eraser(workspace, IdColumns.of(set_up(workspace)), connect)
        if not eraser.columns.schema.id:
            raise UsageError("Customers can be erased only if they have an id. Set columns.id.")
        cut_off = None if dry_run else load_if_there(workspace.unfinished_erasure, _Unfinished)
        if not dry_run:
            finish_pruning(workspace)
        earlier = eraser.carry_out(cut_off) if cut_off else {}
        subjects, named, unknown = eraser.identify(request)
        if unknown and unknown == named and not dry_run:
            raise UsageError(
                f"No customer has the id {', '.join(map(repr, sorted(unknown)[:5]))}"
                f"{' or any of the others' * (len(unknown) > 5)}, and nobody was erased. Give ids "
                "exactly as the extracts have them."
            )
        if dry_run or not subjects:
            places = earlier | {each.name: each for each in eraser.look(subjects)}
        else:
            work = _Unfinished(subjects=subjects, before=baseline_of(workspace), places=earlier)
            places = eraser.carry_out(work)
        ids = plain(subjects.ids | (cut_off.subjects.ids if cut_off else frozenset()))
        outside = Sweep(workspace, eraser.columns, subjects, dry_run=True).through(
            strays(workspace)
        )
        receipt = Receipt(
            complete=not any(each.obstacle for each in places.values()),
            customers=len(ids),
            places=tuple(places[name] for name in sorted(places)),
            not_ours=tuple(each.name for each in outside if each.rows),
        )
        name = None if dry_run else f"state/receipts/{receipt.at:%Y-%m-%dT%H%M%S.%fZ}.json"
        if name:
            save(workspace.root / name, receipt)
            remove(workspace.unfinished_erasure)
            refresh()
    return Erasure(
        **dict(receipt),
        dry_run=dry_run,
        not_found=tuple(sorted(unknown)),
        with_them=tuple(sorted(plain(subjects.ids) - named)) if named else (),
        similar=tuple(sorted(subjects.similar)),
        stored_as=name,
    )


@dataclass(frozen=True)
class _Eraser:
    workspace: Workspace
    columns: IdColumns
    connect: Connect | None

    def identify(self, request: Request) -> tuple[Subjects, set[str], set[str]]:
        """With the ids that were named, and those of them that are nobody's."""
        tables = [each for each in self._files() if each.role != "other"]
        survey, erased = Survey(tables, self.columns), erased_in(self.workspace)
        if not (request.ids or request.file):
            if not erased:
                raise UsageError("Give the ids to erase: `churn forget ID...`, or --file FILE.")
            return returned(survey, erased), set(), set()
        ids, accounts = self._named(request)
        subjects, unknown = identify(survey, ids, accounts, erased, {*self._in_table(ids)})
        self._require_not_everyone(subjects)
        return subjects, plain(ids | accounts), unknown

    def _require_not_everyone(self, subjects: Subjects) -> None:
        """As if an extract had been given in place of the requests."""
        month = max(summaries(self.workspace), default="")
        if len(subjects.ids) > 1 and (file := self.workspace.scores(month)).exists():
            ids = load_table(file, ["customer_id"])["customer_id"]
            if (count := pc.is_in(ids, pa.array(subjects.ids)).to_numpy().sum()) > _MOST * len(ids):
                raise UsageError(
                    f"That is {count:,} of the {len(ids):,} customers of {month}, and nobody was "
                    "erased. Check the file of ids. If they are all meant, give half at a time."
                )

    def look(self, subjects: Subjects) -> list[Place]:
        if not subjects:
            return []
        sweep = Sweep(self.workspace, self.columns, subjects, dry_run=True)
        return [*self._table_place(subjects), *sweep.through(self._files())]

    def carry_out(self, work: _Unfinished) -> dict[str, Place]:
        """Every step may be repeated. What is stored meanwhile holds the ids, until the end."""
        workspace, subjects = self.workspace, work.subjects
        places = {
            n: p.model_copy(update={"obstacle": None}) for n, p in work.places.items() if p.rows
        }

        def note(found: Iterable[Place]) -> None:
            for place in found:
                places[place.name] = place
                save(workspace.unfinished_erasure, work.model_copy(update={"places": places}))

        published = self._table_place(subjects)  # First, as the database may be away.
        save(workspace.unfinished_erasure, work)
        save_erased(workspace, subjects.remembered_in(erased_in(workspace)))
        note(published)
        if self.connect and (table := workspace.settings.publish.table):
            with self.connect() as connection:
                delete_customers(connection, table, _as_published(subjects.ids))
        everything = holdings(workspace)
        for each in sorted(everything, key=lambda each: not each.name.endswith(".json")):
            if each.half_written or each.name.startswith(_CACHES):
                remove(each.path)  # An index goes first, or a kill could leave it with no rows.
        note(Sweep(workspace, self.columns, subjects).through(self._files()))
        for each in everything:
            if each.name.startswith("state/extracts/") and each.path.name == INDEX:
                profile_again(each.path.parent)
        new_revision(workspace)
        restore(workspace, work.before)
        return places

    def _files(self) -> list[Holding]:
        """Without those that are deleted whole, and the record of this very erasure."""
        return [
            each
            for each in holdings(self.workspace)
            if not (each.half_written or each.name.startswith(_CACHES))
            and each.path != self.workspace.unfinished_erasure
        ]

    def _named(self, request: Request) -> tuple[set[str], set[str]]:
        schema = self.columns.schema
        ids = {each.strip() for each in request.ids} - {""}
        accounts = {*ids} if schema.account else set()
        if request.file:
            rows = read_opt_outs(request.file, schema)
            ids |= {*rows[ID].drop_null().to_pylist()}
            accounts |= {*rows[ACCOUNT].drop_null().to_pylist()}
        if not (ids or accounts):
            raise UsageError("No id was given, and nobody was erased.")
        if not request.column:
            return ids, accounts
        column = resolve(request.column, filter(None, [schema.id, schema.account]))
        return (ids, set()) if column == schema.id else (set(), accounts)

    def _in_table(self, ids: Iterable[str]) -> list[str]:
        if not (self.connect and (table := self.workspace.settings.publish.table)):
            return []
        with self.connect() as connection:
            return rows_of(connection, table, _as_published(ids))

    def _table_place(self, subjects: Subjects) -> list[Place]:
        name, rows = self.workspace.settings.publish.table, len(self._in_table(subjects.ids))
        return [Place(name=f"publish.table {name}", rows=rows)] if rows else []


def _as_published(ids: Iterable[str]) -> set[str]:
    """The scores spell an id as its month's extract did, perhaps with `.0`."""
    return {*ids, *plain(ids), *(f"{each}.0" for each in plain(ids) if each.isdecimal())}
