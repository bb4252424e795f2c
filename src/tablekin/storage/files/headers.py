"""Header detection by naive Bayes: whether a table's first row holds its column names, or is one more row of data.

Each cell of that row has a few features. A feature speaks for data as far as it is commoner in the column below than
among names. The evidence is the logarithm of that ratio, added up over the features of at most 100 cells.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np

from tablekin.storage.files.heading_words import HEADING_WORDS
from tablekin.storage.value_formats.calendars import FIELDS
from tablekin.storage.value_formats.parsing import UNKNOWN
from tablekin.storage.value_formats.texts import MISSING
from tablekin.tables.name_words import split_words

Verdict = Literal["names", "data", "unclear"]

MOST_COLUMNS = 100
LONGEST_NAME = 200
# Less evidence than the first is names, and more than the second is data.
UNCLEAR, DATA = math.log(5), math.log(40)
# Each form of a cell, the first that fits, and about what share of tables start their names in it.
FORMS = {
    "number": (r"[-+$€£(<>]* ?(?:\d[\d.,' ]*|\.\d+)(?:[eE][-+]?\d+)? ?[-%€)]?", 0.001),
    "date": (
        rf"(?i)[-+(]*\d[\d.,:/ TZ()+-]*(?:[AP]M)?|(?:\d+[- ])?(?:{FIELDS['b']})[-. ]+\d[\d,:. ]+(?:[AP]M)?",
        0.001,
    ),
    "address": (r"\S+@\S+\.\w+|\w+://\S+|www\.\S+|[{\[].*[\]}]", 0.0001),
    "code": (r"(?:\D*\d){3}.*", 0.01),
    "sentence": (r"(?:\S+ ){6}.*", 0.01),
    "joined": (r"(?!Ma?c[A-Z])\w*(?:_|\w\.\w|[a-z][A-Z])[\w.]*", 0.2),
    "numbered": (r"\D*\d.*", 0.05),
}
CASES = {"lower": 0.3, "upper": 0.04, "word": 0.15, "words": 0.05, "phrase": 0.04, "caseless": 0.1}
SHARES = {form: share for form, (_, share) in FORMS.items()} | CASES
VALUES = ("number", "date")
# The shares of names that have all, some or none of their words among the usual ones; and the same of other texts.
KNOWN_IN_NAMES = {"all": 0.5, "some": 0.25, "none": 0.25}
KNOWN_IN_DATA = {"all": 0.02, "some": 0.1, "none": 0.88}
REPEATED_IN_NAMES = 0.001
SERIES_IN_NAMES = {"even": 0.02, "rising": 0.0005}


def judge(first: Sequence[str], below: Sequence[Sequence[str]]) -> Verdict:
    evidence = _evidence(first, below)
    return "data" if evidence > DATA else "unclear" if evidence > UNCLEAR else "names"


def _evidence(first: Sequence[str], below: Sequence[Sequence[str]]) -> float:
    first = first[:MOST_COLUMNS]
    rows = [[*row[: len(first)], *[""] * (len(first) - len(row))] for row in below]
    others = [row for row in rows if row != list(first)]
    # Names may come again, as on each page of a report. Among a few labels, though, many rows are alike.
    seldom = len(first) > 1 and len(rows) - len(others) <= max(1, len(rows) / 20)
    rows = others if seldom or any(_form(cell) in VALUES for row in others for cell in row) else rows
    series = _series(first)
    evidence = _series_evidence(series, first, rows) if series else 0
    forms: Counter[str] = Counter()
    for position, cell in enumerate(first):
        form, column = _form(cell), [row[position] for row in rows]
        if form == "empty" or (series and form in VALUES):
            continue
        # One table's names tend to have one form, however odd.
        among_names = (forms[form] + 2 * SHARES[form]) / (forms.total() + 2)
        evidence += _form_evidence(form, column, among_names)
        forms[form] += 1
        if form in VALUES:
            evidence += math.log(10) * (cell in first[:position])
        else:
            evidence += _text_evidence(cell, [each for each in column if each])
    return evidence


def _series_evidence(series: str, first: Sequence[str], rows: Sequence[Sequence[str]]) -> float:
    count = sum(_form(cell) in VALUES for cell in first)
    by_chance = 2 / math.factorial(count) if series == "rising" else 0
    return math.log(max(_share([_series(row) == series for row in rows], 0.01), by_chance) / SERIES_IN_NAMES[series])


def _form_evidence(form: str, column: Sequence[str], among_names: float) -> float:
    forms = [each for each in map(_form, column) if each != "empty"]
    if form in VALUES:  # hardly a name, unless there is nothing like it below
        return math.log(_share([each in VALUES for each in forms], 0.5) / among_names)
    # A word is a surprise among numbers, far more than among words of another form.
    texts = [each == form for each in forms if each not in VALUES]
    is_text = _share([each not in VALUES for each in forms], 0.02 if forms else 1)
    return math.log(is_text * _share(texts, among_names, weight=4) / among_names)


def _text_evidence(cell: str, column: Sequence[str]) -> float:
    texts = [each for each in column if _form(each) not in (*VALUES, "empty")]
    known, counts = _known(cell), Counter(texts)
    repeats = _share([counts[each] > 1 for each in texts], 0.1)
    if cell in counts:
        return math.log(max(repeats, 0.1) / REPEATED_IN_NAMES / (10 if known == "all" else 1))
    usual = _share([_known(each) == known for each in counts], KNOWN_IN_DATA[known], weight=4) / KNOWN_IN_NAMES[known]
    lengths = set(map(len, counts))
    fits = 0.1 if len(counts) >= 5 and len(lengths) == 1 and len(cell) not in lengths else 1
    return math.log(max(1 - repeats, 0.01) * (usual if texts else min(usual, 1)) * fits)


def _share(hits: Sequence[bool], expected: float, weight: float = 1) -> float:
    """The share of hits, nearer to the `expected` one the fewer there are to count."""
    return (sum(hits) + weight * expected) / (len(hits) + weight)


@lru_cache(4096)
def _form(cell: str) -> str:
    cell = cell[:LONGEST_NAME].replace("\n", " ")
    if re.fullmatch(MISSING, cell) or cell.lower() in UNKNOWN:
        return "empty"
    if form := next((form for form, (pattern, _) in FORMS.items() if re.fullmatch(pattern, cell)), None):
        return form
    if cell.islower() or cell.isupper() or cell.lower() == cell.upper():
        return "lower" if cell.islower() else "upper" if cell.isupper() else "caseless"
    return "word" if " " not in cell else "words" if cell.split()[-1][0].isupper() else "phrase"


def _known(cell: str) -> str:
    words = [word for word in split_words(cell[:LONGEST_NAME]) if not word.isdecimal()]
    known = [word in HEADING_WORDS or word.removesuffix("s") in HEADING_WORDS for word in words]
    return "none" if not any(known) else "all" if all(known) else "some"


def _series(row: Sequence[str]) -> str | None:
    """Whether the row's numbers or dates run on as names do: 0, 1, 2 or 1990, 2000, 2010, or merely upwards."""
    cells = [cell for cell in row if _form(cell) in VALUES]
    if len(cells) < 2 or not all(re.fullmatch(r"\d{1,9}(?:\.\d+)?", cell) for cell in cells):
        return "rising" if len(cells) > 3 and cells == sorted(set(cells)) and _form(cells[0]) == "date" else None
    numbers = np.array(cells, float)
    steps = np.diff(numbers)
    if not ((steps > 0).all() or (steps < 0).all()):
        return None
    years = all(re.fullmatch(r"(?:19|20)\d\d", cell) for cell in cells)
    if years or (np.ptp(steps) == 0 and len(cells) > 2) or cells == list(row) == ["0", "1"]:
        return "even"
    return "rising" if len(cells) > 3 else None
