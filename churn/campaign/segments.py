"""The list by segment, in groups large enough to show nobody's own data."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from churn.campaign.records import SegmentPlan
from churn.evaluation.records import SMALLEST
from churn.spelling import category_key

OTHER, BLANK = "other", "(blank)"
_MOST = 12


def spellings(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(pa.string()).fill_null(BLANK)


def sums_by_spelling(segments: pa.ChunkedArray, amounts: object) -> pa.Table:
    """Columns `segment`, `amount_count` and `amount_sum`."""
    table = pa.table({"segment": segments, "amount": amounts})
    sums = [("amount", "count"), ("amount", "sum")]
    return table.group_by("segment", use_threads=False).aggregate(sums)


def group_names(customers: Counter[str]) -> dict[str, str]:
    """Each spelling's group: the commonest spelling of its category, or `OTHER`."""
    sizes: Counter[str] = Counter()
    names: dict[str, str] = {}
    for spelling in sorted(customers, key=lambda each: (-customers[each], each)):
        sizes[category_key(spelling)] += customers[spelling]
        names.setdefault(category_key(spelling), spelling)
    large = [key for key, size in sizes.items() if size >= SMALLEST and key != OTHER]
    shown = {key: names[key] for key in sorted(large, key=lambda k: (-sizes[k], k))[:_MOST]}
    return {spelling: shown.get(category_key(spelling), OTHER) for spelling in customers}


def in_order(sizes: Counter[str]) -> list[str]:
    """The groups that are large enough to show: the largest first, and `OTHER` last."""
    large = [name for name, size in sizes.items() if size >= SMALLEST]
    return sorted(large, key=lambda name: (name == OTHER, -sizes[name], name))


def segment_plans(risks: Sequence[pa.Table], profits: pa.Table) -> tuple[SegmentPlan, ...]:
    """From `sums_by_spelling` of each bucket's risks, and of the targets' expected profits."""
    everyone = pa.concat_tables(risks)
    names = group_names(Counter(_added(everyone, "amount_count", {})))
    customers, risk = (_added(everyone, sums, names) for sums in ("amount_count", "amount_sum"))
    targets, profit = (_added(profits, sums, names) for sums in ("amount_count", "amount_sum"))
    return tuple(
        SegmentPlan(
            name=name,
            customers=customers[name],
            mean_risk=round(risk[name] / customers[name], 6),
            targets=targets[name],
            expected_profit=None if 0 < targets[name] < SMALLEST else round(profit[name], 2),
        )
        for name in in_order(customers)
    )


def _added(table: pa.Table, column: str, names: dict[str, str]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for row in table.to_pylist():
        totals[names.get(row["segment"], row["segment"])] += row[column]
    return totals
