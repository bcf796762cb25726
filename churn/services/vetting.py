"""The extracts that runs would accept, for commands that must record nothing."""

from dataclasses import replace

from churn.data.contract.changes import AcceptedExtract
from churn.months import Month
from churn.services.acceptance import standing_faults
from churn.services.admission import changes_in
from churn.services.history import review
from churn.store.catalog import Catalog


def vetted_extracts(catalog: Catalog, through: Month) -> tuple[list[AcceptedExtract], list[Month]]:
    """With the months that are refused. What runs have decided stands; the rest is checked here."""
    good: list[AcceptedExtract] = []
    refused = []
    for month in [each for each in catalog.files if each <= through]:
        seen = review(catalog, month, good)
        stands, faulty = seen.good, bool(seen.refusal)
        if stands and not (seen.settled or faulty):
            found = changes_in(catalog, stands.extract, month, good)
            faulty = bool(found.findings or standing_faults(catalog, month))
            stands = None if faulty else replace(stands, changes=found)
        good += [stands] if stands else []
        refused += [month] if faulty else []
    return good, refused
