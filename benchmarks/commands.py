"""Each command as a user calls it: beside its floor, and on small, long and wide inputs."""

import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import churn_tasks  # noqa: F401  The peers run with telemetry off too.
from benchmarks.harness import CHURN, PUBLIC_DATA, Run, against, churn, table, timed
from churn.simulation.company import Company, write_months

_FRAMEWORKS = "prefect, mlflow, great_expectations"
_QUICK = ("--set", "training.effort=quick")
_API = """
import json, sys, time, churn, pandas

def seconds(call):
    started = time.perf_counter()
    return call(), time.perf_counter() - started

from churn import ChurnClassifier, Workspace, score
frame, read = seconds(lambda: pandas.read_csv(sys.argv[1]))
X, y = frame.drop(columns=["customer_id", "name", "phone", "churned"]), frame["churned"]
model, fit = seconds(lambda: ChurnClassifier(effort="quick").fit(X, y))
print(json.dumps({
    "`pandas.read_csv`, for scale": read,
    "`churn.score`": seconds(lambda: score(frame, settings={"training.effort": "quick"}))[1],
    "`ChurnClassifier.fit`": fit,
    "`.predict_proba`": seconds(lambda: model.predict_proba(X))[1],
    "`.explain`": seconds(lambda: model.explain(X))[1],
    "`Workspace.scores`": seconds(Workspace(sys.argv[2]).scores)[1],
}))
"""
_PREDICT = """
import sys, time, mlflow, pandas
mlflow.set_tracking_uri(sys.argv[1])
model = mlflow.pyfunc.load_model("models:/churn@champion")
rows = pandas.concat([pandas.read_csv(sys.argv[2])] * 15)
model.predict(rows[:10])
started = time.perf_counter()
model.predict(rows)
print(len(rows) / (time.perf_counter() - started))
"""


def measure(quick: bool = False) -> str:
    repeats, telco = 1 if quick else 3, PUBLIC_DATA / "ibm_telco.csv"

    def median(once: Callable[[Path], Run]) -> float:
        def in_new_folder() -> float:
            with tempfile.TemporaryDirectory() as folder:
                return once(Path(folder)).seconds

        return statistics.median(in_new_folder() for _ in range(repeats))

    with tempfile.TemporaryDirectory() as name:
        used = Path(name)
        summary = churn(used, "run", telco, *_QUICK).json  # Also fills numba's cache.
        empty = [sys.executable, "-m", "benchmarks.peers.empty_month"]
        floor = median(lambda new: timed(*empty, new, env={"PREFECT_HOME": str(new)}))
        warm = median(lambda new: timed(*empty, new, env={"PREFECT_HOME": str(used / "prefect")}))
        imports = median(lambda _: timed(sys.executable, "-c", "import pandas, lightgbm"))
        libraries = median(lambda _: timed(sys.executable, "-c", f"import {_FRAMEWORKS}"))
        run = median(lambda new: churn(new, "run", telco, *_QUICK))
        workbook = [PUBLIC_DATA / "ibm_telco_extended.xlsx", "--label", "Churn Label", *_QUICK]
        asks = ["7590-VHVEG", "--what-if", "Contract=Two year"]
        rows = [
            ("`run` on ibm_telco.csv", run, "empty month", floor, 1),
            ("the same", run, "empty month, on a Prefect database already set up", warm, None),
            (
                "`run` on a workbook",
                median(lambda new: churn(new, "run", *workbook)),
                "empty month",
                floor,
                None,
            ),
            ("`plan`", median(lambda _: churn(used, "plan")), "frameworks", libraries, 1),
            ("`--help`", median(lambda _: timed(CHURN, "--help")), "import", imports, 0.5),
            ("`status`", median(lambda _: churn(used, "status")), "import", imports, 1),
            (
                "`explain --what-if`",
                median(lambda _: churn(used, "explain", *asks)),
                "import",
                imports,
                3,
            ),
            ("`init`", median(lambda new: churn(new, "init", telco)), "import", imports, None),
        ]
        rate = timed(sys.executable, "-c", _PREDICT, summary["mlflow"]["tracking_uri"], telco).json
    cells = (
        [
            what,
            f"{ours:.2f}",
            peer,
            f"{theirs:.2f}",
            f"{ours / theirs:.2f}",
            against(f"≤ {most}", ours / theirs <= most) if most else "",
        ]
        for what, ours, peer, theirs, most in rows
    )
    return "\n\n".join(
        [
            "## Commands",
            f"Wall seconds, the median of {repeats}, each `run` in a new workspace and at `quick` "
            "effort. *Empty month* only imports the libraries, runs an empty flow and logs an "
            "empty model, in a new folder. *Import* is `import pandas, lightgbm`, and "
            f"*frameworks* is `import {_FRAMEWORKS}`.",
            table(["Command", "Seconds", "Beside", "Seconds", "Ratio", "Target"], cells),
            f"The registered model's `predict` scores {rate:,.0f} raw rows a second.",
            _by_shape(quick),
        ]
    )


def _by_shape(quick: bool) -> str:
    shapes = {"Small": (2_000, 16, 3), "Long": (1_000_000, 16, 3), "Wide": (2_000, 2_000, 1)}
    if quick:
        shapes = {"Small": shapes["Small"]}
    found = [_every_command(*shape) for shape in shapes.values()]
    header = [f"{name}: {rows:,} × {columns:,}" for name, (rows, columns, _) in shapes.items()]
    rows = ([name, *(f"{e[name]:.2f}" if name in e else "" for e in found)] for name in found[0])
    return (
        "Wall seconds of one call, on simulated customers × columns, at `quick` effort. Small and "
        "long have three months, and wide has one. Python's calls are timed after their imports, "
        f"on the first month.\n\n{table(['Call', *header], rows)}"
    )


def _every_command(customers: int, columns: int, months: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder, company = Path(name), Company(customers, extra_columns=columns - 16)
        files = write_months(company, months, folder / "incoming")
        with files[-1].open() as lines:
            _, customer = (next(lines).partition(",")[0].strip('"') for _ in range(2))
        calls: list[tuple[str, list[object]]] = [
            ("init", [files[0], *_QUICK]),
            ("run", []),
            ("score", []),
            ("plan", []),
            ("status", []),
            ("backfill --dry-run", []),
            ("explain", [customer]),
            *([("backtest", [])] if months > 1 else []),
            ("sent", [files[-1].stem]),
            ("forget --dry-run", [customer]),
            ("forget", [customer]),
        ]
        seconds = {f"`{call}`": churn(folder, *call.split(), *rest).seconds for call, rest in calls}
        return seconds | dict(timed(sys.executable, "-c", _API, files[0], folder).json)
