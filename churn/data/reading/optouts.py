"""The names of files and columns that say who must not be contacted. Light to import."""

import re

from churn.spelling import name_key

_REQUEST = "do?n(o?t)(contact|call)|nocontact|opt(ed)?outs?"
_WITHOUT = "without|excl|except|minus|removed|filtered"


def is_opt_out_file(name: str) -> bool:
    """Such as `Do not contact (1).xlsx` or `marketing_opt_outs.csv`; not `without_optouts.csv`."""
    letters = re.sub(r"[\W\d]", "", name_key(name))
    named = re.search(f"{_REQUEST}|unsubscribe|suppression", letters)
    named = named or re.search(r"(?i)(?<![a-z])dnc(?![a-z])", name)
    return bool(named) and not re.search(_WITHOUT, letters) and not name.startswith((".", "~$"))


def is_opt_out_column(name: str) -> bool:
    """Not one for a single channel, such as `email_opt_out`: the campaign's channel is unknown."""
    before = "(is|has|cust|customer|client|account|marketing|global|all)*"
    after = "(flag|flg|ind|indicator|status|yn|at|on|date|since|all|marketing|c)*"
    letters = re.sub(r"\W", "", name_key(name))
    return re.fullmatch(f"{before}({_REQUEST}|dnc){after}", letters) is not None
