"""Past campaigns' customers, with their arms, outcomes and columns, to learn save rates from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.arrays import Floats, Mask
from churn.buckets import Bucket, ParallelMap, sample, split
from churn.campaign.arms import outcomes_of
from churn.campaign.bins import Codes, binning_of, codes_of, with_ages
from churn.campaign.customers import span
from churn.campaign.list_columns import chance_of, offers_in
from churn.campaign.offer_records import RISK, Binning
from churn.campaign.randomisation import cross_fitted
from churn.campaign.save_rates import Trial
from churn.data.features.panel import in_groups, load_panel
from churn.data.outcomes.sources import LEAVER, UNKNOWN
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.accounts import PERSON
from churn.hashing import KEY, Keys, fold_of, locate
from churn.months import Month
from churn.settings import CONTROL

OUTCOME = "#outcome"
MOST_ROWS = 150_000
"""Beyond it, customers are sampled."""
_MOST_READ = 30_000_000
"""Rows of extracts. Older campaigns than fit in count only towards each offer's one rate."""
_LEAST_REACH = 0.05


@dataclass(frozen=True)
class Evidence:
    rows: pa.Table
    """`OUTCOME`, `arm`, `contacted`, `reach`, `fold`, `value`, and the chance of each arm."""
    columns: pa.Table
    """The same customers as they were then, through `with_ages`, and their `RISK`."""
    binnings: Sequence[Binning]

    @cached_property
    def codes(self) -> list[Codes]:
        return [codes_of(each, self.columns[each.column]) for each in self.binnings]

    @property
    def left(self) -> Mask:
        return np.asarray(self.rows[OUTCOME].to_numpy() == LEAVER)

    def got(self, arm: str) -> Mask:
        return np.asarray(pc.equal(self.rows["arm"], arm))

    def chance(self, arm: str) -> Floats:
        if chance_of(arm) not in self.rows.column_names:
            return np.zeros(len(self.rows))
        return np.asarray(self.rows[chance_of(arm)].fill_null(0))

    def trial(self, offer: str) -> Trial:
        """Those who could have been drawn both for that offer and for none, and were for one."""
        chance, alone, offered = self.chance(offer), self.chance(CONTROL), self.got(offer)
        rows = (offered | self.got(CONTROL)) & (chance > 0) & (alone > 0)
        contacted, reach, folds = (self.rows[n].to_numpy() for n in ("contacted", "reach", "fold"))
        return Trial(
            offered=offered[rows],
            chance=chance[rows] / (chance + alone)[rows],
            contacted=contacted[rows],
            reach=reach[rows],
            left=self.left[rows],
            risk=self.columns[RISK].to_numpy()[rows],
            folds=folds[rows],
            codes=[each[rows] for each in self.codes],
        )


def gather(
    timeline: Timeline,
    campaigns: Mapping[Month, tuple[int, Callable[[], pa.Table]]],
    features: Mapping[str, str],
    also: Sequence[str],
    pmap: ParallelMap,
) -> Evidence | None:
    """Each campaign comes as its size and a way to load its drawn rows, perhaps with `OUTCOME`.

    `features` holds each column that save rates may follow, with its readable name.
    """
    bucket = sample(MOST_ROWS, sum(size for size, _ in campaigns.values()))
    names, parts, read = list(dict.fromkeys([*features, *also])), [], 0.0
    for month, (_, load) in sorted(campaigns.items(), reverse=True):
        if read < _MOST_READ and (part := _month(timeline, month, load(), bucket, names, pmap)):
            read += timeline.extracts[month].profile.rows * bucket.last / 2**64
            parts.append(part)
    if not parts:
        return None
    rows, columns = (
        pa.concat_tables(e, promote_options="default") for e in zip(*parts, strict=True)
    )
    known = Evidence(rows, columns, binnings_of(timeline, columns, features))
    risk = np.array(rows["churn_probability"].to_numpy())
    if (unscored := np.isnan(risk)).any():
        risk[unscored] = _risks(known, unscored)
    columns = columns.append_column(RISK, [risk])
    return Evidence(rows, columns, [*known.binnings, binning_of(columns, RISK, "risk of leaving")])


def binnings_of(timeline: Timeline, columns: pa.Table, names: Mapping[str, str]) -> list[Binning]:
    types = timeline.schema.types
    return [binning_of(columns, each, name, types[each] == "date") for each, name in names.items()]


def columns_of(
    timeline: Timeline, month: Month, keys: Keys, names: Sequence[str], pmap: ParallelMap
) -> pa.Table:
    """For sorted keys that are all in that month's extract, through `with_ages`."""
    buckets = split(timeline.extracts[month].profile.buckets)
    parts = [some for bucket in buckets if len(some := keys[span(keys, bucket)])]
    return pa.concat_tables(pmap(partial(_read, timeline, month, names), parts))


def _read(timeline: Timeline, month: Month, names: Sequence[str], keys: Keys) -> pa.Table:
    bucket = Bucket(int(keys[0]), int(keys[-1]))
    found: dict[str, pa.ChunkedArray] = {}
    for some in in_groups(names):
        panel = load_panel(timeline, month, bucket, some)
        table = with_ages(panel.now.take(locate(keys, panel.keys)), month)
        found |= {name: table[name] for name in some}
    return pa.table(found)


def _month(
    timeline: Timeline,
    month: Month,
    drawn: pa.Table,
    bucket: Bucket,
    names: Sequence[str],
    pmap: ParallelMap,
) -> tuple[pa.Table, pa.Table] | None:
    drawn = drawn.filter(drawn[KEY].to_numpy() <= bucket.last).sort_by(KEY)
    if OUTCOME not in drawn.column_names:
        found = outcomes_of(timeline, month, drawn[KEY].to_numpy(), pmap)
        drawn = drawn.append_column(OUTCOME, [found])
    drawn = drawn.filter(pc.not_equal(drawn[OUTCOME], UNKNOWN))
    target = np.asarray(pc.equal(drawn["action"], "target"))
    if target.all() or not target.any():
        return None
    risk, contacted = (
        drawn["churn_probability"].fill_null(1).to_numpy(),
        drawn["contacted"].to_numpy(),
    )
    reached = [np.average(contacted[arm], weights=risk[arm]) for arm in (target, ~target)]
    if (reach := reached[0] - reached[1]) < _LEAST_REACH:
        return None
    kept = [OUTCOME, "contacted", "churn_probability", "value"]
    kept += map(chance_of, [*offers_in(drawn), CONTROL])
    rows = {name: drawn[name] for name in kept} | {
        "arm": pc.if_else(target, drawn["offer"], CONTROL),
        "reach": np.full(len(drawn), reach),
        "fold": fold_of(drawn[PERSON if PERSON in drawn.column_names else KEY].to_numpy()),
    }
    return pa.table(rows), columns_of(timeline, month, drawn[KEY].to_numpy(), names, pmap)


def _risks(evidence: Evidence, rows: Mask) -> Floats:
    """If left alone, for a campaign whose customers no earlier model scored."""
    contacted, folds = (evidence.rows[name].to_numpy()[rows] for name in ("contacted", "fold"))
    inputs = np.column_stack([contacted, *(each[rows] for each in evidence.codes)])
    alone = np.column_stack([np.zeros(len(inputs), np.uint8), inputs[:, 1:]])
    return cross_fitted(inputs, evidence.left[rows], folds, alone)[0]
