"""Text that holds numbers in a fixed notation: `POINT(8.5 47.3)`, `30 x 40 cm`, or a range such as `[1,5)`."""

import re
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.numbers import MAX_PLACES, fit_numbers, fit_written_dates
from tablekin.columns.fakers.quantities import quantities
from tablekin.columns.fakers.standin import StandIn, Template

MOST = 0.6
MOST_NUMBERS = 8
NUMBER = r"-?\d{1,12}(?:\.\d+)?"
MOMENT = r"[12]\d{3}-[01]\d-[0-3]\d(?: \d\d:\d\d:\d\d[\d.:+-]*)?"
RANGE = r'[\[(]"?(?P<low>{0})"?,"?(?P<high>{0})"?[\])]'
LONGEST_RANGE = 45
# A leading zero or an adjoining letter makes digits part of a code.
LONE_NUMBER = re.compile(rf"(?<![\w.-])(?!0\d)({NUMBER})(?![\w.-])")


def outline(column: FakedColumn) -> list[str | FakedColumn] | None:
    """The notation that most values share: its literal text, and a column in the place of each number."""
    splits = column.texts.map(LONE_NUMBER.split)
    literals, texts = next(iter(splits.frequent(lambda split: tuple(split[::2])).items()), ((), splits))
    count = len(literals) - 1
    if len(texts) < max(MOST * len(splits), 2) or not 0 < count <= MOST_NUMBERS or re.search(r"\d", "".join(literals)):
        return None
    room = column.max_length and column.max_length - count * (MAX_PLACES + 2)
    if room is not None and not texts.mostly(lambda split: len("".join(split)) <= room, share=1):
        return None
    pieces: list[str | FakedColumn] = [literals[0]]
    for place, literal in enumerate(literals[1:]):
        pieces += [column.part(str(place)).holding(texts.map(itemgetter(2 * place + 1)).map(float)), literal]
    return pieces


def fit_ranges(column: FakedColumn) -> Template | None:
    """For SQL's ranges of numbers or moments. All get the typical width."""
    bound = next((each for each in (NUMBER, MOMENT) if column.texts.mostly(RANGE.format(each), MOST / 2)), None)
    has_room = (column.max_length or LONGEST_RANGE) >= LONGEST_RANGE
    # Only a range closes its brackets unevenly; `(1,2)` is a point, and `[1,2]` a list.
    if not (bound and has_room and column.texts.mostly(r"\[.*\)|\(.*\]", MOST / 2)):
        return None
    ends = column.map(lambda texts: pc.extract_regex(texts, f"^{RANGE.format(bound)}$"))
    lows = ends.map(lambda pairs: pairs.field("low"))
    if bound == NUMBER:
        start = fit_numbers(lows.map(lambda texts: texts.cast(pa.float64())), shuffled=True)
    elif dates := fit_written_dates(lows):
        start = dates
    else:
        return None
    notation = "number" if bound == NUMBER else "timestamp" if lows.texts.mostly(".{11,}") else "date"
    widths = ends.real.numbers(
        lambda pairs: np.subtract(*(quantities(each, notation) for each in pairs.flatten()[::-1]))
    )
    width = widths.map(lambda widths: np.nan_to_num(widths) * 10**start.places / start.unit).typical()
    end = start.model_copy(update={"first": start.first + max(width, 1)})
    # Under one name, both ends draw the same offset.
    first, last = StandIn.of(column, start), StandIn.of(column, end)
    return Template(pieces=("[", first, ",", last, ")"))
