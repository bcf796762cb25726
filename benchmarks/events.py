"""A hundred million events beside ten million, from the file to the report."""

import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.harness import Run, against, churn, table
from churn.simulation.tables import write_orders

_ORDERS_EACH = 50


def measure(quick: bool = False) -> str:
    small = 2_000 if quick else 200_000
    (few, one), (many, ten) = (_run(customers) for customers in (small, 10 * small))
    ratio = ten.seconds / one.seconds
    cells = [
        *(f"{run.seconds:.0f} s, {run.gib:.2f} GiB" for run in (one, ten)),
        f"{ratio:.1f} ({against('≤ 12', ratio <= 12)})",
        against("≤ 3 GiB", ten.gib <= 3),
    ]
    return "\n\n".join(
        [
            "## A hundred million events",
            f"`churn run` in a new workspace, on a Parquet log of three years of orders by "
            f"{small:,} and by {10 * small:,} customers. Memory is the peak of all processes.",
            table([f"{few:,} events", f"{many:,} events", "Time ratio", "Memory"], [cells]),
        ]
    )


def _run(customers: int) -> tuple[int, Run]:
    with tempfile.TemporaryDirectory() as name:
        log = write_orders(Path(name, "orders.parquet"), customers, _ORDERS_EACH, seed=7)
        return pq.read_metadata(log).num_rows, churn(Path(name, "workspace"), "run", log)
