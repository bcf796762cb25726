"""The database of `publish.table`, for the services that delete from it."""

from churn.store.workspace import Workspace
from churn.warehouse.connection import connected
from churn.warehouse.erasing import Connect
from churn_tasks.secrets import revealed


def connector(workspace: Workspace) -> Connect | None:
    if not (url := workspace.settings.publish.url):
        return None
    return lambda: connected("publish", revealed("publish.url", url), workspace.folder)
