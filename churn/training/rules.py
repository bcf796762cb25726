"""Learning the best rule on a single column, and testing it beside a model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from churn.buckets import sample
from churn.data.features.panel import Panel, load_panel
from churn.data.features.pipeline import Pipeline
from churn.data.outcomes.contacts import ip_weights
from churn.data.outcomes.known import training_months
from churn.data.outcomes.sources import LEAVER, UNKNOWN, outcomes
from churn.data.outcomes.timeline import Timeline
from churn.economics import Economics
from churn.errors import NothingToLearn
from churn.evaluation.deciles import best_profit, decile_table
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.metrics import auc
from churn.evaluation.records import RuleResult
from churn.evaluation.rule import Rule, best_rule
from churn.hashing import FOLDS, fold_of
from churn.months import Month, shift
from churn.settings import Training
from churn.training.heldout_columns import heldout_columns
from churn.training.holdout import Holdout
from churn.training.records import TrainingCard

_ROWS = 60_000
"""The most that a rule is learnt from."""


def learn_rule(
    timeline: Timeline, months: Sequence[Month], pipeline: Pipeline, economics: Economics
) -> Rule:
    """From those months' outcomes, among the columns that the model could choose from."""
    columns, frames, left, weights = _columns(timeline, pipeline), [], [], []
    for month in months:
        bucket = sample(_ROWS // len(months), timeline.extracts[month].profile.rows)
        keys, outcome = outcomes(timeline, month, bucket)
        weight, _ = ip_weights(timeline, month, keys)
        rows = np.flatnonzero((outcome != UNKNOWN) & (weight > 0))
        panel = load_panel(timeline, month, bucket, columns).take(rows)
        frames.append(pipeline.readable(panel, columns))
        left.append(outcome[rows] == LEAVER)
        weights.append(weight[rows])
    return best_rule(
        pd.concat(frames, ignore_index=True), np.hstack(left), np.hstack(weights), economics
    )


def rule_result(
    timeline: Timeline,
    training: Training,
    pipeline: Pipeline,
    card: TrainingCard,
    holdout: Holdout,
    economics: Economics,
) -> RuleResult | None:
    """Like the model, it learns from the months before the held-out one, or from other folds."""
    heldout, columns = holdout.heldout, _columns(timeline, pipeline)
    if not columns or not {*card.heldout_months} <= timeline.extracts.keys():
        return None

    def read(names: list[str], most: int | None = None) -> tuple[pd.DataFrame, LabelledScores]:
        def readable(panel: Panel) -> pd.DataFrame:
            return pipeline.readable(panel, names)

        months, keys = card.heldout_months, holdout.row_keys
        values = heldout_columns(timeline, months, keys, names, readable, most)
        return values, heldout.take(values.index.to_numpy())

    if card.kind == "out_of_time":
        try:
            known = training_months(timeline, training)
        except NothingToLearn:
            return None
        last = shift(card.heldout_months[0], -timeline.outcome.known_after)
        if not (months := [month for month in known if month <= last]):
            return None
        rules = [learn_rule(timeline, months, pipeline, economics)] * FOLDS
    else:
        values, rows = read(columns, _ROWS)
        if not len(rows):
            return None
        others = (fold_of(rows.keys) != fold for fold in range(FOLDS))
        rules = [
            best_rule(values[each], rows.left[each], rows.ip_weight[each], economics)
            for each in others
        ]
    values, rows = read(sorted({rule.column for rule in rules}))
    if len(rows) < len(heldout):  # A correction has dropped some, so profits would not compare.
        return None
    risks = np.choose(fold_of(rows.keys), [rule.risks(values) for rule in rules])
    usual = Counter((rule.column, rule.riskiest) for rule in rules).most_common(1)[0][0]
    return RuleResult(
        column=usual[0],
        riskiest=usual[1],
        auc=auc(rows.left, risks, rows.ip_weight),
        profit=best_profit(decile_table(replace(rows, probability=risks), economics)),
    )


def _columns(timeline: Timeline, pipeline: Pipeline) -> list[str]:
    """An earlier champion's pipeline may know columns whose settings have since changed."""
    schema = timeline.schema
    return [name for name in schema.features if pipeline.types.get(name) == schema.types[name]]
