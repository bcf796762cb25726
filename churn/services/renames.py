"""Looking for renamed columns in a month's file."""

import tempfile
from collections.abc import Sequence

from upath import UPath

from churn.data.contract.renaming import Renames, renamed_columns, renamed_id, renamed_label
from churn.data.outcomes.sources import source_of
from churn.data.reading.extract import Extract
from churn.errors import Finding, Refusal
from churn.months import Month
from churn.store.catalog import Catalog


def find_renames(
    catalog: Catalog, month: Month, file: UPath, known: Sequence[Extract]
) -> tuple[Renames, tuple[Finding, ...]]:
    """By the `known` extracts, newest last. The findings are of a label that may be renamed."""
    from churn.data.reading.ingest import ingest
    from churn.data.reading.sources import Source

    if not known:
        return {}, ()
    schema = catalog.file_schema
    renames: dict[str, str] = {}
    try:
        profile = catalog.file_extract(month, file).profile
    except Refusal as refusal:
        if not any(each.check == "id_missing" for each in refusal.findings):
            raise
        renames.update(renamed_id(Source(file, schema.reading), known[-1], schema))
        profile = catalog.file_extract(month, file, renames).profile

    filled = {name for name, each in known[-1].profile.columns.items() if each.filled}
    gone = [name for name in profile.missing if name in filled - {*schema.audit_only}]
    absent = schema.label in profile.missing
    blank = not profile.labels and source_of(catalog.workspace.settings.outcome).flags_leavers
    labelled = [each for each in known if each.profile.labels and (absent or blank)]
    if not profile.new or not (gone or labelled):
        return renames, ()
    types = schema.types | dict.fromkeys(profile.new, "text")
    with_new = catalog.schema_with(catalog.renames | renames).model_copy(update={"types": types})
    with tempfile.TemporaryDirectory() as folder:
        now = ingest(file, with_new, UPath(folder))[month if schema.month else ""]
        renames.update(renamed_columns(gone, profile.new, known[-1], now, schema))
        if not labelled:
            return renames, ()
        new = [name for name in profile.new if name not in renames]
        label, findings = renamed_label(new, labelled[-1], now, schema, absent)
    return {**renames, **label}, findings
