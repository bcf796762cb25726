"""Runs expectations on a table part by part, with the same verdicts as on the whole table."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from great_expectations import ExpectationSuite, get_context
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
)

from churn.buckets import ParallelMap
from churn.data.reading.limits import EXAMPLES
from churn.data.reading.schema import LINE
from churn.errors import UsageError
from churn.hashing import keys_of
from churn_expectations.suites import Entry, columns_of, expectation_of

_OF_NAMES = (
    "expect_column_to_exist",
    "expect_table_columns_to_match_set",
    "expect_table_column_count_to_equal",
    "expect_table_column_count_to_be_between",
)
_OF_LENGTH = ("expect_table_row_count_to_equal", "expect_table_row_count_to_be_between")
_OF_FILLED = "expect_column_proportion_of_non_null_values_to_be_between"
_UNIQUE = ("column_values_to_be_unique", "compound_columns_to_be_unique")
# These mark single rows, but by looking at the other rows, or at the column's type.
_ACROSS_ROWS = (*_UNIQUE, "increasing", "decreasing", "outliers", "z_scores_to_be_less_than")
_OF_TYPE = ("of_type", "in_type_list")
_FIT_FOR_CATEGORICALS = ("values_to_be_in_set", "values_to_not_be_in_set", "be_null")
_FIT_FOR_CODES = (*_UNIQUE, "be_null")
_PASS_OR_FAIL = {"result_format": "BOOLEAN_ONLY"}
_WITH_EXAMPLES = {"result_format": "SUMMARY", "partial_unexpected_count": EXAMPLES}
_UNCHECKABLE = {
    # Great Expectations would compare the table with itself, and pass.
    "expect_table_row_count_to_equal_other_table": "there is no other table",
    "expect_query_results_to_match_comparison": "there is no database",
    "expect_table_columns_to_match_ordered_list": "the order of columns is not kept",
}


@dataclass(frozen=True)
class Rows:
    """A table that can be read a part at a time."""

    count: int
    names: Sequence[str]
    readable: Sequence[str]
    """The columns whose values are kept."""
    parts: Sequence[Any]
    read: Callable[[Sequence[str], Any], pa.Table]
    """Those columns of one part, and `LINE`. It must pickle."""
    split_by: str | None = None
    """A column whose equal values always share a part."""
    filled: Mapping[str, int] = field(default_factory=dict)
    """The cells that are not blank, for columns where that is known without reading."""


@dataclass(frozen=True)
class Verdict:
    passed: bool
    unexpected: int | None = None
    """The rows that break an expectation about rows, of those `considered`."""
    considered: int = 0
    lines: tuple[int, ...] = ()
    observed: object = None
    """The aggregate, for any other expectation."""

    def found(self, quote: bool) -> str:
        """In words. Values other than numbers are given only if they may be quoted."""
        if self.unexpected is not None:
            return f"{self.unexpected:,} of {self.considered:,} rows that fail it"
        if isinstance(self.observed, int | float | np.number):
            return f"{self.observed:,.10g}"
        return str(self.observed)[:200] if quote and self.observed is not None else "other values"


def run_expectations(
    entries: Sequence[Entry], rows: Rows, file: str, pmap: ParallelMap
) -> list[Verdict]:
    """A verdict for each expectation of the suite stored as `file`."""
    for entry in entries:
        if reason := _UNCHECKABLE.get(entry["type"]):
            raise _uncheckable(entry, file, reason)
    verdicts = _from_counts(entries, rows, file)
    additive = [i for i, each in enumerate(entries) if i not in verdicts and _adds_up(each, rows)]
    # Counting and placing the rows that fail doubles the cost, so it waits until some do.
    for form in (_PASS_OR_FAIL, _WITH_EXAMPLES):
        if places := [place for place in additive if place not in verdicts]:
            work = partial(_validate, [entries[place] for place in places], rows, file, form)
            results = pmap(work, [[part] for part in rows.parts])
            for place, of_parts in zip(places, zip(*results, strict=True), strict=True):
                if form is _WITH_EXAMPLES:
                    verdicts[place] = _merge(of_parts, entries[place]["kwargs"].get("mostly", 1))
                elif all(part.passed for part in of_parts):
                    verdicts[place] = Verdict(True)
    return [
        verdicts.get(place) or _validate([entry], rows, file, _WITH_EXAMPLES, rows.parts)[0]
        for place, entry in enumerate(entries)
    ]


def _from_counts(entries: Sequence[Entry], rows: Rows, file: str) -> dict[int, Verdict]:
    """The verdicts that need no row to be read, by their places."""
    plain = {at: each for at, each in enumerate(entries) if not each["kwargs"].get("row_condition")}
    verdicts = {
        place: _share_filled(entry, rows, file)
        for place, entry in plain.items()
        if entry["type"] == _OF_FILLED and entry["kwargs"]["column"] in rows.filled
    }
    # Frames without a cell stand in for the table: one has its names, and one its length.
    for types, frame in (
        (_OF_NAMES, pd.DataFrame(columns=list(rows.names))),
        (_OF_LENGTH, pd.DataFrame(index=pd.RangeIndex(rows.count))),
    ):
        chosen = {place: entry for place, entry in plain.items() if entry["type"] in types}
        for place, result in _results(frame, chosen, _WITH_EXAMPLES).items():
            verdicts[place] = _verdict(result, entries[place], (), file)
    return verdicts


def _share_filled(entry: Entry, rows: Rows, file: str) -> Verdict:
    """Uses the counts taken while reading, where Great Expectations would read every column."""
    terms = entry["kwargs"]
    share = rows.filled[terms["column"]] / max(rows.count, 1)
    low, high = terms.get("min_value", -1), terms.get("max_value", 2)
    if not all(isinstance(bound, int | float) for bound in (low, high)):
        raise _uncheckable(entry, file, "its bounds are not numbers")
    above = share > low if terms.get("strict_min") else share >= low
    below = share < high if terms.get("strict_max") else share <= high
    return Verdict(above and below, observed=share)


def _adds_up(entry: Entry, rows: Rows) -> bool:
    """Whether the parts' counts of unexpected rows sum to the whole table's."""
    if entry["type"].endswith(_UNIQUE) and rows.split_by in columns_of(entry):
        return True
    local = not entry["type"].endswith(_ACROSS_ROWS + _OF_TYPE)
    # Only expectations about single rows take `mostly`.
    return local and hasattr(expectation_of(entry), "mostly")


def _merge(of_parts: Sequence[Verdict], mostly: float) -> Verdict:
    unexpected = sum(part.unexpected or 0 for part in of_parts)
    considered = sum(part.considered for part in of_parts)
    lines = sorted(line for part in of_parts for line in part.lines)[:EXAMPLES]
    passed = not unexpected or (considered - unexpected) / considered >= mostly
    return Verdict(passed, unexpected, considered, tuple(lines))


def _validate(
    entries: Sequence[Entry],
    rows: Rows,
    file: str,
    form: Mapping[str, object],
    parts: Sequence[Any],
) -> list[Verdict]:
    """Runs Great Expectations on those parts together, in the file's order."""
    names = sorted({name for entry in entries for name in _reads(entry, rows)})
    table = pa.concat_tables([rows.read(names, part) for part in parts]).sort_by(LINE)
    # A row condition copies its table several times over, so those get a narrow one.
    groups: dict[tuple[str, ...], dict[int, Entry]] = defaultdict(dict)
    by_distinct: dict[int, Entry] = {}
    for place, entry in enumerate(entries):
        narrow = entry["kwargs"].get("row_condition") and sorted(set(_reads(entry, rows)))
        if form is _PASS_OR_FAIL and _ignores_repeats(entry):
            by_distinct[place] = entry
        else:
            groups[tuple(narrow or ())][place] = entry
    by_place = _results(_frame(table, by_distinct, rows, distinct=True), by_distinct, form)
    for group in groups.values():
        by_place |= _results(_frame(table, group, rows), group, form)
    lines = table[LINE].to_numpy()
    return [_verdict(by_place[place], entry, lines, file) for place, entry in enumerate(entries)]


def _ignores_repeats(entry: Entry) -> bool:
    """Whether it passes on a table exactly when it passes on that table's distinct rows."""
    strict = entry["kwargs"].get("mostly", 1) == 1
    return bool(strict and entry["type"].endswith(_FIT_FOR_CATEGORICALS))


def _frame(
    table: pa.Table, group: Mapping[int, Entry], rows: Rows, distinct: bool = False
) -> pd.DataFrame:
    """The columns that these expectations read. `distinct` keeps each different row once."""
    entries = list(group.values())
    names = sorted({name for entry in entries for name in _reads(entry, rows)})
    as_text = _needed_beyond(_FIT_FOR_CATEGORICALS, entries, rows)
    needs_values = _needed_beyond(_FIT_FOR_CODES, entries, rows)
    if distinct and names:
        # Where only blanks matter, all other values are alike.
        cells = [
            table[name]
            if name in needs_values
            else pc.if_else(table[name].is_null(nan_is_null=True), None, 1)
            for name in names
        ]
        table = pa.table(cells, names).unify_dictionaries().group_by(names).aggregate([])
    return pd.DataFrame(
        {name: _series(table[name], name in as_text, name in needs_values) for name in names},
        index=pd.RangeIndex(len(table)),
        copy=False,
    )


def _needed_beyond(types: tuple[str, ...], entries: Sequence[Entry], rows: Rows) -> set[str]:
    """The columns that a row condition reads, or an expectation of none of these types."""
    named = (columns_of(entry) for entry in entries if not entry["type"].endswith(types))
    return set().union(*named, *(_conditions_on(entry, rows) for entry in entries))


def _reads(entry: Entry, rows: Rows) -> list[str]:
    return [*columns_of(entry), *_conditions_on(entry, rows)]


def _conditions_on(entry: Entry, rows: Rows) -> list[str]:
    condition = json.dumps(entry["kwargs"].get("row_condition") or "", ensure_ascii=False)
    return [name for name in rows.readable if name in condition]


def _series(column: pa.ChunkedArray, as_text: bool, needs_values: bool) -> Any:
    """A column in the type that Great Expectations compares with bounds written in JSON."""
    if pa.types.is_string(column.type) and not needs_values:
        # Great Expectations hashes every frame, which is slow for text, so it gets integer codes.
        if not column.null_count:
            return keys_of(column).view(np.int64)
        return column.combine_chunks().dictionary_encode().indices.to_pandas()
    if pa.types.is_date(column.type):
        return column.to_pandas(types_mapper=pd.ArrowDtype)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column.cast(pa.float64()).to_pandas()
    if pa.types.is_dictionary(column.type) and as_text:
        return column.cast(pa.string()).to_pandas()
    return column.to_pandas()


def _results(
    frame: pd.DataFrame, entries: Mapping[int, Entry], form: Mapping[str, object]
) -> dict[int, ExpectationValidationResult]:
    """Each call has a context of its own, in memory, so that threads share nothing."""
    if not entries:
        return {}
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(),
        analytics_enabled=False,
        progress_bars={"globally": False},  # type: ignore[arg-type]
    )
    source = get_context(config, mode="ephemeral").data_sources.add_pandas("rows")
    whole = source.add_dataframe_asset("rows").add_batch_definition_whole_dataframe("rows")
    placed = [expectation_of({**entry, "meta": {"place": at}}) for at, entry in entries.items()]
    outcome = whole.get_batch({"dataframe": frame}).validate(
        ExpectationSuite("rows", placed), result_format=dict(form)
    )
    return {(each.expectation.meta or {})["place"]: each for each in outcome.results}


def _verdict(outcome: ExpectationValidationResult, entry: Entry, lines: Any, file: str) -> Verdict:
    info = outcome.exception_info or {}
    for raised in [info] if "raised_exception" in info else info.values():
        if raised["raised_exception"]:
            raise _uncheckable(entry, file, raised["exception_message"])
    result = outcome.result
    if "element_count" not in result:
        odd = ", ".join(
            f"{result[f'partial_{kind}_list'][:EXAMPLES]} {kind}"
            for kind in ("unexpected", "missing")
            if result.get(f"partial_{kind}_list")
        )
        return Verdict(bool(outcome.success), observed=odd or result.get("observed_value"))
    return Verdict(
        bool(outcome.success),
        unexpected=int(result["unexpected_count"] or 0),
        considered=int(result["element_count"] - (result.get("missing_count") or 0)),
        lines=tuple(int(lines[row]) for row in result.get("partial_unexpected_index_list", ())),
    )


def _uncheckable(entry: Entry, file: str, cause: str) -> UsageError:
    subject = ", ".join(f"'{name}'" for name in columns_of(entry)) or "the table"
    return UsageError(
        f"{entry['type']} on {subject} in {file} cannot be checked: {cause[:300].rstrip('.')}. "
        "Correct or remove that expectation."
    )
