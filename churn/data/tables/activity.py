"""What a table's rows a day say about where it starts and stops, and about holes in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from churn.data.tables.days import Days, date_of, end_of, month_at, month_from, ordinals
from churn.months import Month, ordinal, shift

_BY_CHANCE = 3
"""So many rows may be expected on some days, and none come."""
_RECENT = 56
_YEAR = 364


@dataclass(frozen=True)
class Activity:
    days: Days
    """Those with rows, in order."""
    counts: Days

    def through(self, day: int) -> "Activity":
        return Activity(self.days[self.days <= day], self.counts[self.days <= day])

    def without_strays(self) -> "Activity":
        """Without the few rows, long before or after the rest, whose dates are mistakes."""
        stretch = np.cumsum(np.diff(self.days, prepend=self.days[:1]) > 31)
        sizes = np.bincount(stretch, self.counts)
        real = np.flatnonzero(sizes >= min(0.005 * sizes.sum(), sizes.max(initial=0) / 50))
        kept = (stretch >= real.min(initial=len(sizes))) & (stretch <= real.max(initial=0))
        return Activity(self.days[kept], self.counts[kept])

    def rows(self, after: int, through: int) -> int:
        return int(self.counts[(self.days > after) & (self.days <= through)].sum())

    @property
    def first_month(self) -> Month:
        """A month counts if the table starts in its first week."""
        return shift(month_at(self.days[0]), int(date_of(self.days[0]).day > 7))

    def covers(self, month: Month) -> bool:
        """Whether the days after the last row would have been about empty anyway.

        They may be a weekend, the days after the monthly billing run, or last year's holidays.
        """
        last, end = int(self.days[-1]), end_of(month)
        if last >= end:
            return True
        missing, recent = np.arange(last + 1, end + 1), self.days > last - _RECENT
        weekdays = np.bincount(self.days[recent] % 7, self.counts[recent], 7) / (_RECENT / 7)
        expected = [weekdays[missing % 7].sum()]
        if month_at(last) == month and self.days[0] <= end_of(month, -3):
            day = date_of(last).day
            rest = [self.rows(end_of(month, -i - 1) + day, end_of(month, -i)) for i in (1, 2, 3)]
            expected.append(np.mean(rest))
        if self.rows(last - _YEAR - 28, last - _YEAR) > 10 * _BY_CHANCE:
            expected.append(self.rows(last - _YEAR + 1, end - _YEAR))
        return bool(min(expected) <= max(_BY_CHANCE, 0.005 * self.rows(last - 30, last)))

    def holes(self) -> list[tuple[int, int]]:
        """The first and last of many days with no row. Each is judged by the year before it."""
        found, lengths = [], np.diff(self.days) - 1
        for place in np.flatnonzero(lengths >= 5):
            before, length = int(self.days[place]), int(lengths[place])
            festive = date_of(before - 7).year < date_of(before + length + 7).year
            since = max(before - _YEAR - 31, self.days[0])
            if before - since < max(_RECENT, length) or (festive and length <= 21):
                continue
            totals = np.append(0, self.counts.cumsum())
            so_far = totals[np.searchsorted(self.days, np.arange(since, before + 1), "right")]
            span = -(-length * 2 // 3)  # A closure may last longer in one year than in the last.
            quietest = (so_far[span:] - so_far[:-span]).min()
            if quietest >= 10 and self.rows(before - _RECENT, before) * length >= 50 * _RECENT:
                found.append((before + 1, before + length))
        return found

    @cached_property
    def monthly(self) -> dict[Month, int]:
        months = ordinals(self.days)
        counts = np.bincount(months - months[0], self.counts) if len(months) else np.zeros(0)
        return {month_from(months[0] + i): int(count) for i, count in enumerate(counts)}

    def too_thin(self, month: Month) -> int | None:
        """The fewest rows of the twelve months before, if this one has far fewer than that.

        A table whose months differ much anyway is given more room.
        """
        earlier = [
            n for m, n in list(self.monthly.items())[1:] if 0 < ordinal(month) - ordinal(m) <= 12
        ]
        if len(earlier) < 5 or min(earlier) < 20:
            return None
        count, logs = self.monthly.get(month, 0), np.log(earlier)
        unusual = np.log(count + 0.5) < np.median(logs) - 5 * logs.std()
        return min(earlier) if count < min(earlier) / 2 and unusual else None
