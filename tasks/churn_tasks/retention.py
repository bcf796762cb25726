"""The task that applies `retention.months`."""

from churn.services.retention import prune
from churn.store.workspace import Workspace
from churn_tasks.step import step


def prune_rows(workspace: Workspace) -> bool:
    """The last step of a run, which holds the lock. Gives whether anything was due."""
    return bool(workspace.settings.retention.months) and prune_old_rows(workspace)


@step
def prune_old_rows(workspace: Workspace) -> bool:
    from churn_tasks.published_table import connector  # SQLAlchemy is slow to import.

    # The run may have written churn.toml.
    return prune(Workspace.open(workspace.folder, workspace.overrides), connector(workspace))
