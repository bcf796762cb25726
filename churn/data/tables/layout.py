"""Each table's kind, ids and dates, and the keys between tables, from samples of them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow.compute as pc

from churn.data.reading.names import suggests
from churn.data.reading.optouts import is_opt_out_column
from churn.data.reading.schema import resolve
from churn.data.tables import roles, words
from churn.data.tables.sample import Field, Sample
from churn.data.tables.settings import Table, Tables
from churn.errors import UsageError
from churn.spelling import name_key

Fields = Mapping[str, Sequence[Field]]
_COLUMNS = ("id", "key", "time", "start", "end", "amount", "quantity", "interval")


def completed(given: Table, **found: Any) -> Table:
    """What the user has set stands."""
    return given.model_copy(
        update={k: v for k, v in found.items() if k not in given.model_fields_set}
    )


def lay_out(samples: Mapping[str, Sample], given: Tables) -> tuple[dict[str, Table], Fields]:
    """Also gives each table's sample, with each customer's rows together."""
    fields = {name: sample.fields() for name, sample in samples.items()}
    tables = {name: _spelt(name, given.get(name, Table()), fields[name]) for name in samples}
    tables = _with_ids(tables, samples, fields)
    for name, table in tables.items():
        if table.id:
            fields[name] = samples[name].fields(by=table.id)
            tables[name] = _described(name, table, fields[name], alone=len(tables) == 1)
    nouns = [table.noun for table in tables.values()]
    for name, table in tables.items():
        if table.noun and nouns.count(table.noun) > 1:
            tables[name] = table.model_copy(update={"noun": name.replace("_", " ")})
    return tables, fields


def _spelt(name: str, table: Table, fields: Sequence[Field]) -> Table:
    """With its columns' names as the file has them."""
    named = {role: column for role in _COLUMNS if (column := getattr(table, role))}
    found = {r: roles.field_of(fields, c, f"tables.{name}.{r}").name for r, c in named.items()}
    return table.model_copy(update=found)


def _with_ids(
    tables: dict[str, Table], samples: Mapping[str, Sample], fields: Fields
) -> dict[str, Table]:
    for name, table in tables.items():
        if not table.id and (found := roles.named_id(name, fields[name])):
            tables[name] = completed(table, id=found.name)
    if not any(table.id for table in tables.values()):
        name = max(
            tables, key=lambda each: (suggests(each, f"{words.CONTRACTS}|{words.ORDERS}"), each)
        )
        others = {name_key(f.name) for other in tables if other != name for f in fields[other]}
        tests = [lambda each: name_key(each.name) in others, roles.named(words.KEY)]
        what, setting = f"The customer's id in {name}", f"tables.{name}.id"
        if not (found := roles.choose(roles.likely_ids(fields[name]), tests, what, setting)):
            raise UsageError(f"{what} was not found. Name it with --set {setting}=NAME.")
        tables[name] = completed(tables[name], id=found.name)
    known = [name for name, table in tables.items() if table.id and not table.parent]
    for name in sorted(tables.keys() - set(known)):
        if tables[name].id:
            continue
        links = [
            (other, ours.name, theirs.name)
            for other in known
            for theirs in fields[other]
            for ours in fields[name]
            if _joins(ours, theirs, samples[name], samples[other], other, tables[other])
        ]
        # The customer's own id is the shortest way.
        link = min(links, key=lambda each: each[2] != tables[each[0]].id, default=None)
        if link is None:
            tables[name] = completed(tables[name], kind="none")
        elif link[2] == tables[link[0]].id:
            tables[name] = completed(tables[name], id=link[1])
        else:
            tables[name] = completed(tables[name], id=link[1], parent=link[0])
            tables[link[0]] = completed(tables[link[0]], key=link[2])
    return tables


def _joins(ours: Field, theirs: Field, own: Sample, other: Sample, name: str, table: Table) -> bool:
    """Whether a column refers to the customer's id, or the own key, of the table `name`."""
    is_key = theirs.name == table.id or theirs.distinct_share > 0.95
    if not (is_key and roles.could_be_id(ours) and roles.could_be_id(theirs)):
        return False
    alike = name_key(ours.name) == name_key(theirs.name) != "id"
    refers = theirs.named("^id$") and ours.named(f"^{re.escape(name_key(name)[:-1])}.?id$")
    # Any two columns of small whole numbers overlap, so those need a name too.
    if not (alike or refers) and (ours.is_whole or len(ours.values) <= 20):
        return False
    ids, among = own.ids(ours.name), other.ids(theirs.name)
    return bool(
        pc.is_in(ids, among).true_count > (0.02 if alike else 0.3) * min(len(ids), len(among))
    )


def _described(name: str, table: Table, fields: Sequence[Field], alone: bool) -> Table:
    if table.kind == "none":
        return table
    ids = roles.field_of(fields, table.id or "", f"tables.{name}.id")
    table = completed(table, guests=() if table.parent else _guests(ids))
    periods = table.kind in (None, "subscriptions") and not table.time
    periods &= table.kind is not None or not suggests(name, words.TICKETS)
    time: Field | None = None
    bounds = roles.period(name, fields, table) if periods else None
    if bounds and (table.kind or table.end or not roles.are_events(name, ids, *bounds)):
        time, end = bounds
        marks = roles.running_marks(time, end)
        table = completed(table, kind="subscriptions", start=time.name, end=end.name, **marks)
    elif table.kind == "subscriptions":
        raise UsageError(
            f"The dates of {name} were not found. Name them with --set tables.{name}.start=NAME "
            f"and --set tables.{name}.end=NAME."
        )
    elif table.kind != "customers":
        sure = alone or table.kind == "events" or bool(table.parent)
        setting = f"tables.{name}.time"
        times = [roles.field_of(fields, table.time, setting)] if table.time else []
        times = (
            times
            or roles.event_times(fields, ids)
            or (roles.event_times(fields, None) if sure else [])
        )
        time = roles.choose(times, [], f"The time of {name}", setting)
        if time or table.parent:
            found = {"time": time.name if time else None, "refunds": roles.refunds(fields)}
            # A payment fails at once. A cancellation may come later, so it would leak.
            if alone or suggests(name, words.ORDERS):
                table = completed(table, failed=roles.statuses(fields, words.FAILED))
            table = completed(table, kind="events", noun=_noun(name, fields, alone), **found)
    table = completed(table, kind=table.kind or "customers")
    if time and not table.key and (key := roles.own_key(fields, ids, time)):
        table = completed(table, key=key.name)
    taken = {table.id, table.key, table.time, table.start, table.end}
    columns = roles.kinds([each for each in fields if each.name not in taken], table, name)
    table = completed(table, carry=tuple(filter(is_opt_out_column, columns)))
    carry = tuple(resolve(each, columns, f"tables.{name}.carry") for each in table.carry)
    columns |= dict.fromkeys(carry, "none")
    return table.model_copy(update={"columns": columns, "carry": carry})


def _guests(ids: Field) -> tuple[str, ...]:
    """A customer may be number 0, but then has no more rows than the others."""
    usual = ids.filled / max(len(ids.values), 1)
    return tuple(
        value
        for value in ids.matching(words.GUEST)
        if not value.isdigit() or pc.equal(ids.cells, value).true_count > 10 * usual
    )


def _noun(name: str, fields: Sequence[Field], alone: bool) -> str:
    if known := re.search(words.NOUN, name):
        return known[0]
    if not alone:
        return name.replace("_", " ") + ("" if name.endswith("s") else " events")
    paid = any(each.named("|".join(words.AMOUNT)) and each.is_numbers for each in fields)
    return "purchases" if paid else "events"
