"""Why customers leave and what has moved, from a sample of the month."""

import numpy as np
import pandas as pd

from churn.buckets import sample
from churn.data.features.panel import Panel
from churn.data.outcomes.sources import has_left
from churn.data.outcomes.timeline import Timeline
from churn.evaluation.insights import MonthSample, find_insights
from churn.evaluation.records import Insights
from churn.model.calibration import probability
from churn.months import Month, ordinal
from churn.scoring.model import Model
from churn.training.holdout import Holdout

SAMPLE = 20_000


def insights_of(
    model: Model, holdout: Holdout, timeline: Timeline, segment: str | None
) -> Insights:
    panel = _still_there(model, timeline, timeline.month)
    log_odds, contributions = model.explain(panel)
    now = MonthSample(model.pipeline.readable(panel, model.columns), probability(log_odds))
    before = None
    if earlier := [month for month in timeline.extracts if month < timeline.month]:
        panel = _still_there(model, timeline, earlier[-1])
        risks = probability(model.log_odds(panel))
        gap = ordinal(timeline.month) - ordinal(earlier[-1])
        before = MonthSample(model.pipeline.readable(panel, model.columns), risks, gap)
    values, segment = holdout.values, segment and timeline.schema.column(segment)
    return find_insights(
        now,
        before,
        pd.DataFrame(contributions, columns=model.columns),
        values.reset_index(drop=True),
        holdout.heldout.take(values.index.to_numpy()),
        segment if segment in values else None,
    )


def _still_there(model: Model, timeline: Timeline, month: Month) -> Panel:
    bucket = sample(SAMPLE, timeline.extracts[month].profile.rows)
    there = ~has_left(timeline, month, bucket)
    return model.panel(timeline, month, bucket).take(np.flatnonzero(there | ~there.any()))
