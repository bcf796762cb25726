"""What a workspace keeps of its raw tables, and the names of what is derived. Light to import."""

from datetime import date

from upath import UPath

from churn.data.tables.settings import Definition, Table
from churn.errors import Finding
from churn.months import Month
from churn.record import Record

CUSTOMER, REVENUE = "customer_id", "monthly revenue"
VERSION = 1
"""Raise it when the derived columns change, so that every month is derived again."""


class Proposal(Record):
    tables: dict[str, Table]
    definition: Definition | None
    """None for events that are joined to ordinary extracts."""
    sentence: str
    notes: tuple[str, ...]

    @property
    def window_months(self) -> int:
        """For `training`: a test on later months needs some that are a horizon older."""
        return max(12, self.definition.horizon + 6 if self.definition else 0)


class Coverage(Record):
    months: list[Month]
    """Those that can be derived, oldest first."""
    digests: dict[Month, str]
    """Of the settings and of all that is dated up to the month's end."""
    faults: dict[Month, tuple[Finding, ...]]
    """Holes, in the months whose customers they would hide. They may be real, and accepted."""
    stops: dict[str, tuple[date, Month]]
    """Each dated table's last day, and the last month that it covers."""
    notes: tuple[str, ...]

    def findings(self, month: Month) -> tuple[Finding, ...]:
        """Why that month is to be refused, if it is."""
        if month in self.digests:
            return self.faults.get(month, ())
        return tuple(
            Finding(
                check="table_cut_short",
                expected=f"rows of {name} up to the end of {month}",
                found=f"none after {day}",
                remedy="Export it again. If there really were none, set "
                f"tables.{name}.complete_through to the day of the export.",
            )
            for name, (day, last) in self.stops.items()
            if last < month
        ) or (
            Finding(
                check="before_the_tables",
                expected="a month for which the tables show every customer",
                found=f"{month}, which is too early",
                remedy=f"Start from {self.months[0]}." if self.months else "Export more history.",
            ),
        )


def extract_file(folder: UPath, month: Month) -> UPath:
    return folder / f"{month}.parquet"


def bridged_file(folder: UPath, month: Month) -> UPath:
    """The customers who were between two subscriptions at that month's end, and so had not left.

    It is written with the next month's extract, and only where there are days of grace.
    """
    return folder / "between_subscriptions" / f"{month}.parquet"
