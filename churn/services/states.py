"""Each month's state, and why."""

from churn.data.outcomes.known import training_months, training_refusal
from churn.data.outcomes.sources import source_of
from churn.data.outcomes.timeline import Timeline
from churn.errors import NothingToLearn, UsageError
from churn.months import Month
from churn.record import digest_of
from churn.services.fingerprint import CHAMPION, champion_fingerprint, fingerprint
from churn.services.history import Review, accepted_extracts, reviews, timeline_of
from churn.services.promotion import champion_for, champions
from churn.services.staleness import MonthState, missing_extracts, why_stale
from churn.store import log
from churn.store.catalog import Catalog
from churn.store.erasures import oldest_kept
from churn.store.intake import intake_months, intake_of
from churn.store.log import withdrawn
from churn.store.published import altered, summaries
from churn.store.workspace import Workspace
from churn.summary import ModelCard, Summary


def month_states(
    catalog: Catalog, read_through: Month | None = None, only: Month | None = None
) -> list[MonthState]:
    """Oldest first. Files after `read_through`, or after the last month tried, are not read."""
    workspace = catalog.workspace
    published = summaries(workspace)
    tried = {*published, *intake_months(workspace)}
    reviewed = reviews(catalog, read_through or max(tried, default=""))
    models = champions(published.values(), withdrawn(workspace))
    states = []
    for month in [only] if only else sorted({*catalog.files, *tried}):
        summary, review = published.get(month), reviewed.get(month)
        gone = missing_extracts(summary, catalog.files) if summary else []
        if review and review.refusal:
            due, why = not review.settled, review.refusal
            states.append(
                MonthState(month=month, state="refused", reason=why, due=due, sealed=bool(gone))
            )
        elif summary and gone:
            reason = _sealed(workspace, gone)
            if summary.model.month in withdrawn(workspace):
                reason += " The model that scored it has been rolled back."
            states.append(MonthState(month=month, state="published", reason=reason, sealed=True))
        elif review:
            timeline = timeline_of(catalog, month, accepted_extracts(reviewed))
            built = _built(workspace, summary, timeline, models) if summary else None
            settled = built and not built.due
            blocked = None if settled else _blocked(workspace, review, timeline, summary)
            pending = MonthState(month=month, state="pending", reason=_NEW, due=True)
            states.append(blocked or built or pending)
        elif summary:
            states.append(MonthState(month=month, state="published"))
        elif month in catalog.files:
            states.append(MonthState(month=month, state="pending", reason=_NEW, due=True))
        elif refused := intake_of(workspace, month).refused:
            states.append(MonthState(month=month, state="refused", reason=refused.reason))
    return states


_NEW = "It has not been built."


def _sealed(workspace: Workspace, gone: list[Month]) -> str:
    if min(gone) < (first := oldest_kept(workspace)):
        return f"It is sealed, as retention.months has pruned the rows from before {first}."
    if source_of(workspace.settings.outcome).derived:
        return f"It is sealed, as tables/ no longer covers {', '.join(gone)}."
    return f"It is sealed, as incoming/ no longer has the extract of {', '.join(gone)}."


def require_unsealed(catalog: Catalog, month: Month) -> None:
    """For a run of one month, whose own extract may be the file that it was given."""
    summary = summaries(catalog.workspace).get(month)
    present = [*catalog.files, *([month] if catalog.given else [])]
    gone = missing_extracts(summary, present) if summary else []
    if min([month, *gone]) < oldest_kept(catalog.workspace):
        raise UsageError(f"{month} is not built. {_sealed(catalog.workspace, [*gone, month])}")
    if gone:
        raise UsageError(
            f"{month} is not built again. {_sealed(catalog.workspace, gone)} Put that back or, "
            "to build the month from the extracts that remain, delete "
            f"reports/{month}/summary.json."
        )


def _built(
    workspace: Workspace, summary: Summary, timeline: Timeline, models: dict[Month, ModelCard]
) -> MonthState:
    month = summary.month
    champion = champion_for(models, month, training=summary.challenger is not None)
    now = fingerprint(timeline, workspace.settings)
    now |= champion_fingerprint(summary, models, withdrawn(workspace))
    sent = log.sent_lists(workspace).get(month)
    reason = why_stale(summary, now, sent.proposal if sent else None, altered(workspace, summary))
    return MonthState(
        month=month,
        state="stale" if reason else "published",
        reason=reason,
        due=bool(reason),
        training=_trains(summary, timeline),
        champion_since=(champion.month if champion else "") if CHAMPION in now else None,
    )


def _blocked(
    workspace: Workspace, review: Review, timeline: Timeline, summary: Summary | None
) -> MonthState | None:
    """Why a month that needs building cannot be trained, if it cannot."""
    month, intake = timeline.month, intake_of(workspace, timeline.month)
    if not _trains(summary, timeline):
        return None
    if refusal := training_refusal(timeline, alone=False):
        reported = intake.refused and intake.refused.reason == str(refusal)
        return MonthState(month=month, state="refused", reason=str(refusal), due=not reported)
    kept = " What was published before is still there." if summary else ""
    if intake.skipped and intake.skipped.cause == digest_of(
        fingerprint(timeline, workspace.settings)
    ):
        return MonthState(month=month, state="skipped", reason=intake.skipped.reason + kept)
    try:
        training_months(timeline, workspace.settings.training)
    except NothingToLearn as nothing:
        due = not review.settled
        return MonthState(month=month, state="skipped", reason=f"{nothing}{kept}", due=due)
    return None


def _trains(before: Summary | None, timeline: Timeline) -> bool:
    """A month that was only scored is only scored again, unless the champion was its own."""
    if before is None or before.challenger:
        return True
    trainable = not source_of(timeline.outcome).flags_leavers or timeline.labelled(timeline.month)
    return before.model.month == before.month and trainable
