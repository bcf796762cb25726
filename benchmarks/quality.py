"""Held-out log loss and the cost of tuning: the product beside tuners and AutoML.

Run as a module, it measures some learners on some sets, and prints all that is measured so far.
"""

import argparse
import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product, starmap
from pathlib import Path

import pandas as pd

from benchmarks.datasets import SETS, SEVEN, TUNED, UNSEEN, frame_of
from benchmarks.harness import against, table
from benchmarks.learners import RESULTS, Piece, file_of, run

_PEERS = {
    "textbook": "Textbook tuner",
    "autogluon": "AutoGluon",
    "flaml": "FLAML",
    "catboost": "CatBoost",
    "logit": "Logit",
}
_USUAL = {"standard": "**`standard`**", "quick": "`quick`", **_PEERS}
_LONG = {"thorough": "**`thorough`**", "best_quality": "AutoGluon, `best_quality`"}
_LONG_SETS = UNSEEN[:4]
_GROUPS = {"seven": list(SEVEN), "tuned": TUNED, "unseen": UNSEEN}
_SPLITS = 3
_LARGE = 15_000
"""A set with more rows has one split."""


def measure(quick: bool = False) -> str:
    """A Markdown section. A quick run has one small set, and a tenth of the tuners' time."""
    if not quick:
        _run_all(_pieces([*_USUAL, *_LONG], SETS), RESULTS)
        return _section(RESULTS)
    with tempfile.TemporaryDirectory() as folder:
        _run_all(_pieces(_USUAL, ["larose_3333"], splits=1), Path(folder), share=0.1)
        return _section(Path(folder))


def _pieces(learners: Iterable[str], names: Iterable[str], splits: int = _SPLITS) -> list[Piece]:
    """One split of every set comes first, the unseen ones leading, so a stopped run is of use."""
    rows = {name: len(frame_of(name)) for name in names}
    pieces = [
        Piece(learner, name, split)
        for name in sorted(rows, key=lambda name: (name in TUNED, name not in SEVEN, -rows[name]))
        for learner in learners
        if learner not in _LONG or name in _LONG_SETS
        for split in range(1 if learner in _LONG or rows[name] > _LARGE else splits)
    ]
    return sorted(pieces, key=lambda piece: (piece.split, piece.learner in _LONG))


def _run_all(pieces: Sequence[Piece], results: Path, jobs: int = 2, share: float = 1.0) -> None:
    with ThreadPoolExecutor(jobs) as pool:
        runs = [pool.submit(run, piece, results, share) for piece in pieces]
    for each in runs:  # A failure is raised only now, so that it costs no other piece.
        each.result()


def _means(results: Path, learners: Iterable[str]) -> dict[str, pd.DataFrame]:
    """Loss, seconds and splits, each by set and learner. NaN is not measured.

    A set's means are over the splits that all its measured learners have run.
    """
    files = {
        piece: file
        for piece in starmap(Piece, product(learners, SETS, range(_SPLITS)))
        if (file := file_of(piece, results)).exists()
    }
    found = [piece._asdict() | json.loads(file.read_text()) for piece, file in files.items()]
    frame = pd.DataFrame(found, columns=[*Piece._fields, "loss", "seconds"])
    ran = frame.groupby(["name", "split"])["learner"].transform("size")
    shared = frame[ran == frame.groupby("name")["learner"].transform("nunique")]
    means = shared.groupby(["name", "learner"]).agg(
        loss=("loss", "mean"), seconds=("seconds", "mean"), splits=("split", "size")
    )
    shape = {"index": list(SETS), "columns": list(learners)}
    return {name: own.unstack().reindex(**shape).astype(float) for name, own in means.items()}


def _section(results: Path) -> str:
    usual, long = _means(results, _USUAL), _means(results, _LONG)
    parts = [
        "## Quality and the cost of tuning",
        "Held-out log loss, and CPU seconds on one thread: the mean of stratified 75/25 splits. "
        "The product gets one file with the held-out rows' labels blank, and is told the label "
        "and the id. CatBoost has its defaults, FLAML 30 seconds, and AutoGluon its default "
        "preset without networks. The ratio is the product's loss over the best measured "
        "peer's. A dash marks what is not measured, and a target needs all of its pieces.",
    ]
    for title, means, learners, names in (
        ("Sets that played no part in the model's design", usual, _USUAL, UNSEEN),
        ("Sets on which the model was designed", usual, _USUAL, TUNED),
        ("`thorough`, and AutoGluon with its networks and five minutes", long, _LONG, _LONG_SETS),
    ):
        parts += [f"### {title}", _losses(means, learners, names)]
    targets = table(["Figure", "Measured", "Target"], _targets(usual, long))
    credits = "; ".join(f"`{name}`: {each.credit}" for name, each in SETS.items())
    return "\n\n".join([*parts, "### Targets", targets, f"The sets' sources are {credits}."])


def _ratios(loss: pd.DataFrame, skipna: bool = False) -> pd.Series:
    if "thorough" in loss:
        return loss["thorough"] / loss["best_quality"]
    return loss["standard"] / loss[list(_PEERS)].min(axis="columns", skipna=skipna)


def _losses(means: dict[str, pd.DataFrame], learners: dict[str, str], names: list[str]) -> str:
    def written(form: str, *values: float) -> str:
        return "–" if pd.isna(values[0]) else form.format(*values)

    loss, seconds, ratios = means["loss"], means["seconds"], _ratios(means["loss"], skipna=True)
    rows = (
        [
            f"`{name}`",
            written("{:.0f}", means["splits"].loc[name].max()),
            *(written("{:.4f}, {:.1f} s", loss[i][name], seconds[i][name]) for i in learners),
            written("{:.3f}", ratios[name]),
        ]
        for name in names
    )
    return table(["Set", "Splits", *learners.values(), "Ratio"], rows)


def _targets(usual: dict[str, pd.DataFrame], long: dict[str, pd.DataFrame]) -> Iterator[list[str]]:
    def row(title: str, value: float, sign: str, limit: float) -> list[str]:
        if pd.isna(value):
            return [title, "–", f"{sign} {limit}: **not measured**"]
        met = value < limit if sign == "<" else value <= limit
        return [title, f"{value:.3f}", against(f"{sign} {limit}", met)]

    ratios = _ratios(usual["loss"])
    yield row("Mean ratio, unseen sets", ratios[UNSEEN].mean(skipna=False), "<", 1)
    yield row("Mean ratio, the first seven tuned", ratios[list(SEVEN)].mean(skipna=False), "≤", 0.9)
    for group in ("unseen", "tuned"):
        names = _GROUPS[group]
        yield row(f"Worst ratio, {group} sets", ratios[names].max(skipna=False), "≤", 1.005)
        total = usual["seconds"].loc[names].sum(skipna=False)
        for peer, limit in (("autogluon", 1), ("textbook", 0.25)):
            share = total["standard"] / total[peer]
            yield row(f"CPU ÷ {_PEERS[peer]}, summed over the {group} sets", share, "≤", limit)
    ratios, total = _ratios(long["loss"]), long["seconds"].loc[_LONG_SETS].sum(skipna=False)
    yield row("`thorough`: mean ratio", ratios[_LONG_SETS].mean(skipna=False), "<", 1)
    yield row("`thorough`: CPU ÷ AutoGluon", total["thorough"] / total["best_quality"], "≤", 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--learners", nargs="+", default=[], choices=["usual", *_USUAL, *_LONG])
    parser.add_argument("--sets", nargs="+", default=list(SETS), choices=[*_GROUPS, *SETS])
    parser.add_argument("--splits", type=int, default=_SPLITS, choices=range(1, _SPLITS + 1))
    parser.add_argument("--jobs", type=int, default=2, help="the processes that run at once")
    arguments = parser.parse_args()
    names = [name for each in arguments.sets for name in _GROUPS.get(each, [each])]
    learners = [one for each in arguments.learners for one in {"usual": _USUAL}.get(each, [each])]
    _run_all(_pieces(learners, names, arguments.splits), RESULTS, arguments.jobs)
    print(_section(RESULTS))


if __name__ == "__main__":
    main()
