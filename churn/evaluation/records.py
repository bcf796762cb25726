"""A model's held-out results, in aggregate. Light to import."""

from typing import Literal

from pydantic import Field

from churn.months import Month
from churn.record import Interval, Record

EvaluationKind = Literal["out_of_time", "cross_validated", "snapshot"]

SMALLEST = 20
"""The fewest customers in a group that is shown under a value from their own data."""


class RuleResult(Record):
    """The best rule on a single column, on the model's own held-out rows."""

    column: str
    riskiest: str
    """The category or range that it puts first."""
    auc: float
    profit: float
    """At its own best number of deciles."""


class Evaluation(Record):
    kind: EvaluationKind
    months: tuple[Month, ...]
    """The months that the held-out rows are from."""
    customers: int
    """Held-out rows, with a control counted by its inverse propensity weight."""
    churn_rate: float
    found_signal: bool
    """Whether the model tells leavers from stayers better than chance could."""
    auc: float
    auc_range: Interval
    log_loss: float
    brier: float
    accuracy: float
    f1: float
    kappa: float
    mcc: float
    top_decile_lift: float
    empc: float
    profit: float
    """Of a campaign to the held-out customers, at the best number of deciles."""
    rule: RuleResult | None = Field(None, exclude_if=lambda rule: rule is None)
    """None where the extracts that it would be learnt from or tested on are gone."""


class ModelResult(Record):
    """One model's result on the rows that a verdict rests on."""

    name: str
    log_loss: float
    profit: float
    """Of contacting those for whom the model says that it pays."""


class Verdict(Record):
    promoted: bool
    sentence: str
    worse_than_base_rate: bool = False
    standings: tuple[ModelResult, ...] = ()
    customers: int = 0
    """How many customers the models were compared on: perhaps only some of those held out."""


class Drift(Record):
    column: str
    distance: float
    """The population stability index, less what sampling noise alone would give."""
    reliance: float
    """The column's share of the model's mean absolute contributions; 1 for the scores."""
    flagged: bool
    sentence: str


class Group(Record):
    """Held-out customers who share a category, or a range of a number."""

    name: str
    customers: int
    churn: Interval
    predicted: float
    odds: float | None = None
    """The factor by which this value alone moves the model's odds, among this month's customers."""


class ChurnByGroup(Record):
    column: str
    groups: tuple[Group, ...]


class Insights(Record):
    """Why customers leave, and what has moved."""

    importance: dict[str, float]
    """Each column's share of the mean absolute contributions, largest first."""
    drift: tuple[Drift, ...]
    """The scores, then the columns by reliance. Empty in a first month."""
    breakdowns: tuple[ChurnByGroup, ...] = ()
    """Of the most important columns."""
    segments: ChurnByGroup | None = None


class GroupTest(Record):
    """A protected group's held-out rows."""

    predicted: float
    actual: Interval
    auc: float | None
    """None unless some left and some stayed."""


class GroupAudit(Record):
    """A protected group's customers who are still there, and their part of the list."""

    customers: int
    targets: int
    share_targeted: float
    offers: dict[str, int]
    """The targets who get each offer."""
    test: GroupTest | None
    """None where too few were held out, in this group or in those that it could give away."""


class Disparity(Record):
    """The least and the most targeted of a column's groups."""

    least: str
    most: str
    ratio: float
    """Of their shares. The four-fifths rule asks for 0.8 or more."""
    could_be_chance: bool


class ProtectedColumn(Record):
    attribute: str | None
    """What it was recognised as. None if only the settings call it protected."""
    feature: bool
    """Whether the model that scored the month reads it."""
    cost: Interval | None
    """For a feature, the held-out profit that leaving its attribute out would lose, if measured."""
    disparity: Disparity | None
    """None with no targets, or a single group."""
