"""Dates with the day first (convention 0) or the month first (convention 1)."""

import re
from dataclasses import replace
from datetime import date, timedelta
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from churn.data.reading.ambiguity import Parses, ParseStats, choose_values, unambiguous
from churn.data.reading.cells import as_categories, distinct, recoded

YEAR_FIRST = 2
"""A third convention, for a column of dates such as 26-01-31."""
_CLOCK = r"\d{1,2}(?::\d\d(?::\d\d)?|\.\d\d\.\d\d)(?:[.,]\d+)?(?:\s*[ap]\.? ?m\.?)?"
_ZONE = r"(?:\s*(?:[a-z]+/[\w/-]+|[a-z]{1,4}))?(?:\s*[-+][\d:]+)?(?:\s*\(.*\))?"
_TIMES = (
    (rf"(?i)(?:T|,?\s+(?:at\s+)?){_CLOCK}{_ZONE}( \d{{4}})?$", r"\1"),
    # As DB2 and SAS write them, and without separators.
    (rf"(?i)^(\d{{4}}-\d\d-\d\d|\d\d[a-z]{{3}}\d+)[-:]{_CLOCK}$", r"\1"),
    (r"^((?:19|20)\d{6})T?\d{6}Z?$", r"\1"),
    (r"^(-?\d{9,13})\.\d+$|^/Date\((-?\d+).*", r"\1\2"),
)
_MONTHS = (
    "jan(uary|uar|eiro|vier)?|ene(ro)?",
    "feb(ruary|ruar|rero)?|fev(ereiro)?|févr?(ier)?",
    "mar(ch|zo|ço|s)?|märz?|mrz",
    "apr(il)?|abr(il)?|avr(il)?",
    "mayo?|maio?",
    "jun(e|i|io|ho)?|juin",
    "jul(y|i|io|ho)?|juil(let)?",
    "aug(ust)?|ago(sto)?|août",
    "sep(t|tember|tiembre|tembre)?|set(embro)?",
    "o[ck]t(ober|ubre|obre)?|out(ubro)?",
    "nov(ember|iembre|embro|embre)?",
    "de[cz](ember|embro)?|dic(iembre)?|déc(embre)?",
)
_FILLERS = r"(?<=\d)(st|nd|rd|th)\b|\b(of|de)\b|^(mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_SHORT = r"\d\d[-/.]\d\d[-/.]\d\d"
_LAST_SHORT_YEAR = 40
"""Two digits mean 20xx up to here, and 19xx beyond."""
_SPREADSHEET_DAY_0 = date(1899, 12, 30)

Day = date | None


def as_dates(cells: pa.Array, convention: int, lines: pa.Array) -> tuple[pa.Array, ParseStats]:
    if pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type):
        return unambiguous(cells.cast(pa.date32(), safe=False))
    texts, positions = distinct(recoded(cells, _without_time))
    spelt = texts.to_pylist()
    if year_first := convention == YEAR_FIRST or _year_comes_first(spelt):
        spelt = [f"{_year(text[:2])}{text[2:]}" if _is_short(text) else text for text in spelt]
    days = [_days(text) if text else (None, None) for text in spelt]
    parses = Parses(*(pa.array([pair[i] for pair in days], pa.date32()) for i in (0, 1)))
    values, parse_stats = choose_values(texts, positions, parses, convention % 2, lines)
    return values, replace(parse_stats, year_first=year_first)


def as_months(cells: pa.Array, convention: int, lines: pa.Array) -> tuple[pa.Array, ParseStats]:
    """As `as_dates`, with the statistics that `first_of_month` needs."""
    values, parse_stats = as_dates(cells, convention, lines)
    texts = distinct(recoded(cells, _without_time))[0].drop_null().to_pylist()
    return values, replace(parse_stats, days=frozenset(map(_days, texts)))


def first_of_month(parse_stats: ParseStats) -> frozenset[int]:
    """The convention, if only one, under which all dates are firsts: 01-01 and 02-01, say."""
    firsts = [
        i for i in (0, 1) if all((day := pair[i]) and day.day == 1 for pair in parse_stats.days)
    ]
    return frozenset(firsts if len(parse_stats.days) > 1 and len(firsts) == 1 else ())


def with_years(months: pa.Array, years: pa.Array) -> pa.Array:
    """Joins a bare month, such as 10 or Oct, to the year in its row."""
    months, years = (as_categories(cells).cast(pa.string()) for cells in (months, years))
    alone = pc.match_substring_regex(months, r"^(\d\d?|\pL+\.?)$")
    return pc.if_else(alone, pc.binary_join_element_wise(years, months, "-"), months)


def _without_time(texts: pa.Array) -> pa.Array:
    """Drops the time of day, so that few texts are distinct. A Unix time becomes its date."""
    for pattern, replacement in _TIMES:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    is_unix_time = pc.match_substring_regex(texts, r"^-?\d{9,13}$")
    if not pc.any(is_unix_time).as_py():
        return texts
    count = pc.if_else(is_unix_time, texts, None).cast(pa.int64())
    seconds = pc.if_else(pc.less(pc.abs(count), 10**10), count, pc.divide(count, 1000))
    return pc.coalesce(seconds.cast(pa.timestamp("s")).cast(pa.date32()).cast(pa.string()), texts)


def _is_short(text: str | None) -> bool:
    return text is not None and len(text) == 8 and re.fullmatch(_SHORT, text) is not None


def _year_comes_first(texts: list[str]) -> bool:
    """Whether 26-01-31 starts with its year: the last part spans 1 to 31 and the first does not."""
    short = list(filter(_is_short, texts))
    first, last = {text[:2] for text in short}, {int(text[-2:]) for text in short}
    return len(last) >= 28 and last <= set(range(1, 32)) and (len(first) < 28 or max(first) > "31")


@lru_cache(maxsize=1 << 16)
def _days(text: str) -> tuple[Day, Day]:
    if match := re.fullmatch(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d\d)", text):
        first, _, second, year = match.groups()
        return _day(year, second, first), _day(year, first, second)
    day = _in_digits(text) or _in_words(text.lower())
    return day, day


def _in_digits(text: str) -> Day:
    """A date written in digits. A month such as 2026-01 is read as its first day."""
    for spelling in (
        r"(?P<y>\d{4})[-/.年](?P<m>\d{1,2})(?:[-/.月](?P<d>\d{1,2})日?)?",
        r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)?(?:\.0)?",
        r"(?P<m>\d{1,2})[-/.](?P<y>(?:19|20)\d\d)(?P<d>)",
    ):
        if match := re.fullmatch(spelling, text):
            return _day(match["y"], match["m"], match["d"] or "1")
    if match := re.fullmatch(r"([1-6]\d{4})(?:[.,]\d+)?", text):
        return _SPREADSHEET_DAY_0 + timedelta(int(match[1]))
    return None


def _in_words(text: str) -> Day:
    text = re.sub(_FILLERS, " ", text)
    words, digits = re.findall(r"[^\W\d_]+", text), re.findall(r"\d+", text)
    if len(words) != 1 or not 0 < len(digits) < 3:
        return None
    month = next((i for i, name in enumerate(_MONTHS, 1) if re.fullmatch(name, words[0])), None)
    if month is None:
        return None
    year, *day = digits if len(digits[0]) == 4 else digits[::-1]
    return _day(year, str(month), day[0] if day else "1") if len(year) in (2, 4) else None


def _year(digits: str) -> int:
    return int(digits) + (
        0 if len(digits) == 4 else 2000 if int(digits) <= _LAST_SHORT_YEAR else 1900
    )


def _day(year: str, month: str, day: str) -> Day:
    try:
        return date(_year(year), int(month), int(day))
    except (ValueError, OverflowError):
        return None
