"""What describes a simulated company."""

from dataclasses import dataclass

from churn.errors import UsageError
from churn.months import Month, parse_month
from churn.settings import Source


@dataclass(frozen=True)
class Effect:
    """What an offer's save rate gains for customers who are high in a column of the extract."""

    column: str
    level: float | str
    """The number above which it holds, or the category in which it does."""
    change: float
    width: float = 0.0
    """0 is a step. Otherwise the change comes in along a logistic curve of this scale."""


@dataclass(frozen=True)
class Offer:
    """A customer's save rate is this one plus its effects. A negative one drives them away."""

    name: str
    save_rate: float
    effects: tuple[Effect, ...] = ()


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
    january: float = 0.0
    """Added to the log-odds of leaving in each January."""
    season: float = 0.0
    """The amplitude, in log-odds, of a smooth season that peaks in January."""
    trend: float = 0.0
    """Added to the log-odds with each year since the start."""
    noise: float = 0.0
    """The standard deviation of what each month adds to everyone's log-odds."""
    odd_month: Month | None = None
    """A month in which the odds of leaving are doubled, once."""
    lasting_moods: bool = False
    """Unhappy spells last for several months."""
    frailty: float = 0.0
    """The standard deviation of a customer's hidden log-odds, at which late payments only hint."""
    blur: float = 0.0
    """The standard deviation, in logs, of noise in the reported usage; twice that in logins."""
    renewals: bool = False
    """Contracts of one and two years mostly end at their anniversary."""
    skew: float = 0.0
    """The standard deviation of a factor on revenue, in logs. Larger customers leave less."""
    accounts: bool = False
    """A customer has up to three subscriptions, which mostly share their moods and leaving."""
    wear_off: float = 0.0
    """The further chance of leaving, in each later month, of someone whom an offer kept."""
    offers: tuple[Offer, ...] = ()
    """With none, there is one named `default`, with `save_rate` for all."""

    def __post_init__(self) -> None:
        parse_month(self.start)
        if self.odd_month:
            parse_month(self.odd_month)
        for name, least in (("customers", 1), ("horizon", 1), ("extra_columns", 0), ("seed", 0)):
            if getattr(self, name) < least:
                raise UsageError(f"{name} is {getattr(self, name)}. Make it at least {least}.")
        for name in ("save_rate", "wear_off"):
            if not 0 <= getattr(self, name) <= 1:
                raise UsageError(f"{name} is {getattr(self, name)}. Make it a share from 0 to 1.")

    @property
    def named_offers(self) -> dict[str, Offer]:
        return {each.name: each for each in self.offers or [Offer("default", self.save_rate)]}
