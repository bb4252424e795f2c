"""The forms in which a value appears inside another: a name as a slug, a date as digits, a number with zeros."""

import re
from collections.abc import Callable
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.folding import folded
from tablekin.columns.fakers.strings import TEXT
from tablekin.storage.value_formats.texts import is_text

LETTERS = r"a-z0-9\x{c0}-\x{1fff}\x{3040}-\x{fdff}"  # and digits, of folded text; `\pL` takes milliseconds to compile


class _Texts:
    """Some texts, with what several forms share."""

    def __init__(self, values: pa.Array) -> None:
        self.plain, self._made = values.cast(TEXT), dict[tuple[str, str], pa.Array]()

    @cached_property
    def _folded(self) -> pa.Array:
        return folded(self.plain)

    def joined(self, separator: str, dropped: str = "") -> pa.Array:
        if (separator, dropped) not in self._made:
            bare = pc.replace_substring_regex(self._folded, dropped, "") if dropped else self._folded
            words = pc.replace_substring_regex(bare, f"[^{LETTERS}]+", separator)
            self._made[separator, dropped] = pc.utf8_trim(words, separator or " ")
        return self._made[separator, dropped]


# Where several fit the real values, the first is taken.
TEXT_FORMS: dict[str, Callable[[_Texts], pa.Array]] = {
    "slug": lambda texts: texts.joined("-"),
    "": lambda texts: texts.plain,
    "web slug": lambda texts: texts.joined("-", rf"[^{LETTERS}\s_-]"),
    "snake": lambda texts: texts.joined("_"),
    "underscores": lambda texts: pc.replace_substring(texts.plain, " ", "_"),
    "letters": lambda texts: texts.joined(""),
    "lower": lambda texts: pc.utf8_lower(texts.plain),
    "upper": lambda texts: pc.utf8_upper(texts.plain),
    "title": lambda texts: pc.utf8_title(texts.plain),
    "upper slug": lambda texts: pc.utf8_upper(texts.joined("-")),
    "initials": lambda texts: pc.utf8_upper(pc.replace_substring_regex(texts.joined(" "), r"(\S)\S* ?", r"\1")),
    **{
        f"{case} {length}": lambda texts, case=case, length=length: pc.call_function(  # type: ignore[misc]
            f"utf8_{case}", [pc.utf8_slice_codeunits(texts.joined(""), 0, length)]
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
        texts = TEXT_FORMS[form](_Texts(values))
    return _unless_blank(texts)


def in_all_forms(values: pa.Array) -> dict[str, pa.Array]:
    if not is_text(values.type):
        return {form: in_form(values, form) for form in forms_of(values.type)}
    texts = _Texts(values)
    return {form: _unless_blank(write(texts)) for form, write in TEXT_FORMS.items()}


def _unless_blank(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(pc.utf8_trim_whitespace(texts), ""), None, texts)
