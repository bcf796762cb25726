"""A workspace's champions, and withdrawing one."""

from churn.errors import UsageError
from churn.months import Month
from churn.services.promotion import champion_for, champions
from churn.store import log
from churn.store.published import summaries
from churn.store.workspace import Workspace
from churn.summary import ModelCard


def champions_in(workspace: Workspace) -> dict[Month, ModelCard]:
    return champions(summaries(workspace).values(), log.withdrawn(workspace))


def required_champion(workspace: Workspace, month: Month) -> ModelCard:
    """For a month that is only scored."""
    if champion := champion_for(champions_in(workspace), month, training=False):
        return champion
    raise UsageError(
        f"There is no champion from {month} or earlier. Train one with `churn run FILE`."
    )


def roll_back(workspace: Workspace) -> tuple[ModelCard, ModelCard]:
    """Withdraws the champion, and gives it with the one before it. The caller holds the lock."""
    models = list(champions_in(workspace).values())
    if len(models) < 2:
        raise UsageError("There is no earlier champion to go back to.")
    log.append(workspace, log.RolledBack(month=models[-1].month, version=models[-1].version))
    return models[-1], models[-2]
