"""How many customers an extract newly shows as leaving, and whether that is believable."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from churn.data.contract.pairs import Pairs, example_lines, flags_of
from churn.data.reading.extract import Profile
from churn.data.reading.schema import Schema
from churn.errors import Finding
from churn.months import Month, shift

_TOO_MANY, _TOO_FEW = 3, 4
"""How many times above, or below, the usual odds of leaving is far outside them."""
SURPRISE = 12
"""The log-likelihood ratio that rules out chance, with room for chance in the history too."""
_RECENT, _FACTOR, _DEVIATIONS = 6, 3, 4
"""For cancellations: the months to go by, and how far outside them a count may lie."""
_ENOUGH, _MATCHING = 10, 0.75
"""From so many cancellations in a month, this share must be of known customers."""


@dataclass(frozen=True)
class Leavers:
    count: int
    among: int
    who: str
    """What they did, to follow a percentage."""
    months: int = 1
    """The months over which they may have gathered."""
    gathered: bool = True
    """False where leavers drop out of the files, so that a missing month's are never seen."""
    lines: tuple[int, ...] = ()

    @property
    def share(self) -> float:
        return self.count / self.among

    @property
    def rate(self) -> float:
        """The share for one month."""
        return _over(self.share, 1 / self.months) if self.gathered else self.share


def labelled(profile: Profile, schema: Schema) -> Leavers | None:
    """By the label alone. One that was filled in for leavers first shows far too many."""
    known = sum(profile.labels.values())
    if not known:
        return None
    count = sum(profile.labels.get(label, 0) for label in set(schema.churned))
    return Leavers(count, known, "of customers labelled as leaving")


def newly_flagged(pairs: Pairs, months: int) -> Leavers | None:
    (had_left, had_stayed), (left, stayed) = flags_of(pairs.before), flags_of(pairs.now)
    again = np.zeros(len(left), bool)
    again[pairs.places[had_stayed & (pairs.places >= 0)]] = True
    known = int((again & (left | stayed)).sum())
    if not known:
        return None
    return Leavers(
        count=int((again & left).sum()),
        among=known,
        who="of the remaining customers newly flagged as left",
        months=months,
        gathered=bool((pairs.places[had_left] >= 0).sum() >= had_left.sum() / 2),
        lines=example_lines(pairs.now, again & left),
    )


def gone_missing(pairs: Pairs, months: int) -> Leavers | None:
    missing = pairs.places < 0
    who = "of the earlier extract's customers missing, which counts as leaving"
    return Leavers(int(missing.sum()), len(missing), who, months) if len(missing) else None


def implausible(
    leavers: Leavers, month: Month, history: Mapping[Month, float], most: float, label: str | None
) -> Finding | None:
    """Judges by the monthly rates in `history`, oldest first, or with none by the share `most`."""
    rates = [rate for rate in history.values() if 0 < rate < 1][-12:]
    share = leavers.share
    if rates:
        # A spike that was accepted excuses the next month and its anniversary, not a whole year.
        usual = [statistics.median(rates), rates[-1], history.get(shift(month, -12)) or rates[-1]]
        low = _over(min(usual), leavers.months if leavers.gathered else 1)
        high = _over(max(usual), leavers.months)
        too_many = share > scale_odds(high, _TOO_MANY) and surprise(leavers, high) > SURPRISE
        too_few = share < scale_odds(low, 1 / _TOO_FEW) and surprise(leavers, low) > SURPRISE
        span = " to ".join(dict.fromkeys(f"{each:.1%}" for each in (low, high)))
        expected = f"about {span} to leave, as in earlier months"
    else:
        too_many, too_few = share > most and surprise(leavers, most / 2) > SURPRISE / 2, False
        expected = f"at most {most:.0%} to leave, with no history to say otherwise"
    if not (too_many or too_few):
        return None
    return Finding(
        check="too_many_leavers" if too_many else "too_few_leavers",
        column=label,
        expected=expected,
        found=f"{share:.1%} {leavers.who}",
        remedy="Check that the label is complete and still means the same."
        if label
        else "Check that the export is complete, and filters customers as before.",
        lines=leavers.lines if too_many else (),
        acceptable=True,
    )


def implausible_cancellations(month: Month, count: int, earlier: Sequence[int]) -> Finding | None:
    """Beside the believed months before it: a cut file would read as customers who stayed."""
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
    if count < _ENOUGH or matched >= _MATCHING * count:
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


def _over(share: float, months: float) -> float:
    return float(1 - (1 - share) ** months)


def surprise(leavers: Leavers, share: float) -> float:
    """The log-likelihood ratio of the share seen against the share expected."""
    outcomes = ((leavers.count, share), (leavers.among - leavers.count, 1 - share))
    return sum(
        count * math.log(count / leavers.among / max(chance, 1e-12))
        for count, chance in outcomes
        if count
    )
