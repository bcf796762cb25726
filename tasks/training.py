"""Training a month's model, and choosing the one that scores."""

from collections.abc import Sequence
from dataclasses import dataclass

from churn.campaign.money import Economics
from churn.contract.changes import Earlier
from churn.errors import NothingToLearn, Refusal, UsageError
from churn.outcomes.timeline import Timeline
from churn.record import digest_of
from churn.summary import ModelCard, Skipped
from churn.training.plausibility import require_plausible
from churn.training.stored import StoredModel
from churn.training.training import train
from churn.workspace.fingerprint import Fingerprint, fingerprint, standing
from churn.workspace.intake import Setback, update_intake
from churn.workspace.published import champion_for, champions, summaries, withdrawn
from tasks.intake import report_refusal
from tasks.job import Job
from tasks.progress import progress_bar
from tasks.step import step
from tasks.tracking import registry


@dataclass(frozen=True)
class Choice:
    """The model that scores a month."""

    card: ModelCard
    fingerprint: Fingerprint


@step
def train_model(job: Job, timeline: Timeline) -> Skipped | None:
    """Leaves the model and its evidence in the job's build."""
    champion = _champion(job, training=True)
    stored = _fit_to_stand_in(job, champion, timeline)
    rival = stored.model if stored else None
    try:
        with progress_bar(f"Tuning {job.month}") as progress:
            window = timeline.within(job.settings.training)
            trained = train(window, job.settings, rival, job.spread, progress)
    except NothingToLearn as nothing:
        cause = digest_of(fingerprint(timeline, job.settings))
        update_intake(job.workspace, job.month, skipped=Setback(cause=cause, reason=str(nothing)))
        return Skipped(month=job.month, reason=str(nothing))
    StoredModel.write(job.build, *trained)
    return None


@step
def validate_model(
    job: Job, timeline: Timeline, earlier: Sequence[Earlier], accept: bool
) -> tuple[str, ...]:
    """The warnings about a new model that is not refused."""
    try:
        return require_plausible(StoredModel(job.build), timeline, job.catalog, earlier, accept)
    except Refusal as refusal:
        report_refusal(job.workspace, job.month, refusal)
        raise


@step
def judge_model(job: Job, timeline: Timeline, run_id: str) -> Choice:
    """Registers the new model. It scores the month unless it fails and a champion can stand in."""
    new, champion = StoredModel(job.build), _champion(job, training=True)
    verdict = new.evidence.verdict(new.training.base_rate, Economics.assumed(job.settings.campaign))
    rolled_back = job.month in withdrawn(job.workspace)
    promoted = verdict.promoted and not rolled_back
    card = ModelCard(
        name=job.settings.tracking.name,
        version=registry.register(job.workspace, run_id, new, verdict.sentence),
        month=job.month,
        promoted=promoted,
        verdict=verdict,
        columns=new.training.columns,
        excluded=new.training.excluded,
        build=job.name,
        trained=job.name,
        withdrawn=rolled_back,
    )
    depends = fingerprint(timeline, job.settings) | standing(rolled_back, promoted, champion)
    useless = rolled_back or verdict.worse_than_base_rate
    if (
        not promoted
        and champion
        and _fit_to_stand_in(job, champion, timeline, snapshot_too=useless)
    ):
        own = card.model_dump(include={"promoted", "trained", "withdrawn"}) | {"verdict": verdict}
        card = champion.model_copy(update=own)
    return Choice(card, depends)


@step
def load_champion(job: Job, timeline: Timeline) -> Choice:
    champion = required_champion(job)
    stored = StoredModel(job.workspace.build(champion.build))
    if reason := stored.unfit_for(timeline):
        raise UsageError(f"The champion cannot score {job.month}: {reason}. Use `churn run`.")
    unjudged = {"promoted": False, "verdict": None, "trained": None, "withdrawn": False}
    depends = fingerprint(timeline, job.settings) | standing(False, False, champion)
    return Choice(champion.model_copy(update=unjudged), depends)


def required_champion(job: Job) -> ModelCard:
    if champion := _champion(job, training=False):
        return champion
    raise UsageError(
        f"There is no champion from {job.month} or earlier. Train one with `churn run FILE`."
    )


def _champion(job: Job, training: bool) -> ModelCard | None:
    return champion_for(champions(job.workspace, summaries(job.workspace)), job.month, training)


def _fit_to_stand_in(
    job: Job, champion: ModelCard | None, timeline: Timeline, snapshot_too: bool = False
) -> StoredModel | None:
    """A snapshot's risks are over an unknown period, so for a linked month it is a last resort."""
    if champion is None:
        return None
    stored = StoredModel(job.workspace.build(champion.build))
    comparable = snapshot_too or (stored.training.kind == "snapshot") == timeline.snapshot
    return stored if comparable and not stored.unfit_for(timeline) else None
