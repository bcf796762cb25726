"""Scores and exact SHAP values: the product beside LightGBM, lleaves and woodelf."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.environments import python_with
from benchmarks.harness import CHECKOUT, PUBLIC_DATA, against, table
from benchmarks.peers.timing import least_cpu_seconds
from churn.model.kernel.forest import Forest

_PEERS = {
    "lleaves": ("lleaves_scores", "lleaves==1.3.0", "llvmlite==0.43.0"),
    "woodelf": ("woodelf_reasons", "woodelf-explainer==0.4.8", "lightgbm>=4.7,<5"),
}
_TARGETS = {"`predict`": 15, "lleaves": 2, "`pred_contrib`": 50, "woodelf": 5}
_TREES = 300
_HEADER = (
    *("Trees", "Work", "Peer", "Peer's setup", "Peer's rate", "Product's rate"),
    *("Ratio", "Target", "Largest difference"),
)
_FIRST_CALLS = """
import sys, time, numpy
from churn.model.kernel.forest import Forest
forest = Forest([sys.stdin.read()], [1])
start = time.process_time()
for call in forest.predict, forest.contributions:
    call(list(numpy.zeros((forest.features, 1))))
print(time.process_time() - start)
"""

Matrix = NDArray[np.float64]


class Case(NamedTuple):
    name: str
    values: Matrix
    label: NDArray[np.bool_]
    leaves: int
    categories: tuple[int, ...] = ()


class Timing(NamedTuple):
    seconds: float
    result: Matrix
    setup: float | None = None

    @property
    def rate(self) -> float:
        return len(self.result) / self.seconds


def measure(quick: bool = False) -> str:
    """A Markdown section. A quick run has fewer rows, and only the trees of 8 leaves."""
    rows = 20_000 if quick else 100_000
    lines: list[list[str]] = []
    for case in _cases():
        if case.leaves == 8 or not quick:
            data = lightgbm.Dataset(case.values, case.label, categorical_feature=[*case.categories])
            settings = {"objective": "binary", "num_leaves": case.leaves, "num_threads": 1}
            model = lightgbm.train(settings | {"verbose": -1}, data, _TREES)
            lines += _compare(case, model, rows)
    return "\n".join(
        [
            "## Scoring and reasons",
            "",
            f"Rows a CPU-second on one thread, from raw values to results, for the same {_TREES} "
            f"trees and {rows:,} rows drawn from the training data (LightGBM's `predict` gets a "
            "fifth of them, and `pred_contrib` a fiftieth). Compiling and loading are left out: "
            "a peer's are shown for each model, and the product compiles once for an "
            f"installation, in {_compile_seconds(model):.1f} s. woodelf refuses categorical "
            "splits, so the other telco cases read category codes as numbers.",
            "",
            table(_HEADER, lines),
        ]
    )


def _cases() -> Iterator[Case]:
    frame = pd.read_csv(PUBLIC_DATA / "ibm_telco.csv", index_col="customerID", na_values=" ")
    label = (frame.pop("Churn") == "Yes").to_numpy()
    texts = frame.select_dtypes(exclude="number").columns
    values = frame.assign(**{name: pd.factorize(frame[name])[0] for name in texts}).to_numpy(float)
    yield Case("Telco", values, label, 8)
    yield Case("Telco", values, label, 31)
    categories = tuple(frame.columns.get_indexer(texts).tolist())
    yield Case("Telco with categories", values, label, 8, categories)

    random = np.random.default_rng(0)
    values = random.normal(size=(5000, 200))
    effects = random.normal(size=200) / np.sqrt(np.arange(1, 201))
    yield Case("200 numbers", values, values @ effects + random.logistic(size=5000) > 0, 8)


def _compare(case: Case, model: lightgbm.Booster, rows: int) -> Iterator[list[str]]:
    # Each side gets the layout that it asks for: rows for the peers, columns for the product.
    values = case.values[np.random.default_rng(0).integers(len(case.values), size=rows)]
    columns = list(np.ascontiguousarray(values.T))
    forest = Forest([model.model_to_string()], [1])
    forest.predict([column[:1] for column in columns])
    forest.contributions([column[:1] for column in columns])

    line = partial(_line, case, "Scores", _time(lambda: forest.predict(columns, threads=1)))
    predict = partial(model.predict, num_threads=1)
    yield line("`predict`", _time(lambda: predict(values[: rows // 5], raw_score=True)))
    yield line("lleaves", _peer("lleaves", model, values))

    line = partial(_line, case, "SHAP", _time(lambda: forest.contributions(columns, threads=1)))
    shap = _time(lambda: predict(values[: rows // 50], pred_contrib=True))
    yield line("`pred_contrib`", shap._replace(result=shap.result[:, :-1]))
    if not case.categories:
        yield line("woodelf", _peer("woodelf", model, values))


def _time(call: Callable[[], Any]) -> Timing:
    return Timing(*least_cpu_seconds(call))


def _peer(name: str, model: lightgbm.Booster, values: Matrix) -> Timing:
    script, *requirements = _PEERS[name]
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(Path(folder, "model.txt"))
        np.save(Path(folder, "values.npy"), values)
        subprocess.run(
            [str(python_with(name, *requirements)), "-m", f"benchmarks.peers.{script}", folder],
            cwd=CHECKOUT,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            stdout=sys.stderr,
            check=True,
        )
        with np.load(Path(folder, "result.npz")) as saved:
            return Timing(float(saved["seconds"]), saved["result"], float(saved["setup"]))


def _compile_seconds(model: lightgbm.Booster) -> float:
    with tempfile.TemporaryDirectory() as empty:
        printed = subprocess.check_output(
            [sys.executable, "-c", _FIRST_CALLS],
            input=model.model_to_string(),
            cwd=CHECKOUT,
            env=os.environ | {"NUMBA_CACHE_DIR": empty},
            text=True,
        )
    return float(printed)


def _line(case: Case, work: str, product: Timing, name: str, peer: Timing) -> list[str]:
    ratio, target = product.rate / peer.rate, _TARGETS[name]
    return [
        f"{case.name}, {case.leaves} leaves",
        work,
        name,
        "" if peer.setup is None else f"{peer.setup:.1f} s",
        *(f"{float(f'{each.rate:.3g}'):,.0f}" for each in (peer, product)),
        f"{ratio:.1f}×",
        against(f"≥ {target}×", ratio >= target),
        f"{np.abs(product.result[: len(peer.result)] - peer.result).max():.1g}",
    ]
