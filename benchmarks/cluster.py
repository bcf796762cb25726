"""The partitioned stages on one Dask worker and on two, and what a hundred million would need."""

import importlib
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING, NamedTuple

from benchmarks.harness import CHECKOUT, against, table

if TYPE_CHECKING:
    from distributed import Client

    from churn.services.validation import Validator
    from churn.summary import ModelChoice

_MONTHS, _ROUNDS = 3, 3
_GOAL, _SPEEDUP, _GIB = 100_000_000, 1.7, 2
_GATHERED = "Deciles, list and file of scores"
"""The one stage that is decided over all customers, in the driver."""
_CLUSTERS = (2, 8, 32)
_WARMED = (
    "churn.store.digests",
    "churn.data.reading.ingest",
    "churn_expectations.extracts",
    "churn_tasks.dask.worker",
    "churn.scoring.risks",
    "churn.campaign.scored",
    "churn.campaign.scores",
    "churn.campaign.targets",
)


class Cost(NamedTuple):
    """In seconds."""

    wall: float
    workers_cpu: float
    driver_cpu: float


@dataclass
class Run:
    costs: dict[str, Cost] = field(default_factory=dict)
    peaks_gib: list[float] = field(default_factory=list)

    def total(self, without: str = "") -> Cost:
        costs = [cost for stage, cost in self.costs.items() if stage != without]
        return Cost(*map(sum, zip(*costs, strict=True)))


def _median(runs: Sequence[Run]) -> Run:
    costs = {stage: median_low(run.costs[stage] for run in runs) for stage in runs[0].costs}
    return Run(costs, max((run.peaks_gib for run in runs), key=max))


def _speedup(one: Run, two: Run) -> float:
    return one.total(without=_GATHERED).wall / two.total(without=_GATHERED).wall


def measure(quick: bool = False) -> str:
    """A Markdown section. It is made in a process of its own, which starts servers."""
    words = [sys.executable, "-m", "benchmarks.cluster", str(500_000 if quick else 10_000_000)]
    return subprocess.run(words, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True, check=True).stdout


def _benchmark(customers: int, folder: Path) -> str:
    from churn.data.reading.pieces import BLOCK_BYTES
    from churn.services.training import choose_model, train_challenger
    from churn.simulation.company import Company, write_months
    from churn.store.workspace import Workspace
    from churn_tasks.opening import locked_workspace

    file = write_months(Company(customers), _MONTHS, folder / "incoming")[-1]
    with locked_workspace(Workspace.open(folder), "a benchmark") as validator:
        timeline = validator.month(file.stem, None, accept=False, training=True).timeline
        started = time.perf_counter()
        challenger = train_challenger(validator.catalog, timeline)
        training = time.perf_counter() - started
        choice = choose_model(validator.workspace, timeline, challenger, version="1")
        rounds = [[_on_workers(n, validator, choice) for n in (1, 2)] for _ in range(_ROUNDS)]
    one, two = map(_median, zip(*rounds, strict=True))
    ratios = ", ".join(f"{_speedup(*each):.2f}" for each in rounds)

    scale, size = _GOAL / customers, file.stat().st_size
    parsed = sum(path.stat().st_size for path in timeline.extract.folder.iterdir())
    reads = math.ceil(size * scale / BLOCK_BYTES) * timeline.extract.profile.buckets * scale
    return "\n".join(
        [
            "## A Dask cluster\n",
            f"A simulated company of {customers:,} customers, in its third month: "
            f"{size / 1e9:.2f} GB of CSV on a local disk. The workers are single-threaded, have "
            f"loaded their libraries, and share {os.cpu_count()} cores with the driver (the "
            "process that runs the flow), the scheduler and Prefect's server. One worker and two "
            f"take turns {_ROUNDS} times, and each stage's median is shown. Round by round, the "
            f"partitioned stages' ratio was {ratios}.\n",
            *_measured(one, two),
            "\n### A hundred million customers\n",
            *_projected(one, scale),
            f"\nTraining takes a sample of bounded size, and adds the {training:.0f} s "
            f"that it took here on threads. Each month takes {size * scale / 1e9:.0f} GB as CSV "
            f"and {parsed * scale / 1e9:.0f} GB parsed. One cost grows with the square of the "
            f"base and is not in the table: reading fetches about {reads:,.0f} slices, one for "
            "each block and bucket, and in an object store each takes a few requests.",
        ]
    )


def _on_workers(count: int, trained: "Validator", choice: "ModelChoice") -> Run:
    """The monthly flow's own tasks, on a month that has not been read yet."""
    from churn.files import remove
    from churn.store.catalog import Catalog
    from churn_tasks.dask.connection import connected
    from churn_tasks.dask.mapping import OnDask
    from churn_tasks.month import plan_month, score_month
    from churn_tasks.validating import (
        SuiteValidator,
        read_extracts,
        validate_extract,
        validate_history,
        validate_scores,
    )

    workspace, month, run = trained.workspace, choice.month, Run()
    remove(trained.catalog.extract(month).folder)
    os.environ["OMP_NUM_THREADS"] = str(count)  # `local` starts a worker for each core.
    with connected("local") as client:
        for module in _WARMED:
            client.run(_load, module)
        pmap = OnDask(client)
        pmap(abs, range(2 * count))  # A worker's first task loads Prefect's engine.
        catalog = Catalog(workspace, trained.catalog.schema, pmap)
        validator = SuiteValidator(trained.setup, catalog)
        validate_history(validator, month)
        trained.catalog.file(month).touch()  # So that its digest is taken again.
        with _costing(run, "Read", client):
            read_extracts(validator, month, None)
        with _costing(run, "Validate", client):
            valid = validate_extract(validator, month, None, False, True)
        with _costing(run, "History, scores and reasons", client):
            scoring = score_month(catalog, valid, choice)
        with _costing(run, _GATHERED, client):
            planned = plan_month(catalog, valid.timeline, scoring, workspace.settings.campaign)
        with _costing(run, "Validate the scores", client):
            validate_scores(catalog, valid.timeline, planned)
        run.peaks_gib = list(client.run(_peak_gib).values())
    remove(workspace.build(scoring.build))
    remove(workspace.drafts)
    return run


def _load(module: str) -> None:
    importlib.import_module(module)


def _peak_gib() -> float:
    """From Linux's own record, as `getrusage` counts the parent's memory in a child's."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 2**20


@contextmanager
def _costing(run: Run, stage: str, client: "Client") -> Iterator[None]:
    def clocks() -> Cost:
        workers = sum(client.run(time.process_time).values())
        return Cost(time.perf_counter(), workers, time.process_time())

    before = clocks()
    yield
    run.costs[stage] = Cost(*(now - then for now, then in zip(clocks(), before, strict=True)))


def _measured(one: Run, two: Run) -> Iterator[str]:
    rows = [(stage, cost, two.costs[stage]) for stage, cost in one.costs.items()]
    partitioned = one.total(without=_GATHERED), two.total(without=_GATHERED)
    rows += [("**The partitioned stages**", *partitioned), ("**All**", one.total(), two.total())]
    header = "Stage", "One worker, s", "Two workers, s", "Ratio"
    yield table(
        (*header, "One's CPU, s", "Two's CPU, s", "Driver's CPU, s"), [_row(*each) for each in rows]
    )
    ratio, peak = _speedup(one, two), max(*one.peaks_gib, *two.peaks_gib)
    peaks = " and ".join(f"{each:.2f}" for each in two.peaks_gib)
    yield (
        f'\nThe partitioned stages are all but "{_GATHERED}", which is decided over all customers. '
        "The driver's CPU seconds are of the run with one worker.\n"
    )
    speed = f"{ratio:.2f}", against(f"≥ {_SPEEDUP}", ratio >= _SPEEDUP)
    memory = f"{one.peaks_gib[0]:.2f} alone; {peaks} together", against(f"≤ {_GIB}", peak <= _GIB)
    yield table(
        ("", "Measured", "Target"),
        [
            ("The partitioned stages, two workers against one", *speed),
            ("Peak memory of each worker, GiB", *memory),
        ],
    )


def _row(stage: str, alone: Cost, both: Cost) -> list[str]:
    walls = f"{alone.wall:.1f}", f"{both.wall:.1f}", f"{alone.wall / both.wall:.2f}"
    cpu = alone.workers_cpu, both.workers_cpu, alone.driver_cpu
    return [stage, *walls, *(f"{seconds:.1f}" for seconds in cpu)]


def _projected(one: Run, scale: float) -> Iterator[str]:
    yield (
        f"Worked out, not run: each stage's CPU seconds above, times {scale:,.0f}, with the "
        "workers' part divided among them and the driver's part not. Time on the network is left "
        "out, and the driver's fixed costs are multiplied with the rest. A worker needs no more "
        "memory, as there are more buckets and not larger ones.\n"
    )
    rows = []
    for stage, cost in [*one.costs.items(), ("**All**", one.total())]:
        seconds = [cost.driver_cpu + cost.workers_cpu / n for n in (*_CLUSTERS, math.inf)]
        rows.append([stage, *(f"{each * scale / 60:.1f}" for each in seconds)])
    yield table(["Stage", *(f"{n} workers, min" for n in _CLUSTERS), "Driver alone, min"], rows)
    worst, total = max(one.costs, key=lambda stage: one.costs[stage].driver_cpu), one.total()
    yield (
        f"\nThe first limit is the driver: from {total.workers_cpu / total.driver_cpu:.0f} workers "
        f"on, it takes longer than they do. {one.costs[worst].driver_cpu / total.driver_cpu:.0%} "
        f'of its time is in the stage "{worst}".'
    )


if __name__ == "__main__":
    from churn_flows.cli.shared import loading_flows

    with loading_flows():
        from prefect import flow
    with tempfile.TemporaryDirectory() as scratch:
        print(flow(persist_result=False)(_benchmark)(int(sys.argv[1]), Path(scratch)))
