"""The many ways to write that a customer has left, or has not."""

import re

from churn.spelling import NO_ANSWER, category_key

_TRUE = r"1|y|t|yes|true|s|sim|s[ií]|sì|j|ja|oui|wahr|vrai|verdadero|verdadeiro|vero|tak|да|是"
_FALSE = r"0|n|f|no|false|n[aã]o|nein|nee|nej|non|falsch|faux|falso|nie|нет|否"
_LEFT = (
    r"churn(ed|er)?|left|leaver|exit(ed)?|cancel(l?ed)?|cancelad[oa]|attrit(ed|ion)|lapsed|lost"
    r"|terminated|closed|inactive|gekündigt|résilié"
)
_STAYED = (
    rf"(not?|non)({_LEFT})|stay(ed|er|ing)?|active|a[ck]?tiv[oa]?|actif|retained|existing|current"
    r"|loyal|renewed|joined"
)


def _word(text: str) -> str:
    """Without what only decorates it: `True.`, `1.0`, `Non-churner`, `Attrited Customer`."""
    return re.sub(r"[.,]0*$|(?<!^)customer$|[-_](?!\d)", "", category_key(text))


def canonical(text: str) -> str:
    """`yes`, `no`, an empty text for a blank, or else the value's `category_key`."""
    if _word(text) in NO_ANSWER:
        return ""
    for meaning, spellings in (("yes", _TRUE), ("no", _FALSE)):
        if re.fullmatch(spellings, _word(text)):
            return meaning
    return _outcome(text) or category_key(text)


def names_an_outcome(text: str) -> bool:
    """Whether the value says who left whatever its column is called, as `Churned` does."""
    return _outcome(text) is not None


def _outcome(text: str) -> str | None:
    if re.fullmatch(_LEFT, _word(text)):
        return "yes"
    return "no" if re.fullmatch(_STAYED, _word(text)) else None
