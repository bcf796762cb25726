"""One customer's risk and its reasons, as published and after a change."""

import difflib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churn.buckets import Bucket
from churn.data.features.panel import Panel
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.schema import ID
from churn.errors import Refusal, UsageError
from churn.hashing import KEY
from churn.model.calibration import probability
from churn.months import Month
from churn.record import Record
from churn.scoring.model import Model
from churn.scoring.risks import REASONS, unlabelled
from churn.scoring.words import Others, reason_words, value_words
from churn.services.customer_history import CustomerMonth, customer_history, key_of
from churn.spelling import category_key
from churn.store.models import StoredModel
from churn.store.published import summary_of
from churn.store.scorings import Scoring, risks_folder
from churn.store.workspace import Workspace


class Breakdown(Record):
    churn_probability: float
    base: float
    contributions: dict[str, float]
    """In log-odds, largest first. With `base`, they add up to the probability's."""
    values: dict[str, str]


class Explanation(Breakdown):
    """After the changes, if there are any."""

    customer_id: str
    month: Month
    model_version: str
    what_if: dict[str, str]
    before: Breakdown | None
    reasons: tuple[str, ...]
    """As the list words them, before any change."""
    months: tuple[CustomerMonth, ...]


def explain(
    workspace: Workspace, customer: str, month: Month | None, changes: Sequence[str]
) -> Explanation:
    summary = summary_of(workspace, month)
    scoring = Scoring.load(workspace, summary.scoring)
    model = StoredModel(workspace, summary.model.build).model
    timeline = scoring.timeline(workspace)
    panel = _find(workspace, model, timeline, scoring.buckets, customer)
    risks, names = risks_folder(workspace, scoring.build), workspace.settings.columns.names
    others = Others.of(timeline, model.columns, risks, scoring.buckets)
    what_if = dict(_parse(timeline, change) for change in changes)
    changed = panel
    for column, text in what_if.items():
        value = _typed(model, timeline, column, text)
        if column in model.columns:
            position = changed.now.column_names.index(column)
            changed = replace(changed, now=changed.now.set_column(position, column, value))
    before = _breakdown(model, panel, scoring.pooled, others)
    after = _breakdown(model, changed, scoring.pooled, others) if what_if else before
    raising = [column for column, share in before.contributions.items() if share >= 1e-6]
    reasons = pa.chunked_array([raising[: len(REASONS)]], pa.string())
    same = panel.take(np.zeros(len(reasons), np.intp))
    return Explanation(
        **after.model_dump(),
        customer_id=customer,
        month=summary.month,
        model_version=summary.model.version,
        what_if=what_if,
        before=before if what_if else None,
        reasons=reason_words(same, reasons, others, names).to_pylist(),
        months=tuple(customer_history(workspace, scoring, customer)),
    )


def _find(
    workspace: Workspace, model: Model, timeline: Timeline, buckets: list[Bucket], customer: str
) -> Panel:
    if timeline.schema.id:
        key = key_of(workspace, customer)
        buckets = [Bucket(key, key)]
    for bucket in buckets:
        table = timeline.extract.read([ID], bucket)
        for key in table.filter(pc.equal(table[ID], customer))[KEY].to_pylist():
            panel = model.panel(timeline, timeline.month, Bucket(key, key), [ID])
            return panel.take(np.flatnonzero(pc.equal(panel.now[ID], customer)))
    raise UsageError(
        f"There is no customer '{customer}' in {timeline.month}. Give the id exactly as the "
        "extract has it, with any leading zeros, or another month with --month."
    )


def _parse(timeline: Timeline, change: str) -> tuple[str, str]:
    column, equals, value = change.partition("=")
    if not equals:
        raise UsageError(f"--what-if takes COLUMN=VALUE, not '{change}'.")
    return timeline.schema.column(column), value


def _typed(model: Model, timeline: Timeline, column: str, text: str) -> pa.ChunkedArray:
    """A value that the model would read as blank is an error, unless it was given as blank."""
    from churn.data.reading.frames import type_frame

    try:
        value = type_frame(pd.DataFrame({column: [text]}), timeline.schema)[column]
    except Refusal as refusal:
        raise UsageError(f"--what-if cannot read '{text}'. {refusal.findings[0]}") from None
    known = model.pipeline.categories.get(column)
    if text.strip() and known is not None and category_key(text) not in known:
        nearest = difflib.get_close_matches(text, known.values(), n=8, cutoff=0)
        raise UsageError(f"The model knows no '{text}' in '{column}'. It knows {nearest}.")
    if text.strip() and value.null_count:
        raise UsageError(f"'{column}' takes a {timeline.schema.types[column]}, not '{text}'.")
    return value


def _breakdown(model: Model, panel: Panel, pooled: bool, others: Others) -> Breakdown:
    log_odds, shares = model.explain(panel, unlabelled(panel, pooled))
    ranked = sorted(zip(model.columns, shares[0].tolist(), strict=True), key=lambda pair: -pair[1])
    return Breakdown(
        churn_probability=probability(log_odds)[0],
        base=log_odds[0] - shares.sum(),  # Takes up the shares' rounding, of about 1e-7.
        contributions=dict(ranked),
        values={column: value_words(panel, column, others)[0].as_py() for column, _ in ranked},
    )
