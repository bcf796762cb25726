"""Which of the tests in `hindsight` each kind of table gets, on a sample of its customers."""

import numpy as np
import pandas as pd

from churn.data.reading.names import suggests
from churn.data.tables import hindsight, money, words
from churn.data.tables.activity import Activity
from churn.data.tables.days import end_of, month_at
from churn.data.tables.hindsight import Lives
from churn.data.tables.loading import Loaded
from churn.data.tables.settings import Definition, Table
from churn.data.tables.stored import DAY, END, OWN, WHO, Rows, Slice, sample_of

_SAMPLE = 500_000
_TESTED = 20_000
_ENDED = "#ended"


def verdicts(
    rows: Rows, loaded: Loaded, definition: Definition | None, activity: Activity | None
) -> dict[str, str]:
    """The table's columns that were filled in later. `activity` ends on the day of the export."""
    table = rows.table
    names = [name for name, kind in table.columns.items() if kind != "none"]
    judged = [rows, *([loaded[definition.table]] if definition else [])]
    bucket = min((sample_of(each, _SAMPLE) for each in judged), key=len)
    frame = rows.read(bucket).to_pandas().sort_values([WHO, DAY], ignore_index=True)
    frame = frame.astype({name: float for name in names if table.columns[name] != "category"})
    found = {name: reason for name in names if (reason := hindsight.by_name(name))}
    if activity is None:
        return found
    today, amounts = float(activity.days[-1]), money.amounts(table)
    if table.kind == "subscriptions":
        frame = frame[frame[DAY] <= today].head(_TESTED)
        ends = frame[END].to_numpy(float)
        lives = Lives(frame[DAY].to_numpy(float), np.fmin(ends, today), ends <= today)
        found |= hindsight.filled_later(frame[names], lives, amounts)
    elif table.kind == "events":
        found |= _written_at_closing(frame, table)
    if definition:
        # A column that never differs between a customer's rows is a fact about the customer.
        by_customer = frame.groupby(WHO)
        several = by_customer[DAY].nunique() > 1
        if table.kind != "customers":
            same = (by_customer[names].nunique()[several] <= 1).mean() > 0.99
            names = [name for name in names if same[name] and several.sum() >= 20]
        lived = _customers_lives(loaded[definition.table], definition, bucket, today).head(_TESTED)
        facts = by_customer[names].first().join(lived, how="inner")
        lives = Lives(facts[DAY].to_numpy(), facts[END].to_numpy(), facts[_ENDED].to_numpy())
        found |= hindsight.filled_later(facts[names], lives, amounts)
        found |= hindsight.final_totals(facts[names], _totals(loaded, names))
    return dict(sorted(found.items()))


def _written_at_closing(frame: pd.DataFrame, table: Table) -> dict[str, str]:
    found: dict[str, str] = {}
    if table.key:  # An order's own cells may be on its first line alone, and the rest are not open.
        frame = frame.groupby(OWN).first()
    opened = frame[DAY].to_numpy(float)
    for name in table.used("date"):
        closed = frame[name].to_numpy()
        if (closed > opened).any() and (closed < opened).mean() < 0.02:
            others = frame[table.used("number", "category")]
            late = hindsight.of_events(others, opened, closed)
            late += [each for each in others.columns if suggests(each, words.AT_CLOSING)]
            found |= dict.fromkeys(late, f"It is not known until '{name}'.")
            found[name] = "It comes after the event."
    return found


def _customers_lives(
    main: Rows, definition: Definition, bucket: Slice, today: float
) -> pd.DataFrame:
    rows: pd.DataFrame = main.read(bucket, [WHO, DAY, END]).to_pandas()
    rows = rows[rows[DAY] <= today].astype({DAY: float, END: float})
    if definition.source == "inactivity":
        lives = rows.assign(**{END: rows[DAY]}).groupby(WHO).agg({DAY: "min", END: "max"})
        quiet_since = end_of(month_at(int(today)), -definition.horizon)
        return lives.assign(**{_ENDED: lives[END] <= quiet_since})
    lives = rows.fillna({END: np.inf}).groupby(WHO).agg({DAY: "min", END: "max"})
    return lives.assign(**{_ENDED: lives[END] <= today, END: lives[END].clip(upper=today)})


def _totals(loaded: Loaded, tested: list[str]) -> pd.DataFrame:
    """Each customer's events, and the sum of each of their numbers, over all time."""
    totals, bucket = {}, min((sample_of(each, _SAMPLE) for each in loaded.values()), key=len)
    for name, rows in loaded.items():
        if tested and rows.table.kind == "events":
            numbers = [each for each in rows.table.used("number") if each not in tested]
            numbers += filter(None, [rows.table.amount])
            by_customer = rows.read(bucket, [WHO, OWN, *numbers]).to_pandas().groupby(WHO)
            totals[f"rows in {name}"] = by_customer.size()
            totals[name] = by_customer[OWN].nunique()
            totals |= {f"'{each}' in {name}": by_customer[each].sum() for each in numbers}
    return pd.DataFrame(totals)
