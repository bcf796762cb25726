"""What kind of table a sample is of, and which columns hold its ids, dates and statuses."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from churn.data.reading import names
from churn.data.reading.kinds import kind_of
from churn.data.reading.labels import canonical
from churn.data.reading.schema import resolve
from churn.data.tables import words
from churn.data.tables.days import date_of
from churn.data.tables.sample import Field, combinations
from churn.data.tables.settings import Table
from churn.errors import UsageError
from churn.settings import Kind

Option = TypeVar("Option")
_FEW_CATEGORIES = 6
_SHORTEST_SUBSCRIPTION = 25
"""If three in four periods are over in fewer days, they are tickets or deliveries."""


def choose(
    options: Iterable[Option],
    tests: Iterable[Callable[[Option], bool]],
    what: str,
    setting: str,
    name: Callable[[Any], str] = lambda field: field.name,
) -> Option | None:
    """Each test narrows the options, if any pass it. Several that are left are a question."""
    left = list(options)
    for test in tests:
        left = [each for each in left if test(each)] or left
    if len(left) > 1:
        listed = ", ".join(f"'{each}'" for each in sorted(map(name, left)))
        raise UsageError(f"{what} could be {listed}. Choose with --set {setting}=NAME.")
    return left[0] if left else None


def named(pattern: str) -> Callable[[Field], bool]:
    return lambda field: field.named(pattern)


def field_of(fields: Sequence[Field], name: str, setting: str) -> Field:
    by_name = {field.name: field for field in fields}
    return by_name[resolve(name, by_name, setting)]


def could_be_id(field: Field) -> bool:
    return len(field.values) > 2 and not field.dated and (field.is_whole or not field.is_numbers)


def named_id(table: str, fields: Sequence[Field]) -> Field | None:
    """The customer's id, where a name says so."""
    found = [each for each in fields if each.named(words.CUSTOMER) and could_be_id(each)]
    if not found and names.suggests(table, words.CUSTOMERS):
        found = [each for each in fields if each.named("^id$")]
    tests = [named(words.KEY), named("unique"), named("^cust|client|kund")]
    return choose(found, tests, f"The customer's id in {table}", f"tables.{table}.id")


def likely_ids(fields: Sequence[Field]) -> list[Field]:
    """With no such name: columns of many codes, each of which comes back on other days."""
    dates = [each for each in fields if each.dated]
    not_one = "|".join([words.THING, words.QUANTITY, *words.AMOUNT])
    found = [
        each
        for each in fields
        if could_be_id(each) and len(each.values) > 50 and not each.named(not_one)
        if each.is_emails or each.named(words.KEY) or each.share(r"^\S*\d\S*$") > 0.8
    ]
    repeating = [each for each in found if any(varies(date, each) for date in dates)]
    return [each for each in found if each.named(words.CONTRACT)] or repeating or found


def varies(date: Field, ids: Field) -> bool:
    """Whether one id has rows on several days."""
    known = (ids.codes >= 0) & np.isfinite(date.days)
    return combinations(ids.codes[known], date.days[known]) > 1.02 * combinations(ids.codes[known])


def _ends(end: Field, start: Field) -> bool:
    """Apart from one early day that stands for "still running", it never comes first."""
    early = end.days[end.days < start.days]
    stray = len(early) - (np.unique(early, return_counts=True)[1].max() if len(early) else 0)
    lengths = (end.days - start.days)[end.days >= start.days]
    return bool(
        stray <= 0.03 * len(lengths)
        and len(lengths)
        and np.quantile(lengths, 0.75) >= _SHORTEST_SUBSCRIPTION
    )


def _is_open(end: Field) -> bool:
    """Whether a good share of its cells is blank, or holds one and the same day."""
    return bool(np.unique(end.days, return_counts=True)[1].max() > 0.05 * len(end.days))


def period(table: str, fields: Sequence[Field], given: Table) -> tuple[Field, Field] | None:
    """The start and the end, if the rows are subscriptions."""
    setting = f"tables.{table}"
    dates = [each for each in fields if each.dated and not each.named(words.NO_BOUND)]
    starts = [each for each in dates if np.isfinite(each.days).mean() > 0.9]
    starts = [field_of(fields, given.start, f"{setting}.start")] if given.start else starts
    if given.end:
        ends = [field_of(fields, given.end, f"{setting}.end")]
    else:
        ends = [end for end in dates if any(_ends(end, start) for start in starts)]
        unnamed = [each for each in ends if np.isnan(each.days).mean() > 0.1]
        ends = [each for each in ends if each.named("|".join(words.END))]
        if not ends and given.kind == "subscriptions":
            ends = unnamed
    tests = [_is_open, *map(named, words.END)]
    end = choose(ends, tests, f"The end of a subscription in {table}", f"{setting}.end")
    if end is None:
        return None
    starts = [each for each in starts if each is not end and (given.end or _ends(end, each))]
    what = f"The start of a subscription in {table}"
    starts.sort(key=lambda each: [not each.named(pattern) for pattern in words.START])
    start = choose(_distinct(starts), map(named, words.START), what, f"{setting}.start")
    return (start, end) if start else None


def _distinct(dates: Sequence[Field]) -> list[Field]:
    """Of columns that hold the same days, the first. There is nothing to ask about them."""
    return list({each.days.tobytes(): each for each in reversed(dates)}.values())


def are_events(table: str, ids: Field, start: Field, end: Field) -> bool:
    """Whether the periods are the warranties, say, of purchases: many at once for one customer."""
    rows = pd.DataFrame({"id": ids.codes, "start": start.days, "end": end.days})
    rows = rows[rows["id"] >= 0].sort_values(["id", "start"])
    following = rows.groupby("id")["start"].shift(-1)
    overlapping = following.notna() & ~(following >= rows["end"])
    if overlapping.mean() < 0.5 or names.suggests(table, words.CONTRACTS):
        return False
    if not _is_open(end) or names.suggests(table, words.ORDERS) or start.named(words.ORDERS):
        return True
    raise UsageError(
        f"The rows of {table} could be subscriptions, of which a customer has several at once, or "
        f"events. Choose with --set tables.{table}.kind=subscriptions or =events."
    )


def unnamed_end(fields: Sequence[Field]) -> Field | None:
    """A date that behaves as the end of a subscription does, but may be of anything else."""
    dates = [each for each in fields if each.dated and not each.named(words.NO_BOUND)]
    starts = [each for each in dates if np.isfinite(each.days).all()]
    ends = (each for each in dates if np.isnan(each.days).mean() > 0.1)
    return next((end for end in ends if any(_ends(end, start) for start in starts)), None)


def event_time(fields: Sequence[Field], ids: Field | None) -> Field | None:
    return next(iter(event_times(fields, ids)), None)


def event_times(fields: Sequence[Field], ids: Field | None) -> list[Field]:
    """Of the dates that differ between an id's rows, the finest, best named and earliest.

    There are several if they are as fine and as well named, and none usually comes first.
    """
    dates = [each for each in fields if each.dated and np.isfinite(each.days).mean() > 0.5]
    dates = [each for each in dates if ids is None or varies(each, ids)]
    most = max((len(np.unique(each.days)) for each in dates), default=0)

    def rank(each: Field) -> tuple[bool, bool, bool, float]:
        coarse = len(np.unique(each.days)) < most / 2
        later = each.named(f"{words.NO_BOUND}|ship|deliver|due|clos")
        return coarse, later, not each.named(words.TIME), float(np.nanmean(each.days))

    dates.sort(key=rank)
    alike = [each for each in dates if rank(each)[:3] == rank(dates[0])[:3]]
    return alike[:1] + [each for each in alike if np.mean(each.days < alike[0].days) > 0.1]


def running_marks(start: Field, end: Field) -> dict[str, Any]:
    """The settings that say what stands for "still running"."""
    marks = list(end.matching(r"^\D+$"))
    days, counts = np.unique(end.days[np.isfinite(end.days)], return_counts=True)
    found: dict[str, Any] = {}
    if len(days) and counts[0] > 3 and days[0] < np.nanmin(start.days):
        marks.append(date_of(days[0]).isoformat())
    if len(days) > 1 and counts[-1] > max(0.05 * len(end.days), 2 * counts[:-1].max()):
        if 0 <= days[-1] - max(days[-2], np.nanmax(start.days)) <= 62:
            found["export_day"] = date_of(days[-1])
        elif days[-1] - days[-2] > 3650:
            marks.append(date_of(days[-1]).isoformat())
    return found | {"still_running": tuple(marks)}


def own_key(fields: Sequence[Field], ids: Field, time: Field) -> Field | None:
    """The id of an order or subscription: each value has one customer and one day."""

    def names_one(field: Field) -> bool:
        known = field.codes >= 0
        rows = combinations(field.codes[known], ids.codes[known], time.days[known])
        coded = field.named(words.KEY) or not field.is_numbers
        return coded and known.mean() > 0.9 and rows <= 1.01 * len(field.values)

    found = [each for each in fields if could_be_id(each) and each is not ids and names_one(each)]
    found = [each for each in found if each.named(words.KEY) or each.share(r"^\S*\d\S*$") > 0.8]
    return min(found, key=lambda each: len(each.values), default=None)


def kinds(fields: Sequence[Field], given: Table, table: str) -> dict[str, Kind]:
    found: dict[str, Kind] = {}
    for field in fields:
        kind = "date" if field.dated else kind_of(field)[0]
        # These would only stand in for the calendar, or number the lines of an order.
        counter = given.kind == "events" and field.named(r"^(year|month|week|quarter|line\w{0,6})$")
        found[field.name] = "none" if counter else kind
    stated = {
        resolve(name, found, f"tables.{table}.columns"): k for name, k in given.columns.items()
    }
    return found | stated


def categories(fields: Sequence[Field], table: Table) -> dict[str, tuple[str, ...]]:
    """The common values of each column of events that has only a few."""
    found = {}
    for field in fields:
        if field.name in table.used("category") and 1 < len(field.values) <= 2 * _FEW_CATEGORIES:
            counts = np.bincount(field.codes[field.codes >= 0], minlength=len(field.values))
            ranked = sorted(zip(-counts, field.values.tolist(), strict=True))
            common = [value for count, value in ranked if -count >= 0.01 * len(field.codes)]
            common = [each for each in common if each not in _lower(table.refunds.get(field.name))]
            # Of two values, the rarer says it all.
            found[field.name] = tuple(common[len(field.values) == 2 : _FEW_CATEGORIES])
    return {name: values for name, values in found.items() if values}


def _lower(values: Sequence[str] | None) -> list[str]:
    return [each.lower() for each in values or ()]


def refunds(fields: Sequence[Field]) -> dict[str, tuple[str, ...]]:
    found = {}
    for field in fields:
        if 1 < len(field.values) <= 20 and field.named(words.IS_REFUND):
            found[field.name] = tuple(v for v in field.matching("") if canonical(v) == "yes")
        elif 1 < len(field.values) <= 20 and field.named("type|kind|typ|tipo|art$"):
            found[field.name] = field.matching(words.REFUND)
    return {name: values for name, values in found.items() if values}


def statuses(fields: Sequence[Field], pattern: str) -> dict[str, tuple[str, ...]]:
    """Each status column's values that match."""
    found = {each.name: each.matching(pattern) for each in fields if each.named(words.STATE)}
    return {name: values for name, values in found.items() if values}
