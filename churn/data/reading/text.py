"""A text file as chunks of whole lines in UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import chardet

from churn.data.reading import limits, pieces
from churn.data.reading.parts import Part
from churn.errors import Refusal, UsageError

Span = tuple[int, int | None]
"""Two byte offsets, for the lines that start between them. None is the file's end."""

_HEAD_BYTES = 1 << 16
_SAMPLE_BYTES = 1 << 18
"""More than chardet examines, so that it knows that a last character may be cut."""
_ASCII_UNCHANGED = ("ascii", "utf-8", "utf-8-sig", "cp1252")
"""The usual encodings, in which a chunk of ASCII needs no decoding."""
_DETECTION: dict[str, Any] = {
    "encoding_era": chardet.EncodingEra.MODERN_WEB,
    "prefer_superset": True,
    "exclude_encodings": ["cp1257"],  # Or Western names such as Nørgaard are taken for Baltic.
}


def another_format() -> Refusal:
    expected = "CSV, TSV, Excel, Parquet, JSON or JSON Lines"
    return limits.refusal("unreadable", expected, "another format", "Export it as one of them.")


@dataclass(frozen=True)
class Text:
    part: Part
    encoding: str
    bytewise: bool
    """Whether the byte 10 ends each line, so that lines can be found without decoding."""

    def head(self) -> str:
        """The first lines, with a bare line feed after each."""
        with self.part.open() as stream:
            lines = self._lines(stream)
            return self._utf8(lines.read(_HEAD_BYTES) + lines.readline(limits.ROW_BYTES)).decode()

    def whole(self) -> bytes:
        return self._utf8(self._lines(io.BytesIO(self.part.whole())).read())

    def spans(self, divide: bool) -> list[Span]:
        if not divide or self.part.packed or not self.bytewise:
            return [(0, None)]
        count = -(-self.part.stored_bytes // pieces.BLOCK_BYTES)
        starts = [self.part.stored_bytes * i // count for i in range(count)]
        return list(zip(starts, [*starts[1:], None], strict=True))

    def chunks(self, span: Span, skip: int = 0) -> Iterator[tuple[bytes, bool]]:
        """At least one chunk, each with whether it is the file's last."""
        start, end = span
        with self.part.open() as stream:
            lines: IO[Any] = stream if self.bytewise else self._lines(stream)

            def rest_of_line() -> Any:
                rest = lines.readline(limits.ROW_BYTES + 1)
                limits.check_row(len(rest))
                return rest

            if start:
                stream.seek(start)
                rest_of_line()
            for _ in range(skip):
                rest_of_line()
            if end is not None:
                size = end - stream.tell()
                chunk = stream.read(size) + rest_of_line() if size >= 0 else b""
                yield self._utf8(chunk), stream.tell() == self.part.stored_bytes
                return
            while True:
                chunk = lines.read(pieces.BLOCK_BYTES) + (rest := rest_of_line())
                limits.check_unpacked(stream.tell(), self.part.stored_bytes)
                yield self._utf8(chunk), not rest
                if not rest:
                    return

    def _lines(self, stream: IO[bytes]) -> IO[str]:
        """Every line end as a line feed."""
        return io.TextIOWrapper(stream, self.encoding)

    def _utf8(self, chunk: bytes | str) -> bytes:
        if isinstance(chunk, bytes):
            if self.encoding in _ASCII_UNCHANGED and chunk.isascii():
                return chunk
            chunk = chunk.decode(self.encoding)
        return chunk.removeprefix("\ufeff").encode()


def text_of(part: Part, encoding: str | None) -> Text:
    encoding = encoding or chardet.detect(_sample(part), **_DETECTION)["encoding"]
    if encoding is None:
        raise another_format()
    try:
        ends_lines = b"\n".decode(encoding, errors="ignore") == "\n"
    except LookupError:
        raise UsageError(
            f"reading.encoding is '{encoding}', which is no known encoding. Try cp1252 or cp1250."
        ) from None
    bytewise = ends_lines and re.search(rb"\r[^\n]", part.head(_HEAD_BYTES)) is None
    return Text(part, codecs.lookup(encoding).name, bytewise)


def _sample(part: Part) -> bytes:
    """The bytes from just before the first accent, which may lie anywhere in the file."""
    with part.open() as stream:
        while block := stream.read(_SAMPLE_BYTES):
            if not block.isascii():
                start = next(i for i in range(0, len(block), 64) if not block[i : i + 64].isascii())
                return block[start:] + stream.read(_SAMPLE_BYTES)
            limits.check_unpacked(stream.tell(), part.stored_bytes)
    return part.head(_SAMPLE_BYTES)
