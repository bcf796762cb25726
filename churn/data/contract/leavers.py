"""How many customers an extract newly shows as leaving, and whether that is believable."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from churn.arrays import Mask
from churn.data.contract.pairs import Pairs, example_lines, flags_of
from churn.data.reading.extract import Profile
from churn.data.reading.schema import Schema
from churn.errors import Finding
from churn.months import Month, shift

_TOO_MANY, _TOO_FEW = 3, 4
"""The odds of leaving are implausible at 3 times the usual, or at a quarter of it."""
_SIGNIFICANT = 12
"""The log-likelihood ratio that rules out chance. It is high, as the usual rate is noisy too."""
_RECENT, _FACTOR, _DEVIATIONS = 6, 3, 4
"""For cancellations: the months to go by, and how far outside them a count may lie."""
_MIN_COUNT, _MIN_MATCHED = 10, 0.75
"""In a month with at least 10 cancellations, 75% must match known customers."""


@dataclass(frozen=True)
class Proportion:
    """So many customers out of a total: those who left, are missing or are back."""

    count: int
    total: int
    description: str
    """The words that follow the percentage in a message, such as "are missing"."""
    months: int = 1
    """The number of months that the count covers."""
    cumulative: bool = True
    """False if leavers drop out of the files, so that those of a skipped month are never seen."""
    lines: tuple[int, ...] = ()

    @classmethod
    def of(cls, marked: Mask, description: str, months: int = 1) -> Self | None:
        return cls(int(marked.sum()), len(marked), description, months) if len(marked) else None

    @property
    def share(self) -> float:
        return self.count / self.total

    @property
    def rate(self) -> float:
        """The share for one month."""
        return _compounded(self.share, 1 / self.months) if self.cumulative else self.share

    def differs_from(self, share: float, threshold: float = _SIGNIFICANT) -> bool:
        """A likelihood-ratio test of the share seen against the `share` expected."""
        cells = ((self.count, share), (self.total - self.count, 1 - share))
        return threshold < sum(n * math.log(n / self.total / max(p, 1e-12)) for n, p in cells if n)


def labelled(profile: Profile, schema: Schema) -> Proportion | None:
    """The share of leavers among labelled rows. It is inflated if leavers are labelled first."""
    known = sum(profile.labels.values())
    if not known:
        return None
    count = sum(profile.labels.get(label, 0) for label in set(schema.churned))
    return Proportion(count, known, "of customers labelled as leaving")


def newly_flagged(pairs: Pairs, months: int) -> Proportion | None:
    (had_left, had_stayed), (left, stayed) = flags_of(pairs.before), flags_of(pairs.now)
    again = np.zeros(len(left), bool)
    again[pairs.places[had_stayed & (pairs.places >= 0)]] = True
    known = int((again & (left | stayed)).sum())
    if not known:
        return None
    return Proportion(
        count=int((again & left).sum()),
        total=known,
        description="of the remaining customers newly flagged as left",
        months=months,
        cumulative=bool((pairs.places[had_left] >= 0).sum() >= had_left.sum() / 2),
        lines=example_lines(pairs.now, again & left),
    )


def gone_missing(pairs: Pairs, months: int) -> Proportion | None:
    description = "of the earlier extract's customers missing, which counts as leaving"
    return Proportion.of(pairs.places < 0, description, months)


def implausible(
    leavers: Proportion,
    month: Month,
    history: Mapping[Month, float],
    most: float,
    label: str | None,
) -> Finding | None:
    """Compares with the monthly rates in `history`, oldest first, or if empty with `most`."""
    rates = [rate for rate in history.values() if 0 < rate < 1][-12:]
    share = leavers.share
    if rates:
        # An accepted spike widens the range only in the next month, and a year after it.
        usual = [statistics.median(rates), rates[-1], history.get(shift(month, -12)) or rates[-1]]
        low = _compounded(min(usual), leavers.months if leavers.cumulative else 1)
        high = _compounded(max(usual), leavers.months)
        too_many = share > scale_odds(high, _TOO_MANY) and leavers.differs_from(high)
        too_few = share < scale_odds(low, 1 / _TOO_FEW) and leavers.differs_from(low)
        span = " to ".join(dict.fromkeys(f"{each:.1%}" for each in (low, high)))
        expected = f"about {span} to leave, as in earlier months"
    else:
        too_many = share > most and leavers.differs_from(most / 2, _SIGNIFICANT / 2)
        too_few = False
        expected = f"at most {most:.0%} to leave, with no history to say otherwise"
    if not (too_many or too_few):
        return None
    return Finding(
        check="too_many_leavers" if too_many else "too_few_leavers",
        column=label,
        expected=expected,
        found=f"{share:.1%} {leavers.description}",
        remedy="Check that the label is complete and still means the same."
        if label
        else "Check that the export is complete, and filters customers as before.",
        lines=leavers.lines if too_many else (),
        acceptable=True,
    )


def implausible_cancellations(month: Month, count: int, earlier: Sequence[int]) -> Finding | None:
    """Compares with the accepted months' counts, as leavers cut from a file count as staying."""
    if not earlier:
        return None
    fewest, most = min(earlier[-_RECENT:]), max(earlier[-_RECENT:])
    low = min(fewest / _FACTOR, fewest - _DEVIATIONS * math.sqrt(fewest))
    high = max(most * _FACTOR, most + _DEVIATIONS * math.sqrt(count))
    if low <= count <= high:
        return None
    return Finding(
        check="implausible_cancellations",
        expected=f"{max(low, 0):,.0f} to {high:,.0f} cancellations in {month}, from earlier months",
        found=f"{count:,}",
        remedy="Check that the month's cancellations are all there, and only those.",
        acceptable=True,
    )


def unmatched_cancellations(month: Month, count: int, matched: int) -> Finding | None:
    """A leaver whose id matches nobody would count as a customer who stayed."""
    if count < _MIN_COUNT or matched >= _MIN_MATCHED * count:
        return None
    return Finding(
        check="cancellations_unmatched",
        expected=f"the cancellations of {month} to be of customers in the extracts",
        found=f"only {matched:,} of {count:,} who are",
        remedy="Write their ids as the extracts do. Accept it if the others were never in one.",
        acceptable=True,
    )


def scale_odds(share: float, factor: float) -> float:
    return share * factor / (1 - share + share * factor)


def _compounded(share: float, months: float) -> float:
    return float(1 - (1 - share) ** months)
