"""A comparison in sentences, for the terminal, the page and MLflow alike."""

from churn.compare.records import MONTHLY, Comparison, Gap
from churn.formats import joined, number, percent, plural
from churn.money import in_currency, money

METRICS = {
    "profit": ("Profit", 0),
    "log_loss": ("Log loss", 4),
    "auc": ("AUC", 3),
    "accuracy": ("Accuracy", 3),
    "decile_profit": ("Decile profit", 0),
    "top_decile_lift": ("Top lift", 2),
    "empc": ("EMPC", 2),
    "brier": ("Brier", 4),
    "f1": ("F1", 3),
    "kappa": ("Kappa", 3),
    "mcc": ("MCC", 3),
}
"""The table's columns, each with its title and its decimals."""


def gap_label(name: str, gap: Gap) -> str:
    """How a method compares with the best, in the table's one word."""
    if name == gap.against:
        return "best"
    if gap.worse_by.low == gap.worse_by.high == 0:
        return "level"
    return "worse" if gap.more_than_noise else "noise"


def headline(comparison: Comparison) -> str:
    gaps = comparison.against_monthly
    if not gaps:
        return f"{plural(len(comparison.models), 'method')} on {comparison.file}"
    loss = {each.name: each.log_loss for each in comparison.models}
    rival = min(gaps, key=loss.__getitem__)
    figures = f"{number(loss[MONTHLY], 4)}, against {number(loss[rival], 4)} for {rival}"
    if better := [name for name, gap in gaps.items() if gap.worse_by.high < 0]:
        return f"The monthly model is beaten by {_some(better)}: log loss {figures}"
    if close := [name for name, gap in gaps.items() if not gap.more_than_noise]:
        behind = len(gaps) - len(close)
        ahead = f" beats {plural(behind, 'method')}, and" if behind else ""
        return f"The monthly model{ahead} is within noise of {_some(close)}: log loss {figures}"
    return f"The monthly model is best: log loss {figures}"


def _some(names: list[str]) -> str:
    return joined(names) if len(names) <= 3 else plural(len(names), "method")


def findings(comparison: Comparison) -> list[str]:
    with in_currency(comparison.currency):
        return _findings(comparison)


def _findings(comparison: Comparison) -> list[str]:
    best, *others = models = comparison.models
    close = sum(not each.profit_gap.more_than_noise for each in others)
    if best.profit > 0:
        rest = f" Within noise of it: {close} of {plural(len(others), 'other')}." if others else ""
        sentences = [f"{best.name} earns most, {money(best.profit)}.{rest}"]
    else:
        sentences = ["No method earns anything at these economics, so log loss breaks the ties."]
    if not comparison.against_monthly:  # Otherwise the headline says it.
        surest = min(models, key=lambda each: each.log_loss)
        sentences.append(f"{surest.name} has the lowest log loss, {number(surest.log_loss, 4)}.")
    for place, each in enumerate(models, 1):
        if each.name == MONTHLY and each is not best:
            noise = "more than" if each.profit_gap.more_than_noise else "within"
            sentences.append(
                f"The monthly model, {MONTHLY}, is number {place} by profit, "
                f"{money(each.profit_gap.worse_by.estimate)} behind, which is {noise} noise."
            )
    return sentences


def basis(comparison: Comparison) -> str:
    rows, months = plural(comparison.rows, "labelled row"), plural(comparison.months, "month")
    text = (
        f"{f'A random sample of {rows}' if comparison.sampled else rows}, with a churn rate of "
        f"{percent(comparison.churn_rate)}, in the same {comparison.folds} stratified folds for "
        "every method. "
    )
    if comparison.snapshot:
        text += "They are a snapshot, so a method is judged on telling who has already left."
    else:
        text += (
            f"They are from {months} with known outcomes, and a customer's rows share a fold. "
            "That compares methods fairly, but only the monthly report tests on a later month."
        )
    return f"{text} Profits use each customer's own value." if comparison.own_values else text


def cautions(comparison: Comparison) -> list[str]:
    sentences = list(comparison.warnings)
    sentences += [f"Failed: {name}, with {why}" for name, why in comparison.failed.items()]
    if skipped := comparison.skipped:
        sentences.append(f"Not run: {joined(skipped)}. {next(iter(skipped.values()))}")
    return sentences
