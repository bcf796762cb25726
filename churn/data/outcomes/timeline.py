"""All that was known at the end of one month."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from upath import UPath

from churn.data.conversions import Conversion
from churn.data.reading.extract import Extract
from churn.data.reading.schema import Schema
from churn.errors import Finding
from churn.months import Month, shift
from churn.settings import Outcome, Training

MONTH = "#month"
"""In the table of cancellations: the `ordinal` of the month in which the customer cancelled."""


@dataclass(frozen=True)
class Cancellations:
    table: UPath
    """Each customer's first cancellation, by `KEY` and `MONTH`, sorted by key."""
    months: Mapping[Month, tuple[int, str]]
    """The months that the files cover: how many cancelled in each, and a digest of all so far."""
    matched: Mapping[Month, int] = field(default_factory=dict)
    """How many of each month's are customers in the extracts around it."""

    def through(self, month: Month) -> "Cancellations":
        return replace(self, months={m: each for m, each in self.months.items() if m <= month})


@dataclass(frozen=True)
class Bridged:
    """The customers who were between two subscriptions at a month's end, and so had not left."""

    file: UPath
    digest: str


@dataclass(frozen=True)
class SuspectOutcomes:
    """A month's future flags, cancellations or absences that failed a check."""

    month: Month
    due: Month
    """The first month that would have used them."""
    file: str
    content: str
    findings: tuple[Finding, ...]
    """Why the month in which they fall due is refused. Absences have none, and stop no month."""


@dataclass(frozen=True)
class Timeline:
    month: Month
    schema: Schema
    outcome: Outcome
    extracts: Mapping[Month, Extract]
    """The good extracts up to `month`, oldest first."""
    linked: frozenset[Month] = frozenset()
    """The months whose ids carry over from the extract before."""
    conversions: Mapping[Month, tuple[Conversion, ...]] = field(default_factory=dict)
    """Accepted changes of units and codes, by the month in which they came."""
    cancellations: Cancellations | None = None
    sent: Mapping[Month, UPath] = field(default_factory=dict)
    """The record of each earlier list that went out."""
    suspect: tuple[SuspectOutcomes, ...] = ()
    bridged: Mapping[Month, Bridged] = field(default_factory=dict)
    """With days of grace. A month's is known at the end of the next."""

    @property
    def extract(self) -> Extract:
        return self.extracts[self.month]

    @property
    def snapshot(self) -> bool:
        """Whether the month stands alone. In a campaign's labelled file, nobody has left yet."""
        source, campaign = self.outcome.source, self.schema.treatment and self.labelled(self.month)
        return not self.linked and (
            source == "flag" or (source == "future_flag" and bool(campaign))
        )

    @property
    def suspect_months(self) -> set[Month]:
        return {each.month for each in self.suspect}

    def within(self, training: Training) -> "Timeline":
        """Without what is too old for this month's model to read."""
        first = oldest_read(self.month, self.outcome, training)
        return replace(
            self,
            extracts={month: each for month, each in self.extracts.items() if month >= first},
            conversions={month: each for month, each in self.conversions.items() if month > first},
            bridged={month: each for month, each in self.bridged.items() if month > first},
        )

    def same_ids(self, month: Month) -> list[Month]:
        """The months before it, newest first, in which an id meant the same customer."""
        return same_ids(month, self.extracts, self.linked)

    def labelled(self, month: Month) -> bool:
        """A label that is filled in for leavers alone would read as everyone leaving."""
        labels = self.extracts[month].profile.labels if month in self.extracts else {}
        return bool(labels.keys() - self.schema.churned)


def oldest_read(month: Month, outcome: Outcome, training: Training) -> Month:
    """The oldest extract that the month's model reads."""
    return shift(month, 1 - outcome.known_after - training.window_months - training.history_months)


def same_ids(month: Month, months: Collection[Month], linked: Collection[Month]) -> list[Month]:
    chain = [month] if month in months else []
    for earlier in sorted((each for each in months if each < month), reverse=True):
        if not chain or chain[-1] not in linked:
            break
        chain.append(earlier)
    return chain[1:]
