"""The newest backtest's page and figures. They hold aggregates only."""

from upath import UPath

from churn.store.workspace import Workspace


def backtest_page(workspace: Workspace) -> UPath:
    return workspace.root / "backtest" / "report.html"


def backtest_figures(workspace: Workspace) -> UPath:
    return backtest_page(workspace).with_name("backtest.json")
