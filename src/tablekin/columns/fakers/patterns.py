"""Text that follows character patterns, such as `N123AB`, a phone's layout, a hash or a UUID.

Ordinals go to the patterns by weighted round-robin, and are written in mixed radix: O(rows * positions).
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa

from tablekin.columns.fakers.checksums import set_ean_digit, set_iban_digits, set_luhn_digit
from tablekin.columns.fakers.folding import folded
from tablekin.columns.fakers.scramble import ENDLESS, noise, permute
from tablekin.columns.fakers.strings import TEXT
from tablekin.record import Record
from tablekin.seeds import derive_seed, generator
from tablekin.storage.value_formats.texts import MARKERS

Pattern = tuple[str, ...]  # for each position, one literal character or ranges such as "0-9a-f"
Checksum = Literal["luhn", "iban", "ean"]
CHECKSUMS = {"luhn": set_luhn_digit, "iban": set_iban_digits, "ean": set_ean_digit}
BOTH_CASES = "A-Za-z"


class Patterned(Record):
    """A maker of text from patterns that share no value. One that runs out leaves its weight to the others."""

    form: Literal["patterned"] = "patterned"
    patterns: tuple[Pattern, ...]
    weights: tuple[int, ...] = (1,)
    spares: tuple[Pattern, ...] = ()  # the first to follow when those have run out
    unique: bool = True
    max_length: int | None = None
    checksum: Checksum | None = None
    caseless: bool = False  # values differ in more than case, accents and trailing spaces
    closed: bool = False  # nothing follows the patterns, as the type takes no other

    @cached_property
    def capacity(self) -> int:
        return sum(map(self.size, (*self.patterns, *self._reserves())))

    def size(self, pattern: Pattern) -> int:
        return size(counted := self._counted(pattern)) - len(_markers(pattern, counted))

    def _counted(self, pattern: Pattern) -> Pattern:
        return tuple(each.replace(BOTH_CASES, "a-z") for each in pattern) if self.caseless else pattern

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        pieces, places = [pa.array([], TEXT)], [np.arange(0)]
        for pattern, rows, ranks in self._assigned(ordinals, seed):
            if len(rows):
                pieces.append(self._spelt(pattern, ranks, derive_seed(seed, *pattern)))
                places.append(rows)
        return pa.concat_arrays(pieces).take(np.argsort(np.concatenate(places), kind="stable"))

    def _assigned(self, ordinals: np.ndarray, seed: int) -> Iterator[tuple[Pattern, np.ndarray, np.ndarray]]:
        """Patterns, each with the rows that get it and which of its values they get."""
        active = list(zip(self.patterns, self.weights, strict=True))
        used = dict.fromkeys(self.patterns, 0)
        reserves, rows = self._reserves(), np.arange(len(ordinals))
        while len(rows):
            if self.unique:
                active = [(p, min(weight, self.size(p) - used[p])) for p, weight in active if used[p] < self.size(p)]
            if not active:
                active = [(next(reserves), 1)]
                used[active[0][0]] = 0
            turn = sum(weight for _, weight in active)
            turns = min((self.size(p) - used[p]) // weight for p, weight in active) if self.unique else 2**63
            now = ordinals < turns * turn
            rounds, slots = np.divmod(ordinals[now], turn)
            slots = generator(seed, "seats").permutation(turn)[slots]
            for pattern, weight in active:
                own = (slots >= 0) & (slots < weight)
                yield pattern, rows[now][own], used[pattern] + rounds[own] * weight + slots[own]
                used[pattern] += turns * weight * self.unique
                slots = slots - weight
            rows, ordinals = rows[~now], ordinals[~now] - min(turns * turn, 2**63 - 1)

    def _reserves(self) -> Iterator[Pattern]:
        """What follows when all patterns have run out: the spares, longer ones, then letters and digits swapped."""
        taken = list(self.patterns)
        widened = () if self.closed else _widened(self.patterns[0], self.max_length, swap=not self.checksum)
        for pattern in (*self.spares, *widened):
            if not any(overlap(pattern, other, self.caseless) for other in taken):
                taken.append(pattern)
                yield pattern

    def _spelt(self, pattern: Pattern, ranks: np.ndarray, seed: int) -> pa.Array:
        """The last positions count through a shuffle, which keeps values apart; any before them are noise."""
        alphabets = [np.frombuffer(characters(position).encode(), np.uint8) for position in self._counted(pattern)]
        letters = np.empty((len("".join(characters(p)[0] for p in pattern).encode()), len(ranks)), np.uint8)
        left, end = self.size(pattern), len(letters)
        number = permute(ranks, left, seed) if self.unique else noise(ranks, seed) % left
        for skipped in _markers(pattern, self._counted(pattern)):
            number, left = number + (number >= skipped), left + 1
        for position, alphabet in zip(pattern[::-1], alphabets[::-1], strict=True):
            if len(position) == 1:
                letters[end - len(alphabet) : end] = alphabet[:, None]
                end -= len(alphabet)
                continue
            if left < len(alphabet):
                number, left = noise(ranks, seed, end), ENDLESS
            rest = number // len(alphabet)
            end, left = end - 1, left // len(alphabet)
            letters[end], number = alphabet[number - rest * len(alphabet)], rest
            if self.caseless and BOTH_CASES in position:
                letters[end, (letters[end] >= ord("a")) & (noise(ranks, seed, "case", end) % 2 > 0)] -= 32
        if self.checksum:
            CHECKSUMS[self.checksum](letters)
        offsets = np.arange(len(ranks) + 1) * len(letters)
        return pa.Array.from_buffers(TEXT, len(ranks), [None, pa.py_buffer(offsets), pa.py_buffer(letters.T.tobytes())])


@cache
def characters(position: str) -> str:
    return re.sub(r"(.)-(.)", lambda ends: "".join(map(chr, range(ord(ends[1]), ord(ends[2]) + 1))), position)


def size(pattern: Pattern) -> int:
    """How many values a pattern gives: those of as many of its last positions as 62 bits can count."""
    count = 1
    for position in reversed(pattern):
        if count * len(characters(position)) > ENDLESS:
            break
        count *= len(characters(position))
    return count


@lru_cache(maxsize=1024)
def _markers(pattern: Pattern, counted: Pattern) -> list[int]:
    """The places among a pattern's values of those that readers take as missing, such as `NA`."""
    alphabets, places = list(map(characters, counted)), set[int]()
    for marker in (each for each in MARKERS if len(each) == len(pattern) and size(counted) > 1):
        if all(letter in characters(position) for letter, position in zip(marker, pattern, strict=True)):
            digits = [each.index(c if c in each else c.lower()) for c, each in zip(marker, alphabets, strict=True)]
            places.add(int(np.ravel_multi_index(digits, list(map(len, alphabets)))))
    return sorted(places)


def overlap(first: Pattern, second: Pattern, caseless: bool = False) -> bool:
    ours, theirs = (_folded(each) if caseless else tuple(map(characters, each)) for each in (first, second))
    return len(ours) == len(theirs) and all(set(our) & set(their) for our, their in zip(ours, theirs, strict=True))


@lru_cache(maxsize=1024)
def _folded(pattern: Pattern) -> tuple[str, ...]:
    """The characters at each position, as a lenient collation sees them."""
    positions = [each or " " for each in folded(pa.array(map(characters, pattern), TEXT)).to_pylist()]
    while positions[-1:] == [" "]:
        positions.pop()
    return tuple(positions)


def _widened(pattern: Pattern, max_length: int | None, swap: bool) -> Iterator[Pattern]:
    end = max(index for index, position in enumerate(pattern) if len(position) > 1)
    for _ in range(min((max_length or ENDLESS) - len(pattern), 64)):
        pattern = (*pattern[:end], pattern[end], *pattern[end:])
        yield pattern
    letters = "a-z" if any("a-" in position for position in pattern) else "A-Z"
    free = [index for index, position in enumerate(pattern) if len(position) > 1 and swap]
    for index in free[:-16:-1]:
        others = [kind for kind in ("0-9", letters) if not overlap((kind,), (pattern[index],))]
        yield from ((*pattern[:index], kind, *pattern[index + 1 :]) for kind in others)
        pattern = (*pattern[:index], "0-9" + letters, *pattern[index + 1 :])
