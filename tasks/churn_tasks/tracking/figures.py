"""A month's parameters and metrics, by the names that MLflow shows."""

from churn.campaign.records import LedgerEntry
from churn.months import ordinal
from churn.settings import Settings
from churn.summary import Summary
from churn.survival.records import Forecast
from churn.training.records import TrainingCard

Point = tuple[str, float, int]
"""A metric's name, value and step."""
RESULTS = (
    *("promised_profit", "realised_profit", "measured_save_rate"),
    *("predicted_churn", "actual_churn", "realised_auc"),
)
_EVIDENCE = (
    *("auc", "log_loss", "brier", "accuracy", "f1", "kappa", "mcc"),
    *("top_decile_lift", "empc", "profit"),
)


def parameters(summary: Summary, training: TrainingCard, settings: Settings) -> dict[str, object]:
    recipe = training.recipe
    best = [trial for trial in recipe.trials if trial.number in recipe.chosen[:1]]
    sections = {
        "outcome": summary.outcome.model_dump(),
        "training": settings.training.model_dump()
        | {"rows": training.rows, "effort": recipe.effort},
        "campaign": summary.campaign.terms.settings.model_dump(),
        "lightgbm": best[0].parameters | {"trees": best[0].trees} if best else {},
    }
    return {
        "month": summary.month,
        "data_digest": summary.data.digest,
        "evaluation": summary.evaluation.kind,
        "model_version": summary.model.version,
        "trials": len(recipe.trials),
    } | {f"{name}.{key}": value for name, each in sections.items() for key, value in each.items()}


def metrics(summary: Summary) -> dict[str, float]:
    plan = summary.campaign
    return {name: getattr(summary.evaluation, name) for name in _EVIDENCE} | {
        "expected_profit": round(plan.expected_profit, 2),
        "expected_cost": round(plan.expected_cost, 2),
        "targets": plan.targets,
        "controls": plan.controls,
        "customers": summary.customers,
        **(_forecast(summary.forecast) if summary.forecast else {}),
        "planned_save_rate": round(plan.economics.save_rate, 4),
    }


def ledger_points(summary: Summary) -> list[Point]:
    """The earlier months' results. Step 1 is the first published month."""
    return [
        (f"ledger/{name}", value, ordinal(entry.month) - ordinal(summary.ledger[0].month) + 1)
        for entry in summary.ledger
        for name, value in results(entry).items()
        if entry.effect or name != "promised_profit"
    ]


def _forecast(forecast: Forecast) -> dict[str, float]:
    found: dict[str, float] = {}
    for months in (3, 12):
        losses = forecast.running[months - 1]
        found[f"leavers_next_{months}_months"] = round(losses.leavers.estimate)
        if losses.lost_revenue:
            found[f"lost_revenue_next_{months}_months"] = losses.lost_revenue.estimate
    return found


def results(entry: LedgerEntry) -> dict[str, float]:
    """A month's promise and what came of it, as far as is known."""
    found: dict[str, float | None] = {"promised_profit": entry.promised_profit}
    if accuracy := entry.accuracy:
        found["predicted_churn"] = accuracy.predicted_churn
        found["actual_churn"] = accuracy.actual_churn
        found["realised_auc"] = accuracy.auc
    if effect := entry.effect:
        found["realised_profit"] = effect.profit.estimate
        found["measured_save_rate"] = effect.save_rate.estimate if effect.save_rate else None
    return {
        name: round(value, 2 if name.endswith("profit") else 4)
        for name, value in found.items()
        if value is not None
    }
