"""Numbers with a decimal point (convention 0) or a decimal comma (convention 1)."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from churn.data.reading.ambiguity import Parses, ParseStats, choose_values, unambiguous
from churn.data.reading.cells import distinct

_PROBED = 256
_CODES = (
    "USD|EUR|GBP|BRL|CHF|CAD|AUD|NZD|INR|JPY|CNY|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|HUF|RON|TRY|RUB|UAH"
    "|AED|SAR|ILS|EGP|NGN|KES|SGD|HKD|TWD|KRW|IDR|MYR|PHP|THB|VND|PKR|ARS|CLP|COP|PEN"
)
_CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{_CODES}|kr\.?|zł|Kč|Ft|TL|lei|RM|Rp|Rs\.?|Fr\.)"
_SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "BRL": "R$", "INR": "₹", "JPY": "¥"}
_SPACE = r"[\s\p{Zs}]"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_CLEANING = (
    (r"^'|^\+", ""),
    (r"[−–]", "-"),
    # A dash is an accountant's zero after a currency, and no cents after a decimal mark.
    (rf"^{_CURRENCY}{_SPACE}*-$|^-{_SPACE}*{_CURRENCY}$", "0"),
    (r"(\d)[.,]--?", r"\1"),
    (rf"^([-(]?){_CURRENCY}{_SPACE}*|{_SPACE}*{_CURRENCY}(\)?)$", r"\1\2"),
    (r"^\((.+)\)$|^([^-]+)-$", r"-\1\2"),
    (rf"{_SPACE}*%$", "e-2"),
    (rf"{_SPACE}|’", "'"),
)


def as_numbers(cells: pa.Array, convention: int, lines: pa.Array) -> tuple[pa.Array, ParseStats]:
    kind = cells.type
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_float64(kind):
        return unambiguous(_finite(cells.cast(pa.float64(), safe=False)))
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        # By way of text, a short float's 29.85 is the 29.85 that a CSV file holds.
        return unambiguous(_finite(cells.cast(pa.string()).cast(pa.float64())))
    if pa.types.is_string(kind) and (plain := _plain(cells, convention)):
        return plain
    texts, positions = distinct(cells)
    cleaned, mixed = _cleaned(texts)
    parses = Parses(_parse(cleaned, ".", ","), _parse(cleaned, ",", "."))
    values, parse_stats = choose_values(texts, positions, parses, convention, lines)
    return values, replace(parse_stats, mixed_currencies=mixed)


def _plain(cells: pa.Array, convention: int) -> tuple[pa.Array, ParseStats] | None:
    """The quick way, for numbers as a program writes them."""
    head = cells.slice(0, _PROBED)
    try:
        head.cast(pa.float64())  # A cast that fails is slow, so it fails on a few.
        values = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    if not pc.all(pc.is_finite(values), min_count=0).as_py():
        return None
    if (
        not convention
        and pc.any(pc.match_substring_regex(head, r"\.(\d{1,2}|\d{4,})$|^-?0\.")).as_py()
    ):
        return unambiguous(values, shown=[0])
    data = cells.buffers()[2]
    return unambiguous(values) if data is None or b"." not in data.to_pybytes() else None


def _finite(values: pa.Array) -> pa.Array:
    finite = pc.is_finite(values)
    return values if pc.all(finite, min_count=0).as_py() else pc.if_else(finite, values, None)


def _cleaned(texts: pa.Array) -> tuple[pa.Array, bool]:
    """The texts without signs of currency and the like, and whether they mix currencies.

    Amounts in several currencies cannot be compared, so none of them is a number.
    """
    if not pc.any(pc.match_substring_regex(texts, r"[^\d.,]")).as_py():
        return texts, False
    texts = pc.utf8_normalize(texts, "NFKC")
    signs = pc.extract_regex(texts, rf"(?P<sign>{_CURRENCY})").flatten()[0]
    signs = pc.if_else(pc.match_substring_regex(texts, r"\d"), signs, None)
    kinds = {_SIGNS.get(sign, sign) for sign in pc.unique(signs.drop_null()).to_pylist()}
    if mixed := len(kinds) > 1:
        texts = pc.if_else(signs.is_null(), texts, "mixed")
    for pattern, replacement in _CLEANING:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts, mixed


def _parse(texts: pa.Array, mark: str, separator: str) -> pa.Array:
    # Groups of two before the last are India's lakhs and crores.
    grouped = rf"[1-9]\d{{0,2}}(?:[{separator}']\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    if mark == ",":
        grouped = grouped.partition("|")[0]
    number = rf"^-?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}$"
    valid = pc.if_else(pc.match_substring_regex(texts, number), texts, None)
    for old, new in ((separator, ""), ("'", ""), (mark, ".")):
        valid = pc.replace_substring(valid, old, new)
    return _finite(valid.cast(pa.float64()))
