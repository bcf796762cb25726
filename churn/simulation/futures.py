"""What awaits customers who get no further offer: in expectation, and as it will turn out."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from churn.arrays import Floats
from churn.simulation.lives import People, World


def survival(world: World, people: People, month: int) -> Iterator[Floats]:
    """Each one's chance of still being there at the end of each later month, if left alone."""
    there = _moods(world, people)
    for later in count(month + 1):
        there = world.next_mood.T @ (there * (1 - world.hazards(people, later)))
        yield there.sum(axis=0)


def risk(world: World, people: People, month: int) -> Floats:
    """The chance of leaving within the horizon, if left alone."""
    there = next(islice(survival(world, people, month), world.company.horizon - 1, None))
    return (1 - there).clip(min=0)


def survival_gained(world: World, people: People, month: int) -> Iterator[Floats]:
    """What `survival` gains by an offer that works: the chance of being there only thanks to it."""
    alone = _moods(world, people)
    saved, rescued = np.zeros_like(alone), people.copy()
    rescued["rescued"] = True
    for later in count(month + 1):
        if later <= month + world.company.horizon:
            leaving = alone * world.hazards(people, later)
            alone, saved = world.next_mood.T @ (alone - leaving), saved + leaving
        else:
            saved = saved * (1 - world.hazards(rescued, later))
        saved = world.next_mood.T @ saved
        yield saved.sum(axis=0)


def presence(world: World, people: People, month: int) -> Iterator[Floats]:
    """1 for each one who turns out to be there at the end of each later month, else 0."""
    there = np.ones(len(people))
    for later in count(month + 1):
        people = world.month_later(people, later)
        there = there * ~people["left"]
        yield there


def _moods(world: World, people: People) -> Floats:
    return np.eye(len(world.next_mood))[:, people["mood"]]
