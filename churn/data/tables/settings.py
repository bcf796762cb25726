"""What each raw table is. `init` finds all of it, so that no later month looks at the future."""

from collections.abc import Mapping
from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from churn.settings import Kind, Names, Section

TableKind = Literal["events", "subscriptions", "customers", "none"]
_Month = Annotated[str, Field(pattern=r"^\d{4}-(0[1-9]|1[0-2])$")]


class Table(Section):
    kind: TableKind | None = None
    """What a row is: events, subscriptions, customers, or none to leave the table out."""
    query: str | None = None
    """The query that pulls the table from source.url."""
    id: str | None = None
    """The customer's id or, with `parent`, the key of a row in that table."""
    parent: str | None = None
    """The table through which rows reach their customer, as usage does through subscriptions."""
    key: str | None = None
    """The id of the order or subscription. Lines that share one count as one event."""
    time: str | None = None
    """When an event happened."""
    start: str | None = None
    """When a subscription started."""
    end: str | None = None
    """When a subscription ended. A blank means that it is running."""
    amount: str | None = None
    """The money in a row. An empty text means that there is none."""
    quantity: str | None = None
    """Multiplies `amount`, where that is the price of one unit."""
    amount_per_order: bool = False
    """Whether each line repeats the amount of its whole order."""
    interval: str | None = None
    """The column that says how often a subscription's amount is billed."""
    interval_months: dict[str, Annotated[float, Field(gt=0)]] = {}
    """The months that each value of `interval` stands for."""
    amount_months: float = Field(1, gt=0)
    """The months that a subscription's amount pays for, where `interval` does not say."""
    noun: str | None = None
    """What the rows are called in the names of columns, such as `orders`."""
    guests: Names = ()
    """Ids that stand for no customer, as a blank does."""
    refunds: dict[str, Names] = {}
    """A column with its values that mark a refund, as a negative amount does."""
    still_running: Names = ()
    """What `end` holds for a running subscription, such as `No` or `1900-01-01`."""
    export_day: date | None = None
    """Set if running subscriptions end on the day of the export: the first export's day."""
    end_included: bool = False
    """Whether a subscription still runs on its end date, as in 1 to 31 January."""
    first_month: _Month | None = None
    """The first month that the table covers in full. Leavers before it may have been purged."""
    complete_through: date | None = None
    """A day up to which the table is complete, even if its rows stop sooner."""
    carry: Names = ()
    """Columns of customers or subscriptions that are copied into the extracts, and no features."""
    keep: Names = ()
    """Columns that are used although they are in `filled_later`."""
    columns: dict[str, Kind] = {}
    """Each other column's kind: number, category, date, or none to leave it out."""
    filled_later: dict[str, str] = {}
    """The columns that were written after the fact, each with the evidence. They are left out."""
    categories: dict[str, Names] = {}
    """For a column of events, the values that are counted in columns of their own."""

    @property
    def dated_by(self) -> str | None:
        return self.start if self.kind == "subscriptions" else self.time

    def trusts(self, column: str) -> bool:
        return column in self.keep or column not in self.filled_later

    @property
    def has_amount(self) -> bool:
        return bool(self.amount) and all(self.trusts(c) for c in (self.amount, self.quantity) if c)

    def used(self, *kinds: Kind) -> list[str]:
        """The columns of those kinds that give features, apart from the amount."""
        return sorted(
            name
            for name, kind in self.columns.items()
            if kind in kinds and self.trusts(name) and name not in (self.amount, *self.carry)
        )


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
    def delay(self) -> int:
        """The months after the horizon until an outcome is known: a gap must first run out."""
        return int(self.source == "subscriptions" and self.grace_days > 0)
