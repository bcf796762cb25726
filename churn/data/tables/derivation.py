"""Each month's extract. Nothing that is dated after a month has any part in it."""

import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from upath import UPath

from churn.buckets import ParallelMap, on_threads
from churn.data.tables import subscriptions
from churn.data.tables.days import end_of
from churn.data.tables.events import Events, Named
from churn.data.tables.loading import Loaded
from churn.data.tables.records import CUSTOMER, REVENUE, bridged_file, extract_file
from churn.data.tables.settings import Definition, Table
from churn.data.tables.sql import query
from churn.data.tables.stored import Slice, aliases, buckets_for, range_of
from churn.files import remove, replacing
from churn.hashing import Keys, locate
from churn.ids import id_keys
from churn.months import Month, shift
from churn.parquet import open_binary
from churn.settings import Kind
from churn.spelling import name_key

_DECIMALS = 4


def derive(
    loaded: Loaded,
    definition: Definition,
    months: Sequence[Month],
    folder: UPath,
    pmap: ParallelMap = on_threads,
) -> dict[Month, UPath]:
    """Writes the months' extracts into `folder`. The tables are read once for all of them."""
    if not months:
        return {}
    buckets, drafts = buckets_for(*loaded.values()), folder / f".{uuid.uuid4().hex}"
    files = [extract_file(folder, month) for month in months]
    if definition.delay:
        files += [bridged_file(folder, shift(month, -1)) for month in months]
    try:
        pmap(partial(_derive_bucket, loaded, definition, months, drafts), buckets)
        pmap(partial(_join_parts, drafts, buckets), list(enumerate(files)))
    finally:
        remove(drafts)
    return dict(zip(months, files, strict=False))


def derived_kinds(loaded: Loaded, definition: Definition) -> dict[str, Kind]:
    """The kind of each column of the extracts but the id. It follows from the settings alone."""
    empty = _Bucket(loaded, range(0), definition, "2000-01").extract("2000-01")
    carried = {name for rows in loaded.values() for name in aliases(rows.table, "t").values()}
    kinds = kinds_of(empty.drop([CUSTOMER]))
    return {name: "none" if name in carried else kind for name, kind in kinds.items()}


def event_kinds(loaded: Loaded, horizon: int) -> dict[str, Kind]:
    """The kind of each of the `event_columns`."""
    return kinds_of(event_columns(loaded, "2000-01", pa.array([], pa.string()), horizon))


def kinds_of(columns: pa.Table) -> dict[str, Kind]:
    return {f.name: "number" if f.type == pa.float64() else "category" for f in columns.schema}


def event_columns(
    loaded: Loaded, month: Month, ids: pa.Array, horizon: int = 1, pmap: ParallelMap = on_threads
) -> pa.Table:
    """What the tables of events add to an ordinary extract: a row for each id, in their order."""
    events = {name: rows for name, rows in loaded.items() if rows.table.kind == "events"}
    keys = id_keys(ids)
    order = np.argsort(keys)
    buckets = buckets_for(*events.values())
    shares = np.split(
        keys[order], np.searchsorted(range_of(keys[order]), [b.start for b in buckets[1:]])
    )
    jobs = [job for job in zip(buckets, shares, strict=True) if len(job[1])]
    parts = pmap(partial(_event_columns, events, month, horizon), jobs or [(range(0), keys)])
    return pa.concat_tables(parts).take(np.argsort(order))


def _event_columns(
    loaded: Loaded, month: Month, horizon: int, share: tuple[Slice, Keys]
) -> pa.Table:
    bucket, keys = share
    columns: list[tuple[str, pa.Array]] = []
    for name, rows in loaded.items():
        events = Events(
            _through(rows.plain(bucket), month), rows.table, noun_of(name, rows.table), horizon
        )
        columns += _blank_before(rows.table, month, events.columns(keys, month))
    return _table(columns)


class _Bucket:
    """All the tables' rows for one bucket of customers, up to the last month that is wanted."""

    def __init__(self, loaded: Loaded, bucket: Slice, definition: Definition, last: Month) -> None:
        self._definition = definition
        self._tables = {name: rows.table for name, rows in loaded.items()}
        self._events: dict[str, Events] = {}
        self._spells: dict[str, pa.Table] = {}
        self._facts: dict[str, pa.Table] = {}
        for name, table in self._tables.items():
            rows = loaded[name].plain(bucket)
            if table.kind == "customers":
                self._facts[name] = _one_row_each(rows, table)
                continue
            if table.kind == "events" and table.carry:
                self._facts[name] = _last_carried(rows, table)
            rows = _through(rows, last)
            if name == definition.table:
                keys, firsts = np.unique(rows["who"].to_numpy(), return_index=True)
                self._keys, self._ids = keys, rows["id"].take(firsts).combine_chunks()
            if table.kind == "events":
                self._events[name] = Events(rows, table, noun_of(name, table), definition.horizon)
            else:
                self._spells[name] = subscriptions.with_spells(rows, table, definition.grace_days)

    def extract(self, month: Month) -> pa.Table:
        main = self._definition.table
        running = {
            name: subscriptions.running_at(spells, self._tables[name], month)
            for name, spells in self._spells.items()
        }
        keys = (
            running[main]["who"].to_numpy() if main in running else self._events[main].active(month)
        )
        columns = [(CUSTOMER, self._ids_of(keys))]
        if paid := revenue_table(self._tables, self._definition):
            if paid in self._events:
                columns.append((REVENUE, self._events[paid].monthly_revenue(keys, month)))
            else:
                columns.append((REVENUE, _for(keys, running[paid])[REVENUE]))
                running[paid] = running[paid].drop([REVENUE])
        for name in sorted(self._tables, key=lambda name: (name != main, name)):
            table = self._tables[name]
            if name in self._events:
                found = self._events[name].columns(keys, month)
                columns += _blank_before(table, month, found)
            if name in running | self._facts:
                columns += _facts(_for(keys, (running | self._facts)[name]), table, month)
        return _table(columns)

    def bridged(self, month: Month) -> pa.Table:
        keys = subscriptions.between_subscriptions(self._spells[self._definition.table], month)
        return pa.table({CUSTOMER: self._ids_of(keys)})

    def _ids_of(self, keys: Keys) -> pa.Array:
        return self._ids.take(locate(keys, self._keys))


def revenue_table(tables: Mapping[str, Table], definition: Definition) -> str | None:
    """The table whose amounts give the column `REVENUE`, if there is one."""
    main = definition.table
    paid = [name for name, table in tables.items() if table.has_amount and table.kind != "none"]
    lines = [name for name in paid if tables[name].parent == main and tables[name].kind == "events"]
    return main if main in paid else min(lines or paid, default=None)


def noun_of(name: str, table: Table) -> str:
    return table.noun or name.replace("_", " ")


def _through(rows: pa.Table, month: Month) -> pa.Table:
    return rows.filter(pc.less_equal(rows["day"], end_of(month)))


def _one_row_each(rows: pa.Table, table: Table) -> pa.Table:
    """A fact on which a customer's rows disagree is blank."""
    agreed = [
        f"CASE WHEN min({a}) = max({a}) THEN min({a}) END AS {a}" for a in aliases(table, "ncd")
    ]
    agreed += [f"max({alias}) AS {alias}" for alias in aliases(table, "t")]
    return query(
        f"SELECT {', '.join(['who', *agreed])} FROM facts GROUP BY who ORDER BY who", facts=rows
    )


def _last_carried(rows: pa.Table, table: Table) -> pa.Table:
    """Each customer's last value that is not blank, of any date: an opt-out must be the newest."""
    last = [f"arg_max({a}, (day, {a})) AS {a}" for a in aliases(table, "t")]
    return query(
        f"SELECT who, {', '.join(last)} FROM events GROUP BY who ORDER BY who", events=rows
    )


def _for(keys: Keys, rows: pa.Table) -> pa.Table:
    places = locate(keys, rows["who"].to_numpy())
    return rows.drop(["who"]).take(pa.array(places, mask=places < 0))


def _facts(rows: pa.Table, table: Table, month: Month) -> Named:
    names, dates = aliases(table), aliases(table, "d")
    for alias in rows.column_names:
        if alias in dates:
            age = end_of(month) - rows[alias].to_numpy().astype(float)
            yield f"days since {names[alias]}", np.where(age >= 0, age, np.nan)
        else:
            yield names.get(alias, alias), rows[alias]


def _blank_before(table: Table, month: Month, columns: Named) -> Iterator[tuple[str, pa.Array]]:
    """Before a table begins, nothing is known: that is not the same as no events."""
    for name, values in columns:
        if month < (table.first_month or month):
            numbers = isinstance(values, np.ndarray)
            values = pa.nulls(len(values), pa.float64() if numbers else pa.string())
        yield name, values


def _table(columns: Iterable[tuple[str, pa.Array]]) -> pa.Table:
    """Numbers are rounded, and a name that is taken gets a number."""
    named: dict[str, pa.Array] = {}
    taken: dict[str, int] = {}
    for name, values in columns:
        count = taken[name_key(name)] = taken.get(name_key(name), 0) + 1
        if isinstance(values, np.ndarray):
            values = pa.array(values.round(_DECIMALS) + 0.0, from_pandas=True)
        named[name if count == 1 else f"{name} ({count})"] = values
    return pa.table(named)


def _derive_bucket(
    loaded: Loaded, definition: Definition, months: Sequence[Month], drafts: UPath, bucket: Slice
) -> None:
    rows = _Bucket(loaded, bucket, definition, max(months))
    jobs = [partial(rows.extract, month) for month in months]
    if definition.delay:
        jobs += [partial(rows.bridged, shift(month, -1)) for month in months]
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    for number, job in enumerate(jobs):
        part = job()
        with (
            replacing(drafts / f"{number}-{bucket.start}") as draft,
            pa.ipc.new_stream(draft, part.schema, options=options) as writer,
        ):
            writer.write_table(part)


def _join_parts(drafts: UPath, buckets: Sequence[Slice], numbered: tuple[int, UPath]) -> None:
    number, target = numbered

    def part(bucket: Slice) -> pa.Table:
        options = pa.ipc.IpcReadOptions(use_threads=False)
        with open_binary(drafts / f"{number}-{bucket.start}") as stream:
            return pa.ipc.open_stream(stream, options=options).read_all()

    first = part(buckets[0])
    texts = [name for name, kind in kinds_of(first).items() if kind == "category"]
    with (
        replacing(target) as draft,
        pq.ParquetWriter(
            draft, first.schema, use_dictionary=texts[1:], write_statistics=False
        ) as writer,
    ):
        writer.write_table(first)
        for bucket in buckets[1:]:
            writer.write_table(part(bucket))
