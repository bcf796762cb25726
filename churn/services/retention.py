"""`retention.months`: pruning customers' rows, and sealing their months."""

import logging
from typing import TYPE_CHECKING

from churn.files import load_if_there, remove, save
from churn.months import Month
from churn.record import Record
from churn.services.baseline import Baseline, baseline_of, restore
from churn.services.champions import champions_in
from churn.services.retention_limit import (
    first_to_keep,
    pruning_cause,
    pruning_due,
    require_long_enough,
)
from churn.services.setup import set_up
from churn.store.cleanup import remove_unused
from churn.store.erasures import new_revision, oldest_kept, save_oldest_kept, save_pruned_for
from churn.store.pruning import prune_own_files
from churn.store.published import summaries
from churn.store.workspace import Workspace

if TYPE_CHECKING:
    from churn.warehouse.erasing import Connect

logger = logging.getLogger("churn")


class _Unfinished(Record):
    first: Month
    before: Baseline


def prune(workspace: Workspace, connect: "Connect | None" = None) -> bool:
    """Gives whether anything was due. The caller holds the lock."""
    finished = finish_pruning(workspace)
    if not (pruning_due(workspace) and (first := first_to_keep(workspace))):
        return finished
    require_long_enough(set_up(workspace).workspace)
    if connect and (table := workspace.settings.publish.table):
        from churn.warehouse.erasing import delete_months

        with connect() as connection:
            delete_months(
                connection, table, [each for each in summaries(workspace) if each < first]
            )
    save(workspace.unfinished_pruning, _Unfinished(first=first, before=baseline_of(workspace)))
    return finish_pruning(workspace)


def finish_pruning(workspace: Workspace) -> bool:
    """A run does this first, in case the last one was killed. Any step may be repeated."""
    if not (work := load_if_there(workspace.unfinished_pruning, _Unfinished)):
        return False
    from churn.services.old_rows import delete_repeated_exports, prune_inputs

    first, workspace = work.first, Workspace.open(workspace.folder, workspace.overrides)
    save_oldest_kept(workspace, max(first, oldest_kept(workspace)))
    prune_inputs(setup := set_up(workspace), first)
    new_revision(workspace)
    delete_repeated_exports(setup)
    prune_own_files(workspace, first, _models_in_use(workspace, first))
    restore(workspace, work.before)
    remove_unused(workspace)
    save_pruned_for(workspace, pruning_cause(workspace, first))
    remove(workspace.unfinished_pruning)
    logger.info("Pruned customers' rows from before %s (retention.months).", first)
    return True


def _models_in_use(workspace: Workspace, first: Month) -> set[str]:
    """Those that scored a month which is kept, the champion, and the one that a rollback brings."""
    scorers = [each.model for month, each in summaries(workspace).items() if month >= first]
    champions = [model for _, model in sorted(champions_in(workspace).items())]
    return {model.build for model in (*scorers, *champions[-2:])}
