"""A model version's card, as its description and as a file of its run."""

from churn.data.outcomes.timeline import Timeline
from churn.report.words import escaped
from churn.services.model_cards import card_of
from churn.store.workspace import Workspace
from churn.summary import Challenger
from churn_tasks.tracking.client import client_of

CARD = "model_card.md"
_LONGEST = 4_800
"""MLflow's databases hold 5,000 characters, and a rollback lengthens the verdict."""


def attach_card(
    workspace: Workspace, timeline: Timeline, challenger: Challenger, run_id: str, version: str
) -> None:
    client, card = client_of(workspace), card_of(workspace, timeline, challenger.build)
    client.log_text(run_id, card, CARD)
    text = f"{escaped(challenger.verdict.sentence)}\n\n{card}"
    if len(text) > _LONGEST:
        text = text[:_LONGEST].rpartition("\n")[0] + f"\n\nThe rest is in the run's `{CARD}`."
    client.update_model_version(workspace.settings.tracking.name, version, text)
