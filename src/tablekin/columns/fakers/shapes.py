"""Finding the character patterns of a column, without any literal that few subjects hold."""

import re
from collections.abc import Iterator

import pyarrow.compute as pc

from tablekin.columns.fakers.column import MOST, Column, grouped
from tablekin.columns.fakers.folding import distinct
from tablekin.columns.fakers.patterns import Checksum, Pattern, Patterned, characters, overlap, size
from tablekin.storage.value_formats.texts import is_text

MAX_PATTERNS = 24
MAX_CHOICES = 8  # a piece with more values than this is no prefix or code
MAX_POSITIONS = 512
TURN = 200  # shares of patterns are kept in parts of this
SPARE = 10  # a pattern holds this many times its real values, so that it does not spell them out
RANGES = {"9": "0-9", "A": "A-Z", "a": "a-z"}
HEX = "0-9a-f"
UUID: Pattern = (*[HEX] * 8, "-", *[HEX] * 4, "-", "4", *[HEX] * 3, "-", "89ab", *[HEX] * 3, "-", *[HEX] * 12)
IPV6: Pattern = (*"2001:db8", *(":", "1-9a-f", HEX, HEX, HEX) * 6)
UUID_TEXT = r"(?i)\{?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\}?"


def fit_uuids(column: Column) -> Patterned:
    pattern = ("{", *UUID, "}") if column.mostly(r"\{.*") else UUID
    pattern = tuple(map(str.upper, pattern)) if column.mostly("[^a-f]*") else pattern
    return Patterned(patterns=(pattern,), caseless=True)


def any_letters(column: Column) -> Patterned:
    pattern = ("A-Z",) * min(column.max_length or 8, 8)
    return Patterned(patterns=(pattern,), unique=column.unique, max_length=column.max_length, caseless=True)


def fit_patterns(column: Column, checksum: Checksum | None = None) -> Patterned:
    """Unique values differ in more than case, unless the real ones do not and need the room."""
    caseless = _fit_patterns(column, checksum, caseless=column.unique)
    if not column.unique or not is_text(column.values.type):
        return caseless
    real = pc.unique(column.values)
    room = caseless.capacity if column.max_length else sum(map(caseless.size, caseless.patterns))
    needs_case = room < 2 * len(real) and len(distinct(real)) < len(real)
    return _fit_patterns(column, checksum, caseless=False) if needs_case else caseless


def _fit_patterns(column: Column, checksum: Checksum | None, caseless: bool) -> Patterned:
    kept: dict[Pattern, int] = {}
    for pattern, count in sorted(_candidates(column, checksum), key=lambda found: -found[1]):
        pattern = _without_check_digits(pattern[: column.max_length], checksum)
        if len(kept) < MAX_PATTERNS and size(pattern) > 1 and not any(overlap(pattern, p, caseless) for p in kept):
            kept[pattern] = count
    if not kept:
        return any_letters(column)
    weights = [max(round(TURN * count / sum(kept.values())), 1) for count in kept.values()]
    return Patterned(
        patterns=tuple(kept),
        weights=tuple(weights) if len(kept) > 1 else (1,),
        unique=column.unique,
        max_length=column.max_length,
        checksum=checksum,
        caseless=caseless,
    )


def mask(text: str) -> str:
    """`N123ab` is `A999aa`."""
    classes = (
        "9" if c.isnumeric() else "A" if c.isupper() else "a" if c.isalpha() else c for c in text[:MAX_POSITIONS]
    )
    return "".join(classes)


def _layout(text: str) -> str:
    return re.sub("[9A]", "a", mask(text))


def _candidates(column: Column, checksum: Checksum | None) -> Iterator[tuple[Pattern, int]]:
    """Patterns and their counts. Where letters and digits mix freely, as in a hash, a layout has one pattern."""
    issuer = {"luhn": 1, "iban": 2, None: 0}[checksum]  # a card's network or an account's country
    layouts = column.shared(column.examples, lambda text: (text[:issuer], _layout(text)))
    for (start, _), texts in layouts.items():
        masks = list(column.shared(texts, mask).values())[:MAX_CHOICES]
        if sum(map(len, masks)) >= MOST * len(texts) and len(masks) <= max(len(texts) // 4, 1):
            found = [each for alike in masks for each in _with_literals(column, alike)]
        else:
            found = [(_blended(texts, keep_start=True), len(texts))]
        yield from (((*start, *pattern[issuer:]), count) for pattern, count in found)
    if not layouts and column.examples:
        yield _blended(next(iter(grouped(column.examples, _layout).values())), keep_start=False), 1


def _with_literals(column: Column, texts: list[str]) -> Iterator[tuple[Pattern, int]]:
    """Splits texts of one mask by the pieces that take few values. The most varied piece is never a literal."""
    pieces = [slice(*run.span()) for run in re.finditer("9+|A+|a+", mask(texts[0]))]
    pieces.sort(key=lambda piece: len({text[piece] for text in texts}))
    literal = [piece for piece in pieces[:-1] if _takes_few_values(column, texts, piece)]
    groups = column.shared(texts, lambda text: tuple(text[piece] for piece in literal))
    for alike in groups.values():
        pattern = list(_blended(alike, keep_start=True))
        for piece in literal:
            pattern[piece] = alike[0][piece]
        yield tuple(pattern), len(alike)
    if not groups:
        yield _blended(texts, keep_start=True), len(texts)


def _takes_few_values(column: Column, texts: list[str], piece: slice) -> bool:
    choices = list(column.shared(texts, lambda text: text[piece]).values())[: min(len(texts) // 4, MAX_CHOICES) or 1]
    return len(texts) > 1 and sum(map(len, choices)) >= MOST * len(texts)


def _blended(texts: list[str], keep_start: bool) -> Pattern:
    """The kinds of character at each position of texts with one layout, and the starts of pieces that all share."""
    seen = ["".join(sorted(set(position))) for position in zip(*texts, strict=False)][:MAX_POSITIONS]
    kinds = ["", *("".join(sorted(set(mask(position)))) for position in seen)]  # kinds[i] comes before seen[i]
    hex_digits = _hex_digits(texts)
    pattern = []
    for position, before, kind in zip(seen, kinds, kinds[1:], strict=False):
        if kind[0] not in RANGES:
            pattern.append(position[0])
        elif hex_digits and set(position) <= set(characters(hex_digits)):
            pattern.append(hex_digits)
        elif kind == "9" and "0" not in position and "9" not in before:
            pattern.append("1-9")
        else:
            pattern.append("".join(RANGES[each] for each in kind))
    for index, position in enumerate(seen if keep_start and len(texts) > 1 else []):
        starts = kinds[index] != kinds[index + 1] or len(pattern[index - 1]) == 1
        needed = SPARE * len(texts) * len(characters(pattern[index]))
        if len(position) == 1 and starts and size(tuple(pattern)) >= needed:
            pattern[index] = position
    return tuple(pattern)


def _hex_digits(texts: list[str]) -> str | None:
    """The alphabet of texts that are hexadecimal after any prefix."""
    letters = set(re.findall(r"[^\W\d_]", "".join(text[len(text) // 2 :] for text in texts)))
    alphabets = (each for each in (HEX, HEX.upper()) if letters <= set(characters(each)))
    return next(alphabets, None) if len(texts[0]) >= 6 and len(letters) > 2 else None


def _without_check_digits(pattern: Pattern, checksum: Checksum | None) -> Pattern:
    if checksum == "luhn":
        return (*pattern[:-1], "0")
    return (*pattern[:2], "0", "0", *pattern[4:]) if checksum else pattern
