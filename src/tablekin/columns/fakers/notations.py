"""Text that holds numbers in a fixed notation: `POINT(8.5 47.3)`, `30 x 40 cm`, or a range such as `[1,5)`."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.column import Column, two_digits
from tablekin.columns.fakers.numbers import MAX_PLACES, Numbers, fit_numbers, fit_written_dates
from tablekin.columns.fakers.standin import StandIn, Template

MOST = 0.6
MOST_NUMBERS = 8
NUMBER = r"-?\d{1,12}(?:\.\d+)?"
MOMENT = r"[12]\d{3}-[01]\d-[0-3]\d(?: \d\d:\d\d:\d\d[\d.:+-]*)?"
RANGE = r'[\[(]"?(?P<low>{0})"?,"?(?P<high>{0})"?[\])]'
LONGEST_RANGE = 45
# A leading zero or an adjoining letter makes digits part of a code.
LONE_NUMBER = re.compile(rf"(?<![\w.-])(?!0\d)({NUMBER})(?![\w.-])")


def outline(column: Column) -> list[str | Column] | None:
    """The notation that most values share: its literal text, and a column in the place of each number."""
    split = {text: LONE_NUMBER.split(text) for text in column.examples}
    literals, texts = next(iter(column.shared(split, lambda text: tuple(split[text][::2])).items()), ((), []))
    count = len(literals) - 1
    if len(texts) < max(MOST * len(split), 2) or not 0 < count <= MOST_NUMBERS or re.search(r"\d", "".join(literals)):
        return None
    if column.max_length and column.max_length < max(map(len, texts)) + count * (MAX_PLACES + 2):
        return None
    subjects = np.array([min(column.examples[text]) for text in texts])
    pieces: list[str | Column] = [literals[0]]
    for place, literal in enumerate(literals[1:]):
        numbers = pa.array([split[text][2 * place + 1] for text in texts]).cast(pa.float64())
        pieces += [replace(column.part(str(place)), subjects=subjects).holding(numbers), literal]
    return pieces


def fit_ranges(column: Column) -> Template | None:
    """For SQL's ranges of numbers or moments. All get the typical width."""
    bound = next((each for each in (NUMBER, MOMENT) if column.mostly(RANGE.format(each), MOST / 2)), None)
    has_room = (column.max_length or LONGEST_RANGE) >= LONGEST_RANGE
    # Only a range closes its brackets unevenly; `(1,2)` is a point, and `[1,2]` a list.
    if not (bound and has_room and column.mostly(r"\[.*\)|\(.*\]", MOST / 2)):
        return None
    ends = pc.extract_regex(column.values, f"^{RANGE.format(bound)}$")
    column = column.where(ends.is_valid())
    low, high = ends.drop_null().flatten()
    start: Numbers | None
    if bound == NUMBER:
        low, high = low.cast(pa.float64()), high.cast(pa.float64())
        start = fit_numbers(column.holding(low), shuffled=True)
        widths = pc.subtract(high, low).to_numpy() * 10**start.places
    elif (start := fit_written_dates(column.holding(low))) and (seconds := _seconds_between(low, high)) is not None:
        widths = seconds / start.unit
    else:
        return None
    end = start.model_copy(update={"first": start.first + max(two_digits(int(np.median(widths))), 1)})
    # Under one name, both ends draw the same offset.
    first, last = StandIn.of(column, start), StandIn.of(column, end)
    return Template(pieces=("[", first, ",", last, ")"))


def _seconds_between(low: pa.Array, high: pa.Array) -> np.ndarray | None:
    try:
        start, end = (pc.utf8_slice_codeunits(each, 0, 19).cast(pa.timestamp("s")) for each in (low, high))
    except pa.ArrowInvalid:
        return None
    return pc.seconds_between(start, end).to_numpy()
