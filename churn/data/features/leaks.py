"""Columns that give the outcome away.

Strength alone proves nothing, as legitimate columns can be strong. Each rule looks for a sign
of having been written after the outcome: near-perfect agreement, or groups with no exception.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from churn import buckets
from churn.arrays import Floats, Mask
from churn.data.contract.columns import Codes, categories_of, numbers_of, ranks_of
from churn.data.features.pairs import find_pair_leaks, pair_sample
from churn.data.features.panel import in_groups
from churn.data.reading.extract import Extract
from churn.data.reading.schema import LEFT, LINE, Schema
from churn.hashing import KEY, draw
from churn.spelling import NO_ANSWER, name_key

_SAMPLE = 20_000
"""The most leavers, and the most stayers, to look at."""
_FEWEST = 20
"""The rows that it takes to show a pattern."""
_FEW_VALUES = 20
_COPY_MCC = 0.85
"""The Matthews' correlation with the outcome from which a column is a copy of it."""
_FILLERS = NO_ANSWER | {"-", "--", "0", "notapplicable"}

_LEAVING = "churn|attrit|cancel|laps|exit|leav|retention|defect|abandon|evas"
_FORECAST = "score|prob|risk|pred|propens|likel"
_MEASURE = "day|week|month|year|since|recen|tenure|age$|idle|inactiv"


@dataclass(frozen=True)
class _Limits:
    """The limits from which a column counts as a leak."""

    errors: float
    """The share of leavers, and of stayers, that a noisy copy of the label may get wrong."""
    auc: float
    leavers_filled: float
    """The share of leavers who have a value, where stayers have a blank or a filler."""
    leavers_marked: float
    """The share of leavers in categories that hold no stayer."""
    stayers_filled: float


_SNAPSHOT = _Limits(0.12, 0.985, leavers_filled=0.05, leavers_marked=0.3, stayers_filled=0.6)
_RECORDED_BEFORE = _Limits(0.03, 0.997, leavers_filled=0.25, leavers_marked=0.6, stayers_filled=0.9)


@dataclass(frozen=True)
class _Sample:
    left: Mask
    weight: Floats
    """The inverse of each row's chance of being sampled."""
    half: Mask
    lines: Floats
    limits: _Limits
    label: str

    def rate(self, rows: Mask) -> float:
        return float(self.weight[rows & self.left].sum() / max(self.weight[rows].sum(), 1))

    def mcc(self, rows: Mask) -> float:
        """Matthews' correlation of being in `rows` with leaving."""
        share, base_rate = (np.average(each, weights=self.weight) for each in (rows, self.left))
        denominator = math.sqrt(max(share * (1 - share) * base_rate * (1 - base_rate), 0))
        return float(share * (self.rate(rows) - base_rate) / denominator) if denominator else 0.0

    def exclusive_to(self, rows: Mask, group: Mask, share: float) -> bool:
        """Whether `rows` cover that share of the group and, beyond chance, almost nobody else."""
        inside, outside = self.weight[rows & group].sum(), self.weight[rows & ~group].sum()
        held, others = rows[group].mean(), rows[~group].mean()
        enough = (rows & group).sum() >= _FEWEST and held * (~group).sum() >= _FEWEST
        return bool(enough and held >= share and others <= held / 50 and outside <= inside / 20)


def find_leaks(
    table: pa.Table, left: Mask, columns: Sequence[str], label: str | None, snapshot: bool
) -> dict[str, str]:
    """The columns that give the outcome away alone, each with the reason in plain words.

    Outside a snapshot the features should predate the outcome, so it takes more to drop one.
    """
    leavers, stayers = int(left.sum()), int((~left).sum())
    if min(leavers, stayers) < _FEWEST // 2:
        return {}
    keys = table[KEY].to_numpy()
    weight = np.maximum(np.where(left, leavers, stayers) / _SAMPLE, 1)
    rows = np.flatnonzero(draw(keys, "leaks") * weight < 1)
    sample = _Sample(
        left=left[rows],
        weight=weight[rows],
        half=draw(keys[rows], "leak halves") < 0.5,
        lines=numbers_of(table[LINE])[rows],
        limits=_SNAPSHOT if snapshot else _RECORDED_BEFORE,
        label=label or "",
    )
    reasons = {name: _reason(name_key(name), table[name].take(rows), sample) for name in columns}
    return {name: reason for name, reason in reasons.items() if reason}


def all_leaks(
    read: Callable[[list[str]], pa.Table],
    left: Mask,
    columns: Sequence[str],
    label: str | None,
    snapshot: bool,
    newest: int = 0,
) -> dict[str, str]:
    """Leaks of one column and of several. `read` gives `KEY` and the columns that it is asked for.

    Pairs are judged from row `newest` on, as a date and a tenure agree only within one month.
    """
    rows = newest + pair_sample(read([])[KEY].to_numpy()[newest:], left[newest:])
    leaks: dict[str, str] = {}
    others: dict[str, pa.ChunkedArray] = {}
    for some in in_groups(columns):
        table = read([LINE, *some])
        leaks |= find_leaks(table, left, some, label, snapshot)
        others |= {name: table[name].take(rows) for name in some if name not in leaks}
    return leaks | find_pair_leaks(pa.table(others), left[rows], snapshot)


def leaks_in(extract: Extract, schema: Schema, rows: int, snapshot: bool) -> dict[str, str]:
    """The leaks among an extract's features, judged by its own label on about `rows` rows."""
    bucket = buckets.sample(rows, extract.profile.rows)
    labels = extract.read([LEFT], bucket)[LEFT]
    left = labels.drop_null().to_numpy().astype(bool)

    def read(columns: list[str]) -> pa.Table:
        return extract.read(columns, bucket).filter(labels.is_valid())

    return all_leaks(read, left, schema.features, schema.label, snapshot)


def _reason(name: str, column: pa.ChunkedArray, sample: _Sample) -> str | None:
    if not (pa.types.is_floating(column.type) or pa.types.is_date(column.type)):
        codes, keys, _ = categories_of(column)
        filler = np.array([*(key in _FILLERS for key in keys), True])[codes]
        copy = _copies_label(codes + 1, sample, sample.limits.errors)
        if copy and len(keys) == 2 and codes.min() >= 0:
            return copy
        one_sided = _one_sided(codes < 0, filler, codes, sample)
        return (
            one_sided
            or copy
            or _marks_leavers(codes + 1, sample)
            or _banded_score(name, codes, sample)
        )
    values = numbers_of(column)
    blank = np.isnan(values)
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= 2 and not blank.any():
        copy = _copies_label(codes, sample, sample.limits.errors)
        return copy or _one_sided(blank, blank, codes, sample) or _banded_score(name, codes, sample)
    return (
        _one_sided(blank, blank | (values == 0), codes, sample)
        or (_copies_label(codes, sample, errors=0) if len(distinct) <= _FEW_VALUES else None)
        or _row_number(values, sample)
        or _ranks_leavers(name, values, sample)
    )


def _copies_label(codes: Codes, sample: _Sample, errors: float) -> str | None:
    """Predicts each half of the customers from the other half, so rare values cannot overfit."""
    cells, size = codes * 2 + sample.half, 2 * (int(codes.max()) + 1)
    leavers = np.bincount(cells, sample.weight * sample.left, size)[cells ^ 1]
    everyone = np.bincount(cells, sample.weight, size)[cells ^ 1]
    base_rate = np.average(sample.left, weights=sample.weight)
    for cut in (0.5, base_rate):
        guess = np.where(everyone > 0, leavers > cut * everyone, base_rate > 0.5)
        mcc = sample.mcc(guess)
        # A noisy copy is rarely wrong in either class. A real predictor also flags many stayers.
        worst = max(1 - guess[sample.left].mean(), guess[~sample.left].mean())
        if mcc >= _COPY_MCC or (worst <= errors and mcc >= 0.5):
            right = np.average(guess == sample.left, weights=sample.weight)
            what = f"the label '{sample.label}'" if sample.label else "the outcome"
            return f"It repeats {what}: alone, it tells who left in {right:.0%} of rows."
    return None


def _one_sided(blank: Mask, filler: Mask, codes: Codes, sample: _Sample) -> str | None:
    limits, left, exclusive = sample.limits, sample.left, sample.exclusive_to
    usual = codes == np.bincount(codes[~left] + 1).argmax() - 1
    if (
        exclusive(~blank, left, limits.leavers_filled)
        or exclusive(~filler, left, limits.leavers_filled)
        or exclusive(~usual, left, limits.leavers_marked)
        or sample.mcc(~filler) >= _COPY_MCC
    ):
        return "It is filled in only for customers who left, so it was written after they did."
    if exclusive(~blank, ~left, limits.stayers_filled) or exclusive(~filler, ~left, 0.9):
        return "It is filled in only for customers who stayed, so a blank gives leavers away."
    return None


def _marks_leavers(codes: Codes, sample: _Sample) -> str | None:
    leavers = np.bincount(codes, sample.weight * sample.left)
    pure = (leavers >= 0.99 * np.bincount(codes, sample.weight)) & (np.bincount(codes) >= _FEWEST)
    if sample.exclusive_to(pure[codes], sample.left, sample.limits.leavers_marked):
        return "Some of its values are held by many customers who left and by none who stayed."
    return None


def _row_number(values: Floats, sample: _Sample) -> str | None:
    """Finds a column that rises by exactly 1 with each line, in a file sorted by outcome."""
    order = np.lexsort((values, sample.lines))
    lines, steps = np.diff(sample.lines[order]), np.diff(values[order])
    if not lines.any() or np.mean(np.abs(steps[lines > 0]) == lines[lines > 0]) < 0.95:
        return None
    left = sample.left[order]
    in_runs = np.mean(left[1:] != left[:-1]) < 0.2 * 2 * left.mean() * (1 - left.mean())
    if in_runs or abs(_auc(sample.lines, sample.left) - 0.5) > 0.2:
        return "It is the row's number, in a file that is sorted by who left."
    return None


def _named_as_forecast(name: str, sample: _Sample) -> bool:
    leaving = "|".join(filter(None, [_LEAVING, re.escape(name_key(sample.label))]))
    return bool(re.search(_FORECAST, name) and re.search(leaving, name))


def _banded_score(name: str, codes: Codes, sample: _Sample) -> str | None:
    """A score that comes as high, medium and low, or as yes and no."""
    if codes.max() >= _FEW_VALUES or not _named_as_forecast(name, sample):
        return None
    rates = np.bincount(codes + 1, sample.left) / np.maximum(np.bincount(codes + 1), 1)
    return _ranks_leavers(name, np.asarray(rates[codes + 1], np.float64), sample)


def _ranks_leavers(name: str, numbers: Floats, sample: _Sample) -> str | None:
    filled = ~np.isnan(numbers)
    values, left, weight = numbers[filled], sample.left[filled], sample.weight[filled]
    if min(left.sum(), (~left).sum()) < _FEWEST:
        return None
    auc = _auc(values, left)
    strength = max(auc, 1 - auc)
    named = _named_as_forecast(name, sample) and strength >= 0.6
    shaped = not re.search(_MEASURE, name) and strength >= 0.8
    if named or (shaped and _like_a_score(values, left if auc > 0.5 else ~left, weight)):
        return f"It looks like another model's churn score (alone, its AUC is {strength:.2f})."
    if strength >= sample.limits.auc:
        return f"It tells who left almost without error (alone, its AUC is {strength:.3f})."
    return None


def _like_a_score(values: Floats, high: Mask, weight: Floats) -> bool:
    """On a scale to 1, 100 or 1,000, and either never wrong at both ends or a true probability."""
    scale = next((top for top in (1, 100, 1000) if values.max() <= top), None)
    if scale is None or values.min() < 0 or len(np.unique(values)) <= _FEW_VALUES:
        return False
    sure_high = np.mean(values[high] > np.quantile(values[~high], 0.999))
    sure_low = np.mean(values[~high] < np.quantile(values[high], 0.001))
    # A real measure has a thin tail. A score made from the outcome stops at a hard edge.
    hard_edge = np.ptp(np.quantile(values[high], [0, 0.1])) <= 0.15 * np.ptp(values[high])
    if values.max() >= 0.97 * scale and min(sure_high, sure_low) >= 0.3 and hard_edge:
        return True
    tenths = ((ranks_of(values) - 1) * 10 / len(values)).astype(np.intp)
    error = np.abs(np.bincount(tenths, weight * (values - high))).sum() / weight[high].sum()
    return bool(scale == 1 and error <= 0.1)


def _auc(values: Floats, left: Mask) -> float:
    return float((ranks_of(values)[left].mean() - (left.sum() + 1) / 2) / (~left).sum())
