"""From each table's exports to its rows by customer. Every step is kept, and found by a digest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from churn.buckets import ParallelMap, on_threads
from churn.data.reading.erased import NOBODY, Erased
from churn.data.tables.exports import merge
from churn.data.tables.settings import Table, Tables
from churn.data.tables.sql import query
from churn.data.tables.stored import (
    DAY,
    ID,
    OWN,
    WHO,
    Index,
    Part,
    Rows,
    Slice,
    buckets_for,
    with_column,
    write_part,
)
from churn.data.tables.typed import schema_for, type_export
from churn.errors import Finding, Refusal, UsageError
from churn.files import children, load_if_there, remove, save
from churn.record import digest_of
from churn.settings import Reading

Loaded = Mapping[str, Rows]
_NEEDED = {"events": ("id", "time"), "subscriptions": ("id", "start", "end"), "customers": ("id",)}


class Export(NamedTuple):
    path: UPath
    """A file, or a folder of parts."""
    digest: str
    """Changes whenever the content does."""
    accepted: bool = False
    """Whether it may lack rows that earlier exports held."""


def load(
    exports: Mapping[str, Sequence[Export]],
    tables: Tables,
    reading: Reading,
    cache: UPath,
    pmap: ParallelMap = on_threads,
    erased: Erased = NOBODY,
    revision: Sequence[str] = (),
) -> Loaded:
    """`exports` are oldest first. Tables of kind none, and `erased` customers, are left out.

    An export keeps its digest when rows are taken out of it, and the `revision` changes instead.
    """
    loaded: dict[str, Rows] = {}
    for name, table in sorted(tables.items(), key=lambda each: (bool(each[1].parent), each[0])):
        if table.kind == "none":
            continue
        _check(name, table, tables, exports)
        rows = _exported(name, table, exports[name], reading, cache, pmap, erased, revision)
        if table.parent:
            parent = loaded[table.parent]
            key = digest_of(rows.key, parent.key)
            linked = _kept(table, cache, key, partial(_linked, rows, parent, key, pmap))
            rows = replace(linked, made_from=_folders(rows))
        if not len(rows):
            finding = Finding(
                check="no_rows",
                column=table.id,
                expected="rows that belong to a customer",
                found="none",
                remedy=f"Export the table again, or correct tables.{name}.id.",
            )
            raise Refusal(exports[name][-1].path.name, [finding])
        loaded[name] = rows
    return loaded


def prune(loaded: Loaded, cache: UPath) -> None:
    """Deletes what only older exports or settings needed."""
    needed = {folder for rows in loaded.values() for folder in _folders(rows)}
    for folder in children(cache):
        if folder.name not in needed:
            remove(folder)


def _folders(rows: Rows) -> tuple[str, ...]:
    return (rows.key, *rows.made_from, *{part.file.split("/")[0] for part in rows.index.parts})


def _check(
    name: str, table: Table, tables: Tables, exports: Mapping[str, Sequence[Export]]
) -> None:
    if not exports.get(name):
        raise UsageError(f"There is no file for tables.{name}. Add one, or set its kind to none.")
    for setting in _NEEDED.get(table.kind or "", ("kind",)):
        if not getattr(table, setting) and not (setting == "time" and table.parent):
            raise UsageError(f"Say which it is with --set tables.{name}.{setting}=...")
    parent = tables.get(table.parent or "")
    if table.parent and not (parent and parent.key and not parent.parent and parent.kind != "none"):
        raise UsageError(f"tables.{name}.parent must name a table with a key and a customer's id.")


def _kept(table: Table, cache: UPath, key: str, make: Callable[[], Index]) -> Rows:
    path = cache / key / "index.json"
    if (index := load_if_there(path, Index)) is None:
        save(path, index := make())
    return Rows(table, cache, key, index)


def _exported(
    name: str,
    table: Table,
    exports: Sequence[Export],
    reading: Reading,
    cache: UPath,
    pmap: ParallelMap,
    erased: Erased,
    revision: Sequence[str],
) -> Rows:
    *before, newest = exports
    parsing = table.model_dump(include={"kind", "guests", "failed", "still_running", "export_day"})
    parsing |= {"schema": schema_for(table, reading), "roles": (table.dated_by, table.end)}

    def alone() -> Rows:
        key = digest_of([newest.digest], parsing, *revision)
        work = partial(type_export, newest.path, name, table, reading, cache, key, pmap, erased)
        return _kept(table, cache, key, work)

    def merged() -> Index:
        earlier = _exported(name, table, before, reading, cache, pmap, erased, revision)
        return merge(earlier, alone(), newest.path.name, key, newest.accepted, pmap)

    key = digest_of([each.digest for each in exports], parsing, *revision)
    return _kept(table, cache, key, merged) if before else alone()


def _linked(rows: Rows, parent: Rows, key: str, pmap: ParallelMap) -> Index:
    """Both tables are split by the key that joins them, so no worker holds either whole."""
    owners = pmap(partial(_owners, parent, key), buckets_for(parent))
    by_key = replace(parent, index=Index(parts=tuple(owners)))
    parts = pmap(partial(_with_owners, rows, by_key, key), buckets_for(rows, parent))
    lost = len(rows) - sum(part.rows for part in parts)
    return Index(parts=tuple(parts), skipped=rows.index.skipped + lost)


def _owners(parent: Rows, key: str, bucket: Slice) -> Part:
    rows = parent.read(bucket)
    rows = rows.filter(rows[OWN].is_valid())
    owners = pa.table({WHO: rows[OWN], "customer": rows[WHO], "id": rows[ID], "day": rows[DAY]})
    return write_part(owners, parent.cache, f"{key}/owners-{bucket.start}.parquet")


def _with_owners(rows: Rows, by_key: Rows, key: str, bucket: Slice) -> Part:
    """A row counts from the day on which its parent began, as only then was its customer known."""
    own = rows.read(bucket)
    sql = f"""
        SELECT position, customer, id, day FROM children JOIN (
            FROM owners QUALIFY row_number() OVER (PARTITION BY "{WHO}" ORDER BY day, id) = 1
        ) USING ("{WHO}")"""
    children = pa.table({WHO: own[WHO], "position": pa.arange(0, len(own))})
    found = query(sql, children=children, owners=by_key.read(bucket))
    own = own.take(found["position"])
    own = with_column(own, DAY, pc.max_element_wise(own[DAY], found["day"]))
    own = with_column(with_column(own, WHO, found["customer"]), ID, found["id"].cast(pa.string()))
    return write_part(own, rows.cache, f"{key}/{bucket.start}.parquet")
