"""Keeping published summaries and reports true after `sent`, `rollback` and `plan`.

Nothing is scored or planned again. Where that is needed, the month says so, and is stale.
"""

from collections.abc import Collection, Mapping
from functools import partial

from churn.campaign.records import LedgerEntry
from churn.months import Month
from churn.report.notices import after_rollback
from churn.report.page import restated
from churn.services.status import Status
from churn.store import log
from churn.store.published import summaries
from churn.store.restating import republish
from churn.store.workspace import Workspace
from churn.summary import Outdated, Summary


def restate(workspace: Workspace, since: Month, status: Status) -> None:
    """Rewrites that month and the later ones, where needed. The caller holds the lock."""
    published = summaries(workspace)
    for month, summary in summaries_now(workspace, status).items():
        if month >= since and summary != published[month]:
            republish(workspace, summary, partial(restated, summary))


def summaries_now(workspace: Workspace, status: Status) -> dict[Month, Summary]:
    """The published summaries, with all that has been sent and rolled back since."""
    sent, found = log.sent_lists(workspace), {}
    ledger = {entry.month: entry for entry in status.ledger}
    stale = {each.month for each in status.months if each.state == "stale"}
    for month, before in summaries(workspace).items():
        summary = _with_ledger(before, ledger)
        if month in stale and _sent_months(summary) != _sent_months(before):
            summary = _outdated(summary, "ledger", True)
        if month in sent:
            summary = _with_sent_list(summary, sent[month])
        found[month] = as_logged(workspace, summary)
    return found


def as_logged(workspace: Workspace, summary: Summary) -> Summary:
    """With what building the month again does not undo: a rollback, and an experiment."""
    replaced = isinstance(log.campaigns(workspace).get(summary.month), log.Experiment)
    return _outdated(_with_rollbacks(summary, log.withdrawn(workspace)), "plan", replaced)


def _with_ledger(summary: Summary, ledger: Mapping[Month, LedgerEntry]) -> Summary:
    """An earlier month's list as it is now, with a result only if its outcomes were known then."""
    entries = []
    for then in summary.ledger:
        now = ledger.get(then.month, then)
        known = {"effect": now.effect, "offers": now.offers} if then.accuracy or then.effect else {}
        listed = {
            name: getattr(now, name)
            for name in ("targets", "promised_profit", "sent", "experiment")
        }
        entries.append(then.model_copy(update=listed | known))
    return summary.model_copy(update={"ledger": tuple(entries)})


def _sent_months(summary: Summary) -> list[Month]:
    return [entry.month for entry in summary.ledger if entry.sent]


def _with_sent_list(summary: Summary, sent: log.Sent) -> Summary:
    summary = summary.model_copy(update={"sent": True, "campaign": sent.plan})
    return _outdated(summary, "list", sent.proposal != summary.proposal)


def _with_rollbacks(summary: Summary, withdrawn: Collection[Month]) -> Summary:
    challenger = summary.challenger
    if challenger and summary.month in withdrawn:
        sentence = after_rollback(challenger.verdict.sentence)
        verdict = challenger.verdict.model_copy(update={"sentence": sentence})
        challenger = challenger.model_copy(update={"verdict": verdict})
        summary = summary.model_copy(update={"challenger": challenger})
    # A month that is built after its rollback, with no champion to fall back on, says so itself.
    told = challenger and challenger.withdrawn and challenger.build == summary.model.build
    return _outdated(summary, "model", summary.model.month in withdrawn and not told)


def _outdated(summary: Summary, part: Outdated, outdated: bool) -> Summary:
    parts = {*summary.outdated, part} if outdated else {*summary.outdated} - {part}
    return summary.model_copy(update={"outdated": tuple(sorted(parts))})
