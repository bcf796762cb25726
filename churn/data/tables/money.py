"""Which column of a table holds its money, and what turns that column into a row's amount."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from churn.data.reading import names
from churn.data.tables import words
from churn.data.tables.roles import field_of, named
from churn.data.tables.sample import Field, combinations
from churn.data.tables.settings import Table


def amounts(table: Table) -> list[str]:
    """The columns whose names are the most like money's."""
    numbers = [
        name
        for name, kind in sorted(table.columns.items())
        if kind == "number" and table.trusts(name) and not names.suggests(name, words.NO_AMOUNT)
    ]
    order = list(words.AMOUNT)
    if table.kind == "subscriptions":  # There, a total is of all that was ever paid.
        order = [order[0], "revenue", *order[2:]]
        numbers = [name for name in numbers if not names.suggests(name, "total|paid")]
    found = ([name for name in numbers if names.suggests(name, pattern)] for pattern in order)
    return next(filter(None, found), [])


def _repeats_in_lines(fields: Sequence[Field], key: str | None, amount: str) -> bool:
    if key is None:
        return False
    orders, money = (field_of(fields, name, "").codes for name in (key, amount))
    filled = (orders >= 0) & (money >= 0)
    count = combinations(orders[filled])
    further_lines = filled.sum() - count
    further_amounts = combinations(orders[filled], money[filled]) - count
    varied = combinations(money[filled]) > 20
    return bool(varied and further_lines >= 20 and further_amounts <= 0.02 * further_lines)


def _is_per_unit(amount: Field, quantity: Field) -> bool | None:
    """Whether rows of several units show the amounts of single ones, or multiples of those.

    None if the rows do not tell.
    """
    money, units = amount.numbers, quantity.numbers
    singles, several = money[units == 1].round(2), (units > 1) & (money > 0)
    if several.sum() < 20:
        return None
    same = np.isin(money[several].round(2), singles).mean()
    multiples = np.isin((money[several] / units[several]).round(2), singles).mean()
    return bool(same > multiples) if abs(same - multiples) > 0.25 else None


def pricing(fields: Sequence[Field], table: Table, amount: str) -> dict[str, Any]:
    """The settings that turn that column into a row's money."""
    counts = [name for name in table.used("number") if names.suggests(name, words.QUANTITY)]
    shown = None
    if len(counts) == 1:
        shown = _is_per_unit(*(field_of(fields, name, "") for name in (amount, counts[0])))
    if table.kind == "events":
        if names.suggests(amount, words.UNIT_PRICE) and len(counts) == 1 and shown is not False:
            return {"quantity": counts[0]}
        return {"amount_per_order": _repeats_in_lines(fields, table.key, amount)}
    per_unit = shown and not names.suggests(amount, "mrr|^arr|revenue")
    found: dict[str, Any] = {"quantity": counts[0]} if per_unit else {}
    if names.suggests(amount, "unit|perseat|peruser"):
        counts = [n for n in table.used("number") if names.suggests(n, f"{words.QUANTITY}|seats")]
        found |= {"quantity": counts[0]} if len(counts) == 1 else {}
    if names.suggests(amount, words.MONTHLY):
        return found
    if names.suggests(amount, words.YEARLY):
        return found | {"amount_months": 12.0}
    for field in filter(named(words.INTERVAL), fields):
        if months := words.interval_months(field.values.tolist()):
            return found | {"interval": field.name, "interval_months": months}
    return found
