"""What the audit of protected attributes found, in sentences."""

from churn.evaluation.fairness import fails_four_fifths
from churn.evaluation.records import ProtectedColumn
from churn.formats import joined, percent
from churn.money import money
from churn.report.words import in_its_currency
from churn.summary import Summary


def uneven(summary: Summary) -> list[str]:
    """The protected columns whose groups' shares differ by more than the rule allows."""
    found = {name: each.disparity for name, each in summary.protected.items()}
    return [name for name, each in found.items() if each and fails_four_fifths(each.ratio)]


def verdict(summary: Summary) -> str:
    if not any(each.disparity for each in summary.protected.values()):
        if summary.campaign.targets:
            return "There are too few customers to compare groups of 20 or more."
        return "Nobody is targeted this month, so no group is favoured."
    if names := uneven(summary):
        return f"The list fails the four-fifths rule by {_quoted(names)}."
    return f"The list meets the four-fifths rule by {_quoted([*summary.protected])}."


def shares(summary: Summary, column: str) -> str:
    groups, gap = summary.fairness[column], summary.protected[column].disparity
    if not gap:
        return ""
    least, most = (percent(groups[name].share_targeted) for name in (gap.least, gap.most))
    said = f"{most} of '{gap.most}' are targeted, against {least} of '{gap.least}'"
    if not fails_four_fifths(gap.ratio):
        return f"{said}, which the rule allows."
    chance = " With so few customers, that could be chance." * gap.could_be_chance
    return f"{said}: a wider gap than the rule allows.{chance}"


def use(column: ProtectedColumn) -> str:
    """Whether the model reads it, and what leaving it out would cost."""
    if not column.feature:
        return "The model does not read it."
    if not (cost := column.cost):
        return "The model reads it. What leaving it out would cost was not measured."
    what = column.attribute or "it"
    if abs(cost.estimate) < 0.5:
        return f"The model reads it. Without {what}, the test would have earned the same."
    change = f"{money(abs(cost.estimate))} {'less' if cost.estimate > 0 else 'more'}"
    low, high = sorted(map(abs, (cost.low, cost.high)))
    sure = f" (from {money(low)} to {money(high)})"
    chance = ", which could be chance" if cost.low <= 0 <= cost.high else sure
    return f"The model reads it. Without {what}, the test would have earned {change}{chance}."


@in_its_currency
def in_brief(summary: Summary) -> list[str]:
    """For the command's output."""
    read = [
        f"'{name}' is protected. {use(c)}" for name, c in summary.protected.items() if c.feature
    ]
    return [*read, *([verdict(summary)] if uneven(summary) else [])]


def _quoted(names: list[str]) -> str:
    return joined(f"'{name}'" for name in names)
