"""The entry point. Each command imports what it needs when it runs, so that all start quickly."""

import signal  # noqa: I001
import sys

# Importing registers the commands, in the order in which --help lists them.
from churn_flows.cli import building, backtesting, asking, forgetting  # noqa: F401
from churn_flows.cli import comparing, serving, showing  # noqa: F401
from churn_flows.cli.shared import app


def main() -> None:
    signal.signal(signal.SIGTERM, lambda how, _: sys.exit(128 + how))  # So the lock is given up.
    app()
