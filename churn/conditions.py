"""The condition in `campaign.eligible`. It is parsed, and never evaluated as code.

either     = both ("or" both)*
both       = single ("and" single)*
single     = "not" single | "(" either ")" | comparison
comparison = column operator value | column ["not"] "in" "(" value ("," value)* ")"
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_OPERATORS = ("<=", ">=", "==", "!=", "<", ">")
_SYNONYMS = {"=": "==", "<>": "!=", "[": "(", "]": ")"}
_KEYWORDS = ("and", "or", "not", "in")
_TOKEN = re.compile(
    r"""\s*(?:(?P<text>'[^']*'|"[^"]*")|(?P<name>`[^`]+`)"""
    r"|(?P<mark><=|>=|==|!=|<>|[<>=(),\[\]])|(?P<word>[\w.%+-]+))"
)
_BARE_VALUE = r"(?i)[+-]?(\d+\.?\d*|\.\d+)|\d{4}-\d\d-\d\d|true|false|yes|no"
_LONGEST = 200
"""In tokens, which bounds how deep the parser recurses."""


class Comparison(NamedTuple):
    column: str
    operator: str
    value: str
    """As written. The column's kind decides whether it is a number, a date or a category."""


class Logic(NamedTuple):
    operator: Literal["and", "or", "not"]
    parts: tuple["Comparison | Logic", ...]


Condition = Comparison | Logic


class _Token(NamedTuple):
    kind: str
    text: str


def parse_condition(text: str) -> Condition:
    """Raises a `ValueError` that says what was expected."""
    tokens = [_Token("end", "the end"), *reversed(list(_tokens(text)))]
    if len(tokens) > _LONGEST:
        raise ValueError("it is too long. Export it as a column, and name that in columns.eligible")
    condition = _either(tokens)
    if len(tokens) > 1:
        raise _expected("'and' or 'or'", tokens[-1])
    return condition


def comparisons(condition: Condition) -> list[Comparison]:
    if isinstance(condition, Comparison):
        return [condition]
    return [each for part in condition.parts for each in comparisons(part)]


def _tokens(text: str) -> Iterator[_Token]:
    position, text = 0, text.rstrip()
    while position < len(text):
        if not (found := _TOKEN.match(text, position)):
            raise _expected(
                "a column, a value or a comparison", _Token("", text[position:].strip())
            )
        kind, position = found.lastgroup or "", found.end()
        if kind in ("text", "name"):
            yield _Token(kind, found[kind][1:-1])
        elif kind == "mark" or found[kind].lower() in _KEYWORDS:
            yield _Token("mark", _SYNONYMS.get(found[kind], found[kind].lower()))
        else:
            yield _Token(kind, found[kind])


def _either(tokens: list[_Token]) -> Condition:
    """This and the functions below consume `tokens`, whose next is the last."""
    parts = [_both(tokens)]
    while _skip(tokens, "or"):
        parts.append(_both(tokens))
    return Logic("or", tuple(parts))


def _both(tokens: list[_Token]) -> Condition:
    parts = [_single(tokens)]
    while _skip(tokens, "and"):
        parts.append(_single(tokens))
    return Logic("and", tuple(parts))


def _single(tokens: list[_Token]) -> Condition:
    if _skip(tokens, "not"):
        return Logic("not", (_single(tokens),))
    if _skip(tokens, "("):
        inner = _either(tokens)
        _require(tokens, ")")
        return inner
    column = _column(tokens)
    for operator in _OPERATORS:
        if _skip(tokens, operator):
            return Comparison(column, operator, _value(tokens))
    negated = _skip(tokens, "not")
    if not _skip(tokens, "in"):
        raise _expected(f"{', '.join(_OPERATORS)} or 'in' after '{column}'", tokens[-1])
    _require(tokens, "(")
    values = [_value(tokens)]
    while _skip(tokens, ","):
        values.append(_value(tokens))
    _require(tokens, ")")
    among = Logic("or", tuple(Comparison(column, "==", value) for value in values))
    return Logic("not", (among,)) if negated else among


def _column(tokens: list[_Token]) -> str:
    if tokens[-1].kind in ("name", "text"):
        return tokens.pop().text
    words = []
    # A name may hold "in", as in "orders in the last 3 months".
    while tokens[-1].kind == "word" or (tokens[-1].text == "in" and tokens[-2].kind == "word"):
        words.append(tokens.pop().text)
    if not words:
        raise _expected("a column", tokens[-1])
    return " ".join(words)


def _value(tokens: list[_Token]) -> str:
    kind, text = tokens[-1]
    if kind != "text" and not (kind == "word" and re.fullmatch(_BARE_VALUE, text)):
        raise _expected("a number, a date, yes, no, or a text in quotes", tokens[-1])
    return tokens.pop().text


def _skip(tokens: list[_Token], mark: str) -> bool:
    return tokens[-1] == ("mark", mark) and bool(tokens.pop())


def _require(tokens: list[_Token], mark: str) -> None:
    if not _skip(tokens, mark):
        raise _expected(f"'{mark}'", tokens[-1])


def _expected(wanted: str, found: _Token) -> ValueError:
    shown = found.text if found.kind == "end" else f"'{found.text}'"
    return ValueError(
        f"expected {wanted}, and found {shown}. "
        "Write a condition such as months_to_renewal <= 3 and plan != 'Basic'"
    )
