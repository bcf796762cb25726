"""Taking rows out of the inputs without changing any month's state or measured results.

The digests that months rest on are computed before and after. Each old one that is recorded is
then replaced by its new one, so a month that was stale stays stale, and no other becomes so.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from churn.data.contract.changes import AcceptedExtract
from churn.errors import NoExtract, Refusal
from churn.months import Month
from churn.record import Record, digest_of
from churn.services import history
from churn.services.catalogs import reading
from churn.services.fingerprint import fingerprint
from churn.services.setup import set_up
from churn.services.status import current
from churn.services.table_intake import state_of
from churn.services.table_setup import exports_of
from churn.store import records
from churn.store.catalog import Catalog
from churn.store.digests import content_digest
from churn.store.erasures import keep_former_digest
from churn.store.intake import intake_months, intake_of
from churn.store.published import place_of, summaries
from churn.store.tables import TablesState, save_tables_state, tables_state
from churn.store.workspace import Workspace


class Baseline(Record):
    """A workspace before rows were taken out. It is stored until they are, in case of a kill."""

    digests: dict[str, str]
    months_of_tables: dict[Month, str]
    results: dict[str, Any]


def baseline_of(workspace: Workspace) -> Baseline:
    current(workspace)  # Measures all that can be measured.
    state = _tables(workspace)
    return Baseline(
        digests=_digests(workspace),
        months_of_tables=state.coverage.digests if state else {},
        results=records.results(workspace),
    )


def restore(workspace: Workspace, before: Baseline) -> None:
    """It may be killed and repeated."""
    if state := _tables(workspace):
        former = {m: before.months_of_tables.get(m, d) for m, d in state.coverage.digests.items()}
        for month, digest in state.coverage.digests.items():
            keep_former_digest(workspace, month, digest, former[month])
        if tables_state(workspace):
            coverage = state.coverage.model_copy(update={"digests": former})
            save_tables_state(workspace, state.model_copy(update={"coverage": coverage}))
    now = _digests(workspace)
    records.replace_digests(workspace, {d: now[n] for n, d in before.digests.items() if n in now})
    current(workspace)  # Measures again, which renews the causes.
    records.keep_results(workspace, before.results)


def _tables(workspace: Workspace) -> TablesState | None:
    """None too while an export is refused, as months then rest on the recorded state."""
    try:
        setup = set_up(workspace)
        if not setup.tables:
            return None
        exports, cache = exports_of(setup.workspace, None), workspace.typed_tables
        return state_of(setup.workspace, setup.tables, exports, cache)
    except (Refusal, NoExtract):
        return None


def _digests(workspace: Workspace) -> dict[str, str]:
    """Each under a name that stays the same."""
    found = {
        f"{month} {name}": content_digest(workspace, path)
        for month, summary in summaries(workspace).items()
        for name in summary.files
        if (path := place_of(workspace, month, name)).exists()
    }
    if state := _tables(workspace):
        found["carried"] = state.carried
    with _catalog(workspace) as catalog:
        if catalog:
            found |= dict(_of_inputs(catalog))
    return found


@contextmanager
def _catalog(workspace: Workspace) -> Iterator[Catalog | None]:
    with ExitStack() as stack:
        try:
            catalog = stack.enter_context(reading(workspace))
        except NoExtract:
            catalog = None
        except Refusal:
            if not (recorded := tables_state(workspace)):
                raise
            catalog = stack.enter_context(reading(workspace, recorded=recorded))
        yield catalog


def _of_inputs(catalog: Catalog) -> Iterator[tuple[str, str]]:
    workspace = catalog.workspace
    tried = intake_months(workspace)
    for month in tried:
        if accepted := history.last_good(catalog, month, intake_of(workspace, month).passed):
            yield from _of_extract(catalog, f"{month} accepted", accepted)
    good = history.accepted_extracts(history.reviews(catalog, max(tried, default="")))
    for month in sorted({*tried} & catalog.files.keys()):
        earlier = [each for each in good if each.month < month]
        yield f"{month} attempt", history.attempt_of(catalog, month, earlier)
        for number, fault in enumerate(catalog.faults(month)):
            yield f"{month} {fault.check} {number}", digest_of(fault)
    for each in good:
        yield from _of_extract(catalog, each.month, each)
        timeline = history.timeline_of(catalog, each.month, good)
        parts = fingerprint(timeline, workspace.settings)
        yield f"{each.month} fingerprint", digest_of(parts)
        yield from ((f"{each.month} {name}", digest) for name, digest in parts.items())
        cancelled = timeline.cancellations.months if timeline.cancellations else {}
        yield from ((f"{m} cancellations", digest) for m, (_, digest) in cancelled.items())


def _of_extract(catalog: Catalog, name: str, good: AcceptedExtract) -> Iterator[tuple[str, str]]:
    yield f"{name} features", history.features_digest(good.extract, catalog.schema)
    yield f"{name} labels", good.extract.profile.label_digest
    yield f"{name} content", history.content_of(good.extract, catalog.schema)
    yield f"{name} context", history.context_of(catalog, [good])
