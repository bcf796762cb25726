"""A list as CSV and as a workbook, in which text never runs as a formula."""

from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import xlsxwriter

WORKBOOK_ROWS = 100_000
"""Well within Excel's limit: a longer list is for a machine, which has the CSV."""

# Text that already starts with apostrophes gets one more, so that escaping can be undone.
_FORMULA = r"('*(?:\s*[=+\-@]|[\t\r]))"
_NUMBER_FORMATS = {"churn_probability": "0.0%", "save_rate": "0%"}
_ANSWERS = {
    "validate": "list",
    "source": ["yes", "no"],
    "show_error": False,
    "input_message": "Yes for those you reached. If that was everyone, leave the column blank.",
}


def as_listed(ids: pa.Array) -> pa.Array:
    """Texts as the CSV has them: an apostrophe leads whatever could start a formula."""
    return pc.replace_substring_regex(ids.cast(pa.string()), f"^{_FORMULA}", r"'\1")


def as_typed(ids: pa.Array) -> pa.Array:
    """Undoes `as_listed`."""
    return pc.replace_substring_regex(ids.cast(pa.string()), f"^'{_FORMULA}", r"\1")


def write_csv(table: pa.Table, path: Path) -> None:
    columns = [each if _is_number(each) else as_listed(each) for each in table.columns]
    names = as_listed(pa.array(table.column_names)).to_pylist()
    pyarrow.csv.write_csv(pa.table(columns, names=names), path)


def write_workbook(table: pa.Table, path: Path, most_rows: int = WORKBOOK_ROWS) -> None:
    shown = table[:most_rows]
    cut = shown.num_rows < table.num_rows
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # The same list, the same bytes.
        sheet = book.add_worksheet(f"Best {len(shown):,} of {len(table):,}" if cut else "Targets")
        heading = book.add_format({"bold": True, "font_color": "white", "bg_color": "#1F3A5F"})
        writers = []
        for index, (name, column) in enumerate(zip(shown.column_names, shown.columns, strict=True)):
            if _is_number(column):
                style, longest = _NUMBER_FORMATS.get(name, "#,##0.00"), 10
            else:
                style, longest = "@", pc.max(pc.utf8_length(column)).as_py() or 0
            width = min(max(longest, len(name) + 2) + 2, 70)
            sheet.set_column(index, index, width, book.add_format({"num_format": style}))
            sheet.write_string(0, index, name, heading)
            writers.append(sheet.write_number if _is_number(column) else sheet.write_string)
        if "contacted" in shown.column_names:
            index = shown.column_names.index("contacted")
            sheet.data_validation(1, index, max(shown.num_rows, 1), index, dict(_ANSWERS))
        sheet.freeze_panes(1, 1)
        sheet.repeat_rows(0)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.autofilter(0, 0, shown.num_rows, shown.num_columns - 1)
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        rows = zip(*(column.to_pylist() for column in shown.columns), strict=True)
        for row, cells in enumerate(rows, start=1):
            for index, cell in enumerate(cells):
                if cell is not None:
                    writers[index](row, index, cell)


def _is_number(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_floating(column.type))
