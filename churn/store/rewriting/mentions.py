"""Finding ids in free text."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.arrays import Mask

_WORD = re.compile(r"\w+")
_UNMISTAKABLE = re.compile(r"(?=.*[\d@])(?=.*[^\W\d]).{5,}|\d{10,}")


class Mentions:
    """The time that a search takes does not grow with the number of ids."""

    def __init__(self, ids: Collection[str] = ()) -> None:
        self.ids = ids
        self._shortest = min(map(len, ids), default=0)
        self._by_word: dict[str, list[str]] = {}
        for each in ids:
            word = max(_WORD.findall(each), key=len, default="")
            self._by_word.setdefault(word, []).append(each)

    def unmistakable(self) -> "Mentions":
        """Of the ids that cannot be taken for an amount, a date or a word."""
        return Mentions([each for each in self.ids if _UNMISTAKABLE.fullmatch(each)])

    def within(self, text: str) -> bool:
        words = self._by_word.keys() & _WORD.findall(text) if self.ids else ()
        return any(
            each in text and re.search(rf"(?<!\w)(?<!\d\.){re.escape(each)}(?!\w)", text)
            for word in words
            for each in self._by_word[word]
        )

    def in_rows(self, columns: Sequence[pa.ChunkedArray], rows: int) -> Mask:
        found = np.zeros(rows, bool)
        for cells in columns if self.ids else ():
            if pa.types.is_dictionary(cells.type) or pa.types.is_string(cells.type):
                texts = (cells := cells.cast(pa.string())).unique()
                texts = texts.filter(pc.greater_equal(pc.utf8_length(texts), self._shortest))
                if self.within("\n".join(values := texts.to_pylist())):
                    found |= np.asarray(pc.is_in(cells, pa.array(filter(self.within, values))))
        return found
