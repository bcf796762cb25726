"""Telling the webhook and Prefect's UI how a run ended, in aggregates alone."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import httpx
from prefect.client.schemas.objects import FlowRun
from pydantic import SecretStr

from churn.errors import ChurnError, PartlyRefused, Refusal, UsageError
from churn.months import Month
from churn.record import Record
from churn.report.words import escaped, headline
from churn.services.status import Status
from churn.store.workspace import Workspace
from churn.summary import Skipped, Summary
from churn_tasks.artifacts import leave_artifact, refusal_markdown
from churn_tasks.flow_runs import flow_name
from churn_tasks.opening import open_workspace
from churn_tasks.remedies import for_this_run
from churn_tasks.step import explaining_outages
from churn_tasks.webhook import Webhook

logger = logging.getLogger("churn")


class Notification(Record):
    status: Literal["published", "skipped", "failed"]
    text: str
    """The field that chat services show."""
    month: Month | None = None
    built: tuple[Month, ...] | None = None
    customers: int | None = None
    targets: int | None = None
    expected_profit: float | None = None
    model_version: str | None = None
    warnings: int | None = None


def notify(workspace: Workspace, result: Summary | Skipped | Status) -> None:
    webhook = Webhook.of(workspace.settings)
    if isinstance(result, Summary):
        _post(webhook, _published(result))  # Its artifact is the month's whole description.
    elif isinstance(result, Skipped):
        text = f"{result.month} is skipped. {result.reason}"
        _tell(webhook, Notification(status="skipped", month=result.month, text=text))
    else:
        status: Literal["published", "skipped"] = "published" if result.built else "skipped"
        _tell(webhook, Notification(status=status, built=result.built, text=_built(result)))


@contextmanager
def notifying_failure(workspace: Workspace, month: Month | None = None) -> Iterator[None]:
    try:
        with explaining_outages():
            yield
    except Exception as error:
        details = [refusal_markdown(workspace, *each) for each in _refusals(error, month)]
        _tell(Webhook.of(workspace.settings), _failed(error, month), *details)
        raise


def open_or_notify(folder: str | None, overrides: Sequence[SecretStr] | None) -> Workspace:
    """Opens a flow's workspace. A wrong setting, which keeps it shut, is posted all the same."""
    try:
        with explaining_outages():
            return open_workspace(folder, overrides)
    except Exception as error:
        given = [each.get_secret_value() for each in overrides or ()]
        with _harmless("The webhook was not notified"):
            _tell(Webhook.despite_errors(folder, given), _failed(error))
        raise


def notify_crash(flow: Any, flow_run: FlowRun, state: Any) -> None:
    """A hook that the worker calls when a run's process dies, as it does when memory runs out."""
    if flow_run.deployment_id:
        given = flow_run.parameters
        webhook = Webhook.despite_errors(given.get("workspace"), given.get("overrides") or ())
        text = f"The run '{flow_run.name}' of {flow.name} crashed. Its log is in Prefect."
        _post(webhook, Notification(status="failed", text=text))


def _published(summary: Summary) -> Notification:
    warned = f" The report has {len(summary.warnings)} warning(s)." if summary.warnings else ""
    return Notification(
        status="published",
        text=f"{summary.month} is published. {headline(summary)}.{warned}",
        month=summary.month,
        customers=summary.customers,
        targets=summary.campaign.targets,
        expected_profit=summary.campaign.expected_profit,
        model_version=summary.model.version,
        warnings=len(summary.warnings),
    )


def _failed(error: Exception, month: Month | None = None) -> Notification:
    text = f"The run{f' for {month}' if month else ''} failed. {_cause(error)}"
    result = error.result if isinstance(error, PartlyRefused) else None
    built = result.built if isinstance(result, Status) else None
    return Notification(status="failed", month=month, built=built, text=for_this_run(text))


def _built(status: Status) -> str:
    return f"The backfill built {', '.join(status.built or ()) or 'nothing'}."


def _refusals(error: Exception, month: Month | None) -> list[tuple[Month | None, Refusal]]:
    if isinstance(error, PartlyRefused):
        return sorted(error.refusals.items())
    return [(month, error)] if isinstance(error, Refusal) else []


def _cause(error: Exception) -> str:
    """Only what is sure to quote no cell of the data."""
    if isinstance(error, Refusal):
        checks = [*dict.fromkeys(each.title for each in error.findings)]
        named = ", ".join([*checks[:5], *["and more"] * (len(checks) > 5)])
        return f"Its data was refused ({named}). See the workspace's validation pages."
    if isinstance(error, PartlyRefused) and isinstance(status := error.result, Status):
        refused = {*error.refusals, *(m.month for m in status.months if m.state == "refused")}
        return f"{_built(status)} Refused: {', '.join(sorted(refused))}. The run's log says why."
    if isinstance(error, UsageError):
        return "A setting or an input needs mending. The run's log says which."
    if isinstance(error, ChurnError):
        return str(error)
    return f"It met {type(error).__name__}. The run's log has the details."


def _tell(webhook: Webhook, notice: Notification, *details: str) -> None:
    _post(webhook, notice)
    with _harmless("The run's artifact was not saved"):
        leave_artifact("\n\n".join([escaped(notice.text), *details]), notice.status)


def _post(webhook: Webhook, notice: Notification) -> None:
    fields = notice.model_dump(exclude_none=True)
    if name := flow_name.get():
        fields["flow"] = name
    with _harmless("The webhook was not notified"):
        webhook.post(fields)


@contextmanager
def _harmless(what: str) -> Iterator[None]:
    """A month stands whether or not its news gets through. httpx's messages quote the URL."""
    try:
        yield
    except httpx.HTTPStatusError as error:
        logger.warning("%s: the answer was %d.", what, error.response.status_code)
    except Exception as error:
        logger.warning(
            "%s: %s", what, error if isinstance(error, ChurnError) else type(error).__name__
        )
