"""The simulated company as a billing system would export it today, and a simulated shop's log."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from churn.hashing import draw
from churn.months import Month, last_day, ordinal, shift
from churn.simulation import columns
from churn.simulation.company import Company, Simulation
from churn.simulation.lives import People, bell

FILLED_LATER = {
    "customers": {"segment_code", "months_with_us", "points"},
    "subscriptions": {"status", "billed_to_date", "last_payment_on", "price_index", "units_owed"},
    "tickets": {"closed_on", "days_to_close"},
}
"""The columns that `write_tables` plants, and that no model may read."""

_DAY = np.timedelta64(1, "D")
_GUESTS, _RENEWED = 0.02, 0.2


def write_tables(company: Company, months: int, folder: Path) -> dict[str, Path]:
    """What `write_months` shows in extracts, as CSV tables that are exported some days later.

    They hold the usual traps: `FILLED_LATER`, running subscriptions that end on 9999-12-31, no
    leavers from before the start, renewals with a gap of some days, usage keyed by subscription,
    logins with no customer, and a last month that is covered only in part.
    """
    lives = Simulation(company).lives()
    seen = pd.concat(
        _seen(company, people, shift(company.start, number))
        for number, people in enumerate(islice(lives, months + 1))
    )
    exported = np.datetime64(shift(company.start, months), "D") + 8 * _DAY
    people = seen.drop_duplicates("customer_id", keep="last").reset_index(drop=True)
    people = people[people["signup_date"] <= exported].copy()
    people["ended"] = people["ended"].where(people["ended"] <= exported)
    subscriptions = _subscriptions(people, exported)
    present = seen[seen["ended"].isna()].reset_index(drop=True)
    tables = {
        "customers": _customers(people, exported),
        "subscriptions": subscriptions,
        **{
            name: rows[rows["day"] <= exported].rename(columns={"day": f"{name}_date"})
            for name, rows in _events(present, subscriptions, exported).items()
        },
    }
    subscriptions["end_date"] = subscriptions["end_date"].dt.strftime("%F").fillna("9999-12-31")
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    return {name: folder / f"{name}.csv" for name in tables}


def _seen(company: Company, people: People, month: Month) -> pd.DataFrame:
    rows: pd.DataFrame = columns.extract(
        replace(company, source="flag", behaviour_only=False), people, None
    ).to_pandas(date_as_object=False)
    first = np.datetime64(month, "D")
    day = first + (draw(people["state"].copy(), "day") * 28).astype(int) * _DAY
    return rows.assign(
        nature=people["nature"],
        state=people["state"],
        first=first,
        last=np.datetime64(last_day(month)),
        ended=np.where(people["left"], day, np.datetime64("NaT", "D")),
    )


def _months(start: pd.Series, stop: pd.Series) -> pd.Series:
    return pd.Series((stop - start).dt.days // 30 + 1)


def _customers(people: pd.DataFrame, exported: np.datetime64) -> pd.DataFrame:
    facts = people.filter(regex="^(customer_id|name|phone|region|payment_method|extra_.*)$")
    stayed = _months(people["signup_date"], people["ended"].fillna(pd.Timestamp(exported)))
    rate = np.exp(0.7 * bell(people["nature"].to_numpy(), "points"))
    return facts.assign(
        segment_code=np.where(people["ended"].isna(), "K", "Z"),
        months_with_us=stayed,
        points=(10 * stayed * rate).round(),
    )


def _subscriptions(people: pd.DataFrame, exported: np.datetime64) -> pd.DataFrame:
    nature, stop = people["nature"].to_numpy(), people["ended"].fillna(pd.Timestamp(exported))
    rows = people[["customer_id", "plan", "contract", "lines"]].assign(
        monthly_fee=people["monthly_revenue"],
        start_date=people["signup_date"],
        end_date=people["ended"],
        # Honest, but so varied that `units_owed` gives the lifetime away only beside it.
        units_allowed=np.exp(8 + 5 * bell(nature, "units")).round(3),
    )
    since = rows["start_date"].clip(lower=people["first"].min())
    renewal = since + ((stop - since) * draw(nature, "renewal")).dt.floor("D")
    renewed = (draw(nature, "renews") < _RENEWED) & (stop - renewal > 5 * _DAY)
    gap = (1 + 3 * draw(nature, "gap")).astype(int) * _DAY
    rows = pd.concat(
        [
            rows.assign(end_date=rows["end_date"].mask(renewed, renewal)),
            rows.assign(start_date=renewal + gap)[renewed],
        ],
        ignore_index=True,
    )
    stop = rows["end_date"].fillna(pd.Timestamp(exported))
    billed = _months(rows["start_date"], stop)
    rows.insert(0, "subscription_id", "S" + rows.index.astype(str))
    return rows.assign(
        status=np.where(rows["end_date"].isna(), "active", "cancelled"),
        billed_to_date=(rows["monthly_fee"] * billed).round(2),
        last_payment_on=rows["start_date"] + (billed - 1) * 30 * _DAY,
        price_index=(100 + 5 * np.sin(stop.dt.year * 12 + stop.dt.month)).round(2),
        units_owed=rows["units_allowed"] * billed,
    )


def _events(
    present: pd.DataFrame, subscriptions: pd.DataFrame, exported: np.datetime64
) -> dict[str, pd.DataFrame]:
    def repeated(count: str) -> pd.DataFrame:
        rows = present.loc[present.index.repeat(present[count])]
        state = np.asarray(
            rows["state"] + rows.groupby(level=0).cumcount().astype("uint64"), np.uint64
        )
        day = (
            rows["last"] - (draw(state, count) * rows["last"].dt.day.to_numpy()).astype(int) * _DAY
        )
        return rows[["customer_id"]].assign(day=day, state=state).reset_index(drop=True)

    usage = pd.merge_asof(
        present[["customer_id", "usage_hours"]].assign(day=present["last"].dt.as_unit("s")),
        subscriptions[["customer_id", "subscription_id"]]
        .assign(day=subscriptions["start_date"].dt.as_unit("s"))
        .sort_values("day"),
        on="day",
        by="customer_id",
    )
    day = (present["last"] - present["days_since_login"].to_numpy() * _DAY).clip(present["first"])
    logins = present[["customer_id"]].assign(day=day)
    guests = logins[draw(present["state"].to_numpy(), "guest") < _GUESTS].assign(customer_id=None)
    tickets = repeated("support_calls")
    state = tickets.pop("state").to_numpy()
    waited = (20 * draw(state, "waited") ** 2).astype(int)
    closed = (tickets["day"] + waited * _DAY).where(lambda days: days <= exported)
    return {
        "usage": usage.dropna()[["subscription_id", "day", "usage_hours"]],
        "logins": pd.concat([logins, guests]),
        "tickets": tickets.assign(
            channel=np.where(draw(state, "channel") < 0.7, "chat", "call"),
            closed_on=closed,
            days_to_close=np.where(closed.isna(), np.nan, waited),
        ),
        "reminders": repeated("late_payments").drop(columns="state"),
    }


def write_orders(
    path: Path,
    customers: int,
    orders_each: float,
    months: int = 36,
    start: Month = "2023-01",
    seed: int = 0,
    regularity: float = 1.0,
) -> Path:
    """A Parquet log of about `orders_each` orders a customer, who buy until they silently stop.

    Gaps follow a gamma law whose shape is `regularity`: 1 is pure chance. December is busier.
    """
    random, days = np.random.default_rng(seed), int(months * 365.25 / 12)
    first = np.datetime64(start, "D")
    calendar = first + np.arange((np.datetime64(shift(start, months), "D") - first).astype(int))
    busy = np.where(calendar.astype("datetime64[M]").astype(int) % 12 == ordinal("0000-12"), 1.8, 1)
    clock = busy.cumsum() / busy.sum() * days
    block = max(int(1_000_000 / orders_each), 1)
    schema = pa.schema({"customer_id": pa.int64(), "date": pa.date32(), "amount": pa.float64()})
    with pq.ParquetWriter(path, schema) as writer:
        for number in range(0, customers, block):
            count = min(block, customers - number)
            owner, time, amount = _orders(random, count, orders_each, days, regularity)
            dates = calendar[np.searchsorted(clock, time).clip(max=len(calendar) - 1)]
            writer.write_table(pa.table([owner + number + 1, dates, amount], schema=schema))
    return path


def _orders(
    random: np.random.Generator, count: int, each: float, days: int, regularity: float
) -> tuple[Any, Any, Any]:
    joined = random.uniform(-0.2 * days, days, count).clip(min=0)
    basket = random.normal(size=count)
    life = random.exponential(days * np.exp(0.4 * basket) * random.gamma(2, 0.5, count))
    span = np.minimum(life, days - joined)
    rate = random.gamma(2, 1, count)
    rate *= max(each - 1, 0.1) * count / (rate * span).sum()
    drawn = (rate * span + 4 * np.sqrt(rate * span) + 3).astype(int)
    owner = np.repeat(np.arange(count), drawn)
    gaps = random.gamma(regularity, 1 / regularity / rate[owner])
    firsts = drawn.cumsum() - drawn
    since = gaps.cumsum()
    since -= since[firsts][owner]
    since += np.where(joined == 0, gaps[firsts], 0)[owner]  # They were customers before the log.
    kept = since <= span[owner]
    owner = owner[kept]
    amount = np.exp(3.5 + 0.5 * basket[owner] + 0.5 * random.normal(size=len(owner))).round(2)
    return owner, joined[owner] + since[kept], amount
