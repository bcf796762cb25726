"""What past campaigns show about each offer, as of a month's end."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from churn.campaign.arms import arms_by_offer
from churn.campaign.effect import estimate
from churn.campaign.evidence import OUTCOME, Evidence, gather
from churn.campaign.experiments import check_randomised, in_treatment_column
from churn.campaign.list_columns import offers_in
from churn.campaign.offer_records import OwnRates
from churn.campaign.records import Arms, Effect
from churn.campaign.save_rates import Learnt, learn_rates
from churn.data.outcomes.sources import knows
from churn.data.outcomes.timeline import Timeline
from churn.data.outcomes.treatment import holds_arms
from churn.errors import UsageError
from churn.formats import joined
from churn.months import Month
from churn.settings import Campaign, Offer
from churn.spelling import name_key
from churn.store import log
from churn.store.catalog import Catalog
from churn.store.lists import load_drawn

_Campaigns = dict[Month, tuple[int, Callable[[], pa.Table]]]


@dataclass(frozen=True)
class Learning:
    campaign: Campaign
    """With a file's several arms as its offers, if the settings name none."""
    effects: dict[str, Effect]
    notes: tuple[str, ...]
    evidence: Evidence | None = None
    learnt: dict[str, Learnt] = field(default_factory=dict)

    @property
    def own_rates(self) -> dict[str, OwnRates]:
        return {name: each.own_rates for name, each in self.learnt.items() if each.own_rates}


def learn(
    catalog: Catalog,
    timeline: Timeline,
    campaign: Campaign,
    measured: Mapping[str, Sequence[Arms]],
    model_columns: Sequence[str],
) -> Learning:
    """`measured` is the ledger's. Save rates may vary only with columns that the model may read."""
    features = [name for name in model_columns if name in timeline.schema.features]
    arms, notes = {name: list(each) for name, each in measured.items()}, []
    in_file: _Campaigns = {}
    if timeline.schema.treatment and timeline.outcome.source == "flag" and not timeline.snapshot:
        notes.append(
            f"'{timeline.schema.treatment}' is no evidence, as in a series of monthly extracts its "
            "label may come before or after the offer. Record that campaign with "
            "`churn sent MONTH FILE --experiment`."
        )
    for month, drawn in _in_file(timeline, campaign):
        if why := check_randomised(timeline, month, drawn, features, catalog.pmap):
            notes.append(
                f"The campaign in '{timeline.schema.treatment}' was not randomised, so it is "
                f"refused as evidence: {why}. Its arms would have differed even with no offer."
            )
            continue
        campaign = _with_arms_as_offers(campaign, offers_in(drawn))
        in_file[month] = len(drawn), drawn.combine_chunks
        for name, each in arms_by_offer(drawn, drawn[OUTCOME].to_numpy(), campaign).items():
            arms.setdefault(name, []).extend(each)
    names = list(campaign.offers or [campaign.offer])
    effects = {name: found for name, each in arms.items() if (found := estimate(each))}
    if campaign.offers:
        notes += _on_other_names(effects, names)
    if not campaign.learn_save_rate or not effects.keys() & names or not features:
        return Learning(campaign, effects, (*notes,))
    columns = catalog.workspace.settings.columns
    amounts = [*campaign.columns, *filter(None, [columns.value, columns.monthly_revenue])]
    recorded = _recorded(catalog, timeline, names) | in_file
    also = list(map(timeline.schema.column, amounts))
    readable = {name_key(column): name for column, name in columns.names.items()}
    named = {column: readable.get(name_key(column), column) for column in features}
    if not (evidence := gather(timeline, recorded, named, also, catalog.pmap)):
        return Learning(campaign, effects, (*notes,))
    learnt = learn_rates({name: evidence.trial(name) for name in names}, evidence.binnings)
    return Learning(campaign, effects, (*notes,), evidence, learnt)


def _in_file(timeline: Timeline, campaign: Campaign) -> Iterator[tuple[Month, pa.Table]]:
    """The first file that holds arms. Later ones may well repeat them, with no new campaign."""
    if not (column := timeline.schema.treatment):
        return
    if timeline.outcome.source not in ("flag", "future_flag"):
        raise UsageError(
            f"columns.treatment is '{column}', but the extracts have no label for the campaign's "
            "outcome. Add the column to columns.ignore in its place, and record the campaign with "
            "`churn sent MONTH FILE --experiment`."
        )
    month = next((each for each in timeline.extracts if holds_arms(timeline, each)), None)
    if month and (timeline.snapshot or knows(timeline, month)) and month not in timeline.sent:
        yield month, in_treatment_column(timeline, month, campaign)


def _with_arms_as_offers(campaign: Campaign, arms: list[str]) -> Campaign:
    if campaign.offers or len(arms) < 2:
        return campaign
    offers = dict.fromkeys(arms, Offer())
    return campaign.model_copy(update={"offers": offers, "explore_share": campaign.exploring})


def _recorded(catalog: Catalog, timeline: Timeline, offers: Sequence[str]) -> _Campaigns:
    """The campaigns that gave any of these offers, over today's horizon."""
    found: _Campaigns = {}
    for month, entry in log.campaigns(catalog.workspace).items():
        terms, sizes = entry.terms, entry.plan if isinstance(entry, log.Sent) else entry
        usable = month in timeline.sent and terms.horizon == timeline.outcome.horizon
        if usable and knows(timeline, month) and any(o.name in offers for o in terms.all_offers):
            found[month] = (
                sizes.targets + sizes.controls,
                partial(load_drawn, catalog.workspace, entry),
            )
    return found


def _on_other_names(effects: Mapping[str, Effect], names: Sequence[str]) -> list[str]:
    others, unmeasured = effects.keys() - names, [name for name in names if name not in effects]
    if not others or not unmeasured:
        return []
    measured, new = (joined(f"“{name}”" for name in sorted(each)) for each in (others, unmeasured))
    return [
        f"Past campaigns measured {measured}, but not {new}. If one of today's offers is the same "
        "as a measured one, give it that name in churn.toml, so that the evidence counts."
    ]
