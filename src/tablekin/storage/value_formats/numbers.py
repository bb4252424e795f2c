"""Numbers as people write them: 1234.5, 1.234,50 €, (12.00), 7%, 1e-9."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.record import Record
from tablekin.storage.value_formats.reading import AmbiguousError, Conventions, Reading
from tablekin.storage.value_formats.texts import SPACES, commonest, joined, lengths, map_distinct, matches, parts

GROUPERS = f"{SPACES}'\u2019"
MINUS = "-\u2212"
CURRENCY = r"[$€£¥₹₩₽₺₪]|[RAC]\$|US\$"
# A unit of one letter needs a space before it: 1990s and 5G are no measures.
UNITS = "kg|mg|lbs?|oz|km|cm|mm|mi|ft|ml|kWh|kW|[kKMGT]B|ms|sec|mins?|hrs?|months|years|°[CF]|cc|b?hp|mph|km/h|m²|sqft"
UNIT = rf"[{SPACES}]?(?:{UNITS})|[{SPACES}][gmlshW]"
NUMBER = (
    rf"(?P<sign>[{MINUS}+(]?)(?P<prefix>(?:{CURRENCY})[{SPACES}]?|(?:CHF|EUR|USD|GBP)[{SPACES}])?"
    rf"(?P<inner>[{MINUS}(]?)(?P<body>[.,]?\d(?:[\d.,{GROUPERS}]*\d)?)(?P<exponent>[eE][-+]?\d{{1,3}})?"
    rf"(?P<suffix>[{SPACES}]?(?:%|{CURRENCY})|[{SPACES}](?:CHF|EUR|USD|GBP|kr|zł|Kč)|{UNIT})?(?P<close>[-)]?)"
)
INFINITY = r"[-+]?(?i:inf|infinity)"
PLAIN = r"-?\d+(?:\.\d+)?"
EXACT_FLOAT_DIGITS = 15  # so many always survive a float64
PRINTED_FLOAT_DIGITS = 17  # a float64 is printed with at most so many
DECIMAL_DIGITS = 38  # of a decimal128
PHONE_DIGITS = 8


class NumberStyle(Record):
    """The way in which a column writes a number: its separators, places, sign, and currency or unit."""

    of: Literal["number"]
    mark: str = "."
    group: str = ""
    lakhs: bool = False
    places: int | None = None
    least_places: int = 0
    width: int = 0
    exponent: str = ""
    significant: int | None = None  # the most digits that a number with an exponent has
    prefix: str = ""
    suffix: str = ""
    # What stands before the currency, between it and the digits, and at the end of a negative number.
    negative: tuple[str, str, str] = ("-", "", "")
    positive: str = ""
    markers: tuple[tuple[str, float], ...] = ()  # such as `<5`, with the number that stands for it

    def write(self, values: pa.Array) -> pa.Array:
        texts = self._written(values)
        for text, number in self.markers:
            texts = pc.if_else(pc.equal(values.cast(pa.float64(), safe=False), number), text, texts)
        return texts

    def _written(self, values: pa.Array) -> pa.Array:
        digits = self._digits(values)
        if self._needs_only_digits():
            return digits
        piece = parts(digits, r"(?P<sign>-?)(?P<whole>\d*)\.?(?P<fraction>\d*)(?P<rest>.*)")
        fraction = pc.utf8_rpad(piece["fraction"], self.places or self.least_places, "0")
        point = pc.if_else(pc.equal(fraction, ""), "", self.mark)
        body = joined(self._grouped(pc.utf8_lpad(piece["whole"], self.width, "0")), point, fraction, piece["rest"])
        before, between, after = self.negative
        below = joined(before + self.prefix + between, body, self.suffix + after)
        texts = pc.if_else(pc.equal(piece["sign"], "-"), below, joined(self.positive + self.prefix, body, self.suffix))
        return pc.if_else(matches(digits, r"-?\d.*"), texts, digits)

    def _needs_only_digits(self) -> bool:
        rest = self.model_copy(update={"places": None, "exponent": "", "significant": None})
        return rest == NumberStyle(of="number") and not self.places

    def _digits(self, values: pa.Array) -> pa.Array:
        if pa.types.is_floating(values.type) and self.places is not None:
            return map_distinct(values, lambda value: f"{value:z.{self.places}f}", pa.string())
        if self.significant:
            values = map_distinct(values, lambda value: float(f"{value:.{self.significant}g}"), pa.float64())
        digits = values.cast(pa.string())
        if self.exponent:
            return pc.replace_substring(digits, "e", self.exponent)
        if (scientific := matches(digits, r".*\d[eE].*")).any():
            written_out = map_distinct(digits.filter(scientific), lambda text: f"{Decimal(text):f}", pa.string())
            digits = pc.replace_with_mask(digits, pa.array(scientific), written_out)
        if pa.types.is_decimal(values.type) and values.type.scale and self.places is None:
            return pc.replace_substring_regex(digits, r"\.?0*$", "", max_replacements=1)
        return digits

    def _grouped(self, whole: pa.Array) -> pa.Array:
        if not self.group:
            return whole
        backwards = pc.utf8_reverse(whole)
        last, others = pc.utf8_slice_codeunits(backwards, 0, 3), pc.utf8_slice_codeunits(backwards, 3)
        others = pc.replace_substring_regex(others, r"(\d{1,2})" if self.lakhs else r"(\d{1,3})", self.group + r"\1")
        return pc.utf8_reverse(joined(last, others))


def read_integers(texts: pa.Array, known: Conventions, declared: bool) -> Reading | None:
    """Only integers that lose nothing by being read as such, for keys and codes."""
    if any(matches(texts, r"(?:0|-?[1-9]\d*)" + ending).all() for ending in ("", r"\.0")):
        return read_numbers(texts, Conventions(decimal_mark="."), declared=False)
    return None


def read_exact_numbers(texts: pa.Array, known: Conventions, declared: bool) -> Reading | None:
    """For a source that chose text over its own number types: only if every text would be written back as it is."""
    reading = read_numbers(texts, known, declared=False)
    exact = reading and isinstance(reading.style, NumberStyle) and reading.style.write(reading.values).equals(texts)
    return reading if exact else None


def read_amounts(texts: pa.Array, known: Conventions, declared: bool) -> Reading | None:
    """The same, but not bare digits, which were made text because they are codes."""
    return None if matches(texts, r"\d+").all() else read_exact_numbers(texts, known, declared)


def read_numbers(texts: pa.Array, known: Conventions, declared: bool) -> Reading | None:
    infinite = matches(texts, INFINITY)
    piece = _pieces(texts.filter(~infinite))
    if piece is None or (not declared and _are_codes(piece)):
        return None
    marks = [mark for mark in ".," if matches(piece["body"], _body(mark)).all()]
    if not marks:
        return None
    mark = marks[0] if len(marks) == 1 else _choose_mark(piece["body"], known)
    digits = pc.replace_substring(pc.replace_substring_regex(piece["body"], rf"[^\d{mark}]", ""), ",", ".")
    point = pc.find_substring(digits, ".").to_numpy()
    places = np.where(point < 0, 0, lengths(digits) - point - 1)
    style = _style(piece, mark, digits, places)
    sign = pa.array(np.where(_negative(piece), "-", ""), pa.string())
    values = _values(joined(sign, digits, piece["exponent"]), style, places, declared)
    if values is None:
        return None
    if infinite.any():
        numbers = np.where(matches(texts, "-.*"), -np.inf, np.inf)
        numbers[~infinite] = values.cast(pa.float64(), safe=False).to_numpy()
        values = pa.array(numbers)
    return Reading(values, style, Conventions(decimal_mark=mark if len(marks) == 1 else None))


def _pieces(texts: pa.Array) -> dict[str, pa.Array] | None:
    if not len(texts):
        return None
    if matches(texts, PLAIN).all():
        nothing = dict.fromkeys(re.compile(NUMBER).groupindex, pa.repeat("", len(texts)))
        return {**nothing, "sign": pc.if_else(pc.starts_with(texts, "-"), "-", ""), "body": pc.utf8_ltrim(texts, "-")}
    if not matches(texts, NUMBER).all():
        return None
    piece = parts(texts, NUMBER)
    units = pc.unique(pc.utf8_trim(joined(piece["prefix"], piece["suffix"]), SPACES))
    signs = joined(piece["sign"], piece["inner"], piece["close"])
    if 0 < matches(piece["suffix"], UNIT).sum() < len(texts):
        return None
    return piece if (lengths(units) > 0).sum() <= 1 and matches(signs, rf"[{MINUS}+]?|\(\)").all() else None


def _body(mark: str) -> str:
    group = f"[{GROUPERS}{',' if mark == '.' else '.'}]"
    return rf"(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})(?:[{mark}]\d+)?"


def _negative(piece: dict[str, pa.Array]) -> np.ndarray:
    return matches(joined(piece["sign"], piece["inner"], piece["close"]), r"[^+]+")


def _are_codes(piece: dict[str, pa.Array]) -> bool:
    """Postcodes, telephone numbers and part numbers look like numbers too."""
    body, sizes = piece["body"], lengths(piece["body"])
    if matches(body, r"0\d.*").any():
        return True
    if not matches(body, r"[\d ]+").all() and not matches(body, r"\d+(?:\.\d{3}){3}").all():
        return False
    if lengths(piece["exponent"]).any():
        return not matches(piece["exponent"], ".[-+].*").any()
    dialled = matches(piece["sign"], r"\+").any() and not _negative(piece).any()
    spaced = matches(body, r".*[ .].*").all() and sizes.min() == sizes.max()
    return bool(sizes.min() > PHONE_DIGITS and (dialled or spaced))


def _choose_mark(bodies: pa.Array, known: Conventions) -> str:
    if known.decimal_mark:
        return known.decimal_mark
    for mark in ".,":
        if matches(bodies, f".*[{mark}].*").any():
            raise AmbiguousError(
                f"numbers written like 1{mark}234 may have decimals or a thousands separator, and no other value in "
                "the table settles it. Set read.decimal_mark to '.' or ','"
            )
    return "."


def _style(piece: dict[str, pa.Array], mark: str, digits: pa.Array, places: np.ndarray) -> NumberStyle:
    body, exponent = piece["body"], commonest(piece["exponent"])[:1]
    style: dict[str, Any] = {"mark": mark if places.any() else ".", "exponent": exponent}
    if not exponent:
        style |= {"places": int(places[0])} if places.min() == places.max() else {"least_places": int(places.min())}
    elif (significant := lengths(pc.utf8_ltrim(pc.replace_substring(digits, ".", ""), "0")).max()) < EXACT_FLOAT_DIGITS:
        style["significant"] = int(significant)
    if (grouped := lengths(body) > lengths(digits)).any():
        style["group"] = commonest(parts(body.filter(grouped), r"\d+(?P<group>\D).*")["group"])
        style["lakhs"] = bool(matches(body, r"\d+\D\d\d\D\d{3}.*").any())
    if (zeros := matches(body, r"0\d.*")).any():
        style["width"] = int((lengths(digits) - places - (places > 0))[zeros].min())
    if (negative := _negative(piece)).any():
        style["negative"] = tuple(piece[name][int(negative.argmax())].as_py() for name in ("sign", "inner", "close"))
    if matches(piece["sign"], r"\+").sum() > (~negative).sum() / 2:
        style["positive"] = "+"
    return NumberStyle(of="number", prefix=commonest(piece["prefix"]), suffix=commonest(piece["suffix"]), **style)


def _values(texts: pa.Array, style: NumberStyle, places: np.ndarray, declared: bool) -> pa.Array | None:
    """The narrowest type that loses no digit."""
    if style.exponent:
        floats = texts.cast(pa.float64())
        return floats if pc.all(pc.is_finite(floats)).as_py() else None
    if matches(texts, r"-?\d+(?:\.0+)?").all():
        texts = pc.replace_substring_regex(texts, r"\..*", "") if places.any() else texts
        rounding = [pa.float64()] if declared else []
        return _first_cast(texts, pa.int64(), pa.uint64(), pa.decimal128(DECIMAL_DIGITS), *rounding)
    significant = lengths(pc.utf8_ltrim(pc.replace_substring(texts, ".", ""), "-0")).max()
    if significant > (PRINTED_FLOAT_DIGITS if style.places is None else EXACT_FLOAT_DIGITS):
        return _first_cast(texts, pa.decimal128(DECIMAL_DIGITS, min(int(places.max()), DECIMAL_DIGITS)), pa.float64())
    return texts.cast(pa.float64())


def _first_cast(texts: pa.Array, *kinds: pa.DataType) -> pa.Array | None:
    for kind in kinds:
        with suppress(pa.ArrowInvalid):
            return texts.cast(kind)
    return None
