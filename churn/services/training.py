"""Training a month's model, and choosing the one that scores."""

from collections.abc import Callable
from dataclasses import replace

from churn.data.outcomes.known import LONGEST_HISTORY
from churn.data.outcomes.timeline import Timeline
from churn.economics import Economics
from churn.errors import NothingToLearn, Refusal, UsageError
from churn.months import Month, shift
from churn.record import digest_of
from churn.services import promotion
from churn.services.acceptance import record_acceptance, unaccepted
from churn.services.champions import champions_in, required_champion
from churn.services.fingerprint import fingerprint
from churn.services.history import attempt_of, content_of
from churn.services.validation import Validator, ValidMonth
from churn.store.catalog import Catalog
from churn.store.intake import Rejection, update_intake
from churn.store.layout import new_build
from churn.store.log import withdrawn
from churn.store.models import StoredModel
from churn.store.published import summaries
from churn.store.workspace import Workspace
from churn.summary import Challenger, ModelCard, ModelChoice, Skipped
from churn.survival.records import ChurnRate
from churn.training.plausibility import too_accurate
from churn.training.reuse import unfit_for


def train_challenger(
    catalog: Catalog, timeline: Timeline, progress: Callable[[int, int], None] | None = None
) -> Challenger | Skipped:
    """Stores the new model, and judges it on its held-out rows."""
    from churn.training.training import train  # LightGBM and Optuna would slow `churn plan`.

    workspace, settings, month = catalog.workspace, catalog.workspace.settings, timeline.month
    champion, comparable = _fallback(workspace, timeline)
    rival = StoredModel(workspace, champion.build).model if champion and comparable else None
    try:
        kept = _kept_rates(workspace, timeline)
        model, training, holdout = train(timeline, settings, rival, catalog.pmap, progress, kept)
    except NothingToLearn as nothing:
        rejection = Rejection(cause=digest_of(fingerprint(timeline, settings)), reason=str(nothing))
        update_intake(workspace, month, skipped=rejection)
        return Skipped(month=month, reason=str(nothing))
    build, rolled_back = new_build(month), month in withdrawn(workspace)
    StoredModel(workspace, build).save(model, training, holdout)
    verdict = holdout.verdict(training.base_rate, Economics.assumed(settings.campaign))
    promoted = verdict.promoted and not rolled_back
    return Challenger(build=build, verdict=verdict, promoted=promoted, withdrawn=rolled_back)


def _kept_rates(workspace: Workspace, timeline: Timeline) -> dict[Month, ChurnRate]:
    """The churn rates that the newest earlier model knew, for months whose extracts are gone."""
    earlier = [each for month, each in summaries(workspace).items() if month < timeline.month]
    alike = [
        each.forecast for each in earlier if each.forecast and each.outcome == timeline.outcome
    ]
    rates = alike[-1].rates if alike else {}
    first = shift(timeline.month, -LONGEST_HISTORY)
    return {m: rate for m, rate in rates.items() if first <= m and m not in timeline.extracts}


def check_plausible(
    validator: Validator, valid: ValidMonth, challenger: Challenger, accept: bool
) -> ValidMonth:
    """Refuses a snapshot that is predicted too well. Once accepted, that is only a warning."""
    workspace, timeline, month = validator.workspace, valid.timeline, valid.timeline.month
    stored = StoredModel(workspace, challenger.build)
    finding = timeline.snapshot and too_accurate(stored.model, stored.holdout.heldout, timeline)
    if not finding:
        return valid
    file, content = timeline.extract.profile.file, content_of(timeline.extract, timeline.schema)
    if unaccepted(workspace, month, content, [finding]):
        if not accept:
            refusal = Refusal(file, [finding])
            cause = attempt_of(validator.catalog, month, valid.earlier)
            update_intake(workspace, month, refused=Rejection(cause=cause, reason=str(refusal)))
            validator.report(month, refusal)
            raise refusal
        record_acceptance(workspace, month, file, content, [finding])
    warning = f"The model is all but never wrong, which was accepted as real: {finding.found}."
    return replace(valid, warnings=(warning, *valid.warnings))


def choose_model(
    workspace: Workspace, timeline: Timeline, challenger: Challenger, version: str
) -> ModelChoice:
    """`version` is the one under which the challenger is registered."""
    training = StoredModel(workspace, challenger.build).training
    new = ModelCard(
        name=workspace.settings.tracking.name,
        version=version,
        month=timeline.month,
        columns=training.columns,
        excluded=training.excluded,
        build=challenger.build,
    )
    return promotion.choose_model(new, challenger, *_fallback(workspace, timeline))


def choose_champion(workspace: Workspace, timeline: Timeline) -> ModelChoice:
    """For a month that is only scored."""
    champion = required_champion(workspace, timeline.month)
    stored = StoredModel(workspace, champion.build)
    if reason := unfit_for(stored.model, stored.training, timeline, workspace.settings.columns):
        raise UsageError(f"The champion cannot score {timeline.month}: {reason}. Use `churn run`.")
    return ModelChoice(month=timeline.month, model=champion)


def _fallback(workspace: Workspace, timeline: Timeline) -> tuple[ModelCard | None, bool]:
    """The champion, if it can score the month, and whether its risks are comparable."""
    champion = promotion.champion_for(champions_in(workspace), timeline.month, training=True)
    if champion is None:
        return None, False
    stored = StoredModel(workspace, champion.build)
    if unfit_for(stored.model, stored.training, timeline, workspace.settings.columns):
        return None, False
    return champion, (stored.training.kind == "snapshot") == timeline.snapshot
