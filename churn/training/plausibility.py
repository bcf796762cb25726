"""The last guard against leaks: a snapshot's model that is almost never wrong."""

import numpy as np

from churn.buckets import sample
from churn.data.outcomes.timeline import Timeline
from churn.errors import Finding
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.metrics import auc
from churn.scoring.model import Model

MOST_AUC = 0.999
_EXPECTED = f"a held-out AUC below {MOST_AUC}"
_SAMPLE = 2_000
_MOST_NAMED = 5


def refuses_only_the_model(reason: str) -> bool:
    """Whether `too_accurate` gave this reason. If so, later months may still use the extract."""
    return _EXPECTED in reason


def too_accurate(model: Model, rows: LabelledScores, timeline: Timeline) -> Finding | None:
    found = auc(rows.left, rows.probability, rows.ip_weight)
    if found < MOST_AUC:
        return None
    names = ", ".join(f"'{column}'" for column in _strongest_columns(model, timeline))
    return Finding(
        check="model_too_accurate",
        expected=_EXPECTED,
        found=f"an AUC of {found:.4f}, mostly from {names}",
        remedy="Customers are seldom so predictable, so a column was probably written after they "
        "left. List any such column in columns.ignore.",
        acceptable=True,
    )


def _strongest_columns(model: Model, timeline: Timeline) -> list[str]:
    """The columns with the largest contributions, down to a tenth of the first's."""
    panel = model.panel(timeline, timeline.month, sample(_SAMPLE, timeline.extract.profile.rows))
    _, contributions = model.explain(panel)
    sizes = np.abs(contributions).mean(axis=0)
    largest = np.argsort(-sizes, kind="stable")[:_MOST_NAMED]
    return [model.columns[each] for each in largest if sizes[each] >= sizes.max() / 10]
