"""Tells customers who are missing because a file was cut from those who left."""

import math
import statistics
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from churn.arrays import Mask
from churn.buckets import sample
from churn.data.contract.leavers import Proportion, scale_odds
from churn.data.contract.pairs import SAMPLE, Pairs, flags_of
from churn.data.reading.extract import Extract
from churn.data.reading.schema import ID, LINE
from churn.errors import Finding
from churn.hashing import KEY, locate
from churn.months import Month

_LOG_P_VALUE = math.log(1e-6)
_NEIGHBOURS = 20
_MIN_RUN, _MIN_RUN_SHARE = 50, 0.02
"""Inside a file, a shorter run may be one company's subscriptions, which end together."""


def cut_off(pairs: Pairs, since: Month) -> Finding | None:
    """Whether the missing customers were neighbours, in the earlier file or by their ids."""
    unflagged = ~flags_of(pairs.before)[0]
    before, missing = pairs.before.filter(unflagged), (pairs.places < 0)[unflagged]
    orders = (
        ("lines", before[LINE]),
        ("ids", before[ID]),
        ("ids", pc.utf8_lpad(before[ID], 40)),
    )
    for what, values in orders:
        if run := _unlikely_run(missing[pc.sort_indices(values).to_numpy()]):
            where = "the last" if run.stop == len(missing) else "one run of"
            return Finding(
                check="file_cut",
                expected="missing customers to be scattered, as leavers are",
                found=f"that {where} {len(run) / len(missing):.1%} of the {what} of {since} "
                "are all missing",
                remedy="The file seems to be cut short, or to lack a part. Export it again.",
                acceptable=True,
            )
    return None


def _unlikely_run(missing: Mask) -> range | None:
    """A run of missing rows that is too long for chance.

    Chance is judged by the neighbouring rows too, since the newest customers, at a file's end, may
    leave most often.
    """
    starts, stops = np.flatnonzero(np.diff(missing, prepend=False, append=False)).reshape(-1, 2).T
    long = stops - starts >= max(_MIN_RUN, _MIN_RUN_SHARE * len(missing))
    chosen = long | (stops == len(missing))
    for run in map(range, starts[chosen], stops[chosen]):
        reach = max(len(run), _NEIGHBOURS)
        sides = missing[max(run.start - reach, 0) : run.start], missing[run.stop :][:reach]
        others = np.delete(missing, run)
        rates = [(each.sum() + 1) / (len(each) + 2) for each in (*sides, others) if len(each)]
        if len(run) * math.log(max(rates, default=1)) < _LOG_P_VALUE:
            return run
    return None


def too_many_missing(missing: Proportion, usual: float, since: Month) -> Finding | None:
    if not far_beyond(missing, usual, margin=0.05):
        return None
    return Finding(
        check="customers_missing",
        expected=f"about {usual:.0%} of the customers still there in {since} to be missing",
        found=f"{missing.share:.0%}",
        remedy="Check that the export is complete, and filters customers as before.",
        acceptable=True,
    )


def returned(first: Extract, second: Extract, third: Extract) -> Proportion | None:
    """Of the customers who went missing from the second extract, those who are in the third."""
    bucket = sample(10 * SAMPLE, first.profile.rows)
    old, middle, new = (each.read([], bucket)[KEY].to_numpy() for each in (first, second, third))
    back = locate(old[locate(old, middle) < 0], new) >= 0
    return Proportion.of(back, "are back")


def usual_rate(history: Sequence[float | None], otherwise: float) -> float:
    """The median of the last twelve rates that are known."""
    return statistics.median([each for each in history if each is not None][-12:] or [otherwise])


def far_beyond(found: Proportion, usual: float, margin: float) -> bool:
    """Over three times the usual odds, over `margin` above the usual share, and beyond chance."""
    far = found.share > max(scale_odds(usual, 3), usual + margin)
    return far and found.differs_from(max(usual, 0.01))
