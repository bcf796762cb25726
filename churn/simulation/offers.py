"""Whom each offer keeps, and whom it drives away."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from scipy.special import expit

from churn.arrays import Floats
from churn.errors import UsageError
from churn.hashing import Keys, draw, keys_of
from churn.simulation import columns, futures
from churn.simulation.lives import People, World, ids_of
from churn.simulation.parameters import Effect

Contacts = Keys | Mapping[str, Keys]
"""The keys of those who get each offer, by its name. Keys alone get the company's first offer."""


def save_rates(world: World, people: People, risk: Floats, name: str) -> Floats:
    """The share by which the offer cuts each one's `risk`. It raises none above 1."""
    offers = world.company.named_offers
    if name not in offers:
        raise UsageError(f"The company has no offer '{name}'. Name one of {', '.join(offers)}.")
    rates = np.full(len(people), float(offers[name].save_rate))
    if offers[name].effects:
        shown = columns.shown(world.company, people)
        rates += sum(effect.change * _reach(effect, shown) for effect in offers[name].effects)
    return np.asarray(rates.clip(1 - 1 / risk.clip(min=1e-12), 1))


def chance_driven_away(rates: Floats, risk: Floats) -> Floats:
    """The chance of leaving at once that makes the risk `risk * (1 - rates)`, for negative ones."""
    return np.asarray(-rates.clip(max=0) * risk / (1 - risk).clip(min=1e-12))


def after_offer(world: World, people: People, month: int, name: str) -> People:
    """The same people, just after all were made this offer."""
    people, risk = people.copy(), futures.risk(world, people, month)
    rates, luck = save_rates(world, people, risk, name), draw(people["state"], "saved")
    people["safe_until"][luck < rates] = month + world.company.horizon
    people["driven_away"] = luck < chance_driven_away(rates, risk)
    return people


def after_contacts(world: World, people: People, month: int, contacts: Contacts) -> People:
    if not isinstance(contacts, Mapping):
        contacts = {next(iter(world.company.named_offers)): contacts}
    people, keys = people.copy(), keys_of(ids_of(people))
    for name, contacted in contacts.items():
        offered = np.isin(keys, contacted)
        people[offered] = after_offer(world, people[offered], month, name)
    return people


def _reach(effect: Effect, shown: pa.Table) -> Floats:
    """How much of the effect each customer has, from 0 to 1."""
    if effect.column not in shown.column_names:
        names = ", ".join(shown.column_names)
        raise UsageError(f"The company has no column '{effect.column}'. Name one of {names}.")
    values = shown[effect.column].to_numpy()
    if isinstance(effect.level, str):
        return np.asarray(values == effect.level, np.float64)
    above = values - effect.level
    return np.asarray(expit(above / effect.width) if effect.width else above > 0, np.float64)
