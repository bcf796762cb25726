"""The closed loop: a simulated company's extracts go in, and its customers respond to the lists."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa

from churn.hashing import keys_of
from churn.months import Month
from churn.services.local import run_locally
from churn.services.sending import record_sent
from churn.simulation.company import Company, Simulation
from churn.store.workspace import Workspace
from churn.summary import Summary


class Loop:
    """A workspace in `folder` and its company, both at the end of `month`. It needs no server."""

    def __init__(self, company: Company, folder: Path, settings: Mapping[str, object]) -> None:
        self.simulation, self.folder = Simulation(company), folder
        self.settings = {
            "outcome.source": company.source,
            "outcome.horizon": company.horizon,
            "training.effort": "quick",
            **settings,
        }
        self._write()

    @property
    def month(self) -> Month:
        return self.simulation.month

    @property
    def workspace(self) -> Workspace:
        """With `settings` as they now are."""
        return Workspace.open(self.folder, [f"{k}={v}" for k, v in self.settings.items()])

    def wait(self, months: int = 1) -> None:
        """Extracts arrive, and nobody is contacted."""
        for _ in range(months):
            self.simulation.step()
            self._write()

    def run(self, training: bool = True) -> Summary:
        """`churn run`, or without `training`, `churn score`."""
        summary = run_locally(self.workspace, training=training)
        if not isinstance(summary, Summary):
            raise RuntimeError(summary.reason)
        return summary

    def scores(self) -> pd.DataFrame:
        """This month's, for those still there."""
        scores = pd.read_parquet(self.folder / "scores" / f"month={self.month}")
        return scores[scores["action"] != "left"]

    def targets(self) -> pd.DataFrame:
        """This month's. Each has an `offer`, so that `Simulation.profit` takes them."""
        targets = self.scores().query("action == 'target'")
        offers = self.simulation.company.named_offers
        return targets if len(offers) > 1 else targets.assign(offer=next(iter(offers)))

    def send(self) -> None:
        """Contacts all of this month's targets, and moves on to the next month."""
        record_sent(self.workspace, self.month, None)
        by_offer = self.targets().groupby("offer", observed=True)["customer_id"]
        self.simulation.step({str(name): keys_of(pa.array(ids)) for name, ids in by_offer})
        self._write()

    def _write(self) -> None:
        self.simulation.write(self.folder / "incoming", "parquet")
