"""Accepted changes of units and codes."""

from churn.record import Record


class Conversion(Record):
    """How to restate earlier months' values of a column in the terms of an accepted change."""

    column: str
    factor: float | None = None
    """New unit = old unit × factor."""
    categories: dict[str, str] = {}
    """The new spelling of each old `category_key`."""
