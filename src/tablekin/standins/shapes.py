"""Finding the character patterns of a column, without any literal that few subjects hold."""

import re
from collections.abc import Iterator
from itertools import groupby

from tablekin.standins.column import MOST, Column, grouped
from tablekin.standins.patterns import Checksum, Pattern, Patterned, characters, overlap, size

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
    return Patterned(patterns=(tuple(map(str.upper, pattern)) if column.mostly("[^a-f]*") else pattern,))


def fit_patterns(column: Column, checksum: Checksum | None = None) -> Patterned:
    kept: dict[Pattern, int] = {}
    for pattern, count in sorted(_candidates(column, checksum), key=lambda found: -found[1]):
        pattern = _without_check_digits(pattern, checksum)[: column.max_length]
        if len(kept) < MAX_PATTERNS and size(pattern) > 1 and not any(overlap(pattern, other) for other in kept):
            kept[pattern] = count
    kept = kept or {("A-Z",) * min(column.max_length or 8, 8): 1}
    weights = [max(round(TURN * count / sum(kept.values())), 1) for count in kept.values()]
    return Patterned(
        patterns=tuple(kept),
        weights=tuple(weights) if len(kept) > 1 else (1,),
        unique=column.unique,
        max_length=column.max_length,
        checksum=checksum,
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
    layouts = column.shared(column.examples, _layout)
    for texts in layouts.values():
        masks = list(column.shared(texts, mask).values())[:MAX_CHOICES]
        if sum(map(len, masks)) >= MOST * len(texts) and len(masks) <= max(len(texts) // 4, 1):
            for alike in masks:
                yield from _with_literals(column, alike, head={"luhn": 1, "iban": 2, None: 0}[checksum])
        else:
            yield _blended(texts, keep_start=True), len(texts)
    if not layouts and column.examples:
        yield _blended(next(iter(grouped(column.examples, _layout).values())), keep_start=False), 1


def _with_literals(column: Column, texts: list[str], head: int) -> Iterator[tuple[Pattern, int]]:
    """Splits texts of one mask by the pieces that take few values. The most varied piece is never a literal."""
    pieces, start = [], head
    for kind, run in groupby(mask(texts[0])[head:]):
        pieces.append(slice(start, start := start + len(list(run))))
        if kind not in RANGES:
            pieces.pop()
    pieces.sort(key=lambda piece: len({text[piece] for text in texts}))
    literal = [slice(head), *(piece for piece in pieces[:-1] if _takes_few_values(column, texts, piece))]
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
    """The kinds of character at each position of texts with one layout, and the start that all of them share."""
    columns = [set(seen) for seen in zip(*texts, strict=False)][:MAX_POSITIONS]
    kinds = [set(mask("".join(seen))) for seen in columns]
    tail = "".join(text[len(text) // 3 :] for text in texts)
    is_hex = len(columns) >= 8 and re.fullmatch(r"[\W\da-fA-F]*", tail) and len(set(re.findall(r"(?i)[a-f]", tail))) > 2
    letters = sorted(set(mask(tail)) & {"A", "a"})
    pattern = []
    for index, (seen, kind) in enumerate(zip(columns, kinds, strict=True)):
        if not kind <= RANGES.keys():
            pattern.append(min(seen))
        elif is_hex and re.fullmatch(r"[\da-fA-F]*", "".join(seen)):
            pattern.append("0-9" + "".join(RANGES[case] for case in letters).replace("z", "f").replace("Z", "F"))
        elif kind == {"9"} and "0" not in seen and (index == 0 or "9" not in kinds[index - 1]):
            pattern.append("1-9")
        else:
            pattern.append("".join(RANGES[each] for each in sorted(kind)))
    for index, seen in enumerate(columns if keep_start and len(texts) > 1 else []):
        starts = index == 0 or len(pattern[index - 1]) == 1 or kinds[index] != kinds[index - 1]
        if len(seen) == 1 and starts and size(tuple(pattern)) >= SPARE * len(texts) * len(characters(pattern[index])):
            pattern[index] = min(seen)
    return tuple(pattern)


def _without_check_digits(pattern: Pattern, checksum: Checksum | None) -> Pattern:
    if checksum == "luhn":
        return (*pattern[:-1], "0")
    return (*pattern[:2], "0", "0", *pattern[4:]) if checksum else pattern
