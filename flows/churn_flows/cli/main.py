"""The entry point. Each command imports what it needs when it runs, so that all start quickly."""

# Importing registers the commands, in the order in which --help lists them.
from churn_flows.cli import building, backtesting, asking, comparing, serving, showing  # noqa: F401, I001
from churn_flows.cli.shared import app


def main() -> None:
    app()
