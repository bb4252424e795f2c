"""Values that the schema file prescribes: by a regular expression, by a provider of Faker, or a constant.

They are drawn one by one and kept, so a column that is no key repeats a bounded number of them.
"""

import random
import re
import threading
from collections.abc import Callable
from datetime import date, time
from decimal import Decimal
from functools import lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa

from tablekin.columns.fakers.scramble import ENDLESS, noise
from tablekin.columns.fakers.strings import TEXT
from tablekin.errors import TablekinError, unknown_name
from tablekin.record import Record
from tablekin.schema import Generator

POOL = 10_000
PATIENCE = 1_000  # draws in a row that give nothing new, and ten more for each value so far
PLAIN = (str, int, float, Decimal, date, time)


class Generated(Record):
    """A maker of what a `generate` setting says."""

    form: Literal["generated"] = "generated"
    generator: Generator
    place: str  # for messages
    locale: str
    unique: bool = False
    max_length: int | None = None

    @property
    def capacity(self) -> int:
        return ENDLESS if self.generator.value is None else 1

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        places = ordinals if self.unique else noise(ordinals, seed) % min(POOL, self.capacity)
        texts = _values(self, seed).first(int(places.max(initial=-1)) + 1)
        return pa.array(texts, TEXT).take(places)


class _Values:
    """The values of one maker and seed, in the order in which they are drawn."""

    def __init__(self, maker: Generated, seed: int) -> None:
        self._maker, self._draw = maker, drawing(maker.generator, maker.locale, seed)
        self._texts: list[str] = []
        self._seen: set[str] = set()

    def first(self, count: int) -> list[str]:
        maker, failures = self._maker, 0
        while len(self._texts) < count:
            text = self._draw()
            if text is not None and len(text) <= (maker.max_length or len(text)) and text.casefold() not in self._seen:
                self._texts.append(text)
                self._seen |= {text.casefold()} if maker.unique else set()
                failures = 0
            elif (failures := failures + 1) > PATIENCE + 10 * min(len(self._texts), POOL):
                raise TablekinError(
                    f"{maker.place}: `generate` gives only {len(self._texts):,} different values that fit the column, "
                    "which is too few. Change it, or ask for fewer rows."
                )
        return self._texts[:count]


def _values(maker: Generated, seed: int) -> _Values:
    return _kept(maker, seed, threading.get_ident())


@lru_cache(maxsize=16)
def _kept(maker: Generated, seed: int, thread: int) -> _Values:
    return _Values(maker, seed)


def drawing(generator: Generator, locale: str, seed: int) -> Callable[[], str | None]:
    """A function that gives the next value, or None for a miss."""
    if generator.faker is not None:
        return _provider(generator.faker, locale, seed)
    if generator.regex is None:
        return lambda: generator.value
    from rstr.xeger import Xeger

    try:
        source, pattern = Xeger(random.Random(seed)), re.compile(generator.regex)
        source.xeger(generator.regex)
    except (re.error, ValueError, KeyError, IndexError, RecursionError, OverflowError):
        raise TablekinError("The regex is not valid, or repeats something over 100 times. Correct it.") from None
    return lambda: text if pattern.fullmatch(text := source.xeger(pattern.pattern)) and text.isprintable() else None


def _provider(name: str, locale: str, seed: int) -> Callable[[], str]:
    """The name may come from a model folder, so only a provider's own method is called, and without arguments."""
    from faker import Faker

    faker = Faker(locale)
    faker.seed_instance(seed)
    known = {each for provider in faker.get_providers() for each in dir(provider) if not each.startswith("_")}
    if name not in known:
        raise unknown_name("provider of Faker", name, sorted(known))
    try:
        is_plain = isinstance((method := getattr(faker, name))(), PLAIN)
    except Exception:  # it needs arguments, or a library
        is_plain = False
    if not is_plain:
        raise TablekinError(f"Faker's {name!r} does not give a text, a number or a date by itself. Choose another.")
    return lambda: str(method())
