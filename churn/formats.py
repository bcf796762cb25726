"""How figures are written, in pages, charts and sentences alike. No currency is known."""

import calendar
import math
import re
from collections.abc import Iterable

from churn.months import Month

CODE = re.compile(r"`([\w .=-]+)`")
"""A command or a setting within a sentence."""


def number(value: float, digits: int = 0) -> str:
    """With thousands separators and a real minus sign. Halves round up, as in JavaScript."""
    rounded = math.floor(value * 10**digits + 0.5) / 10**digits
    return f"{rounded:,.{digits}f}".replace("-", "−")


def figure(value: float) -> str:
    """A measurement or a price: whole if it is whole or large, else to about three figures."""
    if value == round(value) or abs(value) >= 1000:
        return number(value)
    digits = max(2, 2 - math.floor(math.log10(abs(value))))
    return number(value, min(digits, 9)).rstrip("0").rstrip(".")


def percent(share: float, digits: int = 1) -> str:
    return f"{number(100 * share, digits)}%"


def plural(count: float, noun: str) -> str:
    return f"{number(count)} {noun}{'' if number(count) == '1' else 's'}"


def month_name(month: Month) -> str:
    return f"{calendar.month_name[int(month[5:])]} {month[:4]}"


def joined(items: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *first, last = [*items] or [""]
    return f"{', '.join(first)} and {last}" if first else last
