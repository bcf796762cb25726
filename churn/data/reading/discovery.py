"""Infers the roles and kinds of columns from a workspace's first extract."""

import threading
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
from upath import UPath

from churn.buckets import on_threads
from churn.data.reading import roles
from churn.data.reading.cells import as_text, single_chunk
from churn.data.reading.dates import with_years
from churn.data.reading.kinds import Column, kind_of
from churn.data.reading.labels import canonical
from churn.data.reading.limits import ROUNDED_IDS, refusal
from churn.data.reading.names import ACCOUNT_ID, CUSTOMER_ID, MONTH, suggests, year_among
from churn.data.reading.optouts import is_opt_out_column
from churn.data.reading.protected import attribute_of
from churn.data.reading.schema import LINE, resolve, schema_of
from churn.data.reading.sources import Source
from churn.hashing import KEY, keys_of, mix
from churn.record import Record
from churn.settings import Columns, Kind, Settings
from churn.spelling import name_key

SAMPLE = 30_000
_OPT_OUT = "It says who must not be contacted."
_LABEL_VALUES = 50


class Discovery(Record):
    columns: Columns
    """The settings, completed. `label` is None where no column could be one."""
    reasons: dict[str, str]
    """Why each column of kind none is no feature."""
    rows: int
    labelled: int
    leavers: int
    sensitive: tuple[str, ...]
    """Features such as gender and age, which a company may not want to use."""
    attributes: dict[str, str]
    """What each column that is recognised as protected holds."""
    label_candidates: tuple[str, ...]
    """The columns that have two values."""


def discover(source: UPath, settings: Settings, has_label: bool = True) -> Discovery:
    """Finds what the settings leave open. Where it cannot tell, the error names the flag."""
    given = settings.columns
    sample = _Sample(Source(source, settings.reading), given)
    in_sample = {name: Column(name, cells, sample.rows) for name, cells in sample.columns.items()}
    chosen = {
        role: in_sample[resolve(name, in_sample, f"columns.{role}")]
        for role in ("id", "account", "label", "month")
        if (name := getattr(given, role))
    }
    year = year_among(in_sample)

    def others() -> list[Column]:
        return [column for column in in_sample.values() if column not in chosen.values()]

    def with_year(column: Column) -> Column:
        """With the year, if it could be a column of months that needs one."""
        if year is None or not column.named(MONTH) or column.is_dates:
            return column
        return Column(column.name, with_years(column.cells, in_sample[year].cells), sample.rows)

    months = [chosen["month"]] if "month" in chosen else []
    if given.id is None and (found := roles.find_id(list(map(with_year, others() + months)))):
        chosen["id"] = in_sample[found.name]
    if "id" in chosen:
        if given.account is None and (found := roles.find_account(others(), chosen["id"])):
            chosen["account"] = found
        if given.month is None and (
            found := roles.find_month(list(map(with_year, others())), chosen["id"])
        ):
            chosen["month"] = in_sample[found.name]
    seeks_label = given.label is None and has_label
    if seeks_label and (found := roles.find_label(others(), sample.values)):
        chosen["label"] = found

    if "id" in chosen and chosen["id"].share(r"^\d[.,]\d+e\+\d\d$") > 0.1:
        remedy = "Export the file again, and do not save it from a spreadsheet."
        raise refusal(
            "rounded_ids", *ROUNDED_IDS, remedy, column=chosen["id"].name, file=source.name
        )

    label = chosen["label"].name if "label" in chosen else None
    counts = sample.values[name_key(label)] if label else {}
    churned = roles.find_churned(label, list(counts), given.churned) if label else given.churned
    known = {}
    if "account" in chosen:
        known[chosen["account"]] = "It is an identifier."
    if year and "month" in chosen and not chosen["month"].is_dates:
        known[in_sample[year]] = "It is the year of columns.month."
    kinds, reasons = _kinds([*others(), *known], given, list(in_sample), known)
    held = {each.name: attribute_of(each.name, each.cells) for each in others()}
    attributes = {
        name: each for name in kinds if (each := held.get(name)) and kinds[name] != "none"
    }
    protected = tuple(attributes) or None if given.protected is None else given.protected
    columns = given.model_copy(
        update={"id": "", "label": label, "churned": churned, "kinds": kinds}
        | {"protected": protected}
        | {role: column.name for role, column in chosen.items()}
    )
    features = schema_of(columns, settings.reading).features
    two_valued = [
        each.name
        for each in others()
        if len(each.values) < 10 and len(roles.canonical_labels(each.values.to_pylist())) == 2
    ]
    return Discovery(
        columns=columns,
        reasons=reasons,
        rows=sample.rows,
        labelled=sum(count for value, count in counts.items() if canonical(value)),
        leavers=sum(count for value, count in counts.items() if canonical(value) in churned),
        sensitive=tuple(name for name in features if name in attributes),
        attributes=attributes,
        label_candidates=tuple(sorted(two_valued, key=name_key)),
    )


def _kinds(
    columns: list[Column], given: Columns, in_file: list[str], unused: dict[Column, str]
) -> tuple[dict[str, Kind], dict[str, str]]:
    """`unused` holds the columns that a role takes up, with the reason."""
    stated = {resolve(name, in_file, "columns.kinds"): kind for name, kind in given.kinds.items()}
    unused = unused | {each: _OPT_OUT for each in columns if is_opt_out_column(each.name)}
    kinds, reasons = {}, {}
    for column in sorted(columns, key=lambda each: name_key(each.name)):
        kind: Kind
        kind, reason = ("none", unused[column]) if column in unused else kind_of(column)
        kinds[column.name] = stated.get(column.name, kind)
        if kinds[column.name] == "none":
            reasons[column.name] = reason or "Its kind is none in columns.kinds."
    return kinds, reasons


class _Sample:
    """The rows with the lowest hashes, as text. The file's order does not affect the choice.

    Where there is a likely id the hash is the id's, which keeps a customer's rows together.
    """

    def __init__(self, file: Source, given: Columns) -> None:
        self._given = given
        self._reset()
        self._lock = threading.Lock()
        names: dict[str, str] = {}
        for block in file.scan(self._add, on_threads, restart=self._reset):
            names = {name_key(name): name for name in block.result} | names
        if not self.rows:
            raise file.no_rows()
        table = self._lowest()
        self.columns = {name: single_chunk(table[key]) for key, name in names.items()}

    def _reset(self) -> None:
        self.rows = 0
        self.values: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By `name_key`, how often each value of a likely label occurs in the whole file."""
        self._kept: list[pa.Table] = []
        self._highest = np.uint64(2**64 - 1)

    def _add(self, _: str, raw: pa.Table) -> list[str]:
        names: list[str] = raw.drop_columns(LINE).column_names
        cells = {name_key(name): single_chunk(raw[name]) for name in names}
        labels = [name_key(name) for name in names if self._likely_label(name)]
        counts = {key: _counts(cells[key]) for key in labels}
        hashes = np.zeros(len(raw), np.uint64)
        for key in self._hashed(cells):
            hashes = mix(hashes ^ keys_of(as_text(cells[key])))
        chosen = np.flatnonzero(hashes <= self._highest)
        chosen = chosen[np.argsort(hashes[chosen])[:SAMPLE]]
        kept = {key: as_text(each.take(chosen)) for key, each in cells.items()}
        with self._lock:
            self.rows += len(raw)
            for key, each in counts.items():
                self.values[key].update(each)
            self._kept.append(pa.table(kept | {KEY: hashes[chosen]}))
            if sum(map(len, self._kept)) > 2 * SAMPLE:
                self._kept = [self._lowest()]
                self._highest = self._kept[0][KEY].to_numpy()[-1]
        return names

    def _likely_label(self, name: str) -> bool:
        label = self._given.label
        return name_key(name) == name_key(label) if label else roles.could_be_label(name)

    def _likely_id(self, key: str) -> bool:
        given = self._given.id
        named = key == name_key(given) if given else suggests(key, CUSTOMER_ID + "|^id$")
        return named or suggests(key, ACCOUNT_ID)

    def _hashed(self, cells: dict[str, pa.Array]) -> list[str]:
        """The columns to sample by: a likely account or id with many values, or else all."""
        likely = sorted(filter(self._likely_id, cells))
        for key in sorted(likely, key=lambda key: not suggests(key, ACCOUNT_ID)):
            head = cells[key].slice(0, SAMPLE)
            if len(as_text(head).unique()) > len(head) / 100:
                return [key]
        return sorted(cells)

    def _lowest(self) -> pa.Table:
        table = pa.concat_tables(self._kept, promote_options="default")
        return table.take(np.argsort(table[KEY].to_numpy())[:SAMPLE])


def _counts(cells: pa.Array) -> dict[str, int]:
    """Counts only the first `_LABEL_VALUES` values: a column with more is no label."""
    values, counts = as_text(cells).drop_null().value_counts()[:_LABEL_VALUES].flatten()
    return dict(zip(values.to_pylist(), counts.to_pylist(), strict=True))
