"""Each customer's own save rate, incentive and profit, for every offer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from churn.arrays import Floats
from churn.campaign.bins import codes_of, with_ages
from churn.campaign.offer_records import RISK
from churn.campaign.records import OfferTerms
from churn.data.contract.columns import numbers_of
from churn.economics import contact_profit
from churn.months import Month

_HOPE = 0.2
"""The least by which a customer's save rate may be higher than it is believed to be."""


@dataclass(frozen=True)
class Prospects:
    """Each array is offers × customers."""

    save_rate: Floats
    incentive: Floats
    """NaN where it is a share of a blank or negative amount, so that the offer cannot be given."""
    contact_cost: Floats

    @classmethod
    def of(
        cls, offers: Sequence[OfferTerms], rates: ArrayLike, incentives: ArrayLike
    ) -> "Prospects":
        costs = np.array([[offer.contact_cost] for offer in offers], np.float64)
        return cls(np.asarray(rates), np.asarray(incentives), costs)

    def profit(self, risk: Floats, value: Floats) -> Floats:
        """−inf where the offer cannot be given."""
        profit = contact_profit(risk, self.save_rate, value, self.incentive, self.contact_cost)
        profit[np.isnan(profit)] = -np.inf
        return profit

    def hoped(self, offers: Sequence[OfferTerms], risk: Floats, value: Floats) -> Floats:
        """The profit at the highest plausible save rate; −inf where even that saves nobody."""
        doubts = [[max(each.save_rate.high - each.save_rate.estimate, _HOPE)] for each in offers]
        rates = np.minimum(self.save_rate + doubts, 1)
        return np.where(rates > 0, replace(self, save_rate=rates).profit(risk, value), -np.inf)


def columns_for(offers: Sequence[OfferTerms]) -> set[str]:
    """The extract's columns that `prospects` reads."""
    shapes = [shape for each in offers if each.own_rates for shape in each.own_rates.shapes]
    shares = {each.share.column for each in offers if each.share}
    return shares | {shape.binning.column for shape in shapes} - {RISK}


def prospects(
    offers: Sequence[OfferTerms], columns: pa.Table, risk: Floats, month: Month
) -> Prospects:
    table = with_ages(columns, month).append_column(RISK, [risk])
    lowest = 1 - 1 / risk.clip(min=1e-9)  # No offer raises a risk above 1.
    rates = [np.maximum(_save_rates(offer, table), lowest) for offer in offers]
    return Prospects.of(offers, rates, [incentives(offer, table) for offer in offers])


def _save_rates(offer: OfferTerms, table: pa.Table) -> Floats:
    if not (own := offer.own_rates):
        return np.full(len(table), offer.save_rate.estimate)
    rates = np.full(len(table), own.average)
    for shape in own.shapes:
        rates += np.take(shape.changes, codes_of(shape.binning, table[shape.binning.column]))
    return rates.clip(-1, 1).round(4)


def incentives(offer: OfferTerms, table: pa.Table) -> Floats:
    if not (share := offer.share):
        return np.full(len(table), float(offer.incentive))
    amounts = numbers_of(table[share.column])
    known = np.isfinite(amounts) & (amounts >= 0)
    return np.where(known, (share.share * amounts).round(8), np.nan)
