"""Which months there are to learn from."""

from churn.data.outcomes.sources import FUTURE_FLAG_HINT, knows, source_of
from churn.data.outcomes.timeline import Timeline
from churn.errors import Finding, NothingToLearn, Refusal
from churn.months import Month, shift
from churn.settings import Training

FEWEST = 20
"""The fewest leavers, and stayers, that a model is fitted or judged on."""
LONGEST_HISTORY = 37
"""The months back that seasons and survival curves are learnt from."""


def training_months(timeline: Timeline, training: Training) -> list[Month]:
    """The months of the window whose outcomes are known, oldest first."""
    if timeline.snapshot:
        return [timeline.month]
    horizon = timeline.outcome.horizon
    then = shift(timeline.month, -timeline.outcome.known_after)
    first = shift(then, 1 - training.window_months)
    if months := [
        month for month in timeline.extracts if month >= first and knows(timeline, month)
    ]:
        return months
    needs = source_of(timeline.outcome).needs.format(horizon=horizon, then=then)
    raise NothingToLearn(
        f"No outcomes were known by the end of {timeline.month}: that takes {needs}."
    )


def older_months(timeline: Timeline, training: Training) -> list[Month]:
    """The months before the window whose outcomes are known, oldest first."""
    first = shift(timeline.month, -LONGEST_HISTORY)
    window = shift(timeline.month, 1 - timeline.outcome.known_after - training.window_months)
    return [
        month for month in timeline.extracts if first <= month < window and knows(timeline, month)
    ]


def too_few(label: str | None, leavers: int, labelled: int) -> list[Finding]:
    """What is wrong with a snapshot that has too little of either outcome."""
    if min(leavers, labelled - leavers) >= FEWEST:
        return []
    finding = Finding(
        check="too_few_outcomes",
        column=label,
        expected=f"at least {FEWEST} customers who left and {FEWEST} who stayed",
        found=f"{leavers:,} who left and {labelled - leavers:,} who stayed",
        remedy="Send an extract with more of both, or check --label and --churned. If this is the "
        "first of many months, put it in incoming/ with the next, and run `churn backfill`.",
    )
    return [finding]


def training_refusal(timeline: Timeline, alone: bool) -> Refusal | None:
    """What stops a month from being trained on, although its extract is good history.

    A first month may have few leavers, so only a file given `alone` is refused for that.
    """
    schema, profile = timeline.schema, timeline.extract.profile
    for suspect in timeline.suspect:
        if suspect.due == timeline.month and suspect.findings:
            return Refusal(suspect.file, suspect.findings)
    leavers = sum(profile.labels.get(label, 0) for label in schema.churned)
    findings = []
    if source_of(timeline.outcome).flags_leavers and not timeline.labelled(timeline.month):
        finding = Finding(
            check="label_empty",
            column=schema.label,
            expected="a label that says who has left and who has stayed",
            found=f"{leavers:,} who left and nobody who stayed" if leavers else "none",
            remedy=f"Fill it in for both. {FUTURE_FLAG_HINT} If this file only holds customers "
            "who are still there, run `churn score`, which needs no label.",
        )
        findings = [finding]
    elif timeline.snapshot and alone:
        findings = too_few(schema.label, leavers, sum(profile.labels.values()))
    return Refusal(profile.file, findings) if findings else None


def gaps(timeline: Timeline) -> list[str]:
    """Warnings of what should have been known at the month's end, and was not."""
    month, found = timeline.month, []
    due = shift(month, -timeline.outcome.known_after)
    if not timeline.snapshot and min(timeline.extracts) <= due and not knows(timeline, due):
        found.append(f"The outcomes of {due} were due but are not known, so the model is older.")
    if source_of(timeline.outcome).reads_cancellations and not (
        timeline.cancellations and month in timeline.cancellations.months
    ):
        found.append(
            f"The cancellations of {month} have not arrived, so the list may hold customers who "
            "have left, and promise too much. Add them and run `churn backfill` before it goes out."
        )
    return found + [
        f"The outcomes in {suspect.file} for {suspect.month} failed a check, and were not used."
        if suspect.findings
        else f"Unusually many customers were missing in {suspect.month} and back in {suspect.due}, "
        f"so nobody counts as having left in {suspect.month}. Export {suspect.file} again, in full."
        for suspect in timeline.suspect
        if suspect.month >= min(timeline.extracts)
    ]


def notes_on_outcomes(timeline: Timeline) -> list[str]:
    month, cancelled = timeline.month, timeline.cancellations
    if not cancelled or month not in cancelled.months:
        return []
    count, matched = cancelled.months[month][0], cancelled.matched.get(month, 0)
    return [f"Of the month's {count:,} cancellations, {matched:,} matched a customer."]
