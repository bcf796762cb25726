"""Protected attributes, recognised by a column's name or by its values."""

import re
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from churn.data.reading.names import suggests
from churn.spelling import NO_ANSWER

_WHOSE = (
    "(customer|cust|client|user|member|subscriber|person|patient|policyholder|insured|holder"
    "|driver|student|employee|applicant|contact|primary|latest|current|underwriting|entry|issue)*"
)
_FORM = (
    r"(desc|description|code|cd|id|group|category|cat|label|name|type|flag|status|ind|band|range"
    r"|bracket|bucket|(in)?y(ea)?rs|at(entry|issue|signup|start)|ofcustomer|hh|\d)*"
)


def _alone(words: str) -> str:
    """`customer_age` and `RaceDesc`, but not `usage`, `account_age` or `races_entered`."""
    return f"^{_WHOSE}({words}){_FORM}$"


# `health_score`, `disabled` and `orientation` are missing on purpose: they describe accounts too.
_SPECIAL = {
    "ethnicity": "ethnic|etnia|racial|hispanic|национальность|民族|"
    + _alone("race(white|black|asian|other)?|raza|raça|caste"),
    "nationality": "nationalit|nacionalidad|citizenship|nationalorigin|staatsangeh|гражданство|国籍"
    "|(country|place)ofbirth|birth(country|place)|immigra",
    "religion": "religi|konfession|вероиспов|宗教|" + _alone("faith"),
    "health": "diagnos[ie]s|disabilit|handicapped|behinderung|pregnan|diabet|hypertension|illness"
    "|disease|(medical|health|chronic|preexisting)(condition|history)|mentalhealth|"
    + _alone("(is)?smoker|smoking|bmi|hiv|icd|blood(pressure|group|type)"),
    "sexual orientation": "sexual|lgbt|transgender",
    "political opinion": "politic(al|s)|partyaffiliation",
    "union membership": "(trade|labou?r)union|(?<!credit)unionmember|gewerkschaft",
    "criminal record": "criminal|conviction",
}
_NAMES = _SPECIAL | {
    "gender": "gender|geschlecht|"
    + _alone("sex[oe]?|g[eéê]nero|sesso|geslacht|cinsiyet|płeć|пол|性别|性別|(is)?(fe)?male"),
    "age": "birth(date|day|year|dt)$|(date|year)ofbirth|geburts|nas?cimi?ento|naissance|"
    + _alone(r"age|idade|edad|âge|alter|leeftijd|yaş|возраст|年龄|年齢|dob|yob")
    + "|"
    + _alone(r"(is)?(senior(citizen)?|(under|over)(18|2[15]|[3-6][05]))"),
    "marital status": "marital|married|civilstatus|estadocivil|familienstand",
}
SPECIAL = frozenset(_SPECIAL)
"""The attributes that are no features unless `columns.keep` names their column."""

_VALUES = {
    "ethnicity": (
        r"hispanic|latin[oax]\b|caucasian|africanamerican|nativeamerican|americanindian|mixedrace"
        r"|pacificislander|(white|black|asian)british|black(african|caribbean)|\bpard[ao]\b"
        r"|\basian\b.*\b(black|white)\b",
        r"^(white|black|asian|mixed|indian|chinese|arab|branc[ao]|pret[ao])|twoormore",
    ),
    "religion": (
        r"christian|catholic|protestant|muslim|islam|jewish|judaism|hindu|buddhis|sikh|atheis"
        r"|agnostic|katholisch|evangeli|cat[oó]lic",
        r"orthodox|noreligion",
    ),
    "health": (
        r"diabet|asthma|hypertension|cancer|arthritis|obesity|epilep|dementia|heartdisease|\bhiv\b",
        r"depression|anxiety|^healthy",
    ),
    "sexual orientation": (r"(hetero|homo|bi|pan)sexual|\bgay\b|lesbian", r"^straight$|queer"),
    "political opinion": (r"\b(democrat|republican)\b", r"^(independent|libertarian|green)$"),
    "gender": (
        r"\b(female|f|weiblich|fem[ie]nino|femme|mujer|ж|жен(ский|щина)?|女性?)\b",
        r"^(male|m|m[aä]nnlich|masculino|homme|hombre|м|муж(ской|чина)?|男性?|nonbinary|divers)$",
    ),
    "marital status": (
        r"\b(married|divorced|widowed|verheiratet|casad[oa])\b",
        r"^(single|ledig)$",
    ),
}
"""For each attribute, the values that tell it, and those that fit it but also other things.

White and black are colours, and Asian is a cuisine, so only together do they tell.
"""
_SILENT = NO_ANSWER | {"other", "others", "no", "prefernottosay", "declined", "u", "x"}
_FITTING = 0.7


def attribute_of(name: str, cells: pa.Array | pa.ChunkedArray) -> str | None:
    """`cells` are a sample of the column, of any type."""
    texts, named = cells.cast(pa.string()).drop_null(), named_attribute(name)
    if not (named or pc.any(pc.match_substring_regex(texts, r"[^\d.,-]")).as_py()):
        return None  # Numbers tell nothing, and are many to count.
    counted = pc.value_counts(texts)
    counts = Counter[str]()
    for value, count in zip(*(each.to_pylist() for each in counted.flatten()), strict=True):
        counts[re.sub(r"[\s_-]", "", value.casefold())] += count
    if named == "age" and _too_old(counts):
        return None
    return named or _by_values(Counter({v: n for v, n in counts.items() if v not in _SILENT}))


def named_attribute(name: str) -> str | None:
    return next((each for each, pattern in _NAMES.items() if suggests(name, pattern)), None)


def _too_old(counts: Counter[str]) -> bool:
    """An `age` in the hundreds is that of an account, in days. Years of birth are higher still."""
    hundreds = sum(n for value, n in counts.items() if re.match(r"[2-9]\d\d([.,]|$)", value))
    return hundreds > 0.1 * counts.total()


def _by_values(counts: Counter[str]) -> str | None:
    """Most cells must fit, in two values or more, and those must tell."""
    common = dict(counts.most_common(30))
    for attribute, (telling, fitting) in _VALUES.items():
        fit = [value for value in common if re.search(f"{telling}|{fitting}", value)]
        most = sum(common[value] for value in fit) >= _FITTING * counts.total()
        if most and len(fit) > 1 and re.search(telling, " ".join(sorted(fit))):
            return attribute
    return None


def why_left_out(attribute: str) -> str:
    return f"It is protected ({attribute}). To use it all the same, list it in columns.keep."
