"""A family of companies, by how each departs from the plain one."""

from typing import Any

from churn.simulation.parameters import Company

_DEPARTURES: dict[str, dict[str, Any]] = {
    "january peak": {"january": 1.45},  # About 2.7 times the usual churn.
    "smooth season": {"season": 0.3},
    "trend": {"trend": 0.15},
    "noise": {"noise": 0.06, "odd_month": "2026-12"},
    "lasting risk": {"lasting_moods": True, "renewals": True},
    "hidden frailty": {"lasting_moods": True, "frailty": 0.7},
    "faint signs": {"blur": 0.35},
    "renewals": {"renewals": True},
    "skewed values": {"skew": 1.0},
    "several subscriptions": {"accounts": True},
    "saves wear off": {"wear_off": 0.15},
}
_TOGETHER = {name: value for each in _DEPARTURES.values() for name, value in each.items()}

COMPANIES = {
    name: Company(100_000, start="2024-11", **options)
    for name, options in {"plain": {}, **_DEPARTURES, "all together": _TOGETHER}.items()
}
"""Their 26th month is 2026-12, so that its list is for the peak month."""
