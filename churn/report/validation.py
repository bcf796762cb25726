"""The page that says whether an extract was taken in, and if not, what to do."""

from collections.abc import Sequence

from churn.errors import Finding
from churn.months import Month
from churn.report.html import render_page

_TITLES = {
    "model_too_accurate": "The model is too accurate to believe",
    "categories_recoded": "Categories were recoded",
    "column_empty": "A needed column is empty",
    "column_gone": "A needed column is gone",
    "column_renamed": "A column was renamed",
    "customers_missing": "Too many customers are missing",
    "file_cut": "The file seems to be cut",
    "ids_changed": "The ids do not carry over",
    "label_about_future": "The label seems to say who will leave",
    "label_gone": "The label may be under another name",
    "label_unseen": "The label has a value never seen before",
    "sent_again": "An earlier file was sent again",
    "unit_changed": "A unit changed",
}


def validation_page(
    month: Month, file: str, findings: Sequence[Finding], notes: Sequence[str], accepted: bool
) -> str:
    """The page of an extract that passed, was refused, or whose findings were `accepted`."""
    return render_page(
        "validation.html",
        month=month,
        file=file,
        state="passed" if not findings else "accepted" if accepted else "refused",
        findings=[(_title(each.check), each) for each in findings],
        acceptable=all(each.acceptable for each in findings),
        notes=notes,
    )


def _title(check: str) -> str:
    return _TITLES.get(check, check.replace("_", " ").capitalize())
