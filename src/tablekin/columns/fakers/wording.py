"""The case and length of text that is made of words, and how equal texts are told apart."""

from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.scramble import ENDLESS
from tablekin.columns.fakers.strings import join
from tablekin.record import Record

Case = Literal["upper", "lower", "mixed"]


class Wording(Record):
    """The base of all makers that use words."""

    locale: str
    case: Case
    unique: bool
    max_length: int | None
    spelt: dict[str, str] = {}  # letters that the column's character set lacks, and what is written for them

    @property
    def room(self) -> int | None:
        return self.max_length

    @property
    def mark(self) -> str:
        """What stands before the number that tells equal texts apart. No text of its own ends in this and digits."""
        return " #"

    @property
    def capacity(self) -> int:
        return ENDLESS if self.room is None else 10 ** min(max(self.room - len(self.mark) - 1, 0), 19)

    def fitting(self, texts: pa.Array) -> pa.Array:
        """Those that need no cutting, unless they are very few."""
        short = texts.filter(pc.less_equal(pc.utf8_length(texts), self.max_length or ENDLESS))
        return short if 10 * len(short) > len(texts) else texts

    def finished(self, texts: pa.Array, ordinals: np.ndarray, distinct: int) -> pa.Array:
        """The texts in their case and length. Those of the first `distinct` ordinals are known to differ.

        Where all must differ, the others end in their ordinal, and so does any that has to be cut.
        """
        if self.case != "mixed":
            texts = pc.utf8_upper(texts) if self.case == "upper" else pc.utf8_lower(texts)
        for letter, plain in self.spelt.items():
            texts = pc.replace_substring(texts, letter, plain)
        if not self.unique:
            return texts if self.room is None else _clipped(texts, self.room)
        numbered = (ordinals >= distinct) | (pc.utf8_length(texts).to_numpy() > (self.room or ENDLESS))
        heads, tails = texts.filter(numbered), join(self.mark, ordinals[numbered])
        if self.room is not None:
            widths = pc.utf8_length(tails).to_numpy()
            for width in np.unique(widths).tolist():
                heads = pc.if_else(widths == width, _clipped(heads, max(self.room - width, 0)), heads)
        return pc.replace_with_mask(texts, pa.array(numbered), join(heads, tails))


def fit_wording(column: FakedColumn) -> dict[str, Any]:
    """The fields of a `Wording`."""
    case = "upper" if column.texts.mostly(str.isupper) else "lower" if column.texts.mostly(str.islower) else "mixed"
    return {"locale": column.locale, "case": case, "unique": column.unique, "max_length": column.max_length}


def _clipped(texts: pa.Array, length: int) -> pa.Array:
    cut = pc.utf8_rtrim(pc.utf8_slice_codeunits(texts, 0, length), " .,-_")
    return pc.if_else(pc.greater(pc.utf8_length(texts), length), cut, texts)
