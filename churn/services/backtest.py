"""What the lists of past months would have earned. It changes no month."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from upath import UPath

from churn.buckets import ParallelMap, on_threads
from churn.campaign.backtest_records import Backtest, BacktestMonth, BacktestTotal, RuleMonth
from churn.campaign.earnings import earned_by
from churn.campaign.planning import Listing, choose
from churn.campaign.rivals import list_by_rule, list_everyone
from churn.campaign.sent import all_contacted
from churn.campaign.terms import suppressed_people, terms_of
from churn.data.outcomes.known import training_months, training_refusal
from churn.data.outcomes.sources import knows
from churn.data.outcomes.timeline import Timeline
from churn.errors import NoExtract, NothingToLearn, UsageError
from churn.files import remove
from churn.hashing import Keys
from churn.months import Month, MonthRange, shift
from churn.parquet import save_table
from churn.services.catalogs import catalog_to_read
from churn.services.history import timeline_of
from churn.services.rehearsal import Rehearsal
from churn.services.setup import Setup, set_up
from churn.services.vetting import vetted_extracts
from churn.store.catalog import Catalog
from churn.store.lock import locked
from churn.store.optouts import opt_out_files
from churn.store.workspace import Workspace
from churn.training.rules import learn_rule
from churn.training.training import Progress

logger = logging.getLogger("churn")

YEAR = 12
_NO_EXTRACTS = (
    "A backtest needs past months, and {incoming} has no extract. Copy the monthly extracts there."
)
_SNAPSHOT = (
    "A backtest follows customers from month to month, and this is a snapshot: {why}. Put at least "
    "three monthly extracts with the same ids in incoming/, or start from raw tables. For one "
    "file, the report of `churn run` shows what a campaign would have earned on held-out customers."
)


class Replay:
    """Takes `months` in order. Each is planned as it would have been, and judged by hindsight."""

    def __init__(self, catalog: Catalog, wanted: MonthRange, scratch: UPath) -> None:
        self._catalog, self._scratch = catalog, scratch
        self._good, self._refused = vetted_extracts(catalog, max(catalog.files))
        if not self._good:
            raise UsageError("A run would refuse every extract. `churn backfill` says why.")
        self._hindsight = timeline_of(catalog, self._good[-1].month, self._good)
        if self._hindsight.snapshot:
            one = len(self._good) == 1
            why = "there is one good extract" if one else "no id carries over between the extracts"
            raise UsageError(_SNAPSHOT.format(why=why))
        self.months = self._in_range(wanted)
        # Today's opt-outs may well match few of an old month's customers.
        settings = catalog.workspace.settings
        self._campaign = settings.campaign.model_copy(update={"check_opt_outs": False})
        self._rehearsal = Rehearsal(catalog)
        self._sent: dict[str, dict[Month, UPath]] = {"model": {}, "rule": {}, "random": {}}
        self._tested: dict[Month, BacktestMonth] = {}
        self._skipped: dict[Month, str] = {}
        self._own_values: str | None = None

    def _in_range(self, wanted: MonthRange) -> list[Month]:
        """By default, the twelve that end with the newest whose outcomes are due."""
        files = self._catalog.files
        last = wanted.last or shift(self._hindsight.month, -self._hindsight.outcome.known_after)
        first = wanted.first or shift(last, 1 - YEAR)
        if months := MonthRange(first, max(first, last)).among(files):
            return months
        if wanted.first or wanted.last:
            raise UsageError(
                f"There is no month from {first} to {max(first, last)} to test. The data covers "
                f"{min(files)} to {max(files)}."
            )
        return list(files)  # So that the result says why each is too early.

    def test(self, month: Month, progress: Progress | None = None) -> None:
        try:
            self._tested[month] = self._month(self._timeline(month), progress)
        except NothingToLearn as nothing:
            self._skipped[month] = str(nothing)

    def result(self) -> Backtest:
        settings, files = self._catalog.workspace.settings, self._catalog.files
        if not self._tested:
            lag = settings.outcome.known_after
            reasons = "".join(f"\n  {month}: {why}" for month, why in self._skipped.items())
            raise UsageError(
                f"No month can be tested. Each needs {lag} month(s) before it to learn from and "
                f"{lag} after it to be judged by, and the data covers {min(files)} to "
                f"{max(files)}.{reasons}"
            )
        return Backtest(
            months=tuple(self._tested.values()),
            total=BacktestTotal.of(self._tested.values()),
            skipped=self._skipped,
            campaign=settings.campaign,
            own_values=self._own_values,
            currency=settings.report.currency,
        )

    def _timeline(self, month: Month) -> Timeline:
        if month in self._refused:
            raise NothingToLearn("Its extract is refused. `churn backfill` says why.")
        if not knows(self._hindsight, month):
            raise NothingToLearn("It is not known who then left.")
        timeline = timeline_of(self._catalog, month, self._good)
        if not any(knows(timeline, earlier) for earlier in timeline.extracts):
            raise NothingToLearn("No earlier month's outcomes were known yet, to learn from.")
        if training_refusal(timeline, alone=False):
            raise NothingToLearn("Its outcomes are refused. `churn backfill` says why.")
        return timeline

    def _month(self, timeline: Timeline, progress: Progress | None) -> BacktestMonth:
        settings, pmap = self._catalog.workspace.settings, self._catalog.pmap
        known, folder = training_months(timeline, settings.training), self._scratch / "risks"
        logger.info("Replaying %s", timeline.month)
        remove(folder)
        risks = self._rehearsal.risks(timeline, folder, progress)
        scored, pipeline = risks.scored, risks.model.pipeline
        terms = terms_of(timeline, settings, self._campaign, None, False)
        listing = choose(scored, terms, self._suppressed("model", timeline), risks.trusted, pmap)
        plan, rule = listing.plan, learn_rule(timeline, known, pipeline, listing.plan.economics)
        ruled = list_by_rule(scored, plan, rule, pipeline, self._suppressed("rule", timeline), pmap)
        everyone = list_everyone(scored, plan, self._suppressed("random", timeline), pmap)
        earned, by_rule, by_all = (
            earned_by(each, scored, self._hindsight, pmap) for each in (listing, ruled, everyone)
        )
        share = plan.targets / max(everyone.plan.targets, 1)
        self._send("model", timeline.month, listing)
        self._send("rule", timeline.month, ruled)
        self._own_values = terms.own_values
        return BacktestMonth(
            month=timeline.month,
            targets=plan.targets,
            promised=plan.expected_profit,
            earned=earned.profit,
            margin=earned.margin,
            random=share and by_all.profit and share * by_all.profit,
            rule=RuleMonth(
                column=rule.column,
                riskiest=rule.riskiest,
                targets=ruled.plan.targets,
                earned=by_rule.profit,
            ),
            published=risks.published,
        )

    def _suppressed(self, policy: str, timeline: Timeline) -> dict[str, Keys]:
        """Each way of choosing has its own cooldowns, in place of those of real campaigns."""
        opt_outs = opt_out_files(self._catalog.workspace.root)
        own = replace(timeline, sent=dict(self._sent[policy]))
        return suppressed_people(own, self._campaign, opt_outs, self._catalog.pmap)[0]

    def _send(self, policy: str, month: Month, listing: Listing) -> None:
        self._sent[policy][month] = self._scratch / policy / f"{month}.parquet"
        save_table(self._sent[policy][month], all_contacted(listing.table))


@contextmanager
def replaying(
    workspace: Workspace, wanted: MonthRange, pmap: ParallelMap = on_threads
) -> Iterator[Replay]:
    """Holds the lock, as a run would delete stored risks and parsed extracts from under it."""
    try:
        setup = set_up(workspace)
    except NoExtract:
        raise UsageError(_NO_EXTRACTS.format(incoming=workspace.incoming)) from None
    with locked(workspace, "a backtest"), tempfile.TemporaryDirectory() as folder:
        scratch = UPath(folder)
        newest = _newest_known(setup, scratch)
        first = wanted.first or shift(min(wanted.last or newest, newest), 1 - YEAR)
        catalog = catalog_to_read(setup, scratch / "extracts", wanted=MonthRange(first, None))
        yield Replay(replace(catalog, pmap=pmap), wanted, scratch)


def _newest_known(setup: Setup, scratch: UPath) -> Month:
    """Asked first, so that of a long log only the months that a year needs are derived."""
    files = catalog_to_read(setup, scratch / "newest", wanted=MonthRange("9999-12", None)).files
    if not files:
        raise UsageError(_NO_EXTRACTS.format(incoming=setup.workspace.incoming))
    return shift(max(files), -setup.workspace.settings.outcome.known_after)


def backtest_locally(workspace: Workspace, wanted: MonthRange) -> Backtest:
    with replaying(workspace, wanted) as replay:
        for month in replay.months:
            replay.test(month)
        return replay.result()
