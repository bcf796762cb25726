"""The names of files and columns that say who must not be contacted. Light to import."""

import re

from churn.spelling import name_key

_REQUEST = "do?n(o?t)(contact|call)|dnc|nocontact|opt(ed)?outs?"


def is_opt_out_file(name: str) -> bool:
    """Such as `do-not-contact.csv`, `Do not contact (1).xlsx` or `2025-04_opt_outs.csv`."""
    letters = re.sub(r"[\W\d]", "", name_key(name))
    named = "donotcontact" in letters or re.match(f"(copyof)?({_REQUEST})", letters)
    return bool(named) and not name.startswith((".", "~$"))


def is_opt_out_column(name: str) -> bool:
    """Not one for a single channel, such as `email_opt_out`: the campaign's channel is unknown."""
    pattern = f"(is|has)?({_REQUEST})(flag|yn|at|on|date|c)?"
    return re.fullmatch(pattern, re.sub(r"\W", "", name_key(name))) is not None
