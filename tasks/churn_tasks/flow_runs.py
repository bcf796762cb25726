"""The run of a flow that this code is part of. Light to import."""

import sys
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prefect.client.schemas.objects import FlowRun

flow_name: ContextVar[str | None] = ContextVar("flow_name", default=None)
"""Known with a Prefect server or without."""


def flow_run() -> "FlowRun | None":
    """None where the flow runs as a plain function, for want of a Prefect server."""
    if "prefect" not in sys.modules:  # Importing it only to ask would take a second.
        return None
    from prefect.context import FlowRunContext

    context = FlowRunContext.get()
    return context.flow_run if context else None
