"""Cutting rows out of delimited text and JSON."""

import codecs
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from churn.buckets import on_threads
from churn.data.reading.cells import as_text, single_chunk
from churn.data.reading.parts import Part
from churn.data.reading.schema import LINE
from churn.data.reading.sources import Source
from churn.data.reading.text import Text, text_of
from churn.store.rewriting.rules import HEIGHT, Rule, Unfaithful, Verdict, with_header_as_row

_WIDE = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_MARK = re.compile("\ufeff|\xef\xbb\xbf|")
"""A byte order mark, as `_codec` reads it."""
_BETWEEN = re.compile(r"\s*,\s*")


def read(file: Path, rule: Rule) -> list[Verdict]:
    if not file.stat().st_size:
        return [rule.judge([])]
    head = _text(file, rule).head()
    delimited = not _is_json(head)

    def narrowed(tag: str, raw: pa.Table) -> pa.Table:
        cells = {n: as_text(single_chunk(raw[n])) for n in raw.column_names if n != LINE}
        heights = np.ones(len(raw), np.int64)
        for name in cells if delimited else ():
            heights += pc.count_substring(raw[name], "\n").fill_null(0).to_numpy()
        block = pa.table(cells | {LINE: raw[LINE], HEIGHT: heights})
        if delimited and len(cells) == 1 and tag == "0-0":
            above = head[: len(head) - len(head.lstrip())]
            block = with_header_as_row(block, above.count("\n") + 1)
        return rule.narrowed(block)

    blocks = Source(UPath(file), rule.reading, every_row=True).scan(narrowed, on_threads)
    tables = [
        block.set_column(block.column_names.index(LINE), LINE, pc.add(block[LINE], before))
        for block, before in blocks
    ]
    return [rule.judge(tables)]


def write(file: Path, target: Path, verdicts: list[Verdict], rule: Rule) -> None:
    ((going, kept, _),), text = verdicts, _text(file, rule)
    codec, lines = _codec(text), going[LINE].to_pylist()
    with (
        file.open(encoding=codec, newline="") as reader,
        target.open("w", encoding=codec, newline="") as writer,
    ):
        if _is_json(head := text.head()) and not _is_json_lines(head):
            writer.write(_without_records(reader.read(), set(lines), len(going) + len(kept)))
            return
        spans = zip(lines, going[HEIGHT].to_pylist(), strict=True)
        dropped = {first + step for first, height in spans for step in range(height)}
        for number, line in enumerate(reader, 1):
            if number not in dropped:
                writer.write(line)
            elif number == 1 and (mark := _MARK.match(line)):
                writer.write(mark[0])


def _text(file: Path, rule: Rule) -> Text:
    return text_of(Part(UPath(file), file.name, file.stat().st_size), rule.reading.encoding)


def _is_json(head: str) -> bool:
    return bool(re.match(r'\s*(\{\s*["}]|\[\s*[\[\]{])', head))


def _is_json_lines(head: str) -> bool:
    first, _, rest = head.strip().partition("\n")
    return first.startswith("{") and first.rstrip().endswith("}") and bool(rest)


def _codec(text: Text) -> str:
    """One that finds the line ends, and writes back the very bytes that it read."""
    if not text.encoding.startswith(("utf-16", "utf-32")):
        return "latin-1"
    start = text.part.head(4)
    return next((name for mark, name in _WIDE.items() if start.startswith(mark)), text.encoding)


def _without_records(document: str, going: Collection[int], count: int) -> str:
    """`going` are numbers among the `count` records, from 1."""
    for opening in re.finditer(r"\[\s*(?=[{\[])", document):
        spans = list(_elements(document, opening.end()))
        if len(spans) == count:
            kept = [document[a:b] for n, (a, b) in enumerate(spans, 1) if n not in going]
            between = document[spans[0][1] : spans[1][0]] if count > 1 else ""
            return document[: spans[0][0]] + between.join(kept) + document[spans[-1][1] :]
    raise Unfaithful("its JSON is no list of records")


def _elements(document: str, start: int) -> Iterator[tuple[int, int]]:
    decoder = json.JSONDecoder()
    while True:
        try:
            end = decoder.raw_decode(document, start)[1]
        except ValueError:  # The bracket was within a text.
            return
        yield start, end
        if not (comma := _BETWEEN.match(document, end)):
            return
        start = comma.end()
