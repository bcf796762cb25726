"""What a flow run leaves in Prefect's UI, in aggregates alone."""

from churn.report.words import description
from churn.store.credentials import without_credentials
from churn.store.workspace import Workspace
from churn.summary import Summary
from churn_tasks.flow_runs import flow_run
from churn_tasks.step import step


def leave_artifact(markdown: str, title: str, key: str | None = None) -> None:
    if flow_run():
        from prefect.artifacts import create_markdown_artifact

        create_markdown_artifact(markdown, key, title)


@step
def announce(workspace: Workspace, summary: Summary) -> None:
    report = without_credentials(str(workspace.reports(summary.month) / "report.html"))
    text = description(summary, f"The full report is in the workspace: `{report}`")
    leave_artifact(text, summary.month, f"churn-{summary.month}")
