"""How much a file may hold. Each limit is far above any real extract."""

from collections.abc import Iterable

from churn.errors import Finding, Refusal

COLUMNS = 5_000
CELL_BYTES = 100_000
ROW_BYTES = 4 << 20
NESTING = 20
PARTS = 100_000
IN_MEMORY_BYTES = 1 << 30
"""Unpacked, for what cannot be streamed: a workbook or one JSON document."""
SHEET_CELLS = 50_000_000
PACKING_RATIO = 200
"""Unpacked bytes for each packed one, beyond `FREELY_UNPACKED`."""
FREELY_UNPACKED = 64 << 20

EXAMPLES = 5
"""The lines that a finding points at."""
ROUNDED_IDS = "ids with all their digits", "numbers such as 8.9E+18, rounded by a spreadsheet"
"""What the check `rounded_ids` expected, and what it found."""


def refusal(
    check: str,
    expected: str,
    found: str,
    remedy: str,
    lines: Iterable[int] = (),
    *,
    column: str | None = None,
    file: str = "",
) -> Refusal:
    """A refusal for one finding. Without `file`, `sources` fills in its name."""
    finding = Finding(
        check=check,
        column=column,
        expected=expected,
        found=found,
        remedy=remedy,
        lines=tuple(lines),
    )
    return Refusal(file, [finding])


def within(size: int, limit: int, unit: str, remedy: str, lines: Iterable[int] = ()) -> None:
    if size > limit:
        raise refusal("over_limit", f"at most {limit:,} {unit}", "more", remedy, lines)


def check_columns(count: int) -> None:
    within(count, COLUMNS, "columns", "Export one row for each customer, with fewer columns.")


def check_cell(size: int, lines: Iterable[int] = ()) -> None:
    remedy = "Look for a quote that is never closed, or leave the long texts out."
    within(size, CELL_BYTES, "bytes in a cell", remedy, lines)


def check_row(size: int, lines: Iterable[int] = ()) -> None:
    remedy = "Check that the file is a table with one line for each customer."
    within(size, ROW_BYTES, "bytes in a row", remedy, lines)


def check_nesting(depth: int) -> None:
    within(depth, NESTING, "levels of nesting", "Export flatter records.")


def check_in_memory(size: int) -> None:
    remedy = "Send it as CSV, Parquet or JSON Lines, which have no such limit."
    within(size, IN_MEMORY_BYTES, "unpacked bytes in a workbook or JSON document", remedy)


def check_unpacked(size: int, packed: int) -> None:
    limit = max(FREELY_UNPACKED, PACKING_RATIO * packed)
    within(size, limit, "unpacked bytes from a file of this size", "Send it unpacked.")
