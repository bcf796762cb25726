"""Deleting the product's own files that no month rests on."""

import logging
from collections.abc import Mapping

from churn.data.reading.extract import INDEX
from churn.files import copy, read_if_there, remove, write_text
from churn.months import Month
from churn.record import digest_of
from churn.store.erasures import oldest_kept
from churn.store.intake import intake_months, intake_of
from churn.store.layout import BUILD, DIGEST, MONTH_RECORD, named
from churn.store.log import withdrawn
from churn.store.published import SUMMARY, damaged_summaries, parse_summary, spare_of, summaries
from churn.store.publishing import keep_edit
from churn.store.scorings import Scoring
from churn.store.workspace import Workspace
from churn.summary import Summary

logger = logging.getLogger("churn")


def remove_unused(workspace: Workspace) -> None:
    """A run does this last, while it holds the lock."""
    months = summaries(workspace)
    _keep_spares(workspace, months)
    published = months.values()
    builds = {name for each in published for name in (each.scoring, each.model.build)}
    builds |= {each.challenger.build for each in published if each.challenger}
    scorings = [Scoring.load(workspace, each.scoring) for each in published]
    first = oldest_kept(workspace)
    read = [each for scoring in scorings for each in scoring.extracts.items()]
    extracts = {parsed.folder for month, parsed in read if month >= first}
    intakes = [intake_of(workspace, m).passed for m in intake_months(workspace) if m >= first]
    extracts |= {passed.parsed.folder for passed in intakes if passed}
    for folder, pattern, needed in (("builds", BUILD, builds), ("extracts", DIGEST, extracts)):
        for path in named(workspace.state / folder, pattern):
            if path.name not in needed:
                remove(path / INDEX)  # Or a kill could leave half an extract that passes for whole.
                remove(path)
    remove(workspace.drafts)
    write_text(workspace.state / "swept", _work_done(workspace))


def cleaned_up(workspace: Workspace) -> bool:
    """Whether the last run that built or published anything got as far as `remove_unused`."""
    done = read_if_there(workspace.state / "swept") == _work_done(workspace).encode()
    return done and not damaged_summaries(workspace)


def _work_done(workspace: Workspace) -> str:
    runs = [summary.mlflow.run_id for summary in summaries(workspace).values()]
    builds = [path.name for path in named(workspace.state / "builds", BUILD)]
    return digest_of(runs, builds, sorted(withdrawn(workspace)))


def _keep_spares(workspace: Workspace, published: Mapping[Month, Summary]) -> None:
    """Restores each damaged summary from its spare copy, and gives each new one a copy."""
    for month in damaged_summaries(workspace):
        kept = keep_edit(workspace, month, SUMMARY)
        logger.warning("%s It could not be read, and is restored.", kept)
        copy(spare_of(workspace, month), workspace.reports(month) / SUMMARY)
    for path in named(workspace.state / "summaries", MONTH_RECORD):
        if path.stem not in published:
            remove(path)
    for month, summary in published.items():
        spare = parse_summary(read_if_there(spare_of(workspace, month)), month)
        if not spare or spare.mlflow.run_id != summary.mlflow.run_id:
            copy(workspace.reports(month) / SUMMARY, spare_of(workspace, month))
