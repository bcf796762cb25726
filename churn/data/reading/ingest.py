"""Parses an extract once, into typed Parquet."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import accumulate

from upath import UPath

from churn.buckets import ParallelMap, on_threads
from churn.data.reading import rows
from churn.data.reading.ambiguity import ParseStats
from churn.data.reading.erased import NOBODY, Erased
from churn.data.reading.extract import INDEX, ColumnProfile, Extract, Profile, finish
from churn.data.reading.limits import EXAMPLES
from churn.data.reading.schema import ID, LABEL, Schema
from churn.data.reading.sources import Scanned, Source
from churn.data.reading.spill import BlockOffset, Spilled, spill
from churn.data.reading.store import BucketCounts, store
from churn.errors import Finding, Refusal
from churn.files import remove
from churn.hashing import KEY
from churn.spelling import name_key

BUCKET_CELLS = 12_000_000


def ingest(
    source: UPath,
    schema: Schema,
    folder: UPath,
    pmap: ParallelMap = on_threads,
    erased: Erased = NOBODY,
) -> dict[str, Extract]:
    """The extract under the key "", or each month's where `schema.month` splits the file."""
    file = Source(source, schema.reading)
    buckets = 1 << (sum(piece.cells for piece in file.pieces) // BUCKET_CELLS).bit_length()
    spilled = folder / "spilled"
    remove(folder / INDEX)
    try:
        blocks, conventions = _spill(file, schema, spilled, buckets, pmap)
        before = accumulate((block.result.rows for block in blocks), initial=0)
        offsets = [
            BlockOffset(block.result.tag, block.lines_before, count)
            for block, count in zip(blocks, before, strict=False)
            if block.result.rows
        ]
        months = sorted({month for block in blocks for month in block.result.junk})
        work = partial(store, schema, folder, spilled, offsets, months, erased)
        counted = pmap(work, range(buckets))
    finally:
        remove(spilled)
    if findings := _conflicts([counts for each in counted for counts in each.values()], schema):
        raise Refusal(file.name, findings)
    results = [block.result for block in blocks]
    profiles = {
        month: _profile(
            file.name, schema, results, month, [each[month] for each in counted], conventions
        )
        for month in months
    }
    return finish(folder, profiles)


def _spill(
    file: Source, schema: Schema, folder: UPath, buckets: int, pmap: ParallelMap
) -> tuple[list[Scanned[Spilled]], dict[str, int]]:
    """Reads by the conventions that the first rows show, and again if the rest show others."""
    head = file.head()
    guessed = (
        rows.conventions_of(rows.type_rows(head, schema, {}).parse_stats, schema) if head else {}
    )
    blocks = file.scan(partial(spill, schema, guessed, folder, buckets), pmap)
    if not any(block.result.rows for block in blocks):
        raise file.no_rows()
    parse_stats: dict[str, ParseStats] = {}
    for result, before in blocks:
        for name, each in result.parse_stats.items():
            parse_stats[name] = parse_stats.get(name, ParseStats()).then(each, before)
    blanks = list(_blanks(blocks, schema))
    if findings := blanks or rows.ambiguities(parse_stats, schema) + rows.junk(parse_stats, schema):
        raise Refusal(file.name, findings)
    settled = rows.conventions_of(parse_stats, schema)
    if rows.misread(parse_stats, guessed, settled):
        blocks = file.scan(partial(spill, schema, settled, folder, buckets), pmap)
    return blocks, rows.conventions_used(parse_stats, schema)


def _blanks(blocks: list[Scanned[Spilled]], schema: Schema) -> Iterator[Finding]:
    present = schema.find(name for block in blocks for name in block.result.names)
    for column, name, role in ((ID, schema.id, "id"), (rows.MONTH, schema.month, "month")):
        if name is None:
            continue
        if name_key(name) not in present:
            yield Finding(
                check=f"{role}_missing",
                column=name,
                expected=f"the column with each row's {role}",
                found="no such column",
                remedy="Put it back in the export or, if it was renamed, set columns.renamed.",
            )
        elif count := sum(block.result.blanks[column].rows for block in blocks):
            lines = [line + before for each, before in blocks for line in each.blanks[column].lines]
            form = "" if column == ID else " as 2026-01, or as 1 to 12 beside a column 'year'"
            yield Finding(
                check=f"blank_{role}",
                column=name,
                expected=f"the {role} in every row",
                found=f"none in {count:,}",
                remedy=f"Fill them in{form}, or leave those rows out of the export.",
                lines=tuple(lines[:EXAMPLES]),
            )


def _conflicts(counted: list[BucketCounts], schema: Schema) -> list[Finding]:
    count = sum(counts.conflicts for counts in counted)
    pairs = sorted(pair for counts in counted for pair in counts.conflicting_lines)[:3]
    finding = Finding(
        check="conflicting_rows",
        column=schema.id,
        expected="one row for each customer",
        found=f"{count:,} {'id' if count == 1 else 'ids'} with rows that differ",
        remedy="Export one row for each. If the file holds several months, set columns.month; "
        "if another column is the id, set columns.id. Ids such as 8.9E+18 were rounded by a "
        "spreadsheet.",
        lines=tuple(line for pair in pairs for line in pair),
    )
    return [finding] if count else []


def _profile(
    file: str,
    schema: Schema,
    blocks: list[Spilled],
    month: str,
    counted: list[BucketCounts],
    conventions: dict[str, int],
) -> Profile:
    def total(counters: list[Counter[str]]) -> Counter[str]:
        return sum(counters, Counter())

    filled = total([counts.filled for counts in counted])
    checksums = total([counts.checksums for counts in counted])
    junk = total([Counter(block.junk.get(month, {})) for block in blocks])
    digests = {name: f"{checksums[name] % 2**64:016x}" for name in (*schema.types, KEY, LABEL)}
    present = schema.find(name for block in blocks for name in block.names)
    expected = [*schema.types, *filter(None, [schema.label])]
    known = map(name_key, [*expected, *schema.unused, schema.id or "", schema.month or ""])
    return Profile(
        file=file,
        rows=sum(counts.rows for counts in counted),
        repeated=sum(counts.repeated for counts in counted),
        erased=sum(counts.erased for counts in counted),
        buckets=len(counted),
        columns={
            name: ColumnProfile(filled=filled[name], junk=junk[name], digest=digests[name])
            for name in schema.types
        },
        missing=tuple(name for name in expected if name_key(name) not in present),
        new=tuple(present[key] for key in sorted(present.keys() - set(known))),
        labels=dict(sorted(total([counts.labels for counts in counted]).items())),
        id_digest=digests[KEY],
        label_digest=digests[LABEL],
        conventions=conventions,
    )
