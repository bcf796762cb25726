"""Tells recoded categories (`M` is now `Male`) from categories that came and went."""

import numpy as np
import pyarrow as pa

from churn.arrays import Mask
from churn.data.contract.columns import Codes, categories_of, common_codes, numbers_of
from churn.data.contract.pairs import example_lines
from churn.data.contract.records import Changes
from churn.data.conversions import Conversion
from churn.errors import Finding

_MIN_RECODED = 0.3
"""The share of customers whose categories must change code."""
_FEWEST = 20
"""A category with fewer customers could point at one of them, so no note names it."""
_MOST_NAMED = 3


def compare_categories(column: str, before: pa.Table, now: pa.Table, linked: bool) -> Changes:
    """With `linked`, the tables hold the same customers row for row."""
    was, is_now = categories_of(before[column]), categories_of(now[column])
    old, new, keys = common_codes(was, is_now)
    if len(was.keys) < 2 or min((old >= 0).sum(), (new >= 0).sum()) < _FEWEST:
        return Changes()
    successors = _successors(old, new) if linked else {}
    if min(_share_unmatched(old, new), _share_unmatched(new, old)) >= _MIN_RECODED:
        affected, what = (new >= 0) & ~np.isin(new, old), "new codes in place of the old"
    elif linked and _permuted(old, new, successors):
        affected, what = (new >= 0) & (old >= 0) & (new != old), "the same codes, swapped around"
    else:
        return Changes()
    spelling = dict(zip(was.keys + is_now.keys, was.spellings + is_now.spellings, strict=True))
    moves = {keys[one]: spelling[keys[two]] for one, two in successors.items() if one != two}
    examples = [f"'{spelling[key]}' is now '{to}'" for key, to in moves.items()][:_MOST_NAMED]
    examples = examples or [f"'{spelling[keys[np.bincount(new[affected]).argmax()]]}' is new"]
    conversions = (Conversion(column=column, categories=moves),) if moves else ()
    found = f"{what} in {affected.mean():.0%} of rows: {', '.join(examples)}"
    finding = _finding(column, found, now, affected, converts=bool(moves))
    return Changes(findings=(finding,), conversions=conversions)


def compare_codes(column: str, before: pa.Table, now: pa.Table) -> Changes:
    """The same customers' values of a number that is really a code, such as 0 and 1."""
    values = np.concatenate([numbers_of(before[column]), numbers_of(now[column])])
    if len(now) < _FEWEST or len(np.unique(values)) > 10:
        return Changes()
    codes = np.where(np.isnan(values), -1, np.unique(values, return_inverse=True)[1])
    old, new = np.split(codes, 2)
    if not _permuted(old, new, _successors(old, new)):
        return Changes()
    found = f"the same codes, swapped around in {np.mean(old != new):.0%} of rows"
    return Changes(findings=(_finding(column, found, now, old != new, converts=False),))


def new_categories(column: str, before: pa.Table, now: pa.Table) -> str | None:
    """A note on the categories that the extract before did not have."""
    known, (codes, keys, spellings) = categories_of(before[column]), categories_of(now[column])
    counts = np.bincount(codes[codes >= 0], minlength=len(keys))
    new = np.flatnonzero(~np.isin(keys, known.keys))
    common = sorted((code for code in new if counts[code] >= _FEWEST), key=lambda at: -counts[at])
    if not common:
        # Among hundreds of categories, rare ones come and go in every month and every sample.
        rare = len(new) and len(keys) <= 50
        return f"'{column}' has new categories that few customers hold." if rare else None
    named = [f"'{spellings[code]}'" for code in common[:_MOST_NAMED]]
    others = f" and {len(new) - len(named):,} more" * (len(new) > len(named))
    what = "a new category" if len(new) == 1 else "new categories"
    share = counts[new].sum() / len(codes)
    return f"'{column}' has {what}, {', '.join(named)}{others}, held by {share:.1%} of customers."


def _share_unmatched(codes: Codes, others: Codes) -> float:
    """The share of rows in categories that the others lack, less what rare ones would explain."""
    filled = codes[codes >= 0]
    singletons = (np.bincount(filled) == 1).sum()
    return float((np.sum(~np.isin(filled, others)) - singletons) / len(filled))


def _successors(old: Codes, new: Codes) -> dict[int, int]:
    """Maps each old code to the one that most of its customers now have, if that predicts well."""
    both = (old >= 0) & (new >= 0)
    if both.sum() < _FEWEST:
        return {}
    size = int(new.max()) + 1
    cells, counts = np.unique(old[both] * size + new[both], return_counts=True)
    most = counts > np.bincount(old[both])[cells // size] / 2
    wrong = both.sum() - counts[most].sum()
    wrong_by_guessing = both.sum() - np.bincount(new[both]).max()
    if wrong >= wrong_by_guessing * 0.6:
        return {}
    return dict(zip((cells[most] // size).tolist(), (cells[most] % size).tolist(), strict=True))


def _permuted(old: Codes, new: Codes, successors: dict[int, int]) -> bool:
    """Whether whole categories traded codes, which customers who change plans never do."""
    moves = {one: two for one, two in successors.items() if one != two}
    traded = [one for one in moves.keys() & moves.values() if moves[one] in moves]
    rows = np.isin(old, traded) & (new >= 0)
    if rows.sum() < max(_FEWEST, 0.1 * len(old)) or len(traded) < 0.9 * len(moves):
        return False
    expected = np.arange(old.max() + 1)
    expected[list(moves)] = list(moves.values())
    return bool(np.mean(expected[old[rows]] == new[rows]) >= 0.85 and rows.sum() >= 5 * len(traded))


def _finding(column: str, found: str, now: pa.Table, affected: Mask, converts: bool) -> Finding:
    accepted = "are converted" if converts else "keep their codes, as they cannot be converted"
    return Finding(
        check="categories_recoded",
        column=column,
        expected="the same codes as in the extract before",
        found=found,
        remedy=f"Export it with the earlier codes, or add '{column}' to columns.ignore. "
        f"Once accepted, earlier months {accepted}.",
        lines=example_lines(now, affected),
        acceptable=True,
    )
