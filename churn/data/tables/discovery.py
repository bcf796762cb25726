"""What the first exports say about their tables. It may read everything, so it records all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from upath import UPath

from churn.buckets import ParallelMap, on_threads
from churn.data.reading.names import suggests
from churn.data.tables import definition as churn
from churn.data.tables import money, roles, words
from churn.data.tables.coverage import activity_of, last_covered, tally_of
from churn.data.tables.days import date_of, end_of, month_at
from churn.data.tables.layout import completed, lay_out
from churn.data.tables.loading import Export, load
from churn.data.tables.records import Proposal
from churn.data.tables.sample import Field, Sample
from churn.data.tables.settings import Definition, Table, Tables
from churn.data.tables.stored import DAY, END, WHO, Rows, sample_of
from churn.data.tables.verdicts import verdicts
from churn.errors import UsageError
from churn.months import Month, ordinal, shift
from churn.settings import Reading

_SAMPLE = 300_000
_RETIRED = 3
"""A table that ends more months than this before the customers' is taken to be out of use."""


def discover(
    exports: Mapping[str, Sequence[Export]],
    given: Tables,
    outcome: Mapping[str, Any] | None,
    reading: Reading,
    cache: UPath,
    today: date,
    pmap: ParallelMap = on_threads,
) -> Proposal:
    """Finds what `given` and `outcome` leave open. Where it cannot tell, the error names the flag.

    `outcome` holds the fields of `Definition` that are set. It is None where ordinary extracts say
    who is a customer.
    """
    if unknown := sorted(given.keys() - exports.keys()):
        raise UsageError(f"There is no table '{unknown[0]}', only {', '.join(sorted(exports))}.")
    unused = {name: table for name, table in given.items() if table.kind == "none"}
    samples = {n: Sample(each[-1].path, reading) for n, each in exports.items() if n not in unused}
    tables, fields = lay_out(samples, given)
    del samples
    notes = [
        f"{name} is left out: no column leads to a customer. If one does, set tables.{name}.id."
        for name, table in tables.items()
        if table.kind == "none"
    ]
    main = None if outcome is None else _main_table(tables, outcome)
    loaded = dict(load(exports, tables, reading, cache, pmap))
    dated = {name: rows for name, rows in loaded.items() if rows.table.kind != "customers"}
    active = {n: activity_of(rows, tally_of(rows, None, pmap), today) for n, rows in dated.items()}
    lasts = {n: last_covered(rows, active[n], today, n == main) for n, rows in dated.items()}
    for name, activity in active.items():
        tables[name] = completed(tables[name], first_month=activity.first_month)
        stated = given.get(name, Table()).kind
        if main and lasts[name] < shift(lasts[main], -_RETIRED) and not stated:
            tables[name] = tables[name].model_copy(update={"kind": "none"})
            notes.append(f"{name} is left out: it stops on {date_of(activity.days[-1])}.")
    definition, sentence = None, ""
    if main and outcome is not None:
        rows = replace(loaded[main], table=tables[main])
        definition, tables[main], sentence = _define(main, rows, outcome, lasts[main], pmap)
        if definition.source == "subscriptions":
            notes += _nobody_left(main, rows)
        if first := given.get(main, Table()).first_month:
            tables[main] = tables[main].model_copy(update={"first_month": first})
        elif (first := tables[main].first_month) != active[main].first_month:
            notes.append(
                f"Hardly anyone in {main} left before {first}, as if purged: it starts then."
            )
    for name, rows in loaded.items():
        if tables[name].kind != "none":
            later = verdicts(rows, loaded, definition, active.get(main or name))
            if (
                definition
                and definition.source == "inactivity"
                and not (outcome or {}).get("table")
            ):
                _ask_about_end(name, given.get(name, Table()), tables[name], fields[name], later)
            tables[name] = completed(tables[name], filled_later=later)
            tables[name] = _with_money(name, tables[name], fields[name], main, notes)
    return Proposal(
        tables=tables | unused, definition=definition, sentence=sentence, notes=tuple(notes)
    )


def _main_table(tables: Tables, outcome: Mapping[str, Any]) -> str:
    kinds = {"inactivity": ["events"], "subscriptions": ["subscriptions"]}
    allowed = kinds.get(outcome.get("source", ""), ["subscriptions", "events"])
    options = [
        n for n, t in tables.items() if t.kind in allowed and outcome.get("table") in (None, n)
    ]
    tests = [
        lambda name: tables[name].kind == "subscriptions",
        lambda name: suggests(name, words.CONTRACTS),
        lambda name: not tables[name].parent,
        lambda name: suggests(name, words.ORDERS) or bool(money.amounts(tables[name])),
        lambda name: suggests(name, words.ORDERS),
        lambda name: suggests(name, "order|purchase"),
    ]
    what = "The table that says who is a customer"
    if main := roles.choose(options, tests, what, "outcome.table", name=str):
        return main
    name = outcome.get("table") or min(tables)
    raise UsageError(
        f"{what} was not found. For a log, pass --set tables.{name}.time=NAME. For subscriptions, "
        f"pass --set tables.{name}.start=NAME and --set tables.{name}.end=NAME."
    )


def _ask_about_end(
    name: str, given: Table, table: Table, fields: Sequence[Field], later: Mapping[str, str]
) -> None:
    """If customers have a day of leaving, a pause in their events is not what churn means."""
    end = roles.unnamed_end(fields) if table.kind == "customers" and not given.kind else None
    if end and end.name in later:
        raise UsageError(
            f"If '{end.name}' is the day on which a customer left, pass --set "
            f"'tables.{name}.end={end.name}'. If not, pass --set tables.{name}.kind=customers."
        )


def _define(
    name: str, rows: Rows, outcome: Mapping[str, Any], last: Month, pmap: ParallelMap
) -> tuple[Definition, Table, str]:
    table, first = rows.table, rows.table.first_month or last
    bucket = sample_of(rows, _SAMPLE)
    if table.kind == "events":
        amounts = [table.amount] if table.amount else money.amounts(table)[:1]
        priced = replace(rows, table=completed(table, amount=next(iter(amounts), None)))
        returned = churn.returned_within(
            priced.plain(bucket).select(["who", "day", "refund"]).to_pandas()
        )
        horizon = churn.quiet_months(returned, ordinal(last) - ordinal(first) + 1)
        found = Definition.model_validate(
            {"source": "inactivity", "table": name, "horizon": horizon, **outcome}
        )
        return found, table, churn.sentence(found, table, returned)
    periods = (
        rows.read(bucket)
        .select([WHO, DAY, END])
        .rename_columns(["who", "day", "ended"])
        .to_pandas()
    )
    table = completed(table, end_included=churn.ends_are_included(churn.gaps_between(periods)))
    periods["ended"] += table.end_included
    gaps = churn.gaps_between(periods)
    grace = int(outcome.get("grace_days", churn.grace_days(gaps)))
    # An end that another subscription follows at once is no leaving.
    leaving = periods.loc[gaps.index[~(gaps <= grace)]]
    going_on = periods.drop(index=gaps.index[gaps <= grace])
    first = churn.first_with_leavers(going_on, first, last)
    ends = leaving["ended"][leaving["ended"] <= end_of(last)].map(month_at).value_counts().to_dict()
    horizon = churn.forecast_months(ends, last, ordinal(last) - ordinal(first) + 1)
    proposed = {"source": "subscriptions", "table": name, "horizon": horizon, "grace_days": grace}
    found = Definition.model_validate(proposed | dict(outcome))
    return found, table.model_copy(update={"first_month": first}), churn.sentence(found, table)


def _nobody_left(name: str, rows: Rows) -> list[str]:
    ends = rows.read(sample_of(rows, _SAMPLE), [WHO, END]).to_pandas()
    if not ends[END].isna().groupby(ends[WHO]).any().all():
        return []
    return [
        f"Every customer in {name} has a subscription with no '{rows.table.end}', so none has left "
        "for good. If customers have left, export their subscriptions too."
    ]


def _with_money(
    name: str, table: Table, fields: Sequence[Field], main: str | None, notes: list[str]
) -> Table:
    if table.kind == "customers":
        return table
    if table.amount is None:
        # Elsewhere, a `total` or a `cost` need not be anything that the customer paid.
        paid = name == main or suggests(name, f"{words.ORDERS}|{words.CONTRACTS}|line|item")
        found = money.amounts(table) if paid else []
        if found and any(len(f.values) > 1 for f in fields if f.named(words.CURRENCY)):
            notes.append(
                f"No revenue is derived from {name}, which holds several currencies. Export it in "
                f"one, and name that column with --set tables.{name}.amount=NAME."
            )
            found = []
        elif not found and name == main:
            notes.append(
                f"No revenue is derived, as no column of {name} is named as money is. If one holds "
                f"it, name it with --set tables.{name}.amount=NAME."
            )
        monthly = all(suggests(each, words.MONTHLY) for each in found)
        if not monthly and any(
            set(f.values.tolist()) - {"1"} for f in fields if f.named(words.INTERVAL_COUNT)
        ):
            notes.append(
                f"No revenue is derived from {name}, which bills some rows for several intervals "
                f"at once. Export a monthly amount, and pass --set tables.{name}.amount=NAME."
            )
            found = []
        if len(found) > 1 and name == main:
            notes.append(
                f"No revenue is derived, as it could be {' or '.join(map(repr, found))}. "
                f"Choose with --set tables.{name}.amount=NAME."
            )
        table = table.model_copy(update={"amount": found[0] if len(found) == 1 else ""})
    if table.amount:
        table = completed(table, **money.pricing(fields, table, table.amount))
    if table.kind == "events":
        table = completed(table, categories=roles.categories(fields, table))
        for column, values in (
            roles.statuses(fields, words.CANCELLED).items() if name == main else ()
        ):
            if not set(values) <= set(table.failed.get(column, ())):
                notes.append(
                    f"Rows of {name} whose {column} is '{values[0]}' count, as that may have been "
                    "written months later. If it is known within days, add it to "
                    f"tables.{name}.failed.{column}."
                )
    return table
