"""A company that is stepped on month by month, and the truth about it in each."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from churn.arrays import Floats
from churn.errors import UsageError
from churn.months import ordinal, shift
from churn.settings import Campaign
from churn.simulation import futures, offers
from churn.simulation.files import Files, Format
from churn.simulation.lives import People, World, ids_of, revenue_of
from churn.simulation.parameters import Company


class Simulation:
    """The company at the end of `month`. The truth knows all that is hidden about a customer.

    A customer pays for each month at whose end they are still there. `terms` gives the margin, the
    discount rate and the cap on those months.
    """

    def __init__(self, company: Company, seats: NDArray[np.int64] | None = None) -> None:
        self.company, self.month = company, company.start
        self._world = World(company)
        self._seats = np.arange(company.customers) if seats is None else seats
        self._people = self._world.at_start(self._seats)

    def step(self, contacts: offers.Contacts | None = None) -> None:
        """Makes the offers, and moves to the end of the next month."""
        people, month = self._people, ordinal(self.month)
        if contacts is not None:
            people = offers.after_contacts(self._world, people, month, contacts)
        self._people = self._world.refilled(people, self._seats, month + 1)
        self.month = shift(self.month, 1)

    def lives(self) -> Iterator[People]:
        """Steps on for ever with no offers, and gives the base in this month and each later one."""
        while True:
            yield self._people
            self.step()

    def write(self, folder: Path, format: Format = "csv") -> Path:
        """This month's extract, in which a `future_flag` is still blank."""
        with ExitStack() as stack:
            files = Files(stack, folder, format)
            files.add_month(self.company, self.month, self._people)
        return files.path(self.month)

    def risks(self) -> pd.DataFrame:
        """For those still there, the `risk` of leaving within the horizon if left alone."""
        people = self._left_alone()
        risk = futures.risk(self._world, people, ordinal(self.month))
        return pd.DataFrame({"customer_id": ids_of(people).to_pandas(), "risk": risk})

    def truth(self, terms: Campaign) -> pd.DataFrame:
        """`risks`, with `monthly_revenue`, the `value` of a save, and two columns for each offer.

        `save_rate_NAME` is the customer's own, and `gain_NAME` the margin that the offer is
        expected to add, before its costs. `value` is given that the customer needed the save.
        """
        people = self._left_alone()
        frame = self.risks().assign(monthly_revenue=revenue_of(self.company, people))
        risk = frame["risk"].to_numpy()
        frame["value"] = self._gain(people, risk, np.ones(len(people)), terms) / risk
        for name in self.company.named_offers:
            rates = offers.save_rates(self._world, people, risk, name)
            frame[f"save_rate_{name}"] = rates
            frame[f"gain_{name}"] = self._gain(people, risk, rates, terms)
        return frame

    def profit(self, targets: pd.DataFrame, terms: Campaign) -> pd.DataFrame:
        """The `expected` and the `realised` profit of contacting each target now, and never again.

        `targets` has `customer_id`, and may have `offer`, `incentive` and `contact_cost`, which are
        otherwise the first offer and those of `terms`. The realised profit compares the customer's
        life with the offer and without it, under the same random draws.
        """
        defaults: dict[str, Any] = {
            "offer": next(iter(self.company.named_offers)),
            "incentive": terms.incentive,
            "contact_cost": terms.contact_cost,
        }
        targets = targets.assign(**{k: v for k, v in defaults.items() if k not in targets})
        people = self._left_alone()
        rows = pd.Index(ids_of(people).to_pandas()).get_indexer(pd.Index(targets["customer_id"]))
        if (rows < 0).any():
            raise UsageError(f"Some targets are not customers at the end of {self.month}.")
        gains, stays = np.zeros((2, 2, len(targets)))
        for name in targets["offer"].unique():
            given = (targets["offer"] == name).to_numpy()
            gains[:, given], stays[:, given] = self._effects(people[rows[given]], name, terms)
        incentive, cost = targets[["incentive", "contact_cost"]].to_numpy(float).T
        expected, realised = gains - stays * incentive - cost
        return targets[["customer_id"]].assign(expected=expected, realised=realised)

    def forecast(self, months: int = 12) -> pd.DataFrame:
        """Each later month's own losses among today's customers, if they are left alone.

        `leavers` and `lost_revenue` are expected, and the `realised_` ones are as they turn out.
        """
        people, columns = self._left_alone(), {}
        revenue = revenue_of(self.company, people)
        for prefix, future in (("", futures.survival), ("realised_", futures.presence)):
            there = islice(future(self._world, people, ordinal(self.month)), months)
            leaving = -np.diff(list(there), axis=0, prepend=1)
            columns[f"{prefix}leavers"] = leaving.sum(axis=1)
            columns[f"{prefix}lost_revenue"] = leaving @ revenue
        later = [shift(self.month, ahead + 1) for ahead in range(months)]
        return pd.DataFrame({"month": later, **columns})

    def _effects(self, people: People, name: str, terms: Campaign) -> tuple[Floats, Floats]:
        """The margin that the offer adds, and staying through the horizon: expected; realised."""
        world, month = self._world, ordinal(self.month)
        risk = futures.risk(world, people, month)
        rates = offers.save_rates(world, people, risk, name)
        offered = offers.after_offer(world, people, month, name)
        with_it, without = (
            self._margin(people, futures.presence(world, each, month), terms)
            for each in (offered, people)
        )
        *_, stayed = islice(futures.presence(world, offered, month), self.company.horizon)
        gain = self._gain(people, risk, rates, terms)
        return np.array([gain, with_it - without]), np.array([1 - risk * (1 - rates), stayed])

    def _gain(self, people: People, risk: Floats, rates: Floats, terms: Campaign) -> Floats:
        """The margin that an offer with these save rates is expected to add."""
        gain = np.zeros(len(people))
        for chance, future in (
            (rates.clip(min=0), futures.survival_gained),
            (-offers.chance_driven_away(rates, risk), futures.survival),
        ):
            some = people[chance != 0]
            there = future(self._world, some, ordinal(self.month))
            gain[chance != 0] += chance[chance != 0] * self._margin(some, there, terms)
        return gain

    def _margin(self, people: People, there: Iterator[Floats], terms: Campaign) -> Floats:
        months = np.zeros(len(people))
        for ahead, chance in enumerate(islice(there, terms.lifetime_cap_months), start=1):
            months += chance * (1 + terms.discount_rate) ** (-ahead / 12)
        return months * revenue_of(self.company, people) * terms.margin

    def _left_alone(self) -> People:
        """Those still there, without what remains of an earlier offer's protection."""
        people: People = self._people[~self._people["left"]]
        people["safe_until"] = 0
        return people
