"""The last guard against leaks: a snapshot's model that is all but never wrong."""

from collections.abc import Sequence

import numpy as np

from churn.buckets import sample
from churn.contract.changes import Earlier
from churn.errors import Finding, Refusal
from churn.evidence.metrics import auc
from churn.outcomes.timeline import Timeline
from churn.scoring.model import Model
from churn.training.stored import StoredModel
from churn.workspace import intake
from churn.workspace.doubts import unwaived, waive
from churn.workspace.incoming import Catalog

MOST_AUC = 0.999
_EXPECTED = f"a held-out AUC below {MOST_AUC}"
_SAMPLE = 2_000
_MOST_NAMED = 5


def require_plausible(
    stored: StoredModel,
    timeline: Timeline,
    catalog: Catalog,
    earlier: Sequence[Earlier],
    accept: bool,
) -> tuple[str, ...]:
    """Refuses the month, unless its content is accepted now or was before. Gives the warnings."""
    finding = too_accurate(stored, timeline)
    if finding is None:
        return ()
    workspace, month, file = catalog.workspace, timeline.month, timeline.extract.profile.file
    content = intake.content_of(timeline.extract, timeline.schema)
    if standing := unwaived(workspace, month, content, [finding]):
        if not accept:
            refusal = Refusal(file, standing)
            cause = intake.attempt_of(catalog, month, earlier)
            setback = intake.Setback(cause=cause, reason=str(refusal))
            intake.update_intake(workspace, month, refused=setback)
            raise refusal
        waive(workspace, month, file, content, standing)
    return (f"The model is all but never wrong, which was accepted as real: {finding.found}.",)


def refuses_only_the_model(reason: str) -> bool:
    """Whether a month was refused here. Its extract then still serves later months as history."""
    return _EXPECTED in reason


def too_accurate(stored: StoredModel, timeline: Timeline) -> Finding | None:
    if stored.training.kind != "snapshot":
        return None
    rows = stored.evidence.heldout
    found = auc(rows.left, rows.probability, rows.stands_for)
    if found < MOST_AUC:
        return None
    names = ", ".join(f"'{column}'" for column in _leaned_on(stored.model, timeline))
    return Finding(
        check="model_too_accurate",
        expected=_EXPECTED,
        found=f"an AUC of {found:.4f}, mostly from {names}",
        remedy="Customers are seldom so predictable, so a column was probably written after they "
        "left. List any such column in columns.ignore.",
        acceptable=True,
    )


def _leaned_on(model: Model, timeline: Timeline) -> list[str]:
    """The columns with the largest contributions, down to a tenth of the first's."""
    panel = model.panel(timeline, timeline.month, sample(_SAMPLE, timeline.extract.profile.rows))
    _, shares = model.explain(panel, np.zeros(len(panel), bool))
    sizes = np.abs(shares).mean(axis=0)
    largest = np.argsort(-sizes, kind="stable")[:_MOST_NAMED]
    return [model.columns[each] for each in largest if sizes[each] >= sizes.max() / 10]
