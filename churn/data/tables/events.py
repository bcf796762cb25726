"""The columns that a table of events gives. docs/tables.md explains each."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from churn.data.tables import repeat_buying
from churn.data.tables.days import DAYS_A_MONTH, end_of, ordinals
from churn.data.tables.running import AsOf, Numbers, Running
from churn.data.tables.settings import Table
from churn.data.tables.sql import SCALE, exact_sum, query
from churn.data.tables.stored import aliases, is_among
from churn.hashing import Keys
from churn.months import Month, ordinal

Named = Iterator[tuple[str, Numbers | pa.Array]]

_HALF_LIVES = {"a month": 30, "3 months": 91, "a year": 365}
_HALF_YEAR, _YEAR = 182, 365
_PRIOR_RECENT_DAYS = 90
_SEASON_WEIGHTS, _PRIOR_SEASONS = (1, 0.7, 0.5), 2
"""For the same months 1, 2 and 3 years ago, and for the customer's pace over all seasons."""
_ORIGIN = 20_000
"""A day in 2024. Weights double from here on, and stay finite for 80 years."""


def _growth(days: np.ndarray | int, half_life: int) -> Numbers:
    """2 ** (days / half_life), by a table and whole powers, which give the same bits anywhere."""
    doublings, rest = np.divmod(np.subtract(days, _ORIGIN), half_life)
    return np.asarray(np.ldexp(np.exp2(np.arange(half_life) / half_life)[rest], doublings))


def _ratio(above: Numbers, below: Numbers) -> Numbers:
    return np.asarray(np.divide(above, below, out=np.full(len(above), np.nan), where=below != 0))


def _last(months: int) -> str:
    return "the last month" if months == 1 else f"the last {months} months"


class Events:
    """One bucket's events, summed by customer and day."""

    def __init__(self, rows: pa.Table, table: Table, noun: str, horizon: int) -> None:
        self._table, self._horizon = table, horizon
        self._many, self._one = noun, re.sub(r"(?<!s)s$", "", re.sub("ies$", "y", noun))
        self._numbers = aliases(table, "n")
        self._categories = aliases(table, "c")
        self._counted = {
            f"{alias}_{i}": (alias, name, value)
            for alias, name in self._categories.items()
            for i, value in enumerate(table.categories.get(name, ()))
        }
        for flag, (alias, _, value) in self._counted.items():
            rows = rows.append_column(flag, pa.array(is_among(rows[alias], [value])))
        days = query(self._by_day(), events=rows)
        self._varieties = {
            alias: _counting(query(_first_seen(alias), events=rows)) for alias in self._categories
        }
        refunded = days["refund"].to_numpy()
        self._days, refunds = days.filter(~refunded).combine_chunks(), days.filter(refunded)
        self._refunds = _running(refunds)
        self._refunds.add_up({name: refunds[name].to_numpy() for name in ("events", "amount")})
        self._log = _running(self._days)
        self._add_up()

    def _by_day(self) -> str:
        def count(where: str = "true") -> str:
            if not self._table.key:
                return f"count(*) FILTER ({where})"
            return f"count(DISTINCT own) FILTER ({where}) + count_if(own IS NULL AND {where})"

        columns = [
            f"({count()})::DOUBLE AS events",
            *(f"{exact_sum(each)} AS {each}" for each in ("amount", *self._numbers)),
            *(f"count({each})::DOUBLE AS {each}_filled" for each in self._numbers),
            *(f"max({each}) AS {each}" for each in self._categories),
            *(f"count_if({each})::DOUBLE AS {each}" for each in self._counted),
            "count(*)::DOUBLE AS lines",
        ]
        return f"""SELECT who, day, refund, {", ".join(columns)} FROM events
            GROUP BY who, day, refund ORDER BY who, day"""

    def _add_up(self) -> None:
        log = self._log
        summed = ["events", "lines", "amount", *self._numbers, *self._counted]
        summed += [f"{alias}_filled" for alias in self._numbers]
        values = {name: self._days[name].to_numpy() for name in summed}
        days, months = log.days.astype(float), ordinals(log.days).astype(float)
        gaps = days - log.before(days)
        growth = {span: _growth(log.days, span) for span in (*_HALF_LIVES.values(), _HALF_YEAR)}
        new_month, log_gaps = months != log.before(months), repeat_buying.log_gap(gaps)
        returned = ~log.is_first
        log.add_up(
            values
            | {"days": np.ones(len(days)), "squared gaps": gaps**2}
            | {"months": new_month.astype(float), f"months {_YEAR}": new_month * growth[_YEAR]}
            | {f"days {span}": growth[span] for span in _HALF_LIVES.values()}
            | {f"returns {_HALF_YEAR}": returned * growth[_HALF_YEAR]}
            | {f"later months {_YEAR}": returned * new_month * growth[_YEAR]}
            | {f"log gaps^{n} {_YEAR}": returned * growth[_YEAR] * log_gaps**n for n in range(3)}
            | {f"{name} 91": growth[91] * values[name] / SCALE for name in self._measures}
        )
        log.keep(
            {name: values[name] for name in self._measures}
            | {"day": days, "month": months, "gap": gaps, "longest gap": log.highest(gaps)}
        )

    @property
    def _measures(self) -> dict[str, str]:
        """What is summed, with its name for people."""
        money = {"amount": f"spend on {self._many}"} if self._table.has_amount else {}
        return money | {alias: f"{name} of {self._many}" for alias, name in self._numbers.items()}

    def active(self, month: Month) -> Keys:
        """Those with an event in the last `horizon` months. A refund is none."""
        customers = self._log.customers
        return customers[AsOf(self._log, customers, month).total("days", self._horizon) > 0]

    def monthly_revenue(self, keys: Keys, month: Month) -> Numbers:
        """The last year's spend less refunds, over the months in it since the first event."""
        log, refunds = AsOf(self._log, keys, month), AsOf(self._refunds, keys, month)
        year = max(12, self._horizon)
        spend = (log.total("amount", year) + refunds.total("amount", year)) / SCALE
        months = np.nan_to_num(ordinal(month) + 1 - log.earliest("month"))
        return np.asarray(spend.clip(min=0) / months.clip(self._horizon, year))

    def columns(self, keys: Keys, month: Month) -> Named:
        log = AsOf(self._log, keys, month)
        yield from self._rhythm(log, month)
        yield from self._pace(log, month)
        yield from self._counts(log, month)
        yield from self._sums(log, month)
        if self._table.has_amount or self._table.refunds:
            refunds = AsOf(self._refunds, keys, month)
            yield f"refunds of {self._many} in the last 12 months", refunds.total("events", 12)
            share = _ratio(np.abs(refunds.total("amount")), log.total("amount"))
            yield f"share of spend on {self._many} refunded", share
        latest = pa.array(log.row(0), mask=log.row(0) < 0)
        for alias, name in self._categories.items():
            yield f"{name} of the last {self._one}", self._days[alias].take(latest)
            distinct_share = AsOf(self._varieties[alias], keys, month).total("values")
            yield f"different {name} in {self._many} so far", distinct_share
        for flag, (_, name, value) in self._counted.items():
            these = f"{self._many} with {name} {value}"
            yield f"{these} in the last month", log.total(flag, 1)
            yield f"share of {these}", _ratio(log.total(flag), log.total("lines"))

    def _rhythm(self, log: AsOf, month: Month) -> Named:
        """Age is no column. For those who came before the log began, it only tells the date."""
        many, one, today = self._many, self._one, end_of(month)
        recency, age = today - log.latest("day"), today - log.earliest("day")
        gaps = log.total("days") - 1
        usual = _ratio(age - recency, gaps)
        variance = _ratio(log.total("squared gaps"), np.where(gaps > 1, gaps, 0)) - usual**2
        yield f"days since the last {one}", recency
        yield f"usual days between {many}", usual
        yield f"irregularity of {many}", np.sqrt(variance.clip(min=0)) / usual
        yield f"most days between {many}", log.latest("longest gap")
        yield f"days between the last two {many}", log.latest("gap")
        yield f"usual gaps since the last {one}", recency / usual
        months = ordinal(month) + 1 - log.earliest("month")
        yield f"share of months with {many}", log.total("months") / months
        yield f"months with {many} in the last 12", log.total("months", 12)

    def _pace(self, log: AsOf, month: Month) -> Named:
        many, today, horizon = self._many, end_of(month), self._horizon * DAYS_A_MONTH
        recency, age = today - log.latest("day"), today - log.earliest("day")
        returns = (log.total("days") - 1).clip(min=0)
        pace, surprise, by_pace = repeat_buying.bg_nbd(returns, age, recency, horizon)
        moments = [_faded(log, f"log gaps^{n}", _YEAR, month) for n in range(3)]
        by_gaps = repeat_buying.renewal_chance(moments, returns, recency, horizon)
        months = np.where(np.isnan(age), np.nan, _faded(log, "months", _YEAR, month))
        spend = np.nan_to_num(_ratio(log.total("amount"), log.total("events"))) / SCALE
        score = repeat_buying.loyalty_score(
            by_pace, by_gaps, months, self._season(log, month), spend
        )
        yield f"monthly pace of {many}", pace * DAYS_A_MONTH
        yield f"recent monthly pace of {many}", _recent_pace(log, "returns", _HALF_YEAR, month)
        yield f"surprise at the pause in {many}", surprise
        yield f"chance of more {many} at that pace", by_pace
        yield f"chance of more {many} at the usual gaps", by_gaps
        yield f"loyalty score from {many}", score

    def _season(self, log: AsOf, month: Month) -> Numbers:
        """How busy the horizon's months were in earlier years: 1 is the customer's usual pace."""
        ahead, usual = min(self._horizon, 12), _recent_pace(log, "later months", _YEAR, month)
        tenure = ordinal(month) + 1 - log.earliest("month")
        busy, seen = _PRIOR_SEASONS * ahead * usual, np.full(len(usual), _PRIOR_SEASONS * ahead)
        for years, weight in enumerate(_SEASON_WEIGHTS, 1):
            ago = 12 * years - ahead
            busy = busy + weight * log.total("months", ahead, ago)
            seen = seen + weight * (tenure - ago).clip(0, ahead)
        return np.asarray(busy / seen / usual)

    def _counts(self, log: AsOf, month: Month) -> Named:
        many, ahead = self._many, min(self._horizon, 12)
        for months in (1, 3, 6, 12):
            yield f"{many} in {_last(months)}", log.total("events", months)
        yield f"{many} so far", log.total("events")
        yield f"trend in {many}", _trend(log, "events")
        for words, span in _HALF_LIVES.items():
            yield f"days with {many}, fading over {words}", _faded(log, "days", span, month)
        known = log.row(12 - ahead) >= 0
        season = np.where(known, log.total("events", ahead, 12 - ahead), np.nan)
        yield f"{many} in the coming season last year", season

    def _sums(self, log: AsOf, month: Month) -> Named:
        for alias, name in self._measures.items():
            for months in (1, 3, 12):
                yield f"{name} in {_last(months)}", log.total(alias, months) / SCALE
            yield f"{name} so far", log.total(alias) / SCALE
            rows = log.total("events" if alias == "amount" else f"{alias}_filled")
            yield f"average {name}", _ratio(log.total(alias), rows) / SCALE
            yield f"latest {name}", log.latest(alias) / SCALE
            yield f"{name}, fading over 3 months", _faded(log, alias, 91, month)
            yield f"trend in {name}", _trend(log, alias)


def _faded(log: AsOf, name: str, half_life: int, month: Month) -> Numbers:
    return log.total(f"{name} {half_life}") / _growth(end_of(month), half_life)


def _recent_pace(log: AsOf, name: str, half_life: int, month: Month) -> Numbers:
    """A faded count for each month since the first event, with the months faded alike."""
    age = end_of(month) - log.earliest("day")
    days = (1 - np.exp2(-age / half_life)) * half_life / np.log(2)
    count = _faded(log, name, half_life, month) + repeat_buying.PRIOR_RETURNS
    return np.asarray(count / (days + _PRIOR_RECENT_DAYS) * DAYS_A_MONTH)


def _trend(log: AsOf, name: str) -> Numbers:
    """The last month against the mean of up to three before it, from -1 to 1."""
    months = np.sum([log.row(ago) >= 0 for ago in (1, 2, 3)], axis=0)
    now, before = log.total(name, 1), _ratio(log.total(name, 3, ago=1), months)
    return _ratio(now - before, np.abs(now) + np.abs(before))


def _first_seen(alias: str) -> str:
    return f"""SELECT who, min(day) AS day FROM events WHERE {alias} IS NOT NULL AND NOT refund
        GROUP BY who, lower({alias}) ORDER BY who, day"""


def _running(rows: pa.Table) -> Running:
    return Running(rows["who"].to_numpy(), rows["day"].to_numpy().astype(np.int64))


def _counting(rows: pa.Table) -> Running:
    running = _running(rows)
    running.add_up({"values": np.ones(len(rows))})
    return running
