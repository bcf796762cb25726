"""The suite that an extract must meet: learning it, checking it and relaxing it."""

# Great Expectations lists no exports, so strict typing cannot see its expectations.
# mypy: disable-error-code="attr-defined"

import difflib
import json
from collections.abc import Iterator, Sequence
from functools import partial

import great_expectations.expectations as gxe
import pyarrow as pa
from great_expectations.expectations.expectation import Expectation

from churn.buckets import Bucket, ParallelMap, split
from churn.data.features.leaks import leaks_in
from churn.data.reading.extract import Extract, Profile
from churn.data.reading.schema import ID, LABEL, LINE, Schema
from churn.errors import Finding, UsageError
from churn.spelling import name_key
from churn_expectations.runner import Rows, Verdict, run_expectations
from churn_expectations.suites import (
    Entry,
    check_of,
    columns_of,
    in_words,
    read_suite,
    text_of,
    write_suite,
)

FILE = "expectations/extract.json"

_YES_NO = {"yes", "no"}
_FEWEST_FILLED = 30
"""A column with fewer values, or under 1% of the rows, may be empty in an ordinary month."""
_LEAK_SAMPLE = 20_000


def learn_suite(extract: Extract, schema: Schema) -> str:
    """What must hold in every month. It fixes no range and no category, as those move."""
    return write_suite("extract", _learn(extract, schema))


def _learn(extract: Extract, schema: Schema) -> Iterator[Expectation]:
    profile = extract.profile
    yield gxe.ExpectTableRowCountToBeBetween(min_value=1, meta={"check": "no_rows"})
    if schema.id:
        yield gxe.ExpectColumnValuesToNotBeNull(column=schema.id, meta={"check": "id_blank"})
        yield gxe.ExpectColumnValuesToBeUnique(column=schema.id, meta={"check": "id_repeated"})
    if schema.label:
        seen = {*profile.labels, *schema.churned}
        yield gxe.ExpectColumnValuesToBeInSet(
            column=schema.label,
            value_set=sorted(seen | _YES_NO if seen <= _YES_NO else seen),
            meta={"check": "label_unseen"},
        )
    leaks = leaks_in(extract, schema, _LEAK_SAMPLE, snapshot=True)
    for column in sorted(schema.types.keys() - set(profile.missing), key=name_key):
        # A leak such as `churn_reason` may be empty or absent in a file that has no leavers.
        when = {"only_with_leavers": True} if column in leaks else {}
        yield gxe.ExpectColumnToExist(column=column, meta={"check": "column_gone", **when})
        filled = profile.columns[column].filled
        full = filled > profile.rows / 2
        if full or filled >= max(_FEWEST_FILLED, profile.rows / 100):
            yield gxe.ExpectColumnProportionOfNonNullValuesToBeBetween(
                column=column,
                min_value=0.05 if full and not when else 0,
                strict_min=True,
                meta={"check": "column_empty", **when},
            )


def check_extract(
    suite: str, extract: Extract, schema: Schema, pmap: ParallelMap
) -> tuple[Finding, ...]:
    profile = extract.profile
    own = [name for name in (schema.id, schema.label, *schema.types) if name]
    others = [name for name in (schema.month, *schema.unused, *profile.new) if name]
    spelling = {name_key(name): name for name in (*others, *own)}
    gone = set(profile.missing) - {schema.label}
    entries = [
        entry
        for entry in (_restate(entry, spelling, schema) for entry in read_suite(suite, FILE))
        if _applies(entry, profile, schema)
    ]
    lost = sorted({name for entry in entries for name in columns_of(entry)} & gone, key=name_key)
    entries = [entry for entry in entries if gone.isdisjoint(columns_of(entry))]
    for entry in entries:
        _require_stored(entry, own)
    rows = Rows(
        count=profile.rows,
        names=[name for name in spelling.values() if name not in profile.missing],
        readable=own,
        parts=split(max(profile.buckets, 1)),
        read=partial(_read, extract, {schema.id: ID, schema.label: LABEL}),
        split_by=schema.id,
        filled=_filled(profile, schema),
    )
    findings = [_gone(name, profile) for name in lost] + [
        _finding(entry, verdict, profile, schema)
        for entry, verdict in zip(entries, run_expectations(entries, rows, FILE, pmap), strict=True)
        if not verdict.passed
    ]
    return tuple([each for each in findings if each.check == "no_rows"] or findings)


def relax(suite: str, findings: Sequence[Finding], extract: Extract, schema: Schema) -> str:
    """The suite once those findings are accepted. The rest of it stays as it was written."""
    read_suite(suite, FILE)
    document = json.loads(suite)
    accepted = [each for each in findings if each.acceptable]
    dropped = {
        name_key(each.column)
        for each in accepted
        if each.column and each.check in ("column_gone", "column_empty")
    }
    document["expectations"] = [
        entry
        for entry in document["expectations"]
        if dropped.isdisjoint(map(name_key, columns_of(entry)))
    ]
    if any(each.check == "label_unseen" for each in accepted):
        for entry in document["expectations"]:
            if check_of(entry) == "label_unseen":
                _allow(entry, [*extract.profile.labels, *schema.churned])
    return text_of(document)


def _allow(entry: Entry, labels: Sequence[str]) -> None:
    entry["kwargs"]["value_set"] = sorted({*entry["kwargs"]["value_set"], *labels}, key=str)


def _restate(entry: Entry, spelling: dict[str, str], schema: Schema) -> Entry:
    """The expectation in today's terms: the schema's spellings, and its values for "left"."""
    arguments = entry["kwargs"]
    for key in arguments.keys() & {"column", "column_A", "column_B"}:
        arguments[key] = spelling.get(name_key(arguments[key]), arguments[key])
    for key in arguments.keys() & {"column_list", "column_set"}:
        arguments[key] = [spelling.get(name_key(name), name) for name in arguments[key]]
    if check_of(entry) == "label_unseen":
        _allow(entry, schema.churned)
    return entry


def _applies(entry: Entry, profile: Profile, schema: Schema) -> bool:
    unread = schema.unused.keys() - schema.types.keys() | {*schema.audit_only}
    if not unread.isdisjoint(columns_of(entry)):
        return False
    leavers = any(profile.labels.get(label) for label in schema.churned)
    return leavers or not entry["meta"].get("only_with_leavers")


def _require_stored(entry: Entry, stored: Sequence[str]) -> None:
    for name in columns_of(entry):
        if name not in stored and entry["type"] != "expect_column_to_exist":
            raise UsageError(
                f"{FILE} has an expectation about '{name}', a column that is not read. "
                "Correct the name, or list it under [columns.kinds] in churn.toml."
            )


def _filled(profile: Profile, schema: Schema) -> dict[str, int]:
    counts = {schema.id: profile.rows, schema.label: sum(profile.labels.values())}
    counts |= {name: column.filled for name, column in profile.columns.items()}
    return {name: count for name, count in counts.items() if name}


def _read(
    extract: Extract, stored: dict[str | None, str], names: Sequence[str], bucket: Bucket
) -> pa.Table:
    columns = [LINE, *(stored.get(name, name) for name in names)]
    return extract.read(columns, bucket).select(columns).rename_columns([LINE, *names])


def _gone(column: str, profile: Profile) -> Finding:
    new = {name_key(name): name for name in profile.new}
    # One column gone and one come is likely a rename, however unlike the names.
    cutoff = 0 if len(new) == len(profile.missing) == 1 else 0.5
    nearest = difflib.get_close_matches(name_key(column), new, n=1, cutoff=cutoff)
    action = "Restore it in the export"
    if nearest:
        later = new[nearest[0]]
        action = f"""If it is now '{later}', add "{later}" = "{column}" under [columns.renamed]"""
    return Finding(
        check="column_gone",
        column=column,
        expected="it to be in the file",
        found="no such column",
        remedy=f"{action}, or add '{column}' to columns.ignore. Once accepted, it is not used.",
        acceptable=True,
    )


def _finding(entry: Entry, verdict: Verdict, profile: Profile, schema: Schema) -> Finding:
    check, columns = check_of(entry), columns_of(entry)
    column = ", ".join(columns)
    if entry["type"] == "expect_column_to_exist" and check == "column_gone":
        return _gone(column, profile)
    expected = in_words(entry)
    found = verdict.found(quote=all(schema.types.get(name, "text") != "text" for name in columns))
    remedy = f"Correct the file, or change that expectation in {FILE}."
    if check == "no_rows":
        expected, remedy = "at least one customer", "Export the month again."
    elif check == "column_empty" and column in profile.columns:
        cells = profile.columns[column]
        expected = "it to be filled in, as in the first extract"
        found = f"a value in {cells.filled:,} of {profile.rows:,} rows"
        found += f", and {cells.junk:,} cells that are no {schema.types[column]}" * bool(cells.junk)
        remedy = f"Fill it in the export, or add '{column}' to columns.ignore."
    elif check == "label_unseen":
        allowed = entry["kwargs"]["value_set"]
        unseen = sorted(profile.labels.keys() - set(allowed))
        expected = f"one of {', '.join(map(repr, allowed))}"
        found = (
            f"{', '.join(repr(label[:40]) for label in unseen[:5])} "
            f"in {verdict.unexpected:,} of {profile.rows:,} rows"
        )
        remedy = (
            'If a new value means "left", add it to columns.churned: '
            'one that is accepted without that counts as "stayed".'
        )
    return Finding(
        check=check,
        column=column or None,
        expected=expected,
        found=found,
        remedy=remedy,
        lines=verdict.lines,
        acceptable=check in ("column_empty", "label_unseen"),
    )
