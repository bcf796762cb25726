"""Fixed starts, then ways of presenting the features, then Optuna's TPE while it finds gains."""

from collections.abc import Callable, Iterable
from functools import partial

import optuna

from churn.buckets import ParallelMap
from churn.model.blending import beats_base_rate, blend_of, select_ensemble
from churn.model.boosting import BinnedSample
from churn.model.efforts import Budget
from churn.model.selection import choose_features
from churn.model.space import (
    DEFAULT,
    FURTHER_STARTS,
    STARTS,
    Point,
    Space,
    feature_options,
    parameters_of,
    space_around,
    whole_space,
)
from churn.model.validation import Labels, TrialResult, run_trial

_BATCH = 2
"""TPE's trials that run side by side. It is fixed, so that no result depends on the cores."""
_USUAL_TREES = 100
"""Where the default settings need fewer, trials learn more slowly, down to half the rate."""
_MIN_GAIN = 0.001
"""The share of the loss that counts as a gain, if it is also more than a standard error."""


class Search:
    """The trials on one table, given the result of the `DEFAULT` settings."""

    def __init__(
        self,
        table: BinnedSample,
        default: TrialResult,
        budget: Budget,
        pmap: ParallelMap,
        progress: Callable[[int], None],
    ) -> None:
        self.table, self.results, self._points = table, [default], [DEFAULT]
        self._budget, self._pmap, self._progress = budget, pmap, progress
        self._members: list[int] = [0]
        self._blend = default.held_out
        self._labels = Labels.held_out(table)
        self._pace = min(max(default.trees / _USUAL_TREES, 0.5), 1) if budget.wide else 1

    def run(self) -> None:
        self._try(STARTS)
        best = self._ranked()[0]
        if not self._budget.wide:
            self._optimise(space_around(self._points[best]), [best])
        # On pure noise, more trials would only give chance more chances to look like a signal.
        elif beats_base_rate(self._blend, self._labels):
            space = whole_space(self._vary_features())
            self._optimise(space, range(len(self.results)))

    def _vary_features(self) -> dict[str, list[object]]:
        """Tries each option on the best start, and other starts with the options that helped."""
        choices = choose_features(self.table, self.results[0].trees, self._pmap)
        self.table = self.table.choosing(choices)
        options, (best, second, *_) = feature_options(self.table), self._ranked()
        start = self._points[best]
        self._try(start | {name: value} for name in options for value in options[name][1:])
        helped: Point = {}
        for number in reversed(self._ranked()):
            if self._labels.gain(self.results[best].held_out, self.results[number].held_out) > 0.5:
                point = self._points[number]
                helped |= {name: point[name] for name in options if point[name]}
        self._try(each | helped for each in (start, self._points[second], *FURTHER_STARTS))
        return options

    def _optimise(self, space: Space, known: Iterable[int]) -> None:
        """TPE, which is first told the results of the `known` trials."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=1))
        for number in known:
            study.enqueue_trial({name: self._points[number][name] for name in space})
            study.tell(study.ask(space), self.results[number].log_loss)
        start, budget = self._points[self._ranked()[0]], self._budget
        blend, fruitless = self._blend, 0
        while fruitless < budget.patience and self._can_go_on():
            size = min(_BATCH, budget.trials - len(self.results))
            trials = [study.ask(space) for _ in range(size)]
            points = [start | trial.params for trial in trials]
            self._try(points)
            for trial, point in zip(trials, points, strict=True):
                study.tell(trial, self.results[self._points.index(point)].log_loss)
            fruitless += size
            new, loss = self._blend, self._labels.loss
            if loss(new) < (1 - _MIN_GAIN) * loss(blend) and self._labels.gain(blend, new) > 1:
                blend, fruitless = new, 0

    def _can_go_on(self) -> bool:
        work = sum(each.work for each in self.results)
        return len(self.results) < self._budget.trials and work < self._budget.work

    def _try(self, points: Iterable[Point]) -> None:
        """Runs those that are new, side by side."""
        for point in points:
            if point not in self._points:
                self._points.append(point)
        new = [parameters_of(each, self._pace) for each in self._points[len(self.results) :]]
        best = min(each.log_loss for each in self.results)
        trial = partial(run_trial, self.table, most_trees=self._budget.trees, to_beat=best)
        candidates = [*self._members, *range(len(self.results), len(self._points))]
        self.results += self._pmap(trial, new)
        # Trials that the blend has passed over are left to the final choice, which saves time.
        results = [self.results[number] for number in candidates]
        shares = select_ensemble(results, self._labels, self._budget)
        self._members = [candidates[place] for place in shares]
        self._blend = blend_of([each.held_out for each in results], shares)
        self._progress(len(self.results))

    def _ranked(self) -> list[int]:
        return sorted(range(len(self.results)), key=lambda number: self.results[number].log_loss)
