"""Every customer's reasons in words, for the table that a CRM reads."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from upath import UPath

from churn.campaign.scored import StoredScores
from churn.parquet import open_parquet
from churn.store.scorings import Scoring, risks_folder
from churn.store.workspace import Workspace


def scores_with_reasons(workspace: Workspace, build: str, scores: UPath) -> Iterator[pa.Table]:
    """The file of scores, a bucket at a time, with `why_1` to `why_3` beside each row."""
    scoring = Scoring.load(workspace, build)
    scored = StoredScores(
        scoring.timeline(workspace),
        risks_folder(workspace, build),
        scoring.buckets,
        scoring.history,
        scoring.history_months,
        carry=(),
        names=workspace.settings.columns.names,
    )
    with open_parquet(scores) as file:
        groups = map(file.read_row_group, range(file.num_row_groups))
        unread = file.schema_arrow.empty_table()
        for bucket in scored.buckets:  # The file has their rows, in their order.
            count = len(scored.risks(bucket))
            while len(unread) < count:
                unread = pa.concat_tables([unread, next(groups)])
            table, unread = unread[:count], unread[count:]
            why = scored.details(bucket, np.arange(count))
            for name in why.column_names:
                table = table.append_column(name, why[name])
            yield table
