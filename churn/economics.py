"""The profit and the cost of contacting a customer. Light to import."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from churn.record import Record
from churn.settings import Campaign

if TYPE_CHECKING:
    from churn.arrays import Floats

Amount = TypeVar("Amount", float, "Floats")


def contact_profit(
    p: Amount,
    save_rate: Amount | float,
    value: Amount | float,
    incentive: Amount | float,
    contact_cost: Amount | float,
) -> Amount:
    """The expected profit of contacting a customer who, left alone, leaves with chance `p`."""
    return p * save_rate * (value - incentive) - (1 - p) * incentive - contact_cost


def profit_variance(p: Floats, save_rate: Floats, value: Floats, incentive: Floats) -> Floats:
    """Of each contact: the offer changes the outcome, or the customer stays or leaves anyway."""
    saved, driven_away = p * save_rate.clip(min=0), -p * save_rate.clip(max=0)
    squares = saved * (value - incentive) ** 2 + driven_away * value**2
    squares += (1 - p - driven_away) * incentive**2
    variance: Floats = squares - contact_profit(p, save_rate, value, incentive, 0) ** 2
    return variance


class Economics(Record):
    value: float
    incentive: float
    contact_cost: float
    save_rate: float

    @classmethod
    def assumed(cls, campaign: Campaign) -> Economics:
        """The settings alone, before any evidence or any extract.

        A share of a column is no amount yet, so the default incentive stands in for it.
        """
        flat = Campaign() if isinstance(campaign.incentive, str) else campaign
        return cls(
            value=campaign.customer_value,
            incentive=float(flat.incentive),
            contact_cost=campaign.contact_cost,
            save_rate=campaign.save_rate,
        )

    def expected_profit(self, p: Amount, value: Amount | float | None = None) -> Amount:
        value = self.value if value is None else value
        return contact_profit(p, self.save_rate, value, self.incentive, self.contact_cost)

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
