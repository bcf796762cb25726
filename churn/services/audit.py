"""A month's list and model, by the groups of each protected attribute."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.campaign.customers import OCCURRENCE
from churn.campaign.planning import Listing
from churn.data.outcomes.timeline import Timeline
from churn.evaluation.fairness import cost_of, disparity, group_audits
from churn.evaluation.records import GroupAudit, ProtectedColumn, RuleResult
from churn.hashing import KEY, locate
from churn.services.planning import Planned
from churn.store.lists import load_list
from churn.store.models import StoredModel
from churn.store.workspace import Workspace
from churn.training.holdout import Holdout
from churn.training.protected import barred
from churn.training.protected_groups import ProtectedGroups, groups_in
from churn.training.rules import rule_result


@dataclass(frozen=True)
class Audit:
    rule: RuleResult | None
    fairness: dict[str, dict[str, GroupAudit]]
    protected: dict[str, ProtectedColumn]
    warnings: list[str]


def audit_month(
    workspace: Workspace, timeline: Timeline, stored: StoredModel, valued: Holdout, planned: Planned
) -> Audit:
    """`valued` holds the model's held-out rows, with their values on the plan's terms."""
    settings, economics, model = workspace.settings, planned.plan.economics, stored.model
    listing = load_list(workspace, timeline.month, planned.list_id)
    fairness, protected = {}, {}
    for groups in groups_in(timeline, settings.columns, stored.training, valued):
        name, without = groups.column, valued.without.get(groups.column)
        fairness[name] = _audits(groups, listing)
        protected[name] = ProtectedColumn(
            attribute=groups.attribute,
            feature=name in model.columns,
            cost=None if without is None else cost_of(valued.heldout, without, economics),
            disparity=disparity(fairness[name]),
        )
    warnings = [
        f"These risks rest on '{name}', which is protected. To build the month without it, run "
        f"`churn run --month {timeline.month}`. To use it on purpose, list it in `columns.keep`."
        for name in barred(timeline, settings.columns)
        if name in model.columns
    ]
    card = stored.training
    rule = rule_result(timeline, settings.training, model.pipeline, card, valued, economics)
    return Audit(rule, fairness, protected, warnings)


def _audits(groups: ProtectedGroups, listing: Listing) -> dict[str, GroupAudit]:
    targets = listing.table.filter(pc.equal(listing.table["action"], "target"))
    first = locate(targets[KEY].to_numpy(), groups.keys)
    found = first >= 0  # A sent list may hold customers whom a correction has since dropped.
    rows = (first + targets[OCCURRENCE].to_numpy())[found]
    given = np.asarray(targets["offer"].cast(pa.string()), str)[found]
    return group_audits(groups.grouping, groups.values, groups.people, rows, given, groups.tests)
