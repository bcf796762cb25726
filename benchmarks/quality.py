"""Held-out log loss and the cost of tuning: the product beside tuners and AutoML.

Run as a module, it measures some learners on some sets, and prints all that is measured so far.
"""

import argparse
import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.datasets import SETS, SEVEN, TUNED, UNSEEN, frame_of
from benchmarks.harness import against, table
from benchmarks.learners import RESULTS, Piece, file_of, run

_PEERS = {
    "autogluon": "AutoGluon",
    "catboost": "CatBoost",
    "flaml": "FLAML",
    "textbook": "Textbook tuner",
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
        _run_all(_pieces([*_LONG, *_USUAL], SETS), RESULTS)
        return _section(RESULTS)
    with tempfile.TemporaryDirectory() as folder:
        _run_all(_pieces(_USUAL, ["larose_3333"], splits=1), Path(folder), share=0.1)
        return _section(Path(folder))


def _pieces(learners: Iterable[str], names: Iterable[str], splits: int = _SPLITS) -> list[Piece]:
    """The largest sets come first, so that the processes finish together."""
    rows = {name: len(frame_of(name)) for name in names}
    return [
        Piece(learner, name, split)
        for learner in learners
        for name in sorted(rows, key=lambda name: -rows[name])
        if learner not in _LONG or name in _LONG_SETS
        for split in range(1 if learner in _LONG or rows[name] > _LARGE else splits)
    ]


def _run_all(pieces: Sequence[Piece], results: Path, jobs: int = 2, share: float = 1.0) -> None:
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(partial(run, results=results, share=share), pieces))


def _means(results: Path, learners: Iterable[str]) -> pd.DataFrame:
    """Loss and seconds by set and learner, over the splits that all the learners have run."""
    learners = list(learners)
    found = [
        {"name": name, "learner": learner} | json.loads(file.read_text())
        for name in SETS
        for split in range(_SPLITS)
        for files in [[file_of(Piece(learner, name, split), results) for learner in learners]]
        if all(file.exists() for file in files)
        for learner, file in zip(learners, files, strict=True)
    ]
    frame = pd.DataFrame(found, columns=["name", "learner", "loss", "seconds"])
    by_set = frame.groupby(["name", "learner"])
    return by_set.mean().assign(splits=by_set.size()).unstack()


def _section(results: Path) -> str:
    usual, long = _means(results, _USUAL), _means(results, _LONG)
    parts = [
        "## Quality and the cost of tuning",
        "Held-out log loss, and CPU seconds on one thread: the mean of stratified 75/25 splits. "
        "The product gets one file with the held-out rows' labels blank, and is told the label "
        "and the id. CatBoost has its defaults, FLAML 30 seconds, and AutoGluon its default "
        "preset without networks. The ratio is the product's loss over the best peer's.",
    ]
    for title, means, learners, names in (
        ("Sets that played no part in the model's design", usual, _USUAL, UNSEEN),
        ("Sets on which the model was designed", usual, _USUAL, TUNED),
        ("`thorough`, and AutoGluon with its networks and five minutes", long, _LONG, _LONG_SETS),
    ):
        if measured := [name for name in names if name in means.index]:
            parts += [f"### {title}", _losses(means.loc[measured], learners)]
    targets = table(["Figure", "Measured", "Target"], _targets(usual, long))
    credits = "; ".join(f"`{name}`: {each.credit}" for name, each in SETS.items())
    return "\n\n".join([*parts, "### Targets", targets, f"The sets' sources are {credits}."])


def _ratios(means: pd.DataFrame) -> pd.Series:
    loss = means["loss"]
    if "thorough" in loss:
        return loss["thorough"] / loss["best_quality"]
    return loss["standard"] / loss[list(_PEERS)].min(axis="columns")


def _losses(means: pd.DataFrame, learners: dict[str, str]) -> str:
    ratios = _ratios(means)
    rows = (
        [
            f"`{name}`",
            f"{own['splits'].max():.0f}",
            *(f"{own['loss', each]:.4f}, {own['seconds', each]:.1f} s" for each in learners),
            f"{ratios[name]:.3f}",
        ]
        for name, own in means.iterrows()
    )
    return table(["Set", "Splits", *learners.values(), "Ratio"], rows)


def _targets(usual: pd.DataFrame, long: pd.DataFrame) -> Iterator[list[str]]:
    """A target is shown once all its sets are measured."""

    def row(title: str, value: float, limit: float) -> list[str]:
        sign, met = ("<", value < 1) if limit == 1 else ("≤", value <= limit)
        return [title, f"{value:.3f}", against(f"{sign} {limit:g}", met)]

    def cpu(means: pd.DataFrame, own: str, peer: str) -> float:
        return float(means["seconds", own].sum() / means["seconds", peer].sum())

    if set(SEVEN) <= set(usual.index):
        yield row("Mean ratio, the first seven sets", _ratios(usual)[list(SEVEN)].mean(), 0.9)
    if set(UNSEEN) <= set(usual.index):
        yield row("Mean ratio, unseen sets", _ratios(usual)[UNSEEN].mean(), 1)
    for group in ("unseen", "tuned"):
        if set(_GROUPS[group]) <= set(usual.index):
            own = usual.loc[_GROUPS[group]]
            yield row(f"Worst ratio, {group} sets", _ratios(own).max(), 1.005)
            yield row(f"CPU ÷ AutoGluon's, {group} sets", cpu(own, "standard", "autogluon"), 1)
            textbook = cpu(own, "standard", "textbook")
            yield row(f"CPU ÷ the textbook tuner's, {group} sets", textbook, 0.25)
    if set(_LONG_SETS) <= set(long.index):
        yield row("`thorough`: mean ratio", _ratios(long).mean(), 1)
        yield row("`thorough`: CPU ÷ `best_quality`'s", cpu(long, *_LONG), 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--learners", nargs="+", default=[], choices=[*_USUAL, *_LONG])
    parser.add_argument("--sets", nargs="+", default=list(SETS), choices=[*_GROUPS, *SETS])
    parser.add_argument("--splits", type=int, default=_SPLITS, choices=range(1, _SPLITS + 1))
    parser.add_argument("--jobs", type=int, default=2, help="the processes that run at once")
    arguments = parser.parse_args()
    names = [name for each in arguments.sets for name in _GROUPS.get(each, [each])]
    _run_all(_pieces(arguments.learners, names, arguments.splits), RESULTS, arguments.jobs)
    print(_section(RESULTS))


if __name__ == "__main__":
    main()
