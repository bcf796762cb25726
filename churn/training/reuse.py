"""Whether a model can score a later month."""

from churn.data.outcomes.timeline import Timeline
from churn.scoring.model import Model
from churn.settings import Columns
from churn.training.protected import barred
from churn.training.records import TrainingCard


def unfit_for(
    model: Model, training: TrainingCard, timeline: Timeline, columns: Columns
) -> str | None:
    """Why the model must not score the timeline's month; None if it may."""
    schema, learnt = timeline.schema, model.extract_schema
    if training.outcome != timeline.outcome:
        return "it was trained for other [outcome] settings"
    if (schema.label, schema.churned) != (learnt.label, learnt.churned):
        return "it was trained for another label"
    changed = {
        c.column for m, all_ in timeline.conversions.items() if m > model.month for c in all_
    }
    protected = barred(timeline, columns)
    for column in model.columns:
        if column in protected:
            return f"it reads '{column}', which is protected, and not in columns.keep"
        if column not in schema.features or schema.types[column] != model.pipeline.types[column]:
            return f"it reads '{column}', whose settings have changed"
        if not timeline.extract.profile.columns[column].filled:
            return f"it reads '{column}', which this extract lacks"
        if column in changed:
            return f"it reads '{column}', whose units or codes have changed"
    spend = model.survival and model.survival.spend
    if spend and not {*spend.buyers.sources} <= schema.types.keys():
        return "it forecasts spend from columns whose settings have changed"
    return None
