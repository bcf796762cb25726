"""Past months' risks for a backtest: the published ones, or else new ones in a scratch folder."""

from dataclasses import dataclass

from upath import UPath

from churn.buckets import split
from churn.campaign.scored import StoredScores
from churn.data.outcomes.timeline import Timeline
from churn.economics import Economics
from churn.evaluation.metrics import found_signal
from churn.scoring.model import Model
from churn.scoring.risks import score_all
from churn.services.promotion import is_trusted
from churn.services.states import month_states
from churn.store.catalog import Catalog
from churn.store.models import StoredModel
from churn.store.published import summary_of
from churn.store.scorings import Scoring, risks_folder
from churn.training.records import TrainingCard
from churn.training.reuse import unfit_for
from churn.training.training import Progress, train


@dataclass(frozen=True)
class _Judged:
    model: Model
    training: TrainingCard
    trusted: bool


@dataclass(frozen=True)
class MonthRisks:
    scored: StoredScores
    model: Model
    trusted: bool
    published: bool


class Rehearsal:
    """Takes the months oldest first, as it keeps a champion like a backfill's."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._champion: _Judged | None = None
        states = month_states(catalog)
        self._current = {e.month for e in states if e.state == "published" and not e.sealed}

    def risks(self, timeline: Timeline, folder: UPath, progress: Progress | None) -> MonthRisks:
        """Raises `NothingToLearn` where a run would skip the month."""
        workspace, month = self._catalog.workspace, timeline.month
        judged = None
        if month in self._current:
            scoring = Scoring.load(workspace, summary_of(workspace, month).scoring)
            judged = self._stored(scoring, timeline)
        if published := judged is not None:
            folder, parts = risks_folder(workspace, scoring.build), scoring.parts
        else:
            judged = self._train(timeline, progress)
            window = timeline.within(workspace.settings.training)
            parts, _ = score_all(judged.model, window, False, folder, self._catalog.pmap)
        assert judged
        # A backtest shows no reasons, so it needs neither history nor carried columns.
        scored = StoredScores(timeline, folder, split(parts), (), 0, ())
        return MonthRisks(scored, judged.model, judged.trusted, published)

    def _stored(self, scoring: Scoring, timeline: Timeline) -> _Judged | None:
        """None for a model that may no longer score, or whose risks cover an unknown period."""
        workspace = self._catalog.workspace
        stored = StoredModel(workspace, scoring.model.build)
        unfit = unfit_for(stored.model, stored.training, timeline, workspace.settings.columns)
        if unfit or stored.training.kind == "snapshot":
            return None
        signal = found_signal(stored.holdout.heldout, stored.training.kind)
        judged = _Judged(stored.model, stored.training, is_trusted(scoring, signal))
        if scoring.promoted or scoring.model.month < scoring.month:
            self._champion = judged
        return judged

    def _train(self, timeline: Timeline, progress: Progress | None) -> _Judged:
        settings, champion = self._catalog.workspace.settings, self._champion
        if champion and unfit_for(champion.model, champion.training, timeline, settings.columns):
            champion = None
        rival = champion.model if champion else None
        unaudited = settings.columns.model_copy(update={"protected": ()})  # That spares refits.
        settings = settings.model_copy(update={"columns": unaudited})
        model, training, holdout = train(timeline, settings, rival, self._catalog.pmap, progress)
        verdict = holdout.verdict(training.base_rate, Economics.assumed(settings.campaign))
        signal = found_signal(holdout.heldout, training.kind)
        new = _Judged(model, training, signal and not verdict.worse_than_base_rate)
        if verdict.promoted:
            self._champion = champion = new
        return champion or new
