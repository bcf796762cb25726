"""Signs that a label says who will leave, and not who has left."""

from collections.abc import Iterator

import numpy as np

from churn.arrays import Floats
from churn.data.contract.columns import numbers_of
from churn.data.contract.pairs import Pairs, flags_of
from churn.data.outcomes.sources import FUTURE_FLAG_HINT
from churn.data.reading.extract import Profile
from churn.data.reading.names import suggests
from churn.data.reading.schema import Schema
from churn.errors import Finding
from churn.months import Month

_FUTURE = (
    r"will(?!ing|iam)|next|future|upcoming|goingto|aboutto|ahead|forward|within\d|in\d+[dwm]|futur"
)
_FEWEST = 20


def named_for_the_future(label: str) -> bool:
    return suggests(label, _FUTURE)


def future_label(
    pairs: Pairs, linked: bool, profile: Profile, schema: Schema, since: Month
) -> Finding | None:
    """Finds a label about the future: as a `flag`, it would keep likely leavers off the list."""
    signs = list(_signs(pairs, schema, since)) if linked else []
    if not profile.labels and named_for_the_future(schema.label or ""):
        signs.append("one that is named for the future, and not yet filled in")
    if not signs:
        return None
    return Finding(
        check="label_about_future",
        column=schema.label,
        expected="a label that says who has already left",
        found=signs[0],
        remedy=FUTURE_FLAG_HINT,
        acceptable=True,
    )


def _signs(pairs: Pairs, schema: Schema, since: Month) -> Iterator[str]:
    flagged = int(flags_of(pairs.before)[0].sum())
    before, now = pairs.same_customers()
    had_left, had_stayed = flags_of(before)
    back = (had_left & flags_of(now)[1]).sum()
    if back >= max(_FEWEST, flagged / 4):
        yield f"that {back / flagged:.0%} of those flagged in {since} are back unflagged"
    # If nearly all flagged customers are still listed, the export simply keeps its leavers.
    if not _FEWEST <= had_left.sum() <= 0.97 * flagged or had_stayed.sum() < _FEWEST:
        return
    active = []
    for name in schema.features:
        if schema.types[name] == "number" and name in now.column_names:
            steps = numbers_of(now[name]) - numbers_of(before[name])
            if (usual := _fluctuation(steps[had_stayed])) >= 0.15:
                active.append(_fluctuation(steps[had_left]) >= usual / 2)
    if active and np.mean(active) > 0.5:
        share = had_left.sum() / flagged
        yield f"that {share:.0%} of those flagged in {since} are still there, and still active"


def _fluctuation(steps: Floats) -> float:
    """The smaller of the shares that rose and that fell: near 0 for customers who are gone."""
    return float(min(np.mean(steps > 0), np.mean(steps < 0)))
