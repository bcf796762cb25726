"""Later files that bring erased customers back. The product's own copies of them are swept."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from upath import UPath

from churn.errors import Refusal
from churn.services.setup import set_up
from churn.store.catalog import Catalog
from churn.store.digests import was_rewritten
from churn.store.erasures import erased_in
from churn.store.lock import UNFINISHED
from churn.store.workspace import Workspace

logger = logging.getLogger("churn")


def drop_erased(workspace: Workspace, copies: Sequence[UPath]) -> None:
    """For files that were just copied or pulled into the workspace. Needs the lock."""
    if not copies or not (erased := erased_in(workspace)):
        return
    # Imported late, for the sake of `churn status`.
    from churn.services.id_columns import IdColumns
    from churn.services.subjects import Survey, returned
    from churn.services.sweeping import Sweep
    from churn.store.holdings import holdings_in

    files = [each for path in copies for each in holdings_in(workspace.root, path)]
    columns = IdColumns.of(set_up(workspace))
    subjects = returned(Survey([each for each in files if each.role != "other"], columns), erased)
    for place in Sweep(workspace, columns, subjects).through(files) if subjects else ():
        if place.obstacle:
            logger.warning("%s holds an erased customer, as %s.", place.name, place.obstacle)


def erasure_warnings(catalog: Catalog) -> list[str]:
    """About an erasure that was cut off, and extracts that users have since put in `incoming/`."""
    workspace = catalog.workspace
    if workspace.unfinished_erasure.exists():
        return [UNFINISHED]
    if not erased_in(workspace):
        return []
    paths = {path for each in catalog.files.values() for path in each}
    names = sorted(p.name for p in paths if p.parent == workspace.incoming and _holds(catalog, p))
    remedy = "They are left out of every month. `churn forget` takes them out of the files too."
    return [f"Erased customers are back in {', '.join(names)}. {remedy}"] if names else []


def _holds(catalog: Catalog, path: UPath) -> bool:
    with suppress(Refusal):
        dropped = any(each.profile.erased for each in catalog.parse(path).values())
        return dropped and not was_rewritten(catalog.workspace, path)
    return False
