"""The one way from typed columns to a model's inputs, for training, scoring and what-ifs."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churn.arrays import Floats, Values
from churn.data.contract.columns import numbers_of
from churn.data.features.clocks import Clock
from churn.data.features.panel import Panel
from churn.data.reading.schema import Type
from churn.months import Month, last_day
from churn.record import Record
from churn.spelling import category_key, name_key

Form = Literal["level", "change", "growth", "habit", "year", "two years"]

FEWEST_IN_CATEGORY = 10
"""A rarer category counts as blank: it teaches nothing, and could point to a person."""
MOST_CATEGORIES = 1000
_HISTORY: dict[Type, tuple[Form, ...]] = {
    "number": ("change", "growth", "habit"),
    "category": ("change",),
    "date": ("change",),
}
_CYCLES: dict[Form, int] = {"year": 12, "two years": 24}


class Pipeline(Record):
    """Each column gives its level and, with history, how that has moved.

    | Form   | Number                                    | Category       | Date                   |
    | level  | itself                                    | its code       | age at the month's end |
    | change | less its last known value                 | 1 if it changed | days that it moved    |
    | growth | relative to its last known value          |                |                        |
    | habit  | relative to its mean in the recent months |                |                        |

    A column that counts time also gives the customer's month of the year, and of two years.
    """

    types: dict[str, Type]
    categories: dict[str, dict[str, str]]
    """For each column, the spelling of each `category_key`, in the order of their codes."""
    history_months: int
    clocks: dict[str, Clock] = {}

    @cached_property
    def features(self) -> dict[str, tuple[str, Form]]:
        """The column and form behind each input's name."""
        named: dict[str, tuple[str, Form]] = {}
        for column, kind in self.types.items():
            named[name_key(column)] = (column, "level")
            history = _HISTORY[kind] if self.history_months else ()
            for form in (*history, *(_CYCLES if column in self.clocks else ())):
                # No name_key holds a space, so these names are never a column's.
                named[f"{name_key(column)} {form}"] = (column, form)
        return named

    @property
    def cycles(self) -> list[str]:
        """The inputs that hold a customer's month of two years."""
        return [name for name, (_, form) in self.features.items() if form == "two years"]

    def named(self, kind: Type) -> frozenset[str]:
        """The inputs that are the levels of columns of one kind."""
        return frozenset(name_key(column) for column, each in self.types.items() if each == kind)

    def sources(self, names: Iterable[str]) -> tuple[list[str], list[str]]:
        """The columns that those inputs need of the month itself, and of earlier months."""
        needed = {self.features[name] for name in names}
        now = {column for column, _ in needed}
        before = {column for column, form in needed if form not in ("level", *_CYCLES)}
        return [c for c in self.types if c in now], [c for c in self.types if c in before]

    def inputs(self, panel: Panel, names: Collection[str]) -> dict[str, Values]:
        forms: dict[str, dict[Form, str]] = {}
        for name in names:
            column, form = self.features[name]
            forms.setdefault(column, {})[form] = name
        inputs: dict[str, Values] = {}
        for column, wanted in forms.items():
            now = self._numbers(panel.now, column)
            values = {"level": self._level(now, column, panel.month)}
            for form in wanted.keys() & _CYCLES.keys():
                values[form] = self.clocks[column].in_cycle(now, panel.month, _CYCLES[form])
            if wanted.keys() - values.keys():
                values |= self._history_features(now, panel, column)
            with np.errstate(over="ignore"):
                inputs |= {name: values[form].astype(np.float32) for form, name in wanted.items()}
        return inputs

    def readable(self, panel: Panel, columns: Sequence[str]) -> pd.DataFrame:
        """The columns' levels for people: categories by name, and dates as ages in days."""
        frame: dict[str, object] = {}
        for column in columns:
            values = self._level(self._numbers(panel.now, column), column, panel.month)
            frame[column] = values
            if self.types[column] == "category":
                names = pd.Index(list(self.categories[column].values()), dtype="str")
                frame[column] = pd.Categorical.from_codes(
                    np.nan_to_num(values, nan=-1).astype(int), names
                )
        readable = pd.DataFrame(frame, index=pd.RangeIndex(len(panel)))
        readable.attrs["dates"] = [column for column in columns if self.types[column] == "date"]
        return readable

    def _numbers(self, table: pa.Table, column: str) -> Floats:
        if self.types[column] != "category":
            return numbers_of(table[column])
        values = table[column].combine_chunks()
        codes = {key: code for code, key in enumerate(self.categories[column])}
        known = [codes.get(category_key(each), np.nan) for each in values.dictionary.tolist()]
        return np.array([*known, np.nan]).take(np.asarray(values.indices.fill_null(-1), int))

    def _level(self, values: Floats, column: str, month: Month) -> Floats:
        if self.types[column] != "date":
            return values
        return np.datetime64(last_day(month)).astype(np.float64) - values

    def _history_features(self, now: Floats, panel: Panel, column: str) -> dict[str, Floats]:
        last, total, count = np.full(len(now), np.nan), np.zeros(len(now)), np.zeros(len(now))
        for table, positions in zip(panel.earlier, panel.positions, strict=True):
            then = np.append(self._numbers(table, column), np.nan)[positions]
            known = ~np.isnan(then)
            np.copyto(last, then, where=count == 0)
            np.add(total, then, out=total, where=known)
            count += known
        if self.types[column] == "category":
            return {"change": np.abs(np.sign(now - last))}
        with np.errstate(invalid="ignore"):
            mean = total / count
        return {
            "change": now - last,
            "growth": _relative(now, last),
            "habit": _relative(now, mean),
        }


def _relative(now: Floats, then: Floats) -> Floats:
    """Ordered as now ÷ then is, but within ±1 and defined at zero."""
    # Rounded, or the mean of three equal values would look like a change.
    return np.asarray((now - then) / (np.abs(now) + np.abs(then) + 1e-300)).round(9)


def learn_pipeline(
    tables: Sequence[pa.Table], types: dict[str, Type], history_months: int
) -> Pipeline:
    """A pipeline that knows the categories which are common in any one of the months."""
    categories = {
        column: _common_categories([table[column].combine_chunks() for table in tables])
        for column, kind in types.items()
        if kind == "category"
    }
    return Pipeline(types=types, categories=categories, history_months=history_months)


def _common_categories(months: Sequence[pa.Array]) -> dict[str, str]:
    most: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for column in months:
        counted, counts = pc.value_counts(column.drop_null()), Counter[str]()
        pairs = zip(counted.field("counts").tolist(), counted.field("values").tolist(), strict=True)
        for count, text in sorted(pairs):
            counts[category_key(text)] += count
            spellings[category_key(text)] = text
        most |= counts
    ranked = sorted(most, key=lambda key: (-most[key], key))[:MOST_CATEGORIES]
    return {key: spellings[key] for key in sorted(ranked) if most[key] >= FEWEST_IN_CATEGORY}
