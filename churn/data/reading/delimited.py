"""CSV and other delimited text. An uncompressed file is split at line ends, to share it out."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import dropwhile, islice
from statistics import multimode
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from churn.data.reading import limits, pieces
from churn.data.reading.pieces import Block, Piece, SplitInsideQuoteError
from churn.data.reading.schema import LINE
from churn.data.reading.text import Span, Text
from churn.errors import Refusal

_SEPARATORS = ",;\t|"
_MIN_ROWS_TO_JUDGE = 20

# The csv module's default limit is lower than ours, and would fail first with a worse message.
csv.field_size_limit(max(csv.field_size_limit(), 2 * pieces.BLOCK_BYTES))


class _Layout(NamedTuple):
    separator: str
    names: list[str]
    width: int
    """The cells in a row. A separator may end every row and not the header, or the reverse."""
    skipped: int
    """The number of lines up to and including the header."""
    padded: bool
    """Whether a space stands between separator and quote, which Arrow does not read."""


class _Parsed(NamedTuple):
    table: pa.Table
    ragged: dict[int, str]
    """By line, the rows with more or fewer cells than the others."""
    end: int
    """The last line of the last row."""
    unclosed: bytes
    """What follows it, if a quote is left open."""


def delimited_pieces(text: Text, divide: bool, every_row: bool) -> list[Piece]:
    part, head = text.part, text.head()
    layout = _layout(head)
    if layout is None:
        return []
    cells = part.likely_bytes * (head.count(layout.separator) + head.count("\n")) // len(head)
    spans = text.spans(divide)
    blocks = partial(_blocks, text, layout, every_row)
    first, *rest = (
        Piece(part.name, cells // len(spans), partial(blocks, span), span[0] > 0) for span in spans
    )
    body = "".join(head.split("\n", layout.skipped)[layout.skipped :])
    rows = _parse(body.encode(), layout, layout.skipped).table if rest else None
    return [first._replace(head=rows), *rest]


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of its last line."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def _layout(head: str) -> _Layout | None:
    parses = {each: list(islice(_records(head, each), pieces.HEAD_ROWS)) for each in _SEPARATORS}

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for _, row in parses[separator] if len(row) > 1)
        return max(((rows, width) for width, rows in widths.items()), default=(0, 0))

    separator = max(_SEPARATORS, key=regularity)
    rows = [row for _, row in parses[separator]]
    header = pieces.header_row(rows)
    if header is None:
        return None
    names = pieces.column_names(rows[header])
    usual = max(multimode(len(row) for row in rows[header + 1 :] if len(row) > 1), default=0)
    named = len(list(dropwhile(pieces.is_unnamed, reversed(names))))
    limits.check_columns(width := usual if usual >= max(named, 1) else len(names))
    padded = re.search(rf'[{separator}] +"[^{separator}\r\n]', head) is not None
    return _Layout(separator, names[:width], width, parses[separator][header][0], padded)


def _blocks(text: Text, layout: _Layout, every_row: bool, span: Span) -> Iterator[Block]:
    end, unclosed = 0 if span[0] else layout.skipped, b""
    for chunk, last in text.chunks(span, skip=end):
        table, ragged, end, unclosed = _parse(unclosed + chunk, layout, end)
        cut = last and not chunk.endswith(b"\n")
        if ragged and every_row:
            table, ragged = _with_notes(table, ragged, layout)
        if ragged:
            _check_ragged_rows(ragged, table, layout, cut)
        if unclosed and last:
            raise _cut_off("a quote that is never closed", end + 1)
        if unclosed and span[1] is not None:
            raise SplitInsideQuoteError
        limits.check_row(len(unclosed), [end + 1])
        if last and not every_row:
            table = pieces.without_notes(table)
        if cut and _ends_short(table, end):
            raise _cut_off("a last cell that stops short (if it is whole, end its line)", end)
        yield Block(table, end)


def _parse(data: bytes, layout: _Layout, before: int) -> _Parsed:
    separator, names = layout.separator, [str(place) for place in range(layout.width)]
    if layout.padded:
        data = re.sub(rf'([{separator}]) +"'.encode(), rb'\1"', data)
    # A sentinel row is appended. If it does not come back intact, a quote was left open.
    sentinel = b"\n" * (data[-1:] not in (b"", b"\n")) + separator.join(names).encode()
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(data + sentinel),
        pyarrow.csv.ReadOptions(
            column_names=names, use_threads=False, block_size=len(data) + len(sentinel) + 1
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            ignore_empty_lines=False,
            newlines_in_values=True,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    heights = np.ones(len(table) + len(ragged), np.int64)
    regular = np.delete(np.arange(len(heights)), list(ragged))
    closed = len(heights) - 1 not in ragged and table[names[-1]][-1].as_py() == names[-1]
    if multiline := not closed or len(heights) != data.count(b"\n") + sentinel.count(b"\n") + 1:
        heights[list(ragged)] = [text.count("\n") + 1 for text in ragged.values()]
        for cells in table.columns:
            heights[regular] += pc.count_substring(cells, "\n").fill_null(0).to_numpy()
    lines = before + 1 + heights.cumsum() - heights
    table = table.append_column(LINE, pa.array(lines[regular]))
    if ragged.pop(len(heights) - 1, None) is None:
        table = table[:-1]
    by_line = {int(lines[place]): text for place, text in ragged.items()}
    for cells in table.columns[len(layout.names) : -1]:
        filled = pc.match_substring_regex(cells, r"\S")
        by_line |= dict.fromkeys(table[LINE].filter(filled).to_pylist(), separator.join(names))
    table = pa.table([*table.columns[: len(layout.names)], table[LINE]], [*layout.names, LINE])
    if multiline:
        _check_quotes(table, layout)
    open_lines = (data + sentinel).rsplit(b"\n", heights[-1])[-heights[-1] :] if not closed else []
    return _Parsed(table, by_line, int(lines[-1]) - 1, b"\n".join([*open_lines[:-1], b""]))


def _with_notes(
    table: pa.Table, ragged: dict[int, str], layout: _Layout
) -> tuple[pa.Table, dict[int, str]]:
    """Moves the ragged rows that look like notes into the table, and returns the others too."""
    rows = {line: next(_records(text, layout.separator))[1] for line, text in ragged.items()}
    notes = [
        dict(zip(layout.names, row, strict=False)) | {LINE: line}
        for line, row in rows.items()
        if pieces.is_note(row) or pieces.is_lone_word(row)
    ]
    table = pa.concat_tables([table, pa.Table.from_pylist(notes, table.schema)]).sort_by(LINE)
    return table, {line: ragged[line] for line in ragged.keys() - {note[LINE] for note in notes}}


def _check_ragged_rows(ragged: dict[int, str], table: pa.Table, layout: _Layout, cut: bool) -> None:
    """Refuses a row with the wrong number of cells, unless it is a note or a repeated header."""

    def cells(line: int) -> list[str]:
        return next(_records(ragged[line], layout.separator))[1] if line in ragged else []

    bottom = pc.max(pieces.without_blank_rows(table)[LINE]).as_py() or 0
    below = range(max(bottom + 1, max(ragged) - pieces.HEAD_ROWS), max(ragged) + 1)
    footer = below[len(below) - pieces.footer_height(list(map(cells, below)), table) :]

    def skipped(row: list[str]) -> bool:
        note = pieces.is_note(row) and not pieces.could_be_customer(row, table)
        return note or row[:1] == layout.names[:1]

    refused = (line for line in sorted(ragged) if not (line in footer or skipped(cells(line))))
    if not (lines := list(islice(refused, limits.EXAMPLES))):
        return
    found, width = len(cells(lines[0])), len(layout.names)
    if cut and lines[0] == max(ragged) > bottom and found < layout.width:
        raise _cut_off(f"{found} of its {layout.width} cells", lines[0])
    raise limits.refusal(
        "ragged_rows",
        f"{width} cells in each row, as in the header"
        if found != width
        else f"{layout.width} cells in each row, as in the first ones",
        str(found),
        f"The file is cut off, or a cell holds {layout.separator!r} without quotes. "
        "Export it again.",
        lines,
    )


def _check_quotes(table: pa.Table, layout: _Layout) -> None:
    """Two stray quotes in a column make one cell of all the customers between them.

    That cell has a row's separators for each line end, which few true texts have.
    """
    names, separator = layout.names, layout.separator
    for name in names if len(names) > 2 else ():
        multiline = table.select([name, LINE]).filter(pc.match_substring(table[name], "\n"))
        ends, separators = (pc.count_substring(multiline[name], each) for each in ("\n", separator))
        lines = multiline[LINE].filter(pc.equal(separators, pc.multiply(ends, layout.width - 1)))
        if len(lines) > len(multiline) / 2:
            raise limits.refusal(
                "stray_quote",
                "each customer in a row of their own",
                "a quote that swallows the rows after it",
                "Remove the quote, or export the file with its texts in quotes.",
                lines[: limits.EXAMPLES].to_pylist(),
                column=name,
            )


def _ends_short(table: pa.Table, last_line: int) -> bool:
    """Whether the file's last cell looks cut off, as `Mont` does in a column of `Monthly`."""
    if len(table) < _MIN_ROWS_TO_JUDGE or table[LINE][-1].as_py() != last_line:
        return False
    cells = table.column(table.num_columns - 2).fill_null("")
    last, others = cells[-1].as_py(), cells[:-1].unique()
    if len(others) > len(table) / 10 or last in others.to_pylist() or last.isdigit():
        return False
    return bool(pc.any(pc.starts_with(others, last)).as_py())


def _cut_off(found: str, line: int) -> Refusal:
    remedy = "The file is cut off in the middle of a row: export or copy it again."
    return limits.refusal("cut_off", "a whole last row", found, remedy, [line])
