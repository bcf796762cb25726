"""Scoring every customer of a month."""

from churn.data.features.panel import recent
from churn.data.outcomes.timeline import Timeline
from churn.files import save
from churn.scoring.risks import score_all
from churn.services.champions import champions_in
from churn.services.fingerprint import champion_fingerprint, fingerprint
from churn.services.validation import ValidMonth
from churn.store.catalog import Catalog
from churn.store.intake import Parsed
from churn.store.layout import new_build
from churn.store.log import withdrawn
from churn.store.models import StoredModel
from churn.store.scorings import Scoring, insights_file, risks_folder
from churn.store.workspace import Workspace
from churn.summary import DataCard, ModelChoice
from churn.training.insights import insights_of


def score_month(catalog: Catalog, valid: ValidMonth, choice: ModelChoice) -> Scoring:
    """Stores every customer's probability and reasons."""
    workspace, settings, month = catalog.workspace, catalog.workspace.settings, choice.month
    stored, build = StoredModel(workspace, choice.model.build), new_build(month)
    model, window, file = (
        stored.model,
        valid.timeline.within(settings.training),
        catalog.file(month),
    )
    pooled = choice.challenger is not None and choice.challenger.build == stored.build
    parts, active = score_all(model, window, pooled, risks_folder(workspace, build), catalog.pmap)
    read = [month, *recent(month, model.pipeline.history_months)]
    scoring = Scoring(
        **dict(choice),
        build=build,
        pooled=pooled,
        parts=parts,
        active=active,
        history=tuple(model.history),
        history_months=model.pipeline.history_months,
        extract_schema=window.schema,
        outcome=window.outcome,
        extracts={
            each: Parsed.of(workspace, each, extract, window.schema)
            for each, extract in window.extracts.items()
            if each in read
        },
        linked=window.linked,
        conversions=dict(window.conversions),
        data=DataCard(
            file=file.name,
            digest=catalog.digest(file),
            notes=valid.notes,
            definition=catalog.definition,
        ),
        fingerprint=fingerprint(valid.timeline, settings)
        | champion_fingerprint(choice, champions_in(workspace), withdrawn(workspace)),
        warnings=(*filter(None, [choice.promotion_warning]), *valid.warnings),
    )
    scoring.save(workspace)
    return scoring


def find_insights(workspace: Workspace, timeline: Timeline, scoring: Scoring) -> None:
    """Stores why customers leave and what has drifted, from a sample."""
    stored, settings = StoredModel(workspace, scoring.model.build), workspace.settings
    window, segment = timeline.within(settings.training), settings.columns.segment
    insights = insights_of(stored.model, stored.holdout, window, segment)
    save(insights_file(workspace, scoring.build), insights)
