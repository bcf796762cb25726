"""Months, written `YYYY-MM` so that they sort as text."""

import calendar
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from churn.errors import UsageError

Month = str

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_NUMBER = r"(?P<month>0[1-9]|1[0-2])"
_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?P<month>{'|'.join(_NAMES)})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?"
_SPELLINGS = (
    rf"(?<!\d){_YEAR}[-_. ]?{_NUMBER}(?:[0-3]\d)?(?!\d)",
    rf"(?<![a-z]){_NAME}[-_., ]*{_YEAR}(?!\d)",
    rf"(?<!\d){_YEAR}[-_. ]*{_NAME}(?![a-z])",
    rf"(?<!\d)(?<!\d[-_.]){_NUMBER}[-_. ]{_YEAR}(?!\d)",
    rf"(?<!\d)(?:1[3-9]|2\d|3[01])[-_.]{_NUMBER}[-_.]{_YEAR}(?!\d)",
    rf"(?<!\d){_NUMBER}[-_.](?:1[3-9]|2\d|3[01])[-_.]{_YEAR}(?!\d)",
    rf"(?<!\d){_YEAR}[-_.](?P<month>[1-9])(?!\d)",
)


def parse_month(text: str) -> Month:
    if not re.fullmatch(rf"{_YEAR}-{_NUMBER}", text):
        raise UsageError(f"'{text}' is not a month. Write it as YYYY-MM, such as 2026-01.")
    return text


def month_in(name: str) -> Month | None:
    """The month that a file's name holds, if it holds exactly one."""
    for spelling in _SPELLINGS:
        found = {
            f"{match['year']}-{_number(match['month']):02}"
            for match in re.finditer(spelling, name.lower())
        }
        if found:
            return found.pop() if len(found) == 1 else None
    return None


def _number(month: str) -> int:
    return int(month) if month.isdigit() else _NAMES.index(month) + 1


def month_of(day: date) -> Month:
    return f"{day.year:04}-{day.month:02}"


def ordinal(month: Month) -> int:
    """Months since the year 0, so that a difference is a number of months."""
    return int(month[:4]) * 12 + int(month[5:]) - 1


def shift(month: Month, by: int) -> Month:
    year, index = divmod(ordinal(month) + by, 12)
    return f"{year:04}-{index + 1:02}"


def last_month(timezone: str = "UTC", moment: datetime | None = None) -> Month:
    """The last whole month at that moment, or now, on that clock."""
    return shift(month_of((moment or datetime.now(UTC)).astimezone(ZoneInfo(timezone))), -1)


def last_day(month: Month) -> date:
    year, number = int(month[:4]), int(month[5:])
    return date(year, number, calendar.monthrange(year, number)[1])


class MonthRange(NamedTuple):
    """Both ends are included, and either may be open."""

    first: Month | None
    last: Month | None

    @classmethod
    def parse(cls, first: str | None, last: str | None) -> "MonthRange":
        if first and last and parse_month(first) > parse_month(last):
            raise UsageError(f"The range ends before it starts. Write it as {last} {first}.")
        return cls(parse_month(first) if first else None, parse_month(last) if last else None)

    @classmethod
    def of(cls, month: str | None) -> "MonthRange | None":
        return cls.parse(month, month) if month else None

    def among(self, months: Iterable[Month]) -> list[Month]:
        return [each for each in months if (self.first or each) <= each <= (self.last or each)]
