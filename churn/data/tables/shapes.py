"""Whether a path holds raw tables or an extract, and which of its files make up which table."""

import re
from collections.abc import Sequence

import numpy as np
from upath import UPath

from churn.data.reading import names
from churn.data.reading.parts import DATA_SUFFIXES, may_be_data
from churn.data.reading.roles import canonical_labels
from churn.data.tables import roles, words
from churn.data.tables.days import ordinals
from churn.data.tables.sample import Field, Sample, combinations
from churn.data.tables.settings import Table, Tables
from churn.errors import Refusal, UsageError
from churn.files import children
from churn.months import month_in
from churn.settings import Columns, Reading
from churn.spelling import name_key

_GLANCE = 500


def table_name(path: UPath) -> str:
    """`Orders 2026-01.csv.gz` is an export of `orders`."""
    stem = re.sub(DATA_SUFFIXES, "", re.sub(DATA_SUFFIXES, "", path.name)).lower()
    stem = re.sub(r"(?<![^\W\d_])(v|part)?\d+|\d{4,}", "", stem)
    return "_".join(re.findall(r"[^\W_]+", stem)) or "events"


def table_of(path: UPath, known: Tables, reading: Reading) -> str | None:
    """The known table that a later export is of: by its name, or else by its columns."""
    if named := [name for name in known if name_key(name) == name_key(table_name(path))]:
        return named[0]
    header = set(map(name_key, Sample(path, reading).names))

    def fits(table: Table) -> bool:
        own = {table.id, table.key, table.dated_by, table.end, *table.columns}
        needed = {name_key(name) for name in own if name and table.trusts(name)}
        return table.examined and bool(needed) and needed <= header

    fitting = [name for name, table in known.items() if fits(table)]
    return fitting[0] if len(fitting) == 1 else None


def files_of(path: UPath, reading: Reading) -> dict[str, list[UPath]]:
    """Each table's exports, oldest first.

    A folder is the parts of one table if its files have the same columns, and no months in their
    names.
    """
    inside = [each for each in children(path) if may_be_data(each.name)] if path.is_dir() else []
    inside.sort(key=lambda each: (month_in(each.name) or "", each.name))
    found: dict[str, list[UPath]] = {}
    for each in inside:
        found.setdefault(table_name(each), []).append(each)
    headers = {frozenset(map(name_key, Sample(f[0], reading).names)) for f in found.values()}
    if len(headers) > 1:
        return found
    dated = inside and all(month_in(each.name) for each in inside)
    return {
        table_name(inside[0] if len(found) == 1 and dated else path): inside if dated else [path]
    }


def holds_tables(path: UPath, columns: Columns, reading: Reading) -> bool:
    """False for an extract or a panel of months, and for what the reader is to refuse."""
    if columns.label or columns.month or columns.id == "":
        return False
    try:
        files = files_of(path, reading)
        name, exports = min(files.items())
        if len(files) > 1:
            return any(_has_dates(Sample(each[-1], reading)) for each in files.values())
        sample = Sample(exports[0], reading)
    except Refusal:
        return False
    return _has_dates(sample) and _is_raw(name, sample, columns.id, month_in(exports[0].name))


def _has_dates(sample: Sample) -> bool:
    return any(field.dated for field in sample.fields(_GLANCE))


def _is_raw(name: str, sample: Sample, given_id: str | None, month: str | None) -> bool:
    fields = sample.fields()
    if given_id:
        candidates = [roles.field_of(fields, given_id, "columns.id")]
    else:
        candidates = [f for f in fields if f.named(words.CUSTOMER) and roles.could_be_id(f)]
    # A file that is called `subscriptions` may well have a flag for those that have ended.
    periods = names.suggests(name, words.CONTRACTS) and _has_periods(name, fields)
    labelled = any(map(_is_label, fields)) and not periods
    # Those that come back on other days only show once an id's rows are together.
    for candidate in candidates or roles.likely_ids(fields):
        together = sample.fields(by=candidate.name)
        ids = roles.field_of(together, candidate.name, "columns.id")
        if _is_panel(together, ids):
            return False
        often = ids.filled >= 2 * len(ids.values)
        sure = bool(candidates) or (often and not labelled)
        time = roles.event_time(together, ids) if sure else None
        # An extract may have a few rows for one customer, with a start date each.
        if time and (often or not (labelled or time.named(words.JOINED))):
            return not (labelled and _once_a_month(together, ids))
    if labelled:
        return False
    if month:  # One month's extract may hold the days on which contracts end.
        return periods
    if _has_periods(name, fields):
        return True
    if end := roles.unnamed_end(fields):
        raise UsageError(
            f"If '{end.name}' is the day on which a subscription ended, pass --set "
            f"'tables.{name}.end={end.name}'. If the file is one month's extract, name its label "
            "with --label, or pass --set outcome.source=absence."
        )
    return False


def _has_periods(name: str, fields: Sequence[Field]) -> bool:
    """Whether it has a start and an end, and some ends lie among the starts or leave a blank."""
    try:
        bounds = roles.period(name, fields, Table())
    except UsageError:
        return True  # Discovery asks which.
    if bounds is None:
        return False
    starts, ends = (each.days for each in bounds)
    return bool(np.mean(~(ends > np.nanmax(starts))) > 0.02)


def _is_label(field: Field) -> bool:
    two_valued = len(field.values) < 10 and len(canonical_labels(field.values.tolist())) <= 2
    about_churn = field.named(names.ABOUT_CHURN) and not field.named(names.NOT_A_LABEL)
    by_name = field.named(names.LABEL) or about_churn or field.named("^(label|target)$")
    return by_name and two_valued and not field.dated


def _is_panel(fields: Sequence[Field], ids: Field) -> bool:
    """Whether a column with one value for each month tells an id's rows apart."""
    years = [each.codes for each in fields if each.named("^(year|jahr|a[nñ]o|ann[eé]e)$")][:1]

    def monthly(field: Field) -> bool:
        if not field.dated:
            return field.named("^(month|mes|monat|mois|period)$")
        days = np.unique(field.days[np.isfinite(field.days)])
        return len(days) == len(np.unique(ordinals(days))) and field.filled == len(field.cells)

    return ids.distinct_share < 0.95 and any(
        combinations(ids.codes, each.codes, *years) >= 0.99 * len(ids.codes)
        for each in fields
        if monthly(each) and not _has_own_dates(each, fields)
    )


def _has_own_dates(month: Field, fields: Sequence[Field]) -> bool:
    """Subscriptions that start on the first of a month are no panel."""
    return month.named("|".join(words.START)) and any(
        each.dated and each.named("|".join(words.END)) and np.isnan(each.days).any()
        for each in fields
    )


def _once_a_month(fields: Sequence[Field], ids: Field) -> bool:
    time = roles.event_time(fields, ids)
    months = ordinals(np.nan_to_num(time.days)) if time else ids.codes
    return combinations(ids.codes, months) >= 0.99 * len(ids.codes)
