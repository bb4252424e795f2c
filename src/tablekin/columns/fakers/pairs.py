"""Two short parts that no date format reads: a day and its month, as in `14-Jan`, or numbers, as in `1996-2014`."""

import random
import re
from itertools import product
from operator import itemgetter

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.tokens import Tokens
from tablekin.columns.fakers.wording import fit_wording
from tablekin.storage.value_formats.calendars import FIELDS, MONTHS

DAY_FIRST = re.compile(rf"(?:{FIELDS['d']})([-/ ])({FIELDS['b']})")
MONTH_FIRST = re.compile(rf"({FIELDS['b']})([-/ ])\d\d?")  # the number may be a year too
YEAR, SMALL = r"(?:1[5-9]|20)\d\d", r"[1-9]?\d"
SOME, MANY = 0.3, 0.6
MOST_BANDS, MOST_VALUES = 20, 2000


def fit_pairs(column: FakedColumn, are_ids: bool = False) -> Tokens | None:
    """Ids must not run out, and their small numbers are no scores."""
    texts = _days(column) or _numbers(column, YEAR) or ([] if are_ids else _numbers(column, SMALL))
    texts = [text for text in texts if len(text) <= (column.max_length or len(text))]
    kept = sorted(random.Random(0).sample(texts, min(len(texts), MOST_VALUES)))
    if len(kept) <= column.real.distinct * are_ids:
        return None
    return Tokens(forms=[[kept]], shares=[1], draws=10 * len(kept), **fit_wording(column))


def _days(column: FakedColumn) -> list[str]:
    """In the months that enough subjects have, unless those are few of the values'."""
    firsts = column.texts.map(DAY_FIRST.fullmatch).map(lambda found: (f"{{day}}{found[1]}{{month}}", found[2]))
    others = column.texts.map(MONTH_FIRST.fullmatch).map(lambda found: (f"{{month}}{found[2]}{{day}}", found[1]))
    if len(firsts) + len(others) < max(MANY * len(column.texts), 1):
        return []
    usual = max(firsts, others, key=len)
    common = usual.frequent(lambda each: each[1][:3].title())
    is_seasonal = sum(map(len, common.values())) >= 0.8 * len(usual)
    letters = 3 if usual.mostly(lambda each: len(each[1]) <= 4) else None
    months = [month[:letters] for month in MONTHS if month[:3] in common or not is_seasonal]
    layout = usual.commonest(itemgetter(0), "")
    return [layout.format(day=day, month=month) for month in months for day in range(1, 29)]


def _numbers(column: FakedColumn, number: str) -> list[str]:
    """Each within its own range, and no further apart than real ones."""
    pattern = re.compile(f"({number})( ?[-\N{EN DASH}] ?)({number})")
    pairs, texts = column.texts.map(pattern.fullmatch), column.texts
    are_bands = len(texts) <= MOST_BANDS and pairs.distinct(itemgetter(1)) == len(pairs)  # such as those of ages
    if are_bands or len(pairs) < SOME * len(texts) or not pairs.has_enough_subjects():
        return []
    if not texts.mostly(f"{pattern.pattern}|{number}", MANY):
        return []
    numbers = pairs.map(lambda pair: (int(pair[1]), int(pair[3]), int(pair[3]) - int(pair[1])))
    ends = (numbers.numbers(itemgetter(at)).whole_range() for at in range(3))
    firsts, seconds, gaps = (range(low, high + 1) for low, high in ends)
    dash = pairs.commonest(itemgetter(2), "-")
    return [f"{a}{dash}{b}" for a, b in product(firsts, seconds) if b - a in gaps]
