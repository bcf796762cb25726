"""How a list and a model treat the groups of a protected attribute."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from churn.arrays import Floats
from churn.economics import Economics
from churn.evaluation.groups import Grouping, group_sizes
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.metrics import auc, rate_interval
from churn.evaluation.records import SMALLEST, Disparity, GroupAudit, GroupTest
from churn.hashing import Keys
from churn.intervals import Z95, difference_of, share_of
from churn.record import Interval

_AGES = (30, 40, 50, 60)
_CATEGORIES, _CODES, _RANGES = 100, 12, 5
"""The most groups of a category, of a number with few values, and of any other number."""


def protected_groups(values: pd.Series, people: Keys, years: bool) -> Grouping:
    """`years` says that the values are people's ages."""
    most = _CATEGORIES
    if pd.api.types.is_float_dtype(values):
        most = _CODES if values.nunique() <= _CODES else _RANGES
    grouping = Grouping.of(values, most, edges=_AGES if years else ())
    return grouping.without_small_groups(values, people)


def group_tests(
    grouping: Grouping, values: pd.Series, heldout: LabelledScores
) -> dict[str, GroupTest]:
    """Where the groups that are too small to show are few in all, the next smallest is left out."""
    codes = grouping.codes(values)
    sizes = group_sizes(codes, heldout.keys, len(grouping.names))
    shown = [code for code, size in enumerate(sizes) if size >= SMALLEST]
    if shown and 0 < len(pd.unique(heldout.keys[~np.isin(codes, shown)])) < SMALLEST:
        shown.remove(min(shown, key=sizes.__getitem__))
    return {grouping.names[c]: _test(heldout.take(np.flatnonzero(codes == c))) for c in shown}


def _test(rows: LabelledScores) -> GroupTest:
    mixed = 0 < rows.churn_rate < 1
    return GroupTest(
        predicted=float(np.average(rows.probability, weights=rows.ip_weight)),
        actual=rate_interval(rows.left, rows.ip_weight),
        auc=auc(rows.left, rows.probability, rows.ip_weight) if mixed else None,
    )


def group_audits(
    grouping: Grouping,
    values: pd.Series,
    people: Keys,
    targets: NDArray[np.intp],
    offers: NDArray[np.str_],
    tests: Mapping[str, GroupTest],
) -> dict[str, GroupAudit]:
    """`targets` are positions among the customers' `values`, and `offers` are theirs."""
    codes, audits = grouping.codes(values), {}
    customers = np.bincount(codes, minlength=len(grouping.names))
    for code, size in enumerate(group_sizes(codes, people, len(grouping.names))):
        if size >= SMALLEST:
            given, name = offers[codes[targets] == code], grouping.names[code]
            audits[name] = GroupAudit(
                customers=customers[code],
                targets=len(given),
                share_targeted=len(given) / customers[code],
                offers=dict(zip(*np.unique(given, return_counts=True), strict=True)),
                test=tests.get(name),
            )
    return audits


def disparity(groups: Mapping[str, GroupAudit]) -> Disparity | None:
    """A pair that fails the rule by more than noise is named before any that may not."""
    shares = {name: share_of(each.share_targeted, each.customers) for name, each in groups.items()}
    if len(groups) < 2 or not any(each.targets for each in groups.values()):
        return None
    # In a tie, as where several have no targets, the largest group is named.
    least = min(groups, key=lambda name: (shares[name].estimate, -groups[name].customers))
    most = max(groups, key=lambda name: shares[name].estimate)
    clear = [
        (high.estimate, -low.estimate, below, above)
        for below, low in shares.items()
        for above, high in shares.items()
        if fails_four_fifths(low.estimate, high.estimate) and difference_of(high, low).low > 0
    ]
    if clear:
        _, _, least, most = max(clear)
    ratio = shares[least].estimate / shares[most].estimate
    return Disparity(least=least, most=most, ratio=ratio, could_be_chance=not clear)


def fails_four_fifths(low: float, high: float = 1) -> bool:
    return round(low - 0.8 * high, 12) < 0


def cost_of(heldout: LabelledScores, without: Floats, economics: Economics) -> Interval:
    """How much less the risks `without` earn, each model contacting those for whom it says so."""
    ours, theirs = (
        economics.expected_profit(risks.astype(float), heldout.value) > 0
        for risks in (heldout.probability, without)
    )
    earned = economics.expected_profit(heldout.left.astype(float), heldout.value)
    gaps = heldout.ip_weight * earned * (ours.astype(int) - theirs)
    by_person = np.bincount(pd.factorize(heldout.keys)[0], gaps)
    cost, margin = float(gaps.sum()), Z95 * math.sqrt(len(by_person) * by_person.var())
    return Interval(estimate=cost, low=cost - margin, high=cost + margin)
