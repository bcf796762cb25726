"""Harmless changes, a sentence each. Notes reach MLflow, so they hold only names and counts."""

from collections.abc import Iterator

from churn.data.contract.pairs import Pairs, flags_of
from churn.data.reading.extract import Profile
from churn.data.reading.schema import Schema
from churn.months import Month

_MOST_NAMED = 10


def notes_on_file(profile: Profile, schema: Schema) -> Iterator[str]:
    if profile.new:
        names = ", ".join(f"'{name}'" for name in profile.new[:_MOST_NAMED])
        more = len(profile.new) - _MOST_NAMED
        names += f" and {more:,} more" * (more > 0)
        subject = f"column {names} is" if len(profile.new) == 1 else f"columns {names} are"
        yield f"The new {subject} not used until listed under [columns.kinds] in churn.toml."
    if profile.repeated:
        rows = "1 row was" if profile.repeated == 1 else f"{profile.repeated:,} rows were"
        yield f"{rows} dropped for repeating another exactly."
    for name, column in profile.columns.items():
        if column.junk:
            cells = "1 cell" if column.junk == 1 else f"{column.junk:,} cells"
            yield f"'{name}' had no {schema.types[name]} in {cells}, read as blank."


def notes_on_size(profile: Profile, before: Profile, since: Month) -> Iterator[str]:
    growth = profile.rows / max(before.rows, 1) - 1
    if abs(growth) >= 0.01:
        yield (
            f"The base {'grew' if growth > 0 else 'shrank'} by {abs(growth):.0%} since {since}, "
            f"from {before.rows:,} to {profile.rows:,} customers."
        )


def notes_on_flags(pairs: Pairs, since: Month) -> Iterator[str]:
    """Signs that the label does not mean "has left by this month's end"."""
    had_left, had_stayed = flags_of(pairs.before)
    again = pairs.places >= 0
    back = flags_of(pairs.now)[1][pairs.places[had_left & again]].sum()
    if back >= 20 and back >= 0.03 * had_left.sum():
        yield (
            f"{back / had_left.sum():.0%} of the customers flagged as left in {since} are back "
            "unflagged: if the label says who will leave later, set outcome.source to future_flag."
        )
    vanished = (had_stayed & ~again).sum()
    if vanished >= 20 and vanished >= 0.05 * had_stayed.sum():
        yield (
            f"{vanished / had_stayed.sum():.0%} of the customers still there in {since} are "
            "missing with no flag, so their outcomes are unknown."
        )
