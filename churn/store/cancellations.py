"""The files in `cancellations/`, merged into one table."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from pydantic import RootModel
from upath import UPath

from churn.data.outcomes.sources import source_of
from churn.data.outcomes.timeline import MONTH, Cancellations
from churn.data.reading.extract import Extract
from churn.data.reading.schema import ID
from churn.errors import Finding, Refusal
from churn.files import load, save
from churn.hashing import KEY
from churn.months import Month, month_in, ordinal, shift
from churn.record import Record, digest_of
from churn.store.catalog import Catalog, data_files
from churn.store.erasures import erased_in, oldest_kept, revision

if TYPE_CHECKING:
    import pyarrow as pa

_Months = RootModel[dict[Month, tuple[int, str]]]


class _Matched(Record):
    table: str
    counts: dict[Month, int]


def cancellations(catalog: Catalog, extracts: Mapping[Month, Extract]) -> Cancellations | None:
    """Matched to the customers of `extracts`. Files may each hold one month, or all so far."""
    workspace, schema = catalog.workspace, catalog.schema
    wanted = source_of(workspace.settings.outcome).reads_cancellations
    if not wanted or not (files := data_files(workspace.cancellations)):
        return None
    contents = [(file.name, catalog.digest(file)) for file in files]
    cache = catalog.cache or workspace.state / "cancellations"
    reading = schema.id, schema.reading, schema.exact_ids
    folder = cache / digest_of(contents, *reading, *revision(workspace))
    if not (folder / "months.json").exists():
        save(folder / "months.json", _Months(_merge(files, catalog, folder / "given.parquet")))
    index = folder / f"{digest_of({m: e.profile.id_digest for m, e in extracts.items()})}.json"
    if not index.exists():
        save(index, _match(catalog, extracts, folder))
    matched, months = load(index, _Matched), load(folder / "months.json", _Months).root
    return Cancellations(folder / matched.table, months, matched.counts)


def _merge(files: list[UPath], catalog: Catalog, target: UPath) -> dict[Month, tuple[int, str]]:
    import pyarrow as pa
    import pyarrow.compute as pc

    from churn.data.reading.lists import read_cancellations
    from churn.hashing import mix
    from churn.parquet import save_table

    named = {_complete_through(file) for file in files}
    rows = pa.concat_tables(read_cancellations(file, catalog.schema) for file in files)
    rows = rows.filter(~erased_in(catalog.workspace).has_ids(rows[ID]))
    months = pc.add(pc.multiply(pc.year(rows["date"]), 12), pc.subtract(pc.month(rows["date"]), 1))
    first = pa.table({KEY: rows[KEY], ID: rows[ID], MONTH: months})
    first = first.group_by(KEY).aggregate([(ID, "min"), (MONTH, "min")])
    first = first.rename_columns({f"{ID}_min": ID, f"{MONTH}_min": MONTH}).sort_by(KEY)
    save_table(target, first)

    keys, when = first[KEY].to_numpy(), first[MONTH].to_numpy()
    # What retention prunes is in no digest, so that a file which repeats it changes no month.
    kept = oldest_kept(catalog.workspace) or "0000-01"
    marks = mix(keys ^ when.astype(keys.dtype)) * (when >= ordinal(kept))
    # A month with no cancellation and no file of its own is a file that never came.
    seen = {shift("0000-01", int(each)) for each in pc.unique(months).to_pylist()}
    complete = sorted(month for month in seen | named if kept <= month <= max(named))
    return {
        month: (
            int((when == ordinal(month)).sum()),
            digest_of(int(marks[when <= ordinal(month)].sum())),
        )
        for month in complete
    }


def _match(catalog: Catalog, extracts: Mapping[Month, Extract], folder: UPath) -> _Matched:
    """Each extract's matches are kept, so that a new month does not search the old ones again."""
    from churn.data.outcomes.cancelled import candidates_in, dated_near, resolve
    from churn.data.reading.matching import CustomerIndex
    from churn.parquet import load_table, save_table

    given, found = load_table(folder / "given.parquet"), []
    for month, extract in extracts.items():
        near = dated_near(given, month, extracts)
        name = digest_of(extract.profile.id_digest, _checksum(near[KEY]))
        if not (path := folder.parent / "matches" / f"{name}.parquet").exists():
            save_table(path, candidates_in(CustomerIndex(extract, pmap=catalog.pmap), near))
        found.append(load_table(path))
    table, counts = resolve(given, found)
    name = f"{_checksum(table[KEY])}.parquet"
    if not (folder / name).exists():
        save_table(folder / name, table)
    return _Matched(table=name, counts=counts)


def _checksum(keys: "pa.ChunkedArray") -> str:
    return digest_of(int(keys.to_numpy().sum()))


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
