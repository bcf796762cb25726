"""The columns of a list that say which offer each customer got, and by what chance."""

import numpy as np
import pyarrow as pa

from churn.campaign.records import Terms
from churn.settings import CONTROL, Campaign

TERMS = ("save_rate", "value", "incentive", "contact_cost")
"""Each customer's own, in the order that `contact_profit` takes them."""
EXPERIMENT = "experiment"
"""A column that only the record of an experiment has."""
_CHANCE = "chance of "


def chance_of(arm: str) -> str:
    """The column of propensities: of being a target with that offer or, for `CONTROL`, none."""
    return _CHANCE + arm


def offers_in(table: pa.Table) -> list[str]:
    arms = [name.removeprefix(_CHANCE) for name in table.column_names if name.startswith(_CHANCE)]
    return [arm for arm in arms if arm != CONTROL]


def offer_columns(terms: Terms) -> list[str]:
    """A control's offer is the one that would pay best."""
    arms = [*(offer.name for offer in terms.all_offers), CONTROL]
    return ["offer", "save_rate", "incentive", "contact_cost", *map(chance_of, arms)]


def with_offers(table: pa.Table, campaign: Campaign, save_rate: float = np.nan) -> pa.Table:
    """Adds the `offer_columns` to a list on uniform terms, such as one from the first release."""
    if "offer" in table.column_names:
        return table
    constants = {
        "offer": campaign.offer,
        "save_rate": float(save_rate),
        "incentive": float(campaign.incentive),
        "contact_cost": float(campaign.contact_cost),
        chance_of(campaign.offer): 1 - float(campaign.control_share),
        chance_of(CONTROL): float(campaign.control_share),
    }
    for name, constant in constants.items():
        table = table.append_column(name, pa.repeat(constant, len(table)))
    return table
