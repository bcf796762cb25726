"""Prefect flows, which only wire tasks."""

import churn_tasks  # noqa: F401  It turns telemetry off before Prefect is imported.
