"""The flow that asks what the lists of past months would have earned."""

from pydantic import SecretStr

from churn.campaign.backtest_records import Backtest
from churn.months import MonthRange
from churn.services.backtest import replaying
from churn_flows.flow import flow
from churn_tasks.backtesting import publish_backtest, replay_month
from churn_tasks.opening import MonthText, open_workspace
from churn_tasks.step import explaining_outages


@flow("churn-backtest")
def backtest(
    start: MonthText | None = None,
    end: MonthText | None = None,
    workspace: str | None = None,
    overrides: list[SecretStr] | None = None,
) -> Backtest:
    opened = open_workspace(workspace, overrides)
    with explaining_outages(), replaying(opened, MonthRange.parse(start, end)) as replay:
        for month in replay.months:
            replay_month(replay, month)
        return publish_backtest(opened, replay.result())
