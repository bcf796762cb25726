"""One customer's risk, place on the list and contacts, month by month."""

import math
from itertools import accumulate, pairwise
from typing import Any

import pyarrow as pa

from churn.buckets import EVERYONE, Bucket
from churn.data.outcomes.timeline import same_ids
from churn.hashing import Keys, keys_of
from churn.ids import id_keys
from churn.months import Month
from churn.parquet import load_table, naming_damage, open_parquet
from churn.record import Record
from churn.services.fingerprint import months_read
from churn.store.log import sent_lists
from churn.store.published import summaries
from churn.store.scorings import Scoring
from churn.store.workspace import Workspace


class CustomerMonth(Record):
    month: Month
    churn_probability: float | None = None
    """As published. None if the month has no scores, but a record of who was contacted."""
    decile: int | None = None
    action: str
    """As in the scores, or `extra` for a contact off the list."""
    suppressed_reason: str | None = None
    offer: str | None = None
    contacted: bool | None = None
    """None until the month's list is recorded as sent."""


def key_of(workspace: Workspace, customer: str) -> int:
    return int(_keys(workspace, pa.array([customer]))[0])


def customer_history(workspace: Workspace, scoring: Scoring, customer: str) -> list[CustomerMonth]:
    """Up to the scoring's month, oldest first, for as long as the id meant the same customer."""
    published, sent = summaries(workspace), sent_lists(workspace)
    known = {*published, *sent, *scoring.linked, *months_read(scoring.fingerprint)}
    key, history = key_of(workspace, customer), []
    for month in sorted([scoring.month, *same_ids(scoring.month, known, scoring.linked)]):
        row = {}
        if month in published and workspace.scores(month).exists():
            row = _scores(workspace, month, key, bool(scoring.extract_schema.id))
        if month in sent and (path := workspace.sent(month) / sent[month].record).exists():
            listed = load_table(path, bucket=Bucket(key, key)).to_pylist()
            # The list that went out may not be the one that is published.
            action = "none" if row.get("action") in ("target", "control") else row.get("action")
            unlisted = {"action": action, "contacted": False} if row else {}
            scores = {name: row.get(name) for name in ("churn_probability", "decile")}
            row |= listed[0] | scores if listed else unlisted
        if row:
            fields = {name: row[name] for name in CustomerMonth.model_fields if name in row}
            history.append(CustomerMonth(**fields | {"month": month}))
    return history


def _scores(workspace: Workspace, month: Month, key: int, in_key_order: bool) -> dict[str, Any]:
    """Keys are uniform hashes, so one tells its row to within a few times the root of the rows."""
    path = workspace.scores(month)
    with naming_damage(path), open_parquet(path) as file:
        rows = file.metadata.num_rows
        near = rows * key / EVERYONE.last
        reach = 10 * math.sqrt(rows) if in_key_order else rows
        sizes = (file.metadata.row_group(i).num_rows for i in range(file.num_row_groups))
        for group, (start, end) in enumerate(pairwise(accumulate(sizes, initial=0))):
            if start - reach <= near <= end + reach:
                table = file.read_row_group(group)
                ids = table["customer_id"].combine_chunks()
                if found := table.filter(_keys(workspace, ids) == key).to_pylist():
                    return dict(found[0])
    return {}


def _keys(workspace: Workspace, ids: pa.Array) -> Keys:
    return (keys_of if workspace.exact_ids else id_keys)(ids)
