"""What a scoring leaves in its build: enough to plan and explain the month again."""

from upath import UPath

from churn.buckets import Bucket, split
from churn.data.conversions import Conversion
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.schema import Schema
from churn.errors import ChurnError
from churn.files import load, save
from churn.months import Month
from churn.settings import Outcome
from churn.store.erasures import require_kept
from churn.store.intake import Parsed
from churn.store.workspace import Workspace
from churn.summary import DataCard, ModelChoice


class Scoring(ModelChoice):
    build: str
    pooled: bool
    """Whether rows with a blank label got the mean of a snapshot's folds."""
    parts: int
    active: int
    history: tuple[str, ...]
    """The columns whose earlier values the model read."""
    history_months: int
    extract_schema: Schema
    outcome: Outcome
    extracts: dict[Month, Parsed]
    linked: frozenset[Month]
    conversions: dict[Month, tuple[Conversion, ...]]
    data: DataCard
    fingerprint: dict[str, str]
    warnings: tuple[str, ...]

    @classmethod
    def load(cls, workspace: Workspace, build: str) -> "Scoring":
        stored = load(workspace.build(build) / "scoring.json", cls)
        schema = stored.extract_schema.model_copy(update={"exact_ids": workspace.exact_ids})
        return stored.model_copy(update={"extract_schema": schema})

    def save(self, workspace: Workspace) -> None:
        save(workspace.build(self.build) / "scoring.json", self)

    @property
    def buckets(self) -> list[Bucket]:
        return split(self.parts)

    def timeline(self, workspace: Workspace) -> Timeline:
        """The extracts as they were scored, whatever has become of their files."""
        require_kept(workspace, min(self.extracts))
        opened = {month: parsed.open(workspace) for month, parsed in self.extracts.items()}
        extracts = {month: extract for month, extract in opened.items() if extract}
        if len(extracts) < len(opened):
            raise ChurnError(f"state/extracts is incomplete. Run `churn run --month {self.month}`.")
        return Timeline(
            self.month, self.extract_schema, self.outcome, extracts, self.linked, self.conversions
        )


def risks_folder(workspace: Workspace, build: str) -> UPath:
    return workspace.build(build) / "risks"


def insights_file(workspace: Workspace, build: str) -> UPath:
    return workspace.build(build) / "insights.json"
