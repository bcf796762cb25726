"""How amounts of money are written. Light to import."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from churn.formats import figure, number

_CURRENCY: ContextVar[str | None] = ContextVar("currency", default=None)


@contextmanager
def in_currency(currency: str | None) -> Iterator[None]:
    """Within this block, all amounts are written in that currency."""
    token = _CURRENCY.set(currency)
    try:
        yield
    finally:
        _CURRENCY.reset(token)


def money(amount: float) -> str:
    """Whole, as in −$1,235 or EUR 1,235."""
    return _with_currency(number(amount))


def price(amount: float) -> str:
    """With cents where it has any, as in $0.50."""
    written = figure(amount)
    return _with_currency(written + "0" if prefix() and written[-2:-1] == "." else written)


def prefix() -> str:
    """What stands before the digits. A code is set off by a space."""
    currency = (_CURRENCY.get() or "").strip()
    return f"{currency} " if currency[-1:].isalnum() else currency


def titled(title: str) -> str:
    """The title of an axis or a box that holds bare amounts."""
    return f"{title}, {prefix().strip()}" if prefix() else title


def _with_currency(written: str) -> str:
    return f"{'−' * written.startswith('−')}{prefix()}{written.removeprefix('−')}"
