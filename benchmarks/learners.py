"""Running each learner on each split of each set, once. The results are kept between runs."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.datasets import SETS, frame_of
from benchmarks.environments import python_with
from benchmarks.harness import CHECKOUT
from benchmarks.peers.learners import Job

RESULTS = Path(os.environ.get("CHURN_BENCHMARK_RESULTS", Path.home() / ".cache/churn-benchmarks"))
EFFORTS = ("quick", "standard", "thorough")

_AUTOGLUON = "autogluon", "autogluon.tabular[lightgbm,catboost,xgboost]==1.6.*"
_ENVIRONMENTS = {
    "flaml": ("flaml", "flaml[automl]==2.8.*"),
    "autogluon": _AUTOGLUON,
    "catboost": _AUTOGLUON,
    "best_quality": (
        "autogluon-networks",
        "autogluon.tabular[lightgbm,catboost,xgboost,fastai]==1.6.*",
    ),
}
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Piece(NamedTuple):
    learner: str
    """One of the product's efforts, or a function of `peers.learners`."""
    name: str
    """The set's."""
    split: int


def file_of(piece: Piece, results: Path) -> Path:
    """A change to the model's code outdates the product's results, and leaves the peers'."""
    learner = piece.learner
    if learner in EFFORTS:
        code = b"".join(each.read_bytes() for each in sorted(CHECKOUT.glob("churn/model/*.py")))
        learner += f"-{hashlib.sha256(code).hexdigest()[:8]}"
    return results / learner / f"{piece.name}-{piece.split}.json"


def run(piece: Piece, results: Path, share: float = 1.0) -> None:
    """Stores the piece's loss, AUC and CPU seconds. The tuners get `share` of their usual time."""
    if (kept := file_of(piece, results)).exists():
        return
    about, frame = SETS[piece.name], frame_of(piece.name)
    labels = frame[about.label]
    _, test = train_test_split(labels, test_size=0.25, stratify=labels, random_state=piece.split)
    frame.loc[test.index, about.label] = ""
    environment = _ENVIRONMENTS.get(piece.learner)
    python = python_with(*environment) if environment else Path(sys.executable)
    with tempfile.TemporaryDirectory() as folder:
        rows, job, answer = (Path(folder, name) for name in ("rows.csv", "job", "answer"))
        frame.to_csv(rows, index=False)
        asked = Job(str(rows), about.label, about.churned, list(about.ids), share)
        job.write_text(json.dumps(asked._asdict()))
        command = map(str, [python, "-m", "benchmarks.peers.learners", piece.learner, job, answer])
        subprocess.run(
            list(command), check=True, cwd=CHECKOUT, env=os.environ | _ONE_THREAD, stdout=sys.stderr
        )
        found = json.loads(answer.read_text())
    left, risks = test.sort_index() == about.churned, found["risks"]
    loss, auc = log_loss(left, risks), roc_auc_score(left, risks)
    print(*piece, f"{loss:.4f} in {found['seconds']:.1f} s", file=sys.stderr)
    kept.parent.mkdir(parents=True, exist_ok=True)
    kept.write_text(json.dumps({"loss": loss, "auc": auc, "seconds": found["seconds"]}))
