"""When a value in the settings and a cell of a file say the same."""

from churn.data.reading.labels import canonical, names_an_outcome
from churn.spelling import name_key


def meaning(text: str) -> str:
    """`yes` or `no` however it is spelt, as in `0`, `0.0` and `False`; else the `name_key`."""
    answer = canonical(text)
    # `canonical` reads "Inactive" as yes (has left), which is no answer to any other question.
    return answer if answer in ("yes", "no") and not names_an_outcome(text) else name_key(text)
