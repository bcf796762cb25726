"""What a flow run leaves in Prefect's UI, in aggregates alone."""

from churn.errors import Refusal
from churn.months import Month
from churn.report.words import description, escaped
from churn.store.credentials import without_credentials
from churn.store.workspace import Workspace
from churn.summary import Summary
from churn_tasks.flow_runs import flow_name, flow_run
from churn_tasks.remedies import for_this_run
from churn_tasks.step import step


def leave_artifact(markdown: str, title: str, key: str | None = None) -> None:
    if flow_run():
        from prefect.artifacts import create_markdown_artifact

        create_markdown_artifact(for_this_run(markdown), key, title)


@step
def announce(workspace: Workspace, summary: Summary) -> None:
    report = without_credentials(str(workspace.reports(summary.month) / "report.html"))
    text = description(summary, f"The full report is in the workspace: `{report}`")
    leave_artifact(text, summary.month, f"churn-{summary.month}")


def refusal_markdown(workspace: Workspace, month: Month | None, refusal: Refusal) -> str:
    """It names the checks and their columns, and quotes no cell."""
    checks = dict.fromkeys(each.title for each in refusal.findings)
    where = "The run's log gives the cause and the remedy"
    if month and (page := workspace.validation_page(month)).exists():
        where += f", as does `{without_credentials(str(page))}`"
    paragraphs = [
        f"### {escaped(refusal.file)} is refused",
        "\n".join(f"- {escaped(check)}" for check in checks),
        f"{where}.",
    ]
    if month and all(each.acceptable for each in refusal.findings):
        command = "score" if flow_name.get() == "churn-score" else "run"
        paragraphs.append(f"If the change is real, use `churn {command} --month {month} --accept`.")
    return "\n\n".join(paragraphs)
