"""The append-only log of what people did, each entry with the month from which it applies."""

from datetime import UTC, datetime
from typing import TypeVar, cast

from pydantic import Field

from churn.campaign.records import Plan, Terms
from churn.files import load, save
from churn.months import Month
from churn.record import Record
from churn.store.layout import LOG_ENTRY, named
from churn.store.workspace import Workspace


class Entry(Record):
    month: Month
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class Sent(Entry):
    """A list went out. A month's latest entry counts."""

    proposal: str
    """Which of the month's lists it was."""
    record: str
    """The name of the table of who was contacted, in the month's folder under `state/sent`."""
    plan: Plan
    contacted: int

    @property
    def terms(self) -> Terms:
        return self.plan.terms


class Experiment(Entry):
    """A randomised campaign was run without the product. A month's latest entry counts."""

    record: str
    """As in `Sent`."""
    terms: Terms
    """Its offers, their costs, and the horizon that it is measured over."""
    targets: int
    controls: int
    contacted: int


class Accepted(Entry):
    """A refused change was declared real."""

    file: str
    content: str
    """The digest of the extract's ids and features. A different extract is checked afresh."""
    checks: tuple[tuple[str, str | None], ...]
    """Each finding's check and column."""


class Superseded(Entry):
    """A file in `incoming/` is no longer the month's extract."""

    file: str
    digest: str


class RolledBack(Entry):
    """The month's model was withdrawn. Training that month again promotes nothing."""

    version: str


class Renamed(Entry):
    """Columns were accepted under new names."""

    names: dict[str, str]
    """Each later name, with the name that it has in the settings."""


Chosen = TypeVar("Chosen", bound=Entry)


def append(workspace: Workspace, entry: Entry) -> None:
    """Adds an entry. The caller holds the workspace's lock."""
    folder = workspace.state / "log"
    number = max((int(path.name[:6]) for path in named(folder, LOG_ENTRY)), default=0) + 1
    save(folder / f"{number:06}.{type(entry).__name__}.json", entry)


def entries(workspace: Workspace, kind: type[Chosen]) -> list[Chosen]:
    ending = f".{kind.__name__}.json"
    logged = named(workspace.state / "log", LOG_ENTRY)
    paths = [path for path in logged if path.name.endswith(ending)]
    for path in paths:
        if path.name not in workspace.logged:
            workspace.logged[path.name] = load(path, kind)
    return [cast(Chosen, workspace.logged[path.name]) for path in paths]


def sent_lists(workspace: Workspace) -> dict[Month, Sent]:
    return dict(sorted({entry.month: entry for entry in entries(workspace, Sent)}.items()))


def campaigns(workspace: Workspace) -> dict[Month, Sent | Experiment]:
    """The sent lists and the experiments, oldest first. No month has both."""
    experiments = {entry.month: entry for entry in entries(workspace, Experiment)}
    both: dict[Month, Sent | Experiment] = {**experiments, **sent_lists(workspace)}
    return dict(sorted(both.items()))


def withdrawn(workspace: Workspace) -> set[Month]:
    return {entry.month for entry in entries(workspace, RolledBack)}
