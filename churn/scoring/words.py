"""A customer's values in words that a caller can use."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from churn.arrays import Floats
from churn.buckets import Bucket, sample
from churn.data.features.panel import Panel
from churn.data.outcomes.timeline import Timeline
from churn.formats import figure, number, percent
from churn.hashing import KEY
from churn.parquet import load_table
from churn.scoring.names import readable_name
from churn.scoring.risks import risks_file

_SAMPLE = 20_000
# Columns derived from raw tables:
_TAKES_HISTORY = re.compile(
    r"(usual days between|most days between|days between the last two|irregularity of"
    r"|usual gaps since the last) .+"
)
"""Those that are blank until a customer has two or three days with events."""
_SHARE = re.compile(r"share of (months with|spend on|.+ with) .+|chance of more .+ at th.+")
_NO_UNIT = re.compile(
    r"(irregularity of|surprise at the pause in|loyalty score from) .+|.+, fading over .+"
)
"""Those whose number would tell a caller nothing."""


@dataclass(frozen=True)
class Others:
    """The customers who are still there, against whom a number is high or low."""

    numbers: Mapping[str, Floats]
    """Each numeric column's values in a sample of them: sorted, and without blanks."""

    @classmethod
    def of(
        cls, timeline: Timeline, columns: Sequence[str], risks: UPath, buckets: Sequence[Bucket]
    ) -> "Others":
        """`risks` is where `score_all` stored those buckets, with who had left."""
        numeric = [name for name in columns if timeline.schema.types.get(name) == "number"]
        some = sample(_SAMPLE, timeline.extract.profile.rows)
        files = (risks_file(risks, each) for each in buckets if each.first <= some.last)
        scored = pa.concat_tables(load_table(file, [KEY, "gone"], some) for file in files)
        table = timeline.extract.read(numeric, some)
        table = table.filter(~np.isin(table[KEY], scored[KEY].filter(scored["gone"])))
        return cls({name: np.sort(table[name].drop_null().to_numpy()) for name in numeric})


def reason_words(
    panel: Panel, reasons: pa.ChunkedArray, others: Others, names: Mapping[str, str]
) -> pa.Array:
    """Such as `Contract: Month-to-month`, for the column that each row names."""
    words = columns = reasons.cast(pa.string()).combine_chunks()
    for column in filter(None, pc.unique(columns).to_pylist()):
        named, name = pc.equal(columns, column).fill_null(False), readable_name(column, names)
        rows = np.flatnonzero(named)
        if column in panel.now.column_names:
            told = _joined(f"{name}: ", value_words(panel.take(rows), column, others))
        else:
            told = pa.repeat(name, len(rows))
        words = pc.replace_with_mask(words, named, told)
    return words


def value_words(panel: Panel, column: str, others: Others) -> pa.Array:
    """Such as `Month-to-month`, or `12 (low; typically 45)`.

    Where the model reads a value that moved, `12, was 40 (low; typically 45)`.
    """
    values, usual = panel.now[column].combine_chunks(), others.numbers.get(column, np.empty(0))
    now, last = _text(values, column, usual), pa.nulls(len(panel), pa.string())
    if _NO_UNIT.fullmatch(column) and len(usual):
        return _standing(values, usual, "low", "typical", "high").fill_null(_blank_words(column))
    for table, positions in zip(panel.earlier, panel.positions, strict=True):
        if column in table.column_names:
            before = table[column].take(pa.array(positions, mask=positions < 0))
            last = pc.coalesce(last, _text(before.combine_chunks(), column, usual))
    words = now.fill_null(_blank_words(column))
    moved = pc.not_equal(pc.utf8_lower(words), pc.utf8_lower(last)).fill_null(False)
    words = pc.if_else(moved, _joined(words, ", was ", last), words)
    if not len(usual) or _is_flag(usual) or _is_trend(column, usual):
        return words
    typical = _text(pa.array([usual[len(usual) // 2]]), column, usual)[0].as_py()
    low, high = (f" ({each}; typically {typical})" for each in ("low", "high"))
    standing = _standing(values, usual, low, " (typical)", high)
    standing = pc.if_else(pc.equal(now, typical), " (typical)", standing)  # Equal once rounded.
    return _joined(words, standing.fill_null(""))


def _standing(values: pa.Array, usual: Floats, low: str, typical: str, high: str) -> pa.Array:
    """By thirds of the others, of whom those with the same value count half."""
    numbers = values.to_numpy(zero_copy_only=False)
    below = (np.searchsorted(usual, numbers) + np.searchsorted(usual, numbers, "right")) / 2
    median = usual[len(usual) // 2]
    is_low = (below < len(usual) / 3) & (numbers < median)
    is_high = (below > 2 * len(usual) / 3) & (numbers > median)
    return pa.array([low, typical, high]).take(
        pa.array(1 - is_low + is_high, mask=np.isnan(numbers))
    )


def _text(values: pa.Array, column: str, usual: Floats) -> pa.Array:
    if not pa.types.is_floating(values.type):
        return values.cast(pa.string())
    size = pc.abs(values)
    rounded = pc.if_else(pc.less(size, 1), pc.round(values, 4), pc.round(values, 2))
    distinct = pc.if_else(pc.less(size, 100), rounded, pc.round(values)).dictionary_encode()
    write = _writer(column, usual)
    texts = pa.array(map(write, distinct.dictionary.to_pylist()), pa.string())
    return texts.take(distinct.indices)


def _writer(column: str, usual: Floats) -> Callable[[float], str]:
    if _is_trend(column, usual):
        return lambda value: "falling" if value < -0.1 else "rising" if value > 0.1 else "steady"
    if _SHARE.fullmatch(column) and (usual <= 1).all():
        return lambda value: percent(value, 0)
    if _is_flag(usual) and not re.search("gender|sex", column.lower()):
        return lambda value: {0.0: "no", 1.0: "yes"}.get(value) or figure(value)
    if len(usual) and usual[0] >= 1900 and usual[-1] <= 2100:  # Years.
        return lambda value: number(value).replace(",", "")
    return figure


def _is_trend(column: str, usual: Floats) -> bool:
    return column.startswith("trend in ") and bool((abs(usual) <= 1).all())


def _is_flag(usual: Floats) -> bool:
    ends = len(usual) > 0 and (usual[0], usual[-1]) == (0, 1)
    return bool(ends and (usual == usual.round()).all())


def _blank_words(column: str) -> str:
    if _TAKES_HISTORY.fullmatch(column):
        return "too few so far to tell"
    if column.endswith(" in the coming season last year"):
        return "none, as the first came later"
    return "blank"


def _joined(*texts: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*texts, "")
