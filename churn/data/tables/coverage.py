"""Which months the tables cover in full, what is wrong with each, and what each is made of."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churn.buckets import ParallelMap, on_threads
from churn.data.reading.cells import hashes_of
from churn.data.tables.activity import Activity
from churn.data.tables.days import date_of, end_of, month_at, months_between, number_of
from churn.data.tables.loading import Loaded
from churn.data.tables.records import VERSION, Coverage
from churn.data.tables.settings import Definition
from churn.data.tables.stored import Rows, Slice, aliases, buckets_for, sample_of
from churn.errors import Finding, Refusal
from churn.files import load_if_there, save
from churn.hashing import Keys, locate, mix
from churn.months import Month, month_of, shift
from churn.record import Record, digest_of

_FEWEST_MATCHED = 0.2


class Tally(Record):
    """One table's rows, by day."""

    starts: dict[int, int]
    ends: dict[int, int]
    checksums: dict[int, int]
    """Of all that became known on the day."""


def coverage_of(
    loaded: Loaded, definition: Definition | None, today: date, pmap: ParallelMap = on_threads
) -> Coverage:
    """With no `definition`, the tables are events that are joined to ordinary extracts."""
    main = loaded[definition.table] if definition else None
    tallies = {name: tally_of(rows, main, pmap) for name, rows in loaded.items()}
    dated = {name: rows for name, rows in loaded.items() if rows.table.kind != "customers"}
    activities = {name: activity_of(rows, tallies[name], today) for name, rows in dated.items()}
    stops = {
        name: (
            date_of(activities[name].days[-1]),
            last_covered(rows, activities[name], today, rows is main),
        )
        for name, rows in dated.items()
    }
    firsts = {name: _first_month(rows, activities[name]) for name, rows in dated.items()}
    reach = definition.horizon if definition and definition.source == "inactivity" else 1
    first = shift(firsts[definition.table], reach - 1) if definition else min(firsts.values())
    months = months_between(first, last := min(month for _, month in stops.values()))
    faults: dict[Month, tuple[Finding, ...]] = {}
    for name, rows in dated.items():
        for month, finding in _holes(
            name, rows, activities[name], tallies[name], firsts[name], last
        ):
            for each in months_between(
                month, min(shift(month, reach - 1 if rows is main else 0), last)
            ):
                faults[each] = (*faults.get(each, ()), finding)
    settings = VERSION, definition, {name: _what_derives(rows) for name, rows in loaded.items()}
    sums = {name: _sums_through(tally, months) for name, tally in tallies.items()}
    digests = {
        m: digest_of(settings, {n: s[i] for n, s in sums.items()}) for i, m in enumerate(months)
    }
    notes = [
        f"{name} stops on {day}, so {shift(month, 1)} is not built."
        for name, (day, month) in stops.items()
        if month == last and month < max(month_of(each) for each, _ in stops.values())
    ]
    notes += [
        f"{rows.index.skipped:,} rows of {name} have no customer or no date, and are left out."
        for name, rows in loaded.items()
        if rows.index.skipped
    ]
    if definition:
        notes += [
            _matched(n, rows, loaded[definition.table], definition.table)
            for n, rows in loaded.items()
            if rows is not main
        ]
    return Coverage(months=months, digests=digests, faults=faults, stops=stops, notes=tuple(notes))


def _first_month(rows: Rows, activity: Activity) -> Month:
    """The stated one, unless the table has since been replaced by one that starts later."""
    stated = rows.table.first_month
    return stated if stated and stated >= month_at(activity.days[0]) else activity.first_month


def _what_derives(rows: Rows) -> object:
    table = rows.table
    shaping = table.model_dump(include={"kind", "noun", "first_month", "categories", "parent"})
    return shaping, aliases(table), table.has_amount, bool(table.refunds)


def tally_of(rows: Rows, main: Rows | None, pmap: ParallelMap = on_threads) -> Tally:
    """Counted once for these rows and settings."""
    main = main if rows.table.kind == "customers" else None
    unread = {"first_month", "complete_through", "noun", "categories", "query"}
    key = digest_of(rows.table.model_dump(exclude=unread), main.key if main else None)
    path = rows.cache / rows.key / f"tally-{key}.json"
    if (tally := load_if_there(path, Tally)) is None:
        totals: list[Counter[int]] = [Counter(), Counter(), Counter()]
        for counted in pmap(partial(_tally, rows, main), buckets_for(rows, main or rows)):
            for total, each in zip(totals, counted, strict=True):
                total.update(each)
        checksums = {day: total % 2**64 for day, total in totals[2].items()}
        save(path, tally := Tally(starts=totals[0], ends=totals[1], checksums=checksums))
    return tally


def _tally(rows: Rows, main: Rows | None, bucket: Slice) -> list[dict[int, int]]:
    table = rows.plain(bucket)
    who, days = table["who"].to_numpy(), table["day"].to_numpy().astype(float)
    if main:
        # A fact has no date. It first matters on the day on which its customer first shows.
        firsts = main.plain(bucket).group_by("who").aggregate([("day", "min")]).sort_by("who")
        days = np.append(firsts["day_min"].to_numpy(), np.nan)[
            locate(who, firsts["who"].to_numpy())
        ]
    words = mix(who ^ table["own"].fill_null(0).to_numpy())
    for name in ("day", "amount", "refund", *aliases(rows.table, "nc")):
        words = mix(words ^ _hashes(table[name]))
    checksums = Counter(_by_day(days, words))
    for name in ("ended", *aliases(rows.table, "d")):
        known_on = np.maximum(days, table[name].to_numpy())
        checksums.update(_by_day(known_on, mix(words ^ _hashes(table[name]))))
    ones = np.ones(len(table), np.uint64)
    return [_by_day(days, ones), _by_day(table["ended"].to_numpy(), ones), dict(checksums)]


def _hashes(column: pa.ChunkedArray) -> Keys:
    return hashes_of(column if column.type == pa.string() else column.cast(pa.float64()))


def _by_day(days: np.ndarray, words: Keys) -> dict[int, int]:
    known = np.isfinite(days)
    places, found = pd.factorize(days[known].astype(np.int64))
    sums = np.zeros(len(found), np.uint64)
    np.add.at(sums, places, words[known])
    return dict(zip(found.tolist(), sums.tolist(), strict=True))


def _sums_through(tally: Tally, months: list[Month]) -> list[int]:
    days = np.array(sorted(tally.checksums), np.int64)
    sums = np.cumsum(np.array([0, *(tally.checksums[day] for day in days)], np.uint64))
    found: list[int] = sums[np.searchsorted(days, [end_of(m) for m in months], "right")].tolist()
    return found


def _activity(counts: Mapping[int, int]) -> Activity:
    days = sorted(counts)
    return Activity(np.array(days, np.int64), np.array([counts[day] for day in days], np.int64))


def activity_of(rows: Rows, tally: Tally, today: date) -> Activity:
    """Events, or starts and ends, as far as they have happened.

    An end after the last start is taken for a planned one, unless the book was closed to new
    customers: then such ends are many, and yet some subscriptions have none.
    """
    starts = _activity(tally.starts).through(number_of(today)).without_strays()
    if not len(starts.days):
        finding = Finding(
            check="dated_in_the_future",
            column=rows.table.dated_by,
            expected="dates in the past",
            found="none",
            remedy="Check the export, and which column is its time.",
        )
        raise Refusal("The table", [finding])
    ends = _activity(tally.ends).through(number_of(today))
    later = ends.rows(starts.days[-1], number_of(today))
    closed = later > ends.counts.sum() / 3 and ends.counts.sum() < 0.95 * len(rows)
    if not closed and rows.table.export_day is None:
        ends = ends.through(starts.days[-1])
    both = Counter[int]()
    for each in (starts, ends):
        both.update(dict(zip(each.days.tolist(), each.counts.tolist(), strict=True)))
    return _activity(both).without_strays()


def last_covered(rows: Rows, activity: Activity, today: date, main: bool) -> Month:
    """A table with few rows may well have none for months, unless it says who is a customer."""
    stated = [
        rows.index.exported,
        rows.table.complete_through and number_of(rows.table.complete_through),
    ]
    month = shift(month_at(activity.days[-1]), -1)
    latest = shift(month, 1) if main else month_of(today)
    while rows.index.exported is None and month < latest and activity.covers(shift(month, 1)):
        month = shift(month, 1)
    month = max([month, *(shift(month_at(day + 1), -1) for day in stated if day)])
    return min(month, shift(month_of(today), -1))


def _holes(
    name: str, rows: Rows, activity: Activity, tally: Tally, first: Month, last: Month
) -> Iterator[tuple[Month, Finding]]:
    remedy = "Check that the export is complete."
    holed = set()
    for since, until in activity.holes():
        if month_at(since) < first:
            continue
        finding = Finding(
            check="hole_in_table",
            expected=f"rows of {name} all the time, as in the year before",
            found=f"none from {date_of(since)} to {date_of(until)}",
            remedy=remedy,
            acceptable=True,
        )
        months = months_between(month_at(since), min(month_at(until), last))
        holed.update(months)
        yield from ((month, finding) for month in months)
    ending = rows.table.kind == "subscriptions"
    counted = _activity(tally.ends).through(end_of(last)) if ending else activity
    for month in months_between(first, last):
        if month not in holed and (fewest := counted.too_thin(month)):
            what = "ended subscriptions" if ending else "rows"
            finding = Finding(
                check="too_few_rows",
                expected=f"about {fewest:,} or more {what} in {name} for {month}, as before",
                found=f"{counted.monthly.get(month, 0):,}",
                remedy=remedy,
                acceptable=True,
            )
            yield month, finding


def _matched(name: str, rows: Rows, main: Rows, main_name: str) -> str:
    """Refuses ids that are spelt in two ways, as every customer would seem to have no such rows."""
    bucket = min(sample_of(rows, 200_000), sample_of(main, 200_000), key=len)
    ours, theirs = (each.plain(bucket)["id"].unique() for each in (rows, main))
    shared = pc.is_in(ours, theirs).true_count
    if shared < _FEWEST_MATCHED * min(len(ours), len(theirs)):
        finding = Finding(
            check="ids_differ",
            column=rows.table.id,
            expected=f"the ids of {main_name}, spelt alike",
            found=f"{shared / len(ours):.0%} of them there",
            remedy=f"Check letter case and leading zeros, or correct tables.{name}.id.",
        )
        raise Refusal(name, [finding])
    return (
        f"{shared / max(len(theirs), 1):.0%} of the customers in {main_name} have rows in {name}."
    )
