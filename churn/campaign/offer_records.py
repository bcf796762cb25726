"""What is known of each offer, and what a list does with it. Light to import."""

from typing import Literal

from churn.record import Interval, Record

RISK = "#risk"
"""Stands among the columns for the customer's own risk of leaving."""


class Binning(Record):
    """Cuts a column into bins. The last bin holds blanks, and any other category."""

    column: str
    name: str
    """The column's, for a reader."""
    kind: Literal["number", "category", "date"]
    edges: tuple[float, ...] = ()
    """Each bin but the highest ends at one, which it includes. A date is its age in days."""
    categories: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return 1 + (len(self.categories) if self.kind == "category" else len(self.edges) + 1)


class Shape(Record):
    """What one column adds to a save rate, in each bin."""

    binning: Binning
    changes: tuple[float, ...]


class Group(Record):
    """One side of a split of past campaigns' customers, and what the offer did for them."""

    customers: int
    save_rate: Interval
    difference: float
    """Churn if left alone, less churn with the offer."""


class Split(Record):
    """The two groups between which an offer's save rate differs most clearly."""

    binning: Binning
    """With one edge, which `inside` is above; one category, which it is in; or neither: blank."""
    inside: Group
    outside: Group


class OwnRates(Record):
    """An offer's save rate for each customer: `average` plus each shape's change."""

    average: float
    shapes: tuple[Shape, ...]
    average_std: float
    shapes_std: float
    """The standard error of a factor, now 1, on all the changes."""
    split: Split | None
    """None unless this offer's own held-out evidence is clear enough to say who differs."""


class OfferPlan(Record):
    name: str
    targets: int
    expected_profit: float
    highest_cost: float
    save_rate: float | None
    """Among its targets who would leave. None if it has no targets."""
    mean_incentive: float
    """Over all customers who are still there."""
    unpriced: int = 0
    """Those of them who cannot get it, as the column of its incentive is blank or negative."""


class BudgetPoint(Record):
    """The best list that so much would buy, with no exploration."""

    budget: float
    profit: float


class Gain(Record):
    """On held-out customers of past campaigns, own save rates against ranking by risk."""

    customers: int
    rival: str
    """The best single offer, given at its one rate to all for whom that pays."""
    per_thousand: Interval
    """The profit added for each thousand of those customers."""
