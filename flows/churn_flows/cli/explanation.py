"""What `churn explain` prints for people."""

from churn.formats import month_name
from churn.services.customer_history import CustomerMonth
from churn.services.explain import Explanation
from churn_flows.cli.texts import table

_NOT_LISTED = {
    "do_not_contact": "has opted out",
    "cooldown": "on a recent list",
    "ineligible": "not eligible",
}
_PLACES = {
    "target": "on the list",
    "control": "held out as a control",
    "extra": "not on the list",
    "none": "not on the list",
    "left": "has left",
}


def explanation_text(found: Explanation) -> str:
    before, now = found.before or found, found.months[-1:]
    lines = [
        f"Customer {found.customer_id} in {found.month} has a risk of "
        f"{before.churn_probability:.1%} (model version {found.model_version}).",
        *(f"List status: {_place(each)}." for each in now),
        _contacts(found.months),
    ]
    if found.reasons:
        lines += ["", "What raises the risk most:", *(f"  {each}" for each in found.reasons)]
    if len(found.months) > 1:
        header = ["Month", "List status", "Contacted", "Risk", "Decile"]
        lines += ["", table(header, [_month_row(each) for each in found.months], words=3)]
    lines += ["", _contributions(found)]
    if found.before:
        changes = " and ".join(f"{column} = {value}" for column, value in found.what_if.items())
        lines += [
            "",
            f"With {changes}, the risk would be {found.churn_probability:.1%}. That compares "
            "customers who differ so; it does not prove that the change would cause it.",
        ]
    return "\n".join(lines)


def _place(month: CustomerMonth) -> str:
    if reason := month.suppressed_reason:
        return f"not on the list ({_NOT_LISTED.get(reason, reason.replace('_', ' '))})"
    named = month.action == "target" and month.offer not in (None, "default")
    return _PLACES[month.action] + (f", for the offer '{month.offer}'" if named else "")


def _contacts(months: tuple[CustomerMonth, ...]) -> str:
    contacts = [month_name(each.month) for each in months if each.contacted]
    return f"Contacted for: {', '.join(contacts)}." if contacts else "No contact is recorded."


def _month_row(month: CustomerMonth) -> list[str]:
    unsent = "not recorded" if month.action == "target" else ""
    contacted = {True: "yes", False: "no", None: unsent}[month.contacted]
    risk = "" if month.churn_probability is None else f"{month.churn_probability:.1%}"
    return [month.month, _place(month), contacted, risk, str(month.decile or "")]


def _contributions(found: Explanation) -> str:
    """By the extract's own names, which --what-if takes."""
    before = found.before or found
    rows = [["(base)", "", f"{before.base:+.3f}", "", f"{found.base:+.3f}" if found.before else ""]]
    for column, share in before.contributions.items():
        value = found.values[column] if column in found.what_if else ""
        after = f"{found.contributions[column]:+z.3f}" if found.before else ""
        rows.append([column, before.values[column], f"{share:+z.3f}", value, after])
    return table(["Column", "Value", "Log-odds", "What if", "Log-odds"], rows, words=2)
