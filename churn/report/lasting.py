"""Whether saves last, in sentences. Light to import."""

from collections.abc import Sequence

from churn.campaign.follow_up import FollowUp, Relapse
from churn.campaign.records import LedgerEntry
from churn.formats import percent, plural
from churn.money import price
from churn.months import Month

_LASTING = 0.03
"""Saves are said to last once their relapse is surely no higher."""


def verdict(relapse: Relapse | None) -> str:
    if not relapse:
        return "It is too early to tell whether saves last. Until then, they are assumed to."
    worth, hazard = relapse.worth, relapse.hazard
    basis = (
        f"{plural(relapse.campaigns, 'list')}, followed for up to {plural(relapse.months, 'month')}"
    )
    kept = f"{percent(worth.low, 0)} to {percent(worth.high, 0)}"
    if hazard.estimate:
        return (
            f"Saves {'wear off' if hazard.low else 'seem to wear off'} ({basis}): each month, "
            f"another {percent(hazard.estimate, 0 if hazard.estimate >= 0.01 else 1)} of the saved "
            f"customers leave. So a save now counts for {percent(worth.estimate, 0)} of its full "
            f"value (range {kept})."
        )
    if hazard.high <= _LASTING:
        return f"Saves last ({basis}), so they count at their full value."
    return (
        f"Nothing shows yet that saves wear off ({basis}), so they count at their full value. "
        f"They may keep as little as {percent(worth.low, 0)} of it: more controls would tell."
    )


def followed(ledger: Sequence[LedgerEntry]) -> dict[Month, FollowUp]:
    """The lists that were followed in the same way as the newest: by spend, or by who is there."""
    found = {each.month: each.follow_up for each in ledger if each.follow_up}
    return {m: each for m, each in found.items() if each.spend == found[max(found)].spend}


def amount(value: float, follow_up: FollowUp) -> str:
    return price(value) if follow_up.spend else percent(value)
