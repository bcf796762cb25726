"""The catalogs of workspaces with raw tables: of derived extracts, or of joined ones."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from upath import UPath

from churn.data.outcomes.timeline import Bridged
from churn.data.reading.extract import Extract, stored
from churn.data.reading.schema import Schema
from churn.data.tables.records import Coverage, bridged_file, extract_file
from churn.errors import Finding, Refusal
from churn.months import Month, shift
from churn.record import digest_of
from churn.store.catalog import Catalog
from churn.store.layout import JOINED

if TYPE_CHECKING:
    from churn.data.tables.loading import Loaded


@dataclass(kw_only=True)
class DerivedCatalog(Catalog):
    """Its extracts are derived, and `incoming/` is not read."""

    coverage: Coverage
    folders: Mapping[Month, UPath]
    """Where each month that is in use was derived, oldest first."""

    @cached_property
    def files(self) -> dict[Month, list[UPath]]:
        return {month: [extract_file(folder, month)] for month, folder in self.folders.items()}

    @property
    def contract_schema(self) -> Schema:
        return self.schema.model_copy(update={"types": {}, "features": ()})

    def faults(self, month: Month) -> tuple[Finding, ...]:
        return self.coverage.findings(month)

    def bridged(self, months: Collection[Month]) -> dict[Month, Bridged]:
        return {
            shift(month, -1): Bridged(
                bridged_file(self.folders[month], shift(month, -1)), self.coverage.digests[month]
            )
            for month in months
            if self.workspace.settings.outcome.grace_days
        }


@dataclass(kw_only=True)
class JoinedCatalog(Catalog):
    """Its extracts come from `incoming/`, and gain the columns of the tables of events."""

    coverage: Coverage
    unjoined: Schema
    load: Callable[[], "Loaded"]

    @property
    def file_schema(self) -> Schema:
        return self.unjoined

    def faults(self, month: Month) -> tuple[Finding, ...]:
        """Before the tables begin, their columns are blank, which is no fault."""
        return tuple(f for f in self.coverage.findings(month) if f.check != "before_the_tables")

    def extract(
        self, month: Month, path: UPath | None = None, proposed: Mapping[str, str] = {}
    ) -> Extract:
        own = self.file_extract(month, path, proposed)
        if short := [each for each in self.faults(month) if not each.acceptable]:
            raise Refusal(own.profile.file, short)
        horizon = self.workspace.settings.outcome.horizon
        key = digest_of(month, self.coverage.digests.get(month), self.schema, horizon)
        if done := stored(folder := own.folder / JOINED / key):
            return done[""]
        from churn.data.tables.joining import join

        names = [name for name in self.schema.types if name not in self.unjoined.types]
        return join(own, self.load(), month, horizon, names, folder, self.pmap)
