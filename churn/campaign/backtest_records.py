"""What the lists of past months would have earned, in aggregate. Light to import."""

from collections.abc import Iterable
from typing import Self

from churn.months import Month
from churn.record import Record
from churn.settings import Campaign


class RuleMonth(Record):
    """The list that the best rule on a single column would have drawn."""

    column: str
    riskiest: str
    """The category or range that it puts first."""
    targets: int
    earned: float | None


class BacktestMonth(Record):
    """An amount earned is None where a real campaign hides who would have left."""

    month: Month
    targets: int
    promised: float
    earned: float | None
    margin: float
    """Half the 95% interval of `earned`: 0, unless it rests on a real campaign's controls."""
    random: float | None
    """What as many contacts at random would have earned."""
    rule: RuleMonth
    published: bool
    """Whether the risks are those that were published for the month."""

    @property
    def measured(self) -> bool:
        return None not in (self.earned, self.random, self.rule.earned)


class BacktestTotal(Record):
    """Over the months in which all three amounts are known."""

    months: int
    targets: int
    promised: float
    earned: float
    random: float
    rule: float
    rule_targets: int

    @classmethod
    def of(cls, tested: Iterable[BacktestMonth]) -> Self:
        months = [each for each in tested if each.measured]
        return cls(
            months=len(months),
            targets=sum(each.targets for each in months),
            promised=sum(each.promised for each in months),
            earned=sum(each.earned or 0 for each in months),
            random=sum(each.random or 0 for each in months),
            rule=sum(each.rule.earned or 0 for each in months),
            rule_targets=sum(each.rule.targets for each in months),
        )


class Backtest(Record):
    months: tuple[BacktestMonth, ...]
    total: BacktestTotal
    skipped: dict[Month, str]
    """The months of the range that could not be tested, with why."""
    campaign: Campaign
    own_values: str | None
    """The column that gives each customer a value of their own."""
    currency: str | None = None
    report: str | None = None
    mlflow: dict[str, str] | None = None
