"""The steps of a comparison. They write only to `comparisons/` and to its own experiment."""

import re
import tempfile
import time
from collections.abc import Callable

from mlflow.entities import Metric, Param
from upath import UPath

from churn.compare import words
from churn.compare.cases import cases_of
from churn.compare.contest import Contest
from churn.compare.formulas import FORMULAS
from churn.compare.methods import Method
from churn.compare.page import comparison_page
from churn.compare.records import Comparison
from churn.economics import Economics
from churn.errors import NothingToLearn, UsageError
from churn.files import remove, save, write_text
from churn.money import in_currency
from churn.services.catalogs import catalog_to_read
from churn.services.comparing import economics_of, outcomes_in, valuer_of
from churn.services.request import month_of_file
from churn.services.setup import Setup
from churn.store.workspace import Workspace
from churn_tasks.step import step
from churn_tasks.tracking.client import client_of, experiment_of
from churn_tasks.tracking.location import public_uri
from churn_tasks.tracking.runs import NOTE

_ABOUT = "One run for each `churn compare`, with a run inside it for each method."


@step
def read_cases(setup: Setup, file: UPath) -> tuple[Contest, Economics]:
    with tempfile.TemporaryDirectory() as folder:
        catalog = catalog_to_read(setup, UPath(folder), file, keep_parsed=False)
        timeline, warnings = outcomes_in(catalog, file, month_of_file(file, catalog.workspace))
        settings = catalog.workspace.settings
        try:
            cases = cases_of(timeline, settings, valuer=valuer_of(timeline, settings))
            return Contest(file.name, cases, warnings), economics_of(timeline, settings)
        except NothingToLearn as nothing:
            raise UsageError(" ".join([*warnings, str(nothing)])) from None


@step
def cross_validate(contest: Contest, method: Method, fold_done: Callable[[int], None]) -> None:
    contest.enter(method, fold_done)


@step
def judge_methods(workspace: Workspace, contest: Contest, economics: Economics) -> Comparison:
    contest.explain()
    comparison = contest.judge(economics)
    return comparison.model_copy(update={"currency": workspace.settings.report.currency})


@step
def write_comparison(workspace: Workspace, contest: Contest, comparison: Comparison) -> Comparison:
    folder = _folder(workspace, comparison)
    for name in FORMULAS:  # An earlier comparison's would pass for this one's.
        remove(folder / f"{name}.py")
    with in_currency(comparison.currency):
        files = contest.formulas | {"report.html": comparison_page(comparison, contest)}
    for name, text in files.items():
        write_text(folder / name, text)
    comparison = comparison.model_copy(update={"report": str(folder / "report.html")})
    save(folder / "comparison.json", comparison)
    return comparison


@step
def track_comparison(workspace: Workspace, comparison: Comparison) -> Comparison:
    client, now = client_of(workspace), int(time.time() * 1000)
    experiment = experiment_of(workspace, f"{workspace.settings.tracking.name}-compare", _ABOUT)

    def log(name: str, tags: dict[str, str], **figures: dict[str, float]) -> str:
        run_id: str = client.create_run(experiment, tags=tags, run_name=name).info.run_id
        metrics = [Metric(key, value, now, 0) for key, value in figures["metrics"].items()]
        parameters = [Param(key, str(value)) for key, value in figures["parameters"].items()]
        client.log_batch(run_id, metrics, parameters)
        client.set_terminated(run_id)
        return run_id

    said = [f"**{words.headline(comparison)}.**", words.basis(comparison)]
    note = "\n\n".join([*said, *words.findings(comparison), *words.cautions(comparison)])
    shared = {"rows": comparison.rows, "folds": comparison.folds}
    parent = log(
        comparison.file,
        {NOTE: note[:8000]},
        metrics={"churn_rate": comparison.churn_rate},
        parameters=shared | comparison.economics.model_dump(),
    )
    for model in comparison.models:
        log(
            model.name,
            {"mlflow.parentRunId": parent, NOTE: model.about},
            metrics={key: each.estimate for key, each in model.intervals.items()}
            | {"seconds": model.seconds},
            parameters=shared | ({"sample": model.sample} if model.sample else {}),
        )
    folder = _folder(workspace, comparison)
    for name in ("report.html", *(f"{each}.py" for each in FORMULAS)):
        if (folder / name).exists():
            client.log_text(parent, (folder / name).read_text("utf-8"), name)
    tracked = {"mlflow": {"tracking_uri": public_uri(workspace), "run_id": parent}}
    comparison = comparison.model_copy(update=tracked)
    save(folder / "comparison.json", comparison)
    return comparison


def _folder(workspace: Workspace, comparison: Comparison) -> UPath:
    name = re.sub(r"[^\w-]+", "_", UPath(comparison.file).stem).strip("_")
    return workspace.comparison(name or "extract")
