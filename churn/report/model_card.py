"""A model version's card, in Markdown. It holds aggregates only."""

from collections.abc import Mapping

from churn.evaluation.records import Evaluation, GroupTest
from churn.formats import joined, month_name, percent, plural
from churn.report.words import escaped
from churn.scoring.model import Model
from churn.settings import Source
from churn.training.records import TrainingCard

_BY_FOLDS = "Each of {rows} of {when} was scored by a model that never saw that customer."
_TESTS = {
    "out_of_time": "A trial model that knew only earlier months was tested on {rows} of {when}.",
    "cross_validated": _BY_FOLDS,
    "snapshot": _BY_FOLDS,
}
_LEAVING: dict[Source, str] = {
    "flag": "the column '{label}' says so",
    "future_flag": "the column '{label}', which is filled in later, says so",
    "absence": "they are missing from the later extract",
    "cancellations": "they are in the file of cancellations",
    "inactivity": "they show no activity over that period",
    "subscriptions": "they have no subscription running",
}
_LIMITS = {
    "out_of_time": "It was tested on one month. Later months may differ, so read the ledger.",
    "cross_validated": "There were too few months to test it on a later one.",
    "snapshot": "It learnt from one snapshot, so the period of its risks is unknown, and it has "
    "not been tested on a later month.",
}


def model_card(
    model: Model,
    training: TrainingCard,
    evaluation: Evaluation,
    groups: Mapping[str, Mapping[str, GroupTest]],
) -> str:
    """`groups` holds each protected column's. The long lists come last."""
    unread = [name for name in training.columns if name not in model.columns]
    left_out = training.excluded | dict.fromkeys(unread, "The model found no use for it.")
    read = [f"{name} (protected)" if name in groups else name for name in model.columns]
    sections = {
        "Purpose": [_purpose(training)],
        "Data": [escaped(_data(model, training))],
        "Results": [_results(evaluation)],
        "Limits": [f"- {each}" for each in _limits(training, evaluation)],
        "Results by group": _by_group(groups),
        "Columns used": [escaped(joined(read)) or "None."],
        "Columns left out": [f"- {escaped(f'{n}: {why}')}" for n, why in left_out.items()],
    }
    blocks = (
        f"#### {title}\n\n" + "\n".join(each or ["None."]) for title, each in sections.items()
    )
    return "\n\n".join([f"### Model card: {month_name(training.month)}", *blocks]) + "\n"


def _purpose(training: TrainingCard) -> str:
    within = f" within {plural(training.outcome.horizon, 'month')}"
    return (
        f"It gives each customer's chance of leaving{within * (training.kind != 'snapshot')} if "
        "left alone, to choose who gets a retention offer. It is not meant for setting prices, or "
        "for refusing anyone credit or a service."
    )


def _data(model: Model, training: TrainingCard) -> str:
    first, last = (month_name(model.learnt_from[end]) for end in (0, -1))
    when = first if first == last else f"{first} to {last}"
    leaving = _LEAVING[training.outcome.source].format(label=model.extract_schema.label)
    return (
        f"It learnt from {plural(training.rows, 'row')} of {when}, each a customer in a month. "
        f"A customer has left if {leaving}."
    )


def _results(evaluation: Evaluation) -> str:
    when, area = joined(map(month_name, evaluation.months)), evaluation.auc_range
    test = _TESTS[evaluation.kind].format(rows=plural(evaluation.customers, "row"), when=when)
    return (
        f"{test} Of those, {percent(evaluation.churn_rate)} left. The AUC was {area.estimate:.3f} "
        f"({area.low:.3f} to {area.high:.3f}), and the "
        f"riskiest tenth left {evaluation.top_decile_lift:.1f} times as often as the average."
    )


def _limits(training: TrainingCard, evaluation: Evaluation) -> list[str]:
    return [
        *["**It ranks customers no better than chance could.**"] * (not evaluation.found_signal),
        _LIMITS[training.kind],
        "It predicts who leaves. It shows neither why they do, nor whom an offer would keep.",
        "A column that it reads can stand in for a protected one that it does not.",
        "It holds for customers like those that it learnt from, in the same columns and units.",
    ]


def _by_group(groups: Mapping[str, Mapping[str, GroupTest]]) -> list[str]:
    if not groups:
        return ["No protected column was found or set (`columns.protected`)."]
    lines = [
        f"- {escaped(f'{column}: {name}')}. Predicted churn {percent(test.predicted)}, actual "
        f"{percent(test.actual.estimate)} ({percent(test.actual.low)} to "
        f"{percent(test.actual.high)}){'' if test.auc is None else f', AUC {test.auc:.3f}'}."
        for column, tests in groups.items()
        for name, test in tests.items()
    ]
    return lines or ["No group had 20 customers in the test."]
