"""What callers write in the column `contacted`."""

import re

from churn.data.reading.labels import canonical, names_an_outcome

NOT_REACHED = (
    r"no (answer|reply|response)|not (yet )?(reached|called|contacted|sent|done)|voice ?mail"
    r"|unreachable|wrong number"
)
TICKS = ("x", "✓", "✔", "☑", "✅")
_NO = rf"(left (a )?)?({NOT_REACHED})|not yet|busy|bounced|skipped|[-–—✗✘❌☐]"
_YES = r"[✓✔☑✅]|ok(ay)?|done|contacted|reached|spoken?( to| with)?( them)?|talked|sent|e-?mailed"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"(\d{4}-\d\d-\d\d|\d\d?([/.-])\d\d?\2\d{2,4}|\d\d?/\d\d?"
    rf"|(\d\d?(st|nd|rd|th)?[ -]{_MONTH}|{_MONTH} \d\d?(st|nd|rd|th)?)(,?[ -]\d{{2,4}})?)"
    r"([ t]\d\d?:[\d:.]+( ?[ap]m)?)?"
)
_TRIED = rf"(?:called|phoned)? ?(?:on )?(?:{_DAY})?"
"""It means yes, unless the cell goes on to say that nobody answered."""
_BREAK = r",(?! \d{4})|[;!()]|:(?!\d)|\.(?: |$)| [-–—] |(?<=^yes) "


def was_contacted(cell: str, x_is_a_tick: bool = True) -> bool | None:
    """None where the cell could mean either, as "call back" or "yes, voicemail" could."""
    text = cell.casefold().replace("\ufe0f", "")  # An emoji's selector.
    parts = [each.strip() for each in re.split(_BREAK, text) if each.strip()]
    said = [_meaning(each, x_is_a_tick) for each in parts]
    if "no" in said:  # "No, not interested" may be about the offer.
        return False if set(said) <= {"no", "tried"} else None
    if said[:1] == ["yes"]:
        return None if re.search(NOT_REACHED, text) else True
    return True if said and set(said) <= {"yes", "tried"} else None


def _meaning(words: str, x_is_a_tick: bool) -> str | None:
    # "Stayed" and "cancelled" say no and yes in a label, and nothing about a contact.
    plain = None if names_an_outcome(words) else canonical(words)
    if plain == "yes" or re.fullmatch(_YES, words) or (x_is_a_tick and words == "x"):
        return "yes"
    if plain == "no" or re.fullmatch(_NO, words):
        return "no"
    return "tried" if re.fullmatch(_TRIED, words) else None
