"""Opt-outs that came after a list was published."""

from collections.abc import Mapping

from churn.errors import ChurnError
from churn.months import Month
from churn.store import log
from churn.store.optouts import opt_out_files
from churn.store.workspace import Workspace
from churn.summary import Summary


def late_opt_outs(workspace: Workspace, published: Mapping[Month, Summary]) -> list[str]:
    """Warnings about the newest list, which is the one that callers work from."""
    if not published or not opt_out_files(workspace.root):
        return []
    summary = published[max(published)]
    sent = log.sent_lists(workspace).get(summary.month)
    try:
        ids = _opted_out_targets(workspace, summary, (sent or summary).proposal)
    except ChurnError as error:
        return [f"The opt-outs cannot be checked against the list of {summary.month}. {error}"]
    if not ids:
        return []
    remedy = (
        "Make sure that they are not contacted"
        if sent
        else f"Run `churn plan {summary.month}` before it goes out"
    )
    who = "1 target has" if len(ids) == 1 else f"{len(ids):,} targets have"
    examples = ", ".join(ids[:5]) + ", ..." * (len(ids) > 5)
    return [f"{who} opted out since the list of {summary.month} was made ({examples}). {remedy}."]


def _opted_out_targets(workspace: Workspace, summary: Summary, proposal: str) -> list[str]:
    # Imported late: `churn status` is quick where there are no opt-outs.
    import numpy as np
    import pyarrow.compute as pc

    from churn.campaign.optouts import linked_months, opted_out
    from churn.data.reading.accounts import PERSON
    from churn.hashing import KEY
    from churn.store.lists import load_list
    from churn.store.scorings import Scoring

    timeline = Scoring.load(workspace, summary.scoring).timeline(workspace)
    schema, table = timeline.schema, load_list(workspace, summary.month, proposal).table
    check = workspace.settings.campaign.check_opt_outs
    people, _ = opted_out(opt_out_files(workspace.root), linked_months(timeline), schema, check)
    targets = table.filter(pc.equal(table["action"], "target"))
    late = targets.filter(np.isin(targets[PERSON if PERSON in table.column_names else KEY], people))
    return list(late["customer_id"].to_pylist())
