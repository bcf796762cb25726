"""The columns that a table of subscriptions gives. docs/tables.md explains each."""

import numpy as np
import pyarrow as pa

from churn.data.tables.days import DAYS_A_MONTH, end_of
from churn.data.tables.records import REVENUE
from churn.data.tables.settings import Table
from churn.data.tables.sql import SCALE, exact_sum, query
from churn.data.tables.stored import aliases
from churn.hashing import Keys
from churn.months import Month

_NEVER = 10**7


def with_spells(rows: pa.Table, table: Table, grace_days: int) -> pa.Table:
    """Adds what follows from a customer's earlier subscriptions, once for all months.

    `reach` is the day until which those that started before ran, and `opens` whether this one
    starts a new spell. No order depends on an end, which may lie in the future.
    """
    ties = ", ".join(["day", "amount", *aliases(table, "nc"), "own"])
    return query(
        f"""
        SELECT *, coalesce(day > reach + {grace_days}, true) AS opens FROM (
            SELECT * REPLACE (coalesce(ended, {_NEVER}) AS ended),
                max(coalesce(ended, {_NEVER})) OVER (
                    PARTITION BY who ORDER BY day RANGE BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
                ) AS reach,
                row_number() OVER in_order AS position,
                amount - lag(amount) OVER in_order AS step
            FROM subscriptions WINDOW in_order AS (PARTITION BY who ORDER BY {ties})
        )""",
        subscriptions=rows,
    )


def running_at(spells: pa.Table, table: Table, month: Month) -> pa.Table:
    """A row for each customer with a subscription running, sorted by `who`.

    The table's own columns keep their aliases, and are those of the newest running subscription.
    """
    today, quarter = end_of(month), end_of(month, -3)
    running = f"ended > {today}"
    newest = f"max(day) FILTER ({running})"
    columns = {
        "months as a customer": f"({today} - min(day)) / {DAYS_A_MONTH}",
        "months without a break": f"({today} - max(day) FILTER (opens)) / {DAYS_A_MONTH}",
        "months on the newest subscription": f"({today} - {newest}) / {DAYS_A_MONTH}",
        "months to the anniversary": f"12 - (({today} - {newest}) / {DAYS_A_MONTH}) % 12",
        "running subscriptions": f"count_if({running})",
        "earlier spells as a customer": "count(DISTINCT day) FILTER (opens) - 1",
        "subscriptions started in the last 3 months": f"count_if(day > {quarter})",
        "subscriptions ended in the last 3 months": (
            f"count_if(ended > {quarter} AND ended <= {today})"
        ),
    }
    if table.has_amount:
        now = exact_sum("amount", running)
        then = exact_sum("amount", f"day <= {quarter} AND ended > {quarter}")
        columns |= {
            REVENUE: f"greatest({now}, 0) / {SCALE}",
            "change in monthly revenue over 3 months": f"({now} - {then}) / {SCALE}",
            "upgrades so far": "count(*) FILTER (step > 0)",
            "downgrades so far": "count(*) FILTER (step < 0)",
        }
    selected = [f'({sql})::DOUBLE AS "{name}"' for name, sql in columns.items()]
    selected += [f"arg_max_null({a}, position) FILTER ({running}) AS {a}" for a in aliases(table)]
    return query(
        f"""SELECT who, {", ".join(selected)} FROM spells WHERE day <= {today}
        GROUP BY who HAVING bool_or({running}) ORDER BY who""",
        spells=spells,
    )


def between_subscriptions(spells: pa.Table, month: Month) -> Keys:
    """Those who had none running at the month's end, but started one within the days of grace."""
    today = end_of(month)
    day, reach = spells["day"].to_numpy(), spells["reach"].to_numpy()
    bridged = (reach <= today) & (day > today) & ~spells["opens"].to_numpy()
    return np.unique(spells["who"].to_numpy()[bridged])
