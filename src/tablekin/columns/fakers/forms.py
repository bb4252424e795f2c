"""The forms in which a value appears inside another: a name as a slug, a date as digits, a number with zeros."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.folding import folded
from tablekin.columns.fakers.strings import TEXT
from tablekin.storage.value_formats.texts import is_text

LETTERS = r"a-z0-9\x{c0}-\x{1fff}\x{3040}-\x{fdff}"  # and digits, of folded text; `\pL` takes milliseconds to compile


def _joined(texts: pa.Array, separator: str, dropped: str = "") -> pa.Array:
    bare = pc.replace_substring_regex(folded(texts), dropped, "") if dropped else folded(texts)
    return pc.utf8_trim(pc.replace_substring_regex(bare, f"[^{LETTERS}]+", separator), separator or " ")


# Where several fit the real values, the first is taken.
TEXT_FORMS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "slug": lambda texts: _joined(texts, "-"),
    "": lambda texts: texts,
    "web slug": lambda texts: _joined(texts, "-", dropped=rf"[^{LETTERS}\s_-]"),
    "snake": lambda texts: _joined(texts, "_"),
    "letters": lambda texts: _joined(texts, ""),
    "lower": pc.utf8_lower,
    "upper": pc.utf8_upper,
    "upper slug": lambda texts: pc.utf8_upper(_joined(texts, "-")),
    **{
        f"{case} {length}": lambda texts, case=case, length=length: pc.call_function(  # type: ignore[misc]
            f"utf8_{case}", [pc.utf8_slice_codeunits(_joined(texts, ""), 0, length)]
        )
        for length in (1, 2, 3, 4, 5)
        for case in ("upper", "lower")
    },
}
DATE_FORMS = ("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%y%m%d", "%d%m%Y", "%d%m%y", "%Y-%m", "%Y/%m", "%Y%m", "%Y", "%y")
TIME_FORMS = ("%Y%m%d%H%M%S", "%Y%m%d_%H%M%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S")
WIDEST = 12


def forms_of(type: pa.DataType) -> list[str]:
    if is_text(type):
        return list(TEXT_FORMS)
    if pa.types.is_integer(type):
        return ["", *(f"{width} digits" for width in range(2, WIDEST + 1))]
    if pa.types.is_date(type) or pa.types.is_timestamp(type):
        return [*(TIME_FORMS if pa.types.is_timestamp(type) else ()), *DATE_FORMS]
    return []


def in_form(values: pa.Array, form: str) -> pa.Array:
    """As text, which is missing where it would be empty."""
    if form.startswith("%"):
        if pa.types.is_timestamp(values.type):
            values = pc.floor_temporal(values, unit="second").cast(pa.timestamp("s", values.type.tz))
        texts = pc.strftime(values, form).cast(TEXT)
    elif width := re.fullmatch(r"(\d\d?) digits", form):
        texts = pc.utf8_lpad(values.cast(TEXT), int(width[1]), "0")
    else:
        texts = TEXT_FORMS[form](values.cast(TEXT))
    return pc.if_else(pc.equal(pc.utf8_trim_whitespace(texts), ""), None, texts)
