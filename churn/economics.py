"""What contacting a customer is worth. Light to import."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from churn.record import Record
from churn.settings import Campaign

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]


class Economics(Record):
    value: float
    incentive: float
    contact_cost: float
    save_rate: float

    @classmethod
    def assumed(cls, campaign: Campaign) -> Economics:
        """The settings alone, before any evidence."""
        return cls(
            value=campaign.customer_value,
            incentive=campaign.incentive,
            contact_cost=campaign.contact_cost,
            save_rate=campaign.save_rate,
        )

    @overload
    def worth(self, p: float, value: float | None = None) -> float: ...
    @overload
    def worth(self, p: Floats, value: Floats | float | None = None) -> Floats: ...
    def worth(self, p: Any, value: Any = None) -> Any:
        """The expected profit of contacting a customer who, left alone, leaves with chance `p`."""
        kept = (self.value if value is None else value) - self.incentive
        return p * self.save_rate * kept - (1 - p) * self.incentive - self.contact_cost

    @property
    def break_even(self) -> float | None:
        """The risk above which a contact pays; None if none does."""
        safe, lost = self.worth(0.0), self.worth(1.0)
        return abs(safe) / (lost - safe) if lost > 0 else None

    def break_even_of(self, term: str, p: float) -> float | None:
        """The `value`, `incentive` or `save_rate` at which that contact earns nothing.

        Profit is linear in each. None where the term makes no difference.
        """
        at_zero, at_one = (self.model_copy(update={term: x}).worth(p) for x in (0.0, 1.0))
        return None if at_zero == at_one else at_zero / (at_zero - at_one)
