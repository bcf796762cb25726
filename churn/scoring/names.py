"""Columns' names as people would say them."""

import re
from collections.abc import Mapping

from churn.formats import plural
from churn.spelling import name_key

_WORD_BREAK = r"[_\s]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=[a-z]{3})\.?(?=\d)"
_ABBREVIATIONS = {
    "acct": "account",
    "amt": "amount",
    "avg": "average",
    "bal": "balance",
    "cnt": "count",
    "cust": "customer",
    "freq": "frequency",
    "int'l": "international",
    "intl": "international",
    "mins": "minutes",
    "mrg": "margin",
    "mths": "months",
    "num": "number",
    "pct": "percent",
    "perc": "percent",
    "pmt": "payment",
    "prev": "previous",
    "qty": "quantity",
    "secs": "seconds",
    "txn": "transaction",
    "txns": "transactions",
    "yrs": "years",
}
"""Only those with one meaning."""
_PERIODS = {"d": "day", "w": "week", "m": "month", "mo": "month", "y": "year"}
_DERIVED = {
    r"usual gaps since the last (.+)": r"time since the last \1, against their usual gap",
    r"surprise at the pause in (.+)": r"pause in \1, against their usual pace",
    r"chance of more (.+) at that pace": r"chance of more \1, going by their pace",
    r"chance of more (.+) at the usual gaps": r"chance of more \1, going by their usual gaps",
    r"(recent )?monthly pace of (.+)": r"\1days a month with \2",
    r"(.+), fading over a month": r"\1 in recent weeks",
    r"(.+), fading over 3 months": r"\1 in recent months",
    r"(.+), fading over a year": r"\1 in the past year or so",
    r"(.+) in the coming season last year": r"\1 at this time last year",
    r"(months with .+) in the last 12": r"\1 in the last year",
}
"""The columns derived from raw tables whose own names tell how they are computed."""


def readable_name(column: str, names: Mapping[str, str]) -> str:
    """What `columns.names` calls it, or else its own name tidied: `avg_bill` is "Average bill"."""
    for name, readable in names.items():
        if name_key(name) == name_key(column):
            return readable
    for pattern, plainer in _DERIVED.items():
        if found := re.fullmatch(pattern, column):
            column = found.expand(plainer)
            break
    shouted = column.isupper() and ("_" in column or " " in column or len(column) > 4)
    first, *rest = [*filter(None, re.split(_WORD_BREAK, column))] or [column]
    text = " ".join(
        [_word(first, shouted), *(_period(each) or _word(each, shouted) for each in rest)]
    )
    return text[:1].upper() + text[1:]


def _word(word: str, shouted: bool) -> str:
    """An acronym, such as TV or VMail, keeps its capitals."""
    plain = word.lower() if shouted or word[1:] == word[1:].lower() else word
    return _ABBREVIATIONS.get(word.lower(), plain)


def _period(word: str) -> str | None:
    """`3m` is "3 months"."""
    found = re.fullmatch(r"(\d{1,3})([a-z]+)", word.lower())
    if not (found and found[2] in _PERIODS):
        return None
    return plural(int(found[1]), _PERIODS[found[2]])
