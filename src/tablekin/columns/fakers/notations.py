"""Text that holds numbers in a fixed notation: `POINT(8.5 47.3)`, `30 x 40 cm`, or a range such as `[1,5)`."""

import re
from dataclasses import replace
from functools import partial
from operator import itemgetter

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.fixed_text import may_be_personal
from tablekin.columns.fakers.numbers import MAX_PLACES
from tablekin.storage.value_formats.texts import matches
from tablekin.storage.value_formats.value_types import ValueType

MOST = 0.6
MOST_NUMBERS = 8
NUMBER = r"-?\d{1,12}(?:\.\d+)?"
DATE, TIME = r"[12]\d{3}-[01]\d-[0-3]\d", r" \d\d:\d\d:\d\d[\d.]*"
BOUNDS = {"number": NUMBER, "date": DATE, "timestamp": DATE + TIME, "zoned timestamp": rf"{DATE}{TIME}[+-][\d:]+"}
RANGE = r'[\[(]"?{0}"?,"?{0}"?[\])]'
LONGEST_RANGE = 55
# A leading zero or an adjoining letter makes digits part of a code.
LONE_NUMBER = re.compile(rf"(?<![\w.-])(?!0\d)({NUMBER})(?![\w.-])")


def outline(column: FakedColumn) -> list[str | FakedColumn] | None:
    """The notation that most values share: its literal text, and a column in the place of each number."""
    splits = column.texts.map(LONE_NUMBER.split)
    literals, texts = next(iter(splits.frequent(lambda split: tuple(split[::2])).items()), ((), splits))
    count = len(literals) - 1
    if len(texts) < max(MOST * len(splits), 2) or not texts.has_enough_values() or not 0 < count <= MOST_NUMBERS:
        return None
    if re.search(r"\d", "".join(literals)) or any(map(may_be_personal, literals)):
        return None
    room = column.max_length and column.max_length - count * (MAX_PLACES + 2)
    if room is not None and not texts.mostly(lambda split: len("".join(split)) <= room, share=1):
        return None
    pieces: list[str | FakedColumn] = [literals[0]]
    for place, literal in enumerate(literals[1:]):
        pieces += [column.part(str(place)).holding(texts.map(itemgetter(2 * place + 1)).map(float)), literal]
    return pieces


def as_ranges(column: FakedColumn) -> FakedColumn | None:
    """The column as one of SQL's ranges of numbers or moments, if it is a file's copy of such a column."""
    has_room = (column.max_length or LONGEST_RANGE) >= LONGEST_RANGE
    # Only a range closes its brackets unevenly; `(1,2)` is a point, and `[1,2]` a list.
    if not (has_room and column.texts.mostly(r"\[.*\)|\(.*\]", MOST / 2)):
        return None
    for notation, bound in BOUNDS.items():
        if column.texts.mostly(pattern := RANGE.format(bound), MOST / 2):
            kind = ValueType(notation="range", parts=(ValueType(notation=notation),))
            return replace(column.where(partial(matches, pattern=pattern)), value_type=kind)
    return None
