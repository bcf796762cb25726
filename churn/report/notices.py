"""What a reader must know before acting on a month's figures. Light to import."""

from typing import Literal, NamedTuple

from churn.formats import joined, month_name
from churn.money import money
from churn.report.promises import defaults_in_force
from churn.summary import Summary


class Notice(NamedTuple):
    level: Literal["alarm", "warning", "note"]
    title: str
    text: str
    gist: str = ""
    """For the terminal, where the text is too long."""


def after_rollback(text: str) -> str:
    """A text that gives the verdict on a model whose month has been rolled back."""
    withdrawn = "The new model is withdrawn by a rollback, though it passed its trial:"
    return text.replace("The new model was promoted:", withdrawn)


def _outdated(summary: Summary) -> list[Notice]:
    """What has happened since the month was built."""
    before_sending = "" if summary.sent else " before you send the list"
    notices = {
        "model": (
            "The model that scored this month has been rolled back.",
            f"The figures are still those of version {summary.model.version}. Unless the "
            f"month is sealed, run `churn backfill`{before_sending}.",
        ),
        "list": (
            "An earlier version of the list was sent.",
            "The headline is that list's, but the month's files and charts are still those of a "
            "later one. Do not send it. `churn backfill` restores them.",
        ),
        "ledger": (
            "An earlier month's list was recorded as sent after this month was built.",
            "So this list may hold customers who have just been contacted, and the model does not "
            f"know who had an offer. Run `churn backfill`{before_sending}.",
        ),
        "plan": (
            "An experiment was run this month, in place of this list.",
            "A month has one campaign, so do not send the list.",
        ),
    }
    return [Notice("alarm", *notices[part]) for part in summary.outdated]


def alarms(summary: Summary) -> list[Notice]:
    """What is wrong with the model, or out of date."""
    model, challenger, found = summary.model, summary.challenger, _outdated(summary)
    if challenger and not challenger.promoted:
        scorer = (
            f"Version {model.version} scored this month all the same, as no earlier model could."
            if model.month == summary.month
            else f"Version {model.version}, from {month_name(model.month)}, scored this month."
        )
        reason = challenger.verdict.sentence.partition(": ")[2]
        reason = "it has been rolled back." if challenger.withdrawn else reason
        found.append(Notice("alarm", "The new model was not promoted:", f"{reason} {scorer}"))
    if not summary.evaluation.found_signal:
        text = (
            "On customers it had not seen, it tells leavers from stayers no better than chance "
            f"could (AUC {summary.evaluation.auc:.2f}, where a coin gets 0.50). Do not rely on its "
            "ranking. It needs more leavers to learn from, or columns that say more about them."
        )
        found.append(Notice("alarm", "Take care: the model has found nothing.", text))
    return found


def cautions(summary: Summary) -> list[Notice]:
    """What qualifies the figures."""
    found = [_snapshot(summary), _defaults(summary), _unrecorded(summary)]
    return [notice for notice in found if notice]


def _snapshot(summary: Summary) -> Notice | None:
    evaluation, plan = summary.evaluation, summary.campaign
    if evaluation.kind != "snapshot":
        return None
    past = (
        f"a campaign to the best deciles would have earned {money(evaluation.profit)}"
        if evaluation.profit
        else "a campaign to whole deciles would not have paid"
    )
    test = f" Run before they left, {past}." if evaluation.found_signal else ""
    result = f"comes to {money(plan.expected_profit)}" if plan.targets else "is empty"
    meaning = "It shows who resembles past leavers, not who will leave in a given period."
    text = (
        f"{meaning}{test} "
        f"The list holds only those still here, and {result}. "
        "Monthly extracts with the same ids make it a forecast."
    )
    gist = f"Run before past leavers left, {past}." if test else meaning
    return Notice(
        "note", "This is a snapshot, so its profit figures are an illustration.", text, gist
    )


def _defaults(summary: Summary) -> Notice | None:
    names = defaults_in_force(summary.campaign.terms)
    if not names:
        return None
    text = f"Check {joined(f'`{name}`' for name in names)} in churn.toml"
    text += "." if summary.sent else ", then run `churn plan`."
    subject = "The economics are" if len(names) == 4 else "Some of the economics are"
    return Notice("warning", f"{subject} still the defaults.", text)


def _unrecorded(summary: Summary) -> Notice | None:
    """Older ones are left to the ledger, or a backfilled history would be pointed out for ever."""
    recent = summary.ledger[-max(summary.campaign.terms.settings.cooldown_months, 1) - 1 :]
    months = [entry.month for entry in recent if entry.targets and not entry.sent]
    if not months:
        return None
    last, command = month_name(months[-1]), f"`churn sent {months[-1]}`"
    title, remedy = f"The list of {last} was", f"If it went out, run {command}"
    if len(months) > 1:
        title = f"{len(months)} earlier lists, the last of {last}, were"
        remedy = f"If one went out, run {command} with its month"
    text = f"{remedy}: until then its customers can be listed again, and the offer is not measured."
    return Notice("warning", f"{title} never recorded as sent.", text)


def warnings(summary: Summary) -> list[str]:
    """The run's own warnings, but for the one that an alarm gives in full."""
    return [each for each in summary.warnings if each != summary.promotion_warning]
