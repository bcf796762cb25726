"""The settings that the raw tables are read by."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from churn.settings import Section, TableKind
from churn.settings import Table as Table

Tables = Mapping[str, Table]


class Definition(Section):
    """The settings of `[outcome]`, for raw tables."""

    source: Literal["inactivity", "subscriptions"]
    table: str
    """The table that says who is a customer."""
    horizon: int = Field(1, ge=1, le=60)
    grace_days: int = Field(0, ge=0, le=28)
    """The longest gap between two subscriptions that is no leaving."""

    @property
    def kind(self) -> TableKind:
        """That of `table`."""
        return "events" if self.source == "inactivity" else "subscriptions"

    @property
    def delay(self) -> int:
        """The months after the horizon until an outcome is known: a gap must first run out."""
        return int(self.source == "subscriptions" and self.grace_days > 0)
