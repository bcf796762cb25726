"""What describes a simulated company."""

from dataclasses import dataclass

from churn.errors import UsageError
from churn.months import Month, parse_month
from churn.settings import Source


@dataclass(frozen=True)
class Company:
    """Each leaver is replaced in the next month, so the base keeps its size."""

    customers: int
    start: Month = "2025-01"
    seed: int = 0
    source: Source = "flag"
    horizon: int = 1
    save_rate: float = 0.3
    """The share by which an offer cuts the chance of leaving within the horizon."""
    extra_columns: int = 0
    behaviour_only: bool = False
    """Risk shows only as usage that departs from the customer's own habit."""

    def __post_init__(self) -> None:
        parse_month(self.start)
        for name, least in (("customers", 1), ("horizon", 1), ("extra_columns", 0), ("seed", 0)):
            if getattr(self, name) < least:
                raise UsageError(f"{name} is {getattr(self, name)}. Make it at least {least}.")
        if not 0 <= self.save_rate <= 1:
            raise UsageError(f"save_rate is {self.save_rate}. Make it a share from 0 to 1.")
