"""A column's kind, from its name and a sample of its cells."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.data.reading import names
from churn.data.reading.ambiguity import ParseStats
from churn.data.reading.cells import as_categories, recoded
from churn.data.reading.dates import as_dates
from churn.data.reading.numbers import as_numbers
from churn.data.reading.personal import holds_first_names, holds_long_codes
from churn.settings import Kind

_FEW = 20
"""Up to this many different values make a category, whatever they look like."""
_MILLISECONDS_A_DAY = 86_400_000
_EMAIL = r"[^@\s]+@[^@\s]+\.\pL{2,}"
_PHONE = (
    r"^(\+\d[\d ().-]{7,}|(\d[ .-])?(\(?\d{2,5}\)?[ .-]?)?\d{3,5}[ -]\d{4,8}|\d{3}\.\d{3}\.\d{4})$"
)
_COMPACT_DATE = r"^((19|20)\d\d(0[1-9]|1[0-2])([0-3]\d([0-2]\d{5})?)?|0{8}|99991231)$"
_SERIAL_DATE = r"^([2-6]\d{4}|\d{10}|\d{12,13})([.,]\d+)?$"
_PERSONAL_DIGITS = r"\d.*\pL|\pL.*\d|^\d{7,}$|\d[-. ]\d+[-. ]\d"
_FULL_NAME = r"^\pL[\pL'.-]*,? \pL[\pL'.-]*( \pL[\pL'.-]*)?$"


class Column:
    def __init__(self, name: str, cells: pa.Array, rows_in_file: int) -> None:
        self.name, self.cells, self._rows_in_file = name, cells, rows_in_file
        self._lines = pa.array(np.arange(len(cells)))
        folded = recoded(as_categories(cells), _folded)
        self.values = folded.dictionary
        """The different cells, without case or extra spaces."""
        self.codes = folded.indices.fill_null(-1).to_numpy()
        self.filled = len(folded) - folded.null_count

    def named(self, pattern: str) -> bool:
        return names.suggests(self.name, pattern)

    def share(self, pattern: str) -> float:
        """The share of the distinct values that match."""
        return pc.mean(pc.match_substring_regex(self.values, pattern)).as_py() or 0.0

    @property
    def distinct_share(self) -> float:
        return len(self.values) / max(self.filled, 1)

    @cached_property
    def _numbers(self) -> tuple[pa.Array, ParseStats]:
        return as_numbers(self.cells, 0, self._lines)

    @cached_property
    def is_numbers(self) -> bool:
        """True even of many numbers with too much junk, so that such a column is refused."""
        values, parse_stats = self._numbers
        many = pc.count_distinct(values).as_py() > _FEW and parse_stats.filled > parse_stats.junk
        return parse_stats.filled > 0 and (many or not parse_stats.too_much_junk)

    @cached_property
    def is_whole(self) -> bool:
        values = self._numbers[0]
        return self.is_numbers and pc.all(pc.equal(pc.floor(values), values)).as_py()

    @cached_property
    def is_dates(self) -> bool:
        if self.is_numbers:
            compact = self.share(_COMPACT_DATE) == 1
            serial = self.named(names.MOMENT) and self.share(_SERIAL_DATE) > 0.95
            days = self._numbers[0].drop_null().to_numpy() / _MILLISECONDS_A_DAY
            midnights = days.max() > 365 and (days % 1 == 0).all()
            if not (compact or serial or midnights):
                return False
        elif self.share(r"\d") < 0.5 or self.share(r"^.{5,45}$") < 0.5:
            return False
        parse_stats = self._dates[1]
        return parse_stats.filled > parse_stats.junk

    @cached_property
    def _dates(self) -> tuple[pa.Array, ParseStats]:
        return as_dates(self.cells, 0, self._lines)

    @property
    def months(self) -> int:
        """How many different months its dates fall in."""
        other = as_dates(self.cells, 1, self._lines)
        return max(
            len(pc.floor_temporal(days, unit="month").unique()) for days, _ in (self._dates, other)
        )

    @cached_property
    def could_be_code(self) -> bool:
        """Whether it holds many whole numbers, none below zero, that are no dates or amounts."""
        if len(self.values) <= _FEW or not self.is_whole or self.named(names.QUANTITY):
            return False
        return self.share(r"^\d[\d .,']*$") > 0.95 and not self.is_dates

    @cached_property
    def is_serial(self) -> bool:
        """Whether its whole numbers lie too close together to be all different by chance.

        Among n random draws from a range of r, about n² / 2r pairs are equal.
        """
        if not self.could_be_code or self.distinct_share < 0.99:
            return False
        low, high = np.quantile(self._numbers[0].drop_null().to_numpy(), [0.25, 0.75])
        pairs = (self.filled / 2) ** 2 / (2 * (high - low + 1))
        return bool(pairs > 10 * (self.filled - len(self.values) + 1))

    @cached_property
    def is_counter(self) -> bool:
        """Whether it numbers the rows, from 0 or 1."""
        if not self.is_whole or self.distinct_share < 0.95:
            return False
        highest = pc.max(self._numbers[0]).as_py()
        dense = 0.9 * self._rows_in_file <= highest + 1 <= self._rows_in_file + 2
        return self.named(names.ROW_COUNTER) or (
            dense and self.filled > _FEW and self.distinct_share == 1
        )

    @cached_property
    def is_phones(self) -> bool:
        if self.named(names.PHONE) and self.share(r"^\+?(?:[ ()./-]*\d){7,15}(?: ?x\d+)?$") > 0.5:
            return self.share(r"^\d+\.\d+$") < 0.5
        return self.share(_PHONE) > 0.8 and self.distinct_share > 0.5 and not self.is_dates

    @cached_property
    def is_emails(self) -> bool:
        return self.share("@") > 0.2 and self.share(_EMAIL) > 0.2  # The pattern is slow to compile.


def _folded(values: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_lower(values), r"\s+", " ")


def kind_of(column: Column) -> tuple[Kind, str]:
    """The kind and, for none, why the column is no feature."""
    if column.is_emails:
        return "none", "It holds e-mail addresses."
    if column.is_phones:
        return "none", "It holds phone numbers."
    if column.named(names.PERSON) or (column.named(names.STAFF) and column.share(_FULL_NAME) > 0.8):
        return "none", "It holds names."
    if not column.filled:
        if column.named(names.DATE):
            return "date", ""
        return ("number", "") if column.named(names.QUANTITY) else ("none", "It is empty.")
    if column.named(names.CODE):
        return "category", ""
    if column.is_counter:
        return "none", "It numbers the rows."
    coded = column.named(names.CUSTOMER_ID) or column.named(names.SOME_ID)
    if coded and column.is_whole and len(column.values) > 2:
        return ("none", "It is an identifier.") if column.distinct_share > 0.5 else ("category", "")
    if column.is_dates:
        return "date", ""
    if column.named(names.ADDRESS) and column.share(_PERSONAL_DIGITS) > 0.5:
        return "none", "It holds addresses or personal numbers."
    if column.is_serial or (column.could_be_code and holds_long_codes(column.values)):
        return "none", "It holds identifiers or personal numbers."
    if column.is_numbers:
        return "number", ""
    reason = _why_no_category(column)
    return ("none", reason) if reason else ("category", "")


def _why_no_category(column: Column) -> str:
    many = len(column.values) > _FEW
    if column.named(names.REMARK) and (
        many or column.distinct_share > 0.5 or column.share(r"( .+){3}") > 0.5
    ):
        return "It is free text."
    if column.share(r"( .+){4}") > 0.5 and (
        column.distinct_share > 0.5 or len(column.values) > 5 * _FEW
    ):
        return "It is free text."
    if holds_first_names(column.cells) or (column.named(names.GREETING) and many):
        return "It holds names."
    people = many and (column.named(names.SOME_NAME) or column.share(_FULL_NAME) > 0.9)
    if people and (column.distinct_share > 0.2 or len(column.values) > 50 * _FEW):
        return "It holds names."
    if many and column.distinct_share > 0.5:
        return "Nearly every row has a value of its own."
    return ""
