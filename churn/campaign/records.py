"""A campaign's promise and its result, in aggregate. Light to import."""

from collections.abc import Mapping

from pydantic import Field

from churn.campaign.follow_up import FollowUp, Relapse
from churn.campaign.offer_records import RISK, BudgetPoint, Gain, OfferPlan, OwnRates
from churn.economics import Economics
from churn.months import Month
from churn.record import Interval, Record
from churn.settings import Campaign, Share, share_in


class Arm(Record):
    """Sums over a sent list's targets or controls. All but `drawn` count known outcomes only."""

    drawn: int
    known: int
    left: int
    contacted: int
    reach: float
    """The share contacted, weighted by risk, since callers often work only the top of a list."""
    net: float
    """The value lost to leaving and the money spent, as a negative amount."""
    net_squares: float
    value_squares: float
    possible: tuple[float, float] | None = None
    """The least and the most that the contacts can have added, given who left. The offer may have
    driven away all who left and kept nobody, or kept all who stayed and driven away nobody."""
    lost: float = 0
    """The value lost to leaving alone."""


class Arms(Record):
    """All that the effect of one month's campaign is estimated from."""

    targets: Arm
    controls: Arm
    assumed: float
    """The save rate in the month's settings, which a control group should be able to show."""
    value_std: float = 0
    """The relative standard error of the values, where follow-up has revalued them."""


class Effect(Record):
    """What an offer did, from targets beside controls, for one month or pooled."""

    targets: int
    controls: int
    reached: float
    """The share of targets who were contacted."""
    target_churn: float
    control_churn: float
    difference: Interval
    """Churn among controls less churn among targets."""
    save_rate: Interval | None
    """None where no control has left, so that nothing can be said."""
    profit: Interval
    conclusive: bool
    controls_needed: int | None = None
    """Where it is not conclusive, the control group that would be."""
    saved_value: float = 0
    """The part of the profit that is customers' value kept, before costs."""

    @property
    def priced(self) -> bool:
        """An experiment in a month that was never scored has no amounts, and so no profit."""
        return bool(self.profit.low or self.profit.high)


class OfferTerms(Record):
    """One offer's costs, and what it is believed to do."""

    name: str
    incentive: float | str
    """An amount, or a share of a column under that column's stored name."""
    contact_cost: float
    max_contacts: int | None = None
    assumed: float
    """The save rate in the settings."""
    save_rate: Interval
    """One rate for all: the setting blended with the evidence."""
    evidence: Effect | None = None
    evidence_weight: float = 0
    own_rates: OwnRates | None = None
    """Used in place of the one rate. Set only if held-out evidence shows that customers differ."""

    @property
    def share(self) -> Share | None:
        return share_in(self.incentive)


class Terms(Record):
    """What a list is planned on."""

    settings: Campaign
    save_rate: Interval
    """The setting blended with the evidence. Its estimate is the rate that the plan uses."""
    evidence: Effect | None = None
    evidence_weight: float = 0
    """The evidence's share in the blend."""
    value_column: str | None = None
    revenue_column: str | None = None
    eligible_column: str | None = None
    segment_column: str | None = None
    horizon: int = 1
    snapshot: bool = False
    """Whether the probabilities are a snapshot's, and so cover an unknown period."""
    condition_columns: tuple[str, ...] = Field((), exclude_if=lambda names: not names)
    """Those that `campaign.eligible` reads."""
    offers: tuple[OfferTerms, ...] = Field((), exclude_if=lambda offers: not offers)
    """Empty if the terms are `uniform`. Else the save rate and evidence above are the first's."""
    relapse: Relapse | None = Field(None, exclude_if=lambda relapse: relapse is None)
    """None until a list has been followed beyond its horizon."""

    @property
    def worth(self) -> float:
        """The share of a stated value that a save keeps, as far as follow-up shows."""
        return self.relapse.worth.estimate if self.relapse else 1.0

    @property
    def uniform(self) -> bool:
        """Whether there is one offer, with one cost and save rate for all, and no exploration."""
        return not self.offers

    def readable_in(self, types: Mapping[str, str]) -> "Terms":
        """Without own save rates that follow a column which is no longer stored as it was."""

        def readable(own: OwnRates) -> bool:
            kinds = {each.binning.column: each.binning.kind for each in own.shapes}
            return kinds.items() <= {**types, RISK: "number"}.items()

        offers = tuple(
            each.model_copy(update={"own_rates": None})
            if each.own_rates and not readable(each.own_rates)
            else each
            for each in self.offers
        )
        return self.model_copy(update={"offers": offers})

    @property
    def all_offers(self) -> tuple[OfferTerms, ...]:
        if self.offers:
            return self.offers
        own = self.settings.model_dump(include={"incentive", "contact_cost"})
        learnt = {
            name: getattr(self, name) for name in ("save_rate", "evidence", "evidence_weight")
        }
        name, assumed = self.settings.offer, self.settings.save_rate
        return (OfferTerms(name=name, assumed=assumed, **own, **learnt),)

    @property
    def own_values(self) -> str | None:
        """The column that gives each customer a value of their own."""
        return self.value_column or self.revenue_column

    def economics(self, value: float) -> Economics:
        """Of uniform terms, at the save rate that the plan uses, for a customer of that value."""
        learnt = {"value": float(value), "save_rate": self.save_rate.estimate}
        return Economics.assumed(self.settings).model_copy(update=learnt)


class CurvePoint(Record):
    """Sums over the best `contacts` customers who may be targets, in the list's order.

    Those drawn as controls are left out, so the point at the plan's `targets` is the list itself.
    The other points are at least `SMALLEST` customers apart, so that no step identifies anyone.
    """

    contacts: int
    leavers: float
    """The sum of probabilities."""
    value_at_risk: float
    """The sum of probability × value."""


class SegmentPlan(Record):
    name: str
    customers: int
    mean_risk: float
    targets: int
    expected_profit: float | None
    """None where the targets are so few that it could identify them."""


class OptOutCount(Record):
    source: str
    ids: int
    matched: int
    """Those of the ids that are in the month's extract."""


class Plan(Record):
    terms: Terms
    targets: int
    controls: int
    expected_profit: float
    profit_range: Interval
    """From uncertainty about the save rate and chance in who leaves."""
    expected_cost: float
    highest_cost: float
    expected_saves: float
    profit_by_risk: float
    """What as many targets would earn if ranked by risk alone."""
    mean_value: float
    break_even: float | None
    """The risk above which contacting a customer of mean value pays; None if none does."""
    limited_by: str | None
    """The setting that cut the list short or stretched it: budget, max_contacts, min_contacts or
    offers.NAME.max_contacts."""
    suppressed: dict[str, int]
    opt_outs: tuple[OptOutCount, ...] = ()
    curve: tuple[CurvePoint, ...]
    """Only its first point, unless the terms are uniform."""
    segments: tuple[SegmentPlan, ...] = ()
    advice: tuple[str, ...] = ()
    """Sentences: what would have to change for an empty list, and the test campaign to run."""
    lifetime_months: float | None = None
    """The discounted months of margin in a saved customer, where value comes from revenue."""
    unvalued: int = 0
    """Customers still there whose value or revenue is blank or negative, and so counts as 0."""
    offers: tuple[OfferPlan, ...] = ()
    """One for each of the terms' `offers`."""
    explored: int = 0
    """The targets who were drawn for the sake of learning."""
    exploration_cost: float = 0
    """The expected profit that is given up for them. The promise already allows for it."""
    budget_curve: tuple[BudgetPoint, ...] = ()
    gain: Gain | None = None

    @property
    def main_offer(self) -> OfferTerms:
        """The one that most targets get."""
        sizes = [each.targets for each in self.offers] or [0]
        return self.terms.all_offers[sizes.index(max(sizes))]

    @property
    def economics(self) -> Economics:
        """For a customer of mean value: the main offer, at one rate and its mean incentive."""
        if self.terms.uniform:
            return self.terms.economics(self.mean_value)
        offer = self.main_offer
        return Economics(
            value=self.mean_value,
            incentive=next(each.mean_incentive for each in self.offers if each.name == offer.name),
            contact_cost=offer.contact_cost,
            save_rate=max(offer.save_rate.estimate, 0),
        )


class SegmentResult(Record):
    name: str
    customers: int
    predicted_churn: float
    actual_churn: float


class Accuracy(Record):
    """A month's published probabilities against what then happened to customers left alone."""

    customers: int
    """Those measured, with a control counted by its inverse propensity weight."""
    predicted_churn: float
    actual_churn: float
    top_decile_predicted: float
    top_decile_actual: float
    auc: float | None
    log_loss: float
    segments: tuple[SegmentResult, ...] = ()


class LedgerEntry(Record):
    month: Month
    targets: int
    promised_profit: float | None
    """None for a snapshot, whose figures are an illustration."""
    sent: bool
    accuracy: Accuracy | None = None
    """None until the outcomes are known, and for a snapshot."""
    effect: Effect | None = None
    """None unless the list was sent, had controls, reached someone, and has known outcomes."""
    offers: dict[str, Effect] = {}
    """The same for each offer that it gave."""
    experiment: bool = False
    """Whether the campaign was run without the product, and so made no promise."""
    follow_up: FollowUp | None = None
    worth: Interval | None = None
    """The share of their planned value at which `effect` counts the saves, by follow-up."""
