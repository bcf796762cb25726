"""Writing a trained model's card."""

from churn.data.outcomes.timeline import Timeline
from churn.economics import Economics
from churn.evaluation.metrics import evaluate
from churn.report.model_card import model_card
from churn.store.models import StoredModel
from churn.store.workspace import Workspace
from churn.training.protected_groups import groups_in


def card_of(workspace: Workspace, timeline: Timeline, build: str) -> str:
    """It shows no money, as that depends on a plan's terms and not on the model."""
    settings, stored = workspace.settings, StoredModel(workspace, build)
    card, holdout = stored.training, stored.holdout
    economics = Economics.assumed(settings.campaign)
    evaluation = evaluate(holdout.heldout, card.kind, card.heldout_months, economics)
    groups = {e.column: e.tests for e in groups_in(timeline, settings.columns, card, holdout)}
    return model_card(stored.model, card, evaluation, groups)
