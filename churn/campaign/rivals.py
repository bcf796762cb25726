"""The lists that a backtest sets beside the model's: a rule's, and one drawn blindly.

Both come from the same planning, with other risks. Every customer keeps the model's value.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from churn.arrays import Floats
from churn.buckets import Bucket, ParallelMap
from churn.campaign.customers import BucketInput
from churn.campaign.planning import Listing, choose
from churn.campaign.records import Plan
from churn.campaign.scored import StoredScores
from churn.data.features.panel import load_panel
from churn.data.features.pipeline import Pipeline
from churn.evaluation.rule import Rule
from churn.hashing import Keys
from churn.months import Month

_VALUE = "#value"


@dataclass(frozen=True)
class _Rescored:
    """`ScoredCustomers` with other risks, and with the plan's values as a column."""

    scored: StoredScores
    plan: Plan
    buckets: Sequence[Bucket]
    risk: Callable[[Bucket], Floats | float]
    survival: None = None

    @property
    def month(self) -> Month:
        return self.scored.month

    @property
    def account(self) -> str | None:
        return self.scored.account

    def risks(self, bucket: Bucket) -> pa.Table:
        table, name = self.scored.risks(bucket), "churn_probability"
        return table.drop_columns(name).append_column(
            name, [np.full(len(table), self.risk(bucket))]
        )

    def columns(self, bucket: Bucket, names: Sequence[str]) -> pa.Table:
        table = self.scored.columns(bucket, [name for name in names if name != _VALUE])
        if _VALUE not in names:
            return table
        own = BucketInput(self.scored, bucket, self.plan.terms, self.plan.lifetime_months, {})
        return table.append_column(_VALUE, [own.customers().value])

    def details(self, bucket: Bucket, rows: NDArray[np.intp]) -> pa.Table:
        return self.scored.details(bucket, rows)

    def choose(self, suppressed: Mapping[str, Keys], pmap: ParallelMap, **given: object) -> Listing:
        terms = self.plan.terms
        settings = terms.settings.model_copy(update=given)
        terms = terms.model_copy(update={"value_column": _VALUE, "settings": settings})
        return choose(self, terms, suppressed, True, pmap)


def list_by_rule(
    scored: StoredScores,
    plan: Plan,
    rule: Rule,
    pipeline: Pipeline,
    suppressed: Mapping[str, Keys],
    pmap: ParallelMap,
) -> Listing:
    """As long as the rule says that it pays, within the plan's caps."""
    risk = partial(_by_rule, scored, rule, pipeline)
    return _Rescored(scored, plan, scored.buckets, risk).choose(suppressed, pmap)


def _by_rule(scored: StoredScores, rule: Rule, pipeline: Pipeline, bucket: Bucket) -> Floats:
    panel = load_panel(scored.timeline, scored.month, bucket, [rule.column])
    return rule.risks(pipeline.readable(panel, [rule.column]))


def list_everyone(
    scored: StoredScores, plan: Plan, suppressed: Mapping[str, Keys], pmap: ParallelMap
) -> Listing:
    """All in one bucket who may be contacted. Their mean profit is that of a random contact."""
    risks = scored.risks(scored.buckets[0])
    there = ~risks["gone"].to_numpy()
    mean = risks["churn_probability"].to_numpy() @ there / max(there.sum(), 1)
    offers = [each.model_copy(update={"max_contacts": None}) for each in plan.terms.offers]
    plan = plan.model_copy(update={"terms": plan.terms.model_copy(update={"offers": (*offers,)})})
    blind = _Rescored(scored, plan, scored.buckets[:1], partial(_constant, mean))
    uncapped = {"budget": None, "max_contacts": None, "min_contacts": sys.maxsize}
    return blind.choose(suppressed, pmap, control_share=0, explore_share=0, **uncapped)


def _constant(risk: float, bucket: Bucket) -> float:
    return risk
