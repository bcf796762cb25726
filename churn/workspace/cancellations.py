"""The files in `cancellations/`, merged into one table."""

from pydantic import RootModel
from upath import UPath

from churn.errors import Finding, Refusal
from churn.months import Month, month_in, ordinal, shift
from churn.outcomes.timeline import MONTH, Cancellations
from churn.reading.schema import KEY, Schema
from churn.record import digest_of
from churn.workspace.files import load, save
from churn.workspace.incoming import Catalog, data_files

_Months = RootModel[dict[Month, tuple[int, str]]]


def cancellations(catalog: Catalog) -> Cancellations | None:
    """Files may each hold one month, or everything so far."""
    workspace, schema = catalog.workspace, catalog.schema
    wanted = workspace.settings.outcome.source == "cancellations"
    if not wanted or not (files := data_files(workspace.root / "cancellations")):
        return None
    contents = [(file.name, catalog.digest(file)) for file in files]
    folder = (catalog.cache or workspace.state / "cancellations") / digest_of(
        contents, schema.id, schema.reading
    )
    if not (folder / "months.json").exists():
        save(folder / "months.json", _Months(_merge(files, schema, folder / "first.parquet")))
    return Cancellations(folder / "first.parquet", load(folder / "months.json", _Months).root)


def _merge(files: list[UPath], schema: Schema, target: UPath) -> dict[Month, tuple[int, str]]:
    import pyarrow as pa
    import pyarrow.compute as pc

    from churn.chance import mix
    from churn.reading.lists import read_cancellations
    from churn.workspace.tables import save_table

    named = {_complete_through(file) for file in files}
    rows = pa.concat_tables(read_cancellations(file, schema) for file in files)
    months = pc.add(pc.multiply(pc.year(rows["date"]), 12), pc.subtract(pc.month(rows["date"]), 1))
    first = pa.table({KEY: rows[KEY], MONTH: months}).group_by(KEY).aggregate([(MONTH, "min")])
    first = first.rename_columns({f"{MONTH}_min": MONTH}).sort_by(KEY)
    save_table(target, first)
    keys, when = first[KEY].to_numpy(), first[MONTH].to_numpy()
    marks = mix(keys ^ when.astype(keys.dtype))
    # A month with no cancellation and no file of its own is a file that never came.
    seen = {shift("0000-01", int(each)) for each in pc.unique(months).to_pylist()}
    complete = sorted(month for month in seen | named if month <= max(named))
    return {
        month: (
            int((when == ordinal(month)).sum()),
            digest_of(int(marks[when <= ordinal(month)].sum())),
        )
        for month in complete
    }


def _complete_through(file: UPath) -> Month:
    if month := month_in(file.name):
        return month
    finding = Finding(
        check="no_month",
        expected="a name that holds the month which the file is complete through",
        found="none",
        remedy="Rename it, such as 2026-01.csv.",
    )
    raise Refusal(f"cancellations/{file.name}", [finding])
