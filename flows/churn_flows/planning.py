"""The flow `churn-plan` as a plain function. People run it often, so it imports no Prefect."""

from pydantic import SecretStr

from churn.months import MonthRange, parse_month
from churn.store.published import summary_of
from churn.summary import Summary
from churn_flows.month import plan_again
from churn_tasks.opening import locked_workspace, open_workspace


def plan(
    month: str | None = None, workspace: str | None = None, overrides: list[SecretStr] | None = None
) -> Summary:
    """Redoes an unsent month's list and report from its stored scores."""
    opened = open_workspace(workspace, overrides)
    month = summary_of(opened, month and parse_month(month)).month
    wanted = MonthRange.of(month)
    with locked_workspace(opened, "a new plan", wanted=wanted, reword_since=month) as validator:
        return plan_again(validator, month)
