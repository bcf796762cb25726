"""What the company's files show of its customers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from churn.arrays import Floats
from churn.hashing import Keys, draw
from churn.months import Month, ordinal
from churn.simulation.lives import (
    TELLING_EXTRAS,
    TRAITS,
    People,
    bell,
    ids_of,
    lines_of,
    nature_of,
    numbered,
    pick,
    revenue_of,
    trait,
)
from churn.simulation.parameters import Company

_FIRST = "Ada Ben Chloe Dev Elena Femi Grace Hugo Ines Jon Kira Luis Mei Noor Omar Pia Rosa Sam"
_LAST = "Abe Berg Costa Diaz Evans Fox Gupta Haas Ito Jones Khan Lund Moss Novak Okoro Park Rossi"
_NAMES = [
    f"{first} {initial}. {last}"
    for first in _FIRST.split()
    for initial in "ABCDEFGHJKLMNPRSTW"
    for last in _LAST.split()
]


def extract(company: Company, people: People, later: People | None) -> pa.Table:
    """A month's rows. `later` holds the same seats a horizon on, if that is known."""
    table = shown(company, people)
    if company.source == "flag":
        return table.append_column("churned", _yes_or_no(people["left"]))
    if company.source == "cancellations":
        return table
    if company.source == "future_flag":
        label = pa.nulls(len(people), pa.string())
        if later is not None:
            label = _yes_or_no(later["left"] | (later["number"] != people["number"]))
        table = table.append_column("churned", label)
    return table.filter(pa.array(~people["left"]))


def cancellations(people: People, month: Month) -> pa.Table:
    """Those who left during the month."""
    leavers = people[people["left"]]
    dates = _day_in(np.full(len(leavers), ordinal(month)), leavers["state"])
    return pa.table({"customer_id": ids_of(leavers), "cancelled_on": dates})


def shown(company: Company, people: People) -> pa.Table:
    """Every column but the label."""
    parts = _account(company, people), _conduct(company, people), _extras(company, people)
    return pa.table({name: values for part in parts for name, values in part.items()})


def _account(company: Company, people: People) -> dict[str, Any]:
    nature, holder = people["nature"].copy(), nature_of(company, people["account"])
    return {
        "customer_id": ids_of(people),
        **({"account_id": numbered("A", people["account"], 9)} if company.accounts else {}),
        "name": _words((draw(holder, "name") * len(_NAMES)).astype(np.intp), _NAMES),
        "phone": numbered("555-", (draw(holder, "phone") * 1e7).astype(np.int64), 7),
        "may_contact": _yes_or_no(draw(holder, "consent") < 0.95),
        **{name: _words(trait(nature, name), TRAITS[name]) for name in TRAITS},
        "signup_date": _day_in(people["joined"], nature),
        "lines": lines_of(nature),
        "monthly_revenue": revenue_of(company, people),
    }


def _conduct(company: Company, people: People) -> dict[str, Any]:
    state = people["state"].copy()
    mood = np.zeros(len(people), np.intp) if company.behaviour_only else people["mood"]
    frailty = company.frailty * bell(people["nature"], "frailty") if company.frailty else 0
    blur = [company.blur * bell(state, f"blur {each}") if company.blur else 0 for each in (1, 2)]

    def counted(
        purpose: str, typical: tuple[float, ...], spread: float, added: Floats | float = 0
    ) -> NDArray[np.int64]:
        factor = np.exp(spread * bell(state, purpose) + added)
        return np.asarray(np.take(typical, mood) * factor, np.int64)

    return {
        "usage_hours": (people["usage"][:, 0] * np.exp(blur[0])).round(2),
        "days_since_login": counted("login", (2.5, 6, 15), 0.55, 2 * blur[1]),
        "support_calls": counted("calls", (0.6, 1.3, 3), 0.55),
        "late_payments": counted("late", (0.35, 0.6, 1.1), 0.6, 0.6 * frailty),
    }


def _extras(company: Company, people: People) -> dict[str, Any]:
    """Lasting numbers, of which the first few tell; monthly numbers; and categories."""
    nature, state = people["nature"].copy(), people["state"].copy()
    extras = {}
    for extra in range(company.extra_columns):
        purpose = f"extra {extra}"
        if extra % 10 == 9:
            values = _words(pick(nature, purpose, (0.4, 0.3, 0.15, 0.1, 0.05)), "ABCDE")
        else:
            lasting = extra < TELLING_EXTRAS or extra % 2
            values = (50 + 10 * bell(nature if lasting else state, purpose)).round(1)
        extras[f"extra_{extra + 1:03}"] = values
    return extras


def _words(codes: NDArray[Any], words: Iterable[str]) -> pa.Array:
    return pa.array(list(words)).take(codes)


def _yes_or_no(flags: NDArray[np.bool_]) -> pa.Array:
    return _words(flags.astype(np.int8), ("no", "yes"))


def _day_in(months: NDArray[np.int64], keys: Keys) -> pa.Array:
    first = (months - ordinal("1970-01")).astype("datetime64[M]").astype("datetime64[D]")
    return pa.array(first + (draw(keys, "day") * 28).astype("timedelta64[D]"))
