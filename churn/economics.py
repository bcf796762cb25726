"""The profit and the cost of contacting a customer. Light to import."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from churn.record import Record
from churn.settings import Campaign

if TYPE_CHECKING:
    from churn.arrays import Floats

Amount = TypeVar("Amount", float, "Floats")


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

    def expected_profit(self, p: Amount, value: Amount | float | None = None) -> Amount:
        """The expected profit of contacting a customer who, left alone, leaves with chance `p`."""
        kept = (self.value if value is None else value) - self.incentive
        return p * self.save_rate * kept - (1 - p) * self.incentive - self.contact_cost

    def profit_variance(self, p: Floats, value: Floats) -> Floats:
        """The variance of each contact's profit: the customer is saved, stays anyway or leaves."""
        if_saved = p * self.save_rate * (value - self.incentive) ** 2
        mean = self.expected_profit(p, value) + self.contact_cost
        return if_saved + (1 - p) * self.incentive**2 - mean**2

    @property
    def cost_per_target(self) -> float:
        """The most that one target costs: the contact, and the incentive if they stay."""
        return self.incentive + self.contact_cost

    @property
    def break_even(self) -> float | None:
        """The risk above which a contact pays; None if none does."""
        safe, lost = self.expected_profit(0.0), self.expected_profit(1.0)
        return abs(safe) / (lost - safe) if lost > 0 else None

    def break_even_of(self, term: str, p: float) -> float | None:
        """The `value`, `incentive` or `save_rate` at which that contact earns nothing.

        Profit is linear in each. None where the term makes no difference.
        """
        at_zero, at_one = (self.model_copy(update={term: x}).expected_profit(p) for x in (0.0, 1.0))
        return None if at_zero == at_one else at_zero / (at_zero - at_one)
