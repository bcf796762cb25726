"""The command that compares methods."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from churn_flows.cli.shared import Options, Shown, command, existing, loading_flows

if TYPE_CHECKING:
    from churn.compare.records import Comparison, Result

Cell = tuple[str, str]
"""Its two lines."""


@command
def compare(
    options: Options,
    file: Annotated[Path, typer.Argument(help="An extract, or a folder of its parts.")],
    models: Annotated[
        str | None, typer.Option(metavar="NAME,...", help="Only these methods. By default, all.")
    ] = None,
) -> Shown:
    """Cross-validate the published methods beside the monthly model.

    \b
    The monthly model:  lightgbm_tuned
    Classical models:   logit, knn, naive_bayes, lda, qda, decision_tree, svm
    Ensembles of trees: random_forest, gradient_boosting, adaboost, xgboost,
                        lightgbm
    From the studies:   neural_network, stack, stack_grouped
    Encodings:          encode_one_hot, encode_target, encode_woe,
                        encode_leave_one_out
    Reductions:         reduce_pca, reduce_autoencoder, reduce_lda,
                        reduce_tsne, reduce_top_features
    Searches:           search_tpe, search_genetic
    """
    path, common = existing(file) or "", options.for_flow()
    names = [name for name in (models or "").split(",") if name.strip()]
    with loading_flows(options):
        from churn_flows import compare as comparing
    comparison = comparing.compare(path, names or None, **common)
    width = shutil.get_terminal_size().columns if options.stdout.isatty() else sys.maxsize
    return comparison, _text(comparison, width)


def _text(comparison: "Comparison", width: int) -> str:
    from churn.compare import words

    cuts = [f"{m.name} {m.threshold:.2f}" for m in comparison.models if m.threshold != 0.5]
    samples = [f"{each.name} {each.sample:,}" for each in comparison.models if each.sample]
    lines = [
        "",
        "\n\n".join(_blocks([_cells(model) for model in comparison.models], width)),
        "",
        "± is a 95% interval. Beside profit and log loss: whether a method is the best, worse than "
        "it, or behind by no more than noise.",
        words.basis(comparison),
        *([f"Rows learnt from, where a sample: {', '.join(samples)}."] if samples else []),
        *([f"Thresholds, where not 0.5: {', '.join(cuts)}."] if cuts else []),
        *([f"Columns left out: {', '.join(comparison.excluded)}."] if comparison.excluded else []),
        *words.cautions(comparison),
        "",
        *([f"{words.headline(comparison)}."] if comparison.against_monthly else []),
        *words.findings(comparison),
        "",
        f"Report  {comparison.report}",
    ]
    return "\n".join(lines)


def _blocks(models: list[dict[str, Cell]], width: int) -> Iterator[str]:
    """The table, continued below itself where it is wider than the terminal."""
    from churn_flows.cli.texts import table

    def drawn(titles: list[str]) -> str:
        rows = [[cells[each][line] for each in titles] for cells in models for line in (0, 1)]
        return table(titles, rows)

    name, *rest = models[0]
    shown = [name]
    for title in rest:
        if len(shown) > 1 and max(map(len, drawn([*shown, title]).splitlines())) > width:
            yield drawn(shown)
            shown = [name]
        shown.append(title)
    yield drawn(shown)


def _cells(model: "Result") -> dict[str, Cell]:
    from churn.compare import words
    from churn.formats import number

    gaps = {"profit": model.profit_gap, "log_loss": model.log_loss_gap}
    cells = {"Method": (model.name, "")}
    for key, (title, digits) in words.METRICS.items():
        found = model.intervals[key]
        reach = max(found.high - found.estimate, found.estimate - found.low)
        lines = number(found.estimate, digits), f"±{number(reach, digits)}"
        if key in gaps:
            lines = f"{lines[0]} {words.gap_label(model.name, gaps[key]):<5}", f"{lines[1]}      "
        cells[title] = lines
    return cells | {"CPU s": (number(model.seconds, 1), "")}
