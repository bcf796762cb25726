"""What `churn status` shows: each month's state, the champion, and promise against result."""

from pydantic import Field

from churn.campaign.follow_up import FollowUp, Relapse
from churn.campaign.records import Accuracy, Effect, LedgerEntry
from churn.errors import NoExtract, Refusal, UsageError
from churn.months import Month, shift
from churn.record import Interval, Record
from churn.services.catalogs import reading
from churn.services.copies import erasure_warnings
from churn.services.history import checked_extracts, timeline_of
from churn.services.ledger import Ledger, ledger
from churn.services.optouts import late_opt_outs
from churn.services.promotion import champions
from churn.services.staleness import MonthState
from churn.services.states import month_states
from churn.store.catalog import Catalog, data_files
from churn.store.intake import intake_months, intake_of
from churn.store.log import withdrawn
from churn.store.published import damaged_summaries, summaries
from churn.store.tables import tables_state
from churn.store.workspace import Workspace


class MonthStatus(MonthState):
    model_version: str | None = None
    targets: int | None = None
    sent: bool | None = None
    promised_profit: float | None = None
    realised_profit: Interval | None = None
    save_rate: Interval | None = None
    accuracy: Accuracy | None = None
    effect: Effect | None = None
    offers: dict[str, Effect] = {}
    experiment: bool = False
    follow_up: FollowUp | None = None
    worth: Interval | None = None

    @property
    def full_state(self) -> str:
        return f"{self.state}, sealed" if self.sealed else self.state


class Status(Record):
    champion: str | None = None
    months: tuple[MonthStatus, ...] = ()
    pooled: Effect | None = None
    """All the measured campaigns of the current offers."""
    offers: dict[str, Effect] = {}
    """The same for each offer that was ever measured."""
    relapse: Relapse | None = None
    warnings: tuple[str, ...] = ()
    built: tuple[Month, ...] | None = None
    """What a backfill built."""
    would_build: tuple[Month, ...] | None = None
    ledger: tuple[LedgerEntry, ...] = Field((), exclude=True)
    currency: str | None = Field(None, exclude=True)


def status_of(catalog: Catalog, read_through: Month | None = None) -> Status:
    published = summaries(catalog.workspace)
    results = _ledger(catalog)
    entries = {entry.month: entry for entry in results.entries}
    months = []
    for state in month_states(catalog, read_through):
        known: dict[str, object] = {}
        if entry := entries.get(state.month):
            known = {name: value for name, value in entry if name in MonthStatus.model_fields}
            known["model_version"] = published[state.month].model.version
            if effect := entry.effect:
                profit = effect.profit if effect.priced else None
                known |= {"realised_profit": profit, "save_rate": effect.save_rate}
        months.append(MonthStatus.model_validate(dict(state) | known))
    models = champions(published.values(), withdrawn(catalog.workspace))
    unsent = [each.month for each in results.entries if each.targets and not each.sent]
    advice = (
        f"Never recorded as sent: the list of {', '.join(unsent)}. If one went out, run "
        "`churn sent MONTH`, or its offers will mislead the model."
    )
    damaged = (
        f"reports/{month}/summary.json is damaged, so its spare copy is used. `churn backfill` "
        "restores it."
        for month in damaged_summaries(catalog.workspace)
    )
    opt_outs = late_opt_outs(catalog.workspace, published)
    return Status(
        champion=models[max(models)].version if models else None,
        months=tuple(months),
        pooled=results.pooled,
        relapse=results.relapse,
        offers=results.offers,
        ledger=results.entries,
        currency=published[max(published)].currency if published else None,
        warnings=(*erasure_warnings(catalog), *damaged, *opt_outs, *[advice] * bool(unsent)),
    )


def _ledger(catalog: Catalog) -> Ledger:
    """With the outcomes in every extract that has been checked."""
    workspace = catalog.workspace
    newest = max(intake_months(workspace), default="0001-01")
    good = checked_extracts(catalog, newest)
    # Labels and cancellations may already be in for the newest extract.
    timeline = timeline_of(catalog, shift(newest, workspace.settings.outcome.horizon), good)
    return ledger(workspace, timeline, summaries(workspace), workspace.settings.campaign.offer)


def current(workspace: Workspace) -> Status:
    if workspace.identity() is None and not has_inputs(workspace):
        if not workspace.config.exists():
            raise UsageError(
                f"{workspace.folder} is no workspace. Start one with `churn run FILE`."
            )
        return Status()
    try:
        with reading(workspace) as catalog:
            return status_of(catalog)
    except Refusal as refusal:
        if not (recorded := tables_state(workspace)):
            raise
        with reading(workspace, recorded=recorded) as catalog:
            status = status_of(catalog)
        warning = f"The months are shown as of the last export that was taken in. {refusal}"
        return status.model_copy(update={"warnings": (*status.warnings, warning)})
    except NoExtract:
        refusals = {
            month: intake_of(workspace, month).refused for month in intake_months(workspace)
        }
        return Status(
            months=tuple(
                MonthStatus(month=month, state="refused", reason=refusal.reason)
                for month, refusal in refusals.items()
                if refusal
            )
        )


def has_inputs(workspace: Workspace) -> bool:
    return bool(data_files(workspace.incoming) or data_files(workspace.tables))
