"""The customers who may be contacted, ranked by expected profit."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from churn.arrays import Floats
from churn.campaign.customers import OCCURRENCE, BucketInput, unique_keys
from churn.campaign.ranking import batches, tie_breaks
from churn.campaign.segments import spellings, sums_by_spelling
from churn.data.reading.accounts import PERSON
from churn.hashing import KEY, draw

_SAMPLE = 4096
_BEST_FIRST = "order by expected_profit desc, tie"


@dataclass(frozen=True)
class BucketStats:
    """Sums over a bucket's customers who are still there."""

    valued: int
    unvalued: int
    total_value: float
    suppressed: Counter[str]
    segments: pa.Table | None
    priced: NDArray[np.intp]
    """For each offer, those whose incentive is known."""
    incentives: Floats
    """The sum of those incentives."""


def candidates_in(part: BucketInput) -> tuple[pa.Table, BucketStats]:
    """The bucket's customers who may be listed, each already drawn as a target or a control."""
    customers, terms = part.customers(), part.terms
    active = ~customers.gone
    columns = {
        KEY: customers.keys,
        OCCURRENCE: customers.occurrence,
        "churn_probability": customers.risk,
        "expected_profit": customers.expected_profit,
        "value": customers.value,
        "control": draw(customers.people, f"control {part.scored.month}")
        < terms.settings.control_share,
        "tie": tie_breaks(unique_keys(customers.keys, customers.occurrence)),
    } | ({PERSON: customers.people} if part.scored.account else {})
    own, people = customers.prospects, customers.people
    if not terms.uniform:
        hoped = own.hoped(terms.offers, customers.risk, customers.value)
        columns |= {f"rate {number}": row for number, row in enumerate(own.save_rate)}
        columns |= {f"incentive {number}": row for number, row in enumerate(own.incentive)}
        columns["hoped"] = hoped.max(axis=0).clip(min=np.finfo(np.float32).min)
        columns[PERSON] = (
            people if part.scored.account else unique_keys(people, customers.occurrence)
        )
    segments = None
    if name := terms.segment_column:
        column = part.scored.columns(part.bucket, [name])[name].filter(active)
        segments = sums_by_spelling(spellings(column), customers.risk[active])
    suppressed = np.bincount(customers.suppression + 1, minlength=len(part.reasons) + 1)[1:]
    return pa.table(columns).filter(active & (customers.suppression < 0)), BucketStats(
        valued=int((active & customers.valued).sum()),
        unvalued=int((active & ~customers.valued).sum()),
        total_value=float(customers.value.sum(where=active)),
        suppressed=Counter(dict(zip(part.reasons, suppressed.tolist(), strict=True))),
        segments=segments,
        priced=np.isfinite(own.incentive).sum(axis=1, where=active),
        incentives=np.nansum(own.incentive, axis=1, where=active),
    )


class Candidates:
    """Every bucket's `candidates_in`, in the table `customers`. The counts are of targets only."""

    def __init__(self, database: DuckDBPyConnection, by_person: bool) -> None:
        self._database = database
        if by_person:
            database.execute(
                "create or replace table customers as from customers "
                f'qualify row_number() over (partition by "{PERSON}" {_BEST_FIRST}) = 1'
            )
        counts = "select count(*), count(*) filter (expected_profit > 0) from customers"
        self.count, self.paying = database.execute(f"{counts} where not control").fetchall()[0]

    def best(self, targets: int) -> pa.Table:
        """The best `targets` targets, with the controls who rank among them."""
        reader = batches(self._database, f"select * exclude tie from customers {_BEST_FIRST}")
        kept = []
        for batch in reader:
            rows = np.flatnonzero(pc.invert(batch["control"]))
            if len(rows) >= targets:
                kept.append(batch[: rows[targets - 1] + 1 if targets else 0])
                break
            kept.append(batch)
            targets -= len(rows)
        return pa.Table.from_batches(kept, reader.schema)

    def profitable(self) -> pa.Table:
        """The targets and controls whose expected profit is positive, best first."""
        query = f"select * exclude tie from customers where expected_profit > 0 {_BEST_FIRST}"
        return batches(self._database, query).read_all()

    def sample(self, size: int) -> tuple[pa.Table, float]:
        """About so many of the targets whose contact pays, and their share of all those."""
        share = min(size / max(self.paying, 1), 1)
        query = f"from customers where expected_profit > 0 and not control and tie < {share}"
        return batches(self._database, f"{query} order by tie").read_all(), share

    def shortlist(self, least: int, exploring: bool) -> pa.RecordBatchReader:
        """Under terms that are not uniform, all who could be listed."""

        def among_best(column: str, targets: int) -> str:
            share = max(1 - targets / max(self.count, 1), 0)
            return f"{column} >= (select quantile_disc({column}, {share}) from customers)"

        wanted = ["expected_profit > 0"]
        wanted += [among_best("expected_profit", self.paying + 2 * least + 100)] * bool(least)
        wanted += [among_best("hoped", 2 * self.paying)] * exploring
        query = (
            f"select * exclude (expected_profit, hoped) from customers where {' or '.join(wanted)}"
        )
        return batches(self._database, query)

    def profit_by_risk(self, targets: int) -> float:
        """What so many targets would earn if they were chosen by risk alone."""
        query = (
            "select expected_profit from customers where not control "
            f"order by churn_probability desc, tie limit {targets}"
        )
        return float(batches(self._database, query).read_all()[0].to_numpy().sum())

    def running_sums(self) -> Floats:
        """Rows of contacts, leavers and value at risk, down the ranking of targets.

        They are closest at the top, where campaigns end. A sample places them, which spares a sort.
        """
        targets = "from customers where not control"
        sample = f"select -expected_profit {targets} and tie * {self.count} < {_SAMPLE}"
        losses = batches(self._database, sample).read_all()[0].to_numpy()
        depths = np.linspace(0, 1, 100, endpoint=False) ** 2
        edges = np.unique(np.quantile(losses, depths, method="lower")) if self.count else losses
        sums = np.zeros((3, len(edges) + 1))
        query = f"select -expected_profit, churn_probability, value {targets}"
        for batch in batches(self._database, query):
            loss, risk, value = (column.to_numpy() for column in batch.columns)
            step = np.searchsorted(edges, loss)
            sums += [np.bincount(step, each, len(edges) + 1) for each in (None, risk, risk * value)]
        return sums.cumsum(axis=1).T
