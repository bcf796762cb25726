"""What `summary.json` holds: a month's decision and all that it rests on, in aggregate."""

from typing import Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from churn.campaign.records import LedgerEntry, Plan
from churn.evaluation.records import Evaluation, GroupAudit, ProtectedColumn, Verdict
from churn.months import Month
from churn.record import Record
from churn.settings import Outcome
from churn.survival.records import Forecast

Outdated = Literal["model", "list", "ledger", "plan"]
"""What is no longer true of a month. Its model was rolled back; an earlier version of its list was
sent; an earlier month's list was recorded late; or an experiment took the place of its plan."""


class ModelCard(Record):
    """A registered model."""

    name: str
    version: str
    month: Month
    """The month that trained it."""
    columns: tuple[str, ...]
    excluded: dict[str, str]
    build: str
    """The build that holds the model and its held-out rows."""


class Challenger(Record):
    """The model that a month's run trained, and what became of it."""

    build: str
    verdict: Verdict
    promoted: bool
    withdrawn: bool = False
    """Whether `churn rollback` had withdrawn the month's model."""


_CHALLENGER = {"trained": None, "verdict": None, "promoted": False, "withdrawn": False}
"""In JSON a challenger is these keys of `model`, with these values where there is none."""


class ModelChoice(Record):
    """The model that scores a month: its challenger, or an earlier champion."""

    month: Month
    model: ModelCard
    challenger: Challenger | None = None
    """None for a month that was only scored."""

    @property
    def promoted(self) -> bool:
        return self.challenger is not None and self.challenger.promoted

    @property
    def promotion_warning(self) -> str | None:
        if self.promoted or not self.challenger:
            return None
        model = self.model
        why = "was rolled back" if self.challenger.withdrawn else "failed its trial"
        scorer = (
            "It scored the month all the same, as no earlier champion could."
            if model.month == self.month
            else f"The champion of {model.month}, version {model.version}, scored instead."
        )
        return f"NOT PROMOTED: the model of {self.month} {why}. {scorer}"

    @model_serializer(mode="wrap")
    def _to_json(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        data: dict[str, Any] = serialise(self)
        if challenger := data.pop("challenger"):
            challenger["trained"] = challenger.pop("build")
        data["model"] |= challenger or _CHALLENGER
        return data

    @model_validator(mode="before")
    @classmethod
    def _from_json(cls, data: Any) -> Any:
        if not (isinstance(data, dict) and isinstance(data.get("model"), dict)):
            return data
        model = dict(data["model"])
        own = {key: model.pop(key, default) for key, default in _CHALLENGER.items()}
        challenger = {"build": own.pop("trained"), **own} if own["verdict"] else None
        return data | {"model": model, "challenger": challenger}


class DataCard(Record):
    file: str
    digest: str
    notes: tuple[str, ...]
    definition: str | None = Field(None, exclude_if=lambda sentence: not sentence)
    """With raw tables, what it means to have left."""


class MlflowRun(Record):
    tracking_uri: str
    run_id: str


class Summary(ModelChoice):
    customers: int
    active: int
    outcome: Outcome
    data: DataCard
    evaluation: Evaluation
    campaign: Plan
    sent: bool
    """Whether the list was frozen by `churn sent` before this was built."""
    ledger: tuple[LedgerEntry, ...]
    """The earlier published months, oldest first."""
    forecast: Forecast | None = Field(None, exclude_if=lambda forecast: forecast is None)
    """A snapshot has none."""
    fairness: dict[str, dict[str, GroupAudit]] = {}
    """Each protected column's groups, by name."""
    protected: dict[str, ProtectedColumn] = {}
    mlflow: MlflowRun
    seconds: dict[str, float]
    cluster_workers: int
    warnings: tuple[str, ...]
    fingerprint: dict[str, str]
    """A digest of each thing that the scores depend on."""
    proposal: str
    """The list's id."""
    scoring: str
    """The build that holds every customer's risk."""
    files: dict[str, str] = {}
    """The digests of the month's other published files."""
    currency: str | None = Field(None, exclude_if=lambda currency: not currency)
    outdated: tuple[Outdated, ...] = Field((), exclude_if=lambda parts: not parts)


class Skipped(Record):
    """What a run gives for a month that had nothing to learn from."""

    month: Month
    state: str = "skipped"
    reason: str
