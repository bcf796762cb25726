"""What own save rates add over ranking by risk, on customers that they were not fitted on."""

from collections.abc import Mapping

import numpy as np

from churn.arrays import Floats
from churn.campaign.evidence import Evidence
from churn.campaign.offer_records import RISK, Gain
from churn.campaign.offers import Prospects, incentives
from churn.campaign.records import OfferTerms, Plan
from churn.campaign.save_rates import Learnt, changes
from churn.campaign.value import values_in
from churn.intervals import Z95
from churn.record import Interval
from churn.settings import CONTROL


def held_out_rates(offer: OfferTerms, learnt: Learnt | None, evidence: Evidence) -> Floats:
    rates = np.full(len(evidence.rows), offer.save_rate.estimate)
    for fold, (average, shapes) in enumerate(learnt.by_fold if learnt and offer.own_rates else []):
        rows = evidence.rows["fold"].to_numpy() == fold
        rates[rows] = average + changes(shapes, evidence.codes)[rows]
    return rates.clip(-1, 1)


def held_out_gain(plan: Plan, evidence: Evidence, learnt: Mapping[str, Learnt]) -> Gain | None:
    """From each policy's doubly robust value, at the plan's costs and with no caps."""
    offers, columns = plan.terms.offers, evidence.columns
    if not any(each.own_rates for each in offers):
        return None
    risk, value = columns[RISK].to_numpy(), evidence.rows["value"].to_numpy()
    value = np.where(
        np.isnan(value), values_in(columns, plan.terms, plan.lifetime_months)[0], value
    )
    amounts = [incentives(each, columns) for each in offers]
    own, one = (
        Prospects.of(offers, rates, amounts)
        for rates in (
            [held_out_rates(each, learnt.get(each.name), evidence) for each in offers],
            [[each.save_rate.estimate] for each in offers],
        )
    )
    # The last arm is no offer, which adds nothing.
    profit = np.vstack([own.profit(risk, value), np.zeros(len(risk))])
    at_one_rate = one.profit(risk, value)
    rival = int(at_one_rate.clip(min=0).sum(axis=1).argmax())
    policies = profit.argmax(axis=0), np.where(at_one_rate[rival] > 0, rival, len(offers))
    arms, rows = [*(each.name for each in offers), CONTROL], np.arange(len(risk))
    chance, got = (np.array([ask(arm) for arm in arms]) for ask in (evidence.chance, evidence.got))
    spent = np.vstack([own.contact_cost + own.incentive * ~evidence.left, np.zeros(len(risk))])
    added = (risk - evidence.left) * value - spent * evidence.rows["contacted"].to_numpy()
    known = (policies[0] == policies[1]) | np.all([chance[p, rows] > 0 for p in policies], axis=0)

    def worth(policy: np.ndarray) -> Floats:
        at = policy[known], rows[known]
        return np.asarray(profit[at] + got[at] * (added[at] - profit[at]) / chance[at].clip(1e-12))

    gains = 1000 * (worth(policies[0]) - worth(policies[1]))
    if len(gains) < 2:
        return None
    mean, half = gains.mean(), Z95 * gains.std(ddof=1) / np.sqrt(len(gains))
    per_thousand = Interval(estimate=mean, low=mean - half, high=mean + half)
    return Gain(customers=len(gains), rival=offers[rival].name, per_thousand=per_thousand)
