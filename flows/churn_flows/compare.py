"""The flow that cross-validates the published methods beside the monthly model."""

import logging
from functools import partial

from pydantic import SecretStr
from upath import UPath

from churn.compare.cases import FOLDS
from churn.compare.methods import pick
from churn.compare.records import Comparison
from churn.services.setup import set_up
from churn_flows.flow import flow
from churn_tasks.comparing import (
    cross_validate,
    judge_methods,
    read_cases,
    track_comparison,
    write_comparison,
)
from churn_tasks.opening import open_workspace
from churn_tasks.progress import progress_bar

logger = logging.getLogger("churn")


@flow("churn-compare")
def compare(
    file: str,
    models: list[str] | None = None,
    workspace: str | None = None,
    overrides: list[SecretStr] | None = None,
) -> Comparison:
    """Takes no lock: it changes nothing that a month depends on."""
    methods, source = pick(models), UPath(file)
    setup = set_up(open_workspace(workspace, overrides), [source])
    contest, economics = read_cases(setup, source)
    with progress_bar("Folds") as progress:

        def show(earlier: int, folds: int) -> None:
            progress(earlier + folds, FOLDS * len(methods))

        for before, method in enumerate(methods):
            logger.info("Cross-validating %s", method.name)
            cross_validate(contest, method, partial(show, FOLDS * before))
            show(FOLDS * before, FOLDS)  # It may have stopped early.
    logger.info("Writing the report")
    comparison = judge_methods(setup.workspace, contest, economics)
    comparison = write_comparison(setup.workspace, contest, comparison)
    return track_comparison(setup.workspace, comparison)
