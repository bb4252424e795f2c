"""PostgreSQL's values that hold others and travel as text: arrays, records, ranges, multiranges and hstore."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.documents import MAX_KEYS, RARE_KEY
from tablekin.columns.fakers.fixed_text import may_be_personal
from tablekin.columns.fakers.lengths import Lengths
from tablekin.columns.fakers.quantities import QUANTITIES, fit_spans, quantities
from tablekin.columns.fakers.standin import Maker, Series, StandIn, Written, mixture
from tablekin.privacy import ValueStatistics
from tablekin.storage.value_formats.value_types import ValueType

QUOTED = r'"(?:[^"\\]|\\.|"")*"'
MEMBER = re.compile(rf'[(\[,]({QUOTED}|[^",)\]]*)', re.DOTALL)
PAIR = re.compile(r'("(?:[^"\\]|\\.)*")=>("(?:[^"\\]|\\.)*"|NULL)', re.DOTALL)
RANGE = re.compile(rf'[\[(](?:{QUOTED}|[^"\])])*[\])]', re.DOTALL)
UNBOUNDED = (None, "infinity", "-infinity", "Infinity", "-Infinity")
MAX_ITEMS = 4096

# Puts a stand-in in the place of each column; if the whole is unique, one of them is.
Fill = Callable[[list[str | FakedColumn], bool], tuple[str | StandIn, ...]]


def fit_array(column: FakedColumn, fill: Fill) -> Series:
    """Of one dimension."""
    kind = column.value_type.part(0)
    item = re.compile(rf'{QUOTED}|[^"{{}}{kind.separator}]+', re.DOTALL)

    def split(text: str) -> list[str | None]:
        return [None if each == "NULL" else _unquoted(each) for each in item.findall(text[text.index("{") :])]

    items = column.pieces("item", split, kind)
    quoted = Written(pieces=('"', *fill([items], column.unique), '"'), escapes="quotes")
    return fit_series(column, split, StandIn.of(items, quoted), ("{", kind.separator, "}"))


def fit_series(
    column: FakedColumn, split: Callable[[str], list], item: str | StandIn, literals: tuple[str, str, str]
) -> Series:
    counts = column.real.pieces(lambda text: [len(split(text))]).numbers()
    lengths = Lengths.fit(counts, default=1).within(1, MAX_ITEMS)
    return Series(parts=(item,), lengths=lengths, literals=literals)


def fit_record(column: FakedColumn, fill: Fill) -> Written:
    pieces: list[str | FakedColumn] = []
    for position, (name, kind) in enumerate(zip(column.value_type.labels, column.value_type.parts, strict=True)):
        member = column.pieces(name, _member(position), kind)
        pieces += [",", '"', member, '"'] if member.real.rows else [","]
    return Written(pieces=fill(["(", *pieces[1:], ")"], column.unique), escapes="quotes")


def fit_range(column: FakedColumn, fill: Fill) -> Maker:
    """The brackets and open ends that enough subjects have keep their shares."""

    def layout(text: str) -> tuple[str, ...]:
        low, high = (each or "" if each in UNBOUNDED else "?" for each in _members(text))
        return text[0], low, high, text[-1]

    options: list[tuple[Written, float]] = []
    bounded = column.texts.where(lambda text: text != "empty" and "?" in layout(text))
    if column.value_type.is_disjoint:
        bounded = bounded.where(lambda text: layout(text).count("?") == 2) or bounded
    for form, texts in list(bounded.layouts(layout).items())[: 1 if column.unique else None]:
        found = _fit_bounds(column.among(texts), form, fill)
        options += [(each, len(texts) / len(found)) for each in found]
    return mixture(column, options or [(Written(pieces=("empty",)), 1)])


def _fit_bounds(column: FakedColumn, layout: tuple[str, ...], fill: Fill) -> list[Written]:
    opening, low, high, closing = layout
    kind = column.value_type.part(0)
    starts, ends = (column.pieces("bound", _member(position), kind) for position in (0, 1))
    quote = '"' * (kind.notation not in ("number", "date"))
    if low == high and kind.notation in QUANTITIES:
        widths = column.real.pieces(lambda text: [_members(text)]).numbers(lambda pairs: _widths(pairs, kind.notation))
        literals = opening + quote, f"{quote},{quote}", quote + closing
        return fit_spans(starts, widths, literals, column.value_type.is_disjoint)
    bound = (quote, *fill([starts if low == "?" else ends], column.unique), quote)
    if low == high:  # how such values are ordered is not known here
        return [Written(pieces=("[", *bound, ",", *bound, "]"), escapes="quotes")]
    pieces = (opening, *bound, f",{high}{closing}") if low == "?" else (f"{opening}{low},", *bound, closing)
    return [Written(pieces=pieces, escapes="quotes")]


def _widths(pairs: pa.Array, notation: str) -> np.ndarray:
    return quantities(pc.list_element(pairs, 1), notation) - quantities(pc.list_element(pairs, 0), notation)


def fit_multirange(column: FakedColumn, fill: Fill) -> Written:
    """Of one range."""
    ranges = column.pieces("range", RANGE.findall, column.value_type.model_copy(update={"notation": "range"}))
    return Written(pieces=("{", *fill([ranges], column.unique), "}"))


def fit_hstore(column: FakedColumn, fill: Fill) -> Written:
    """A key can be data too, so it is kept only if enough subjects have it."""
    keys = column.pieces("key", lambda text: [key for key, _ in PAIR.findall(text)])
    common = keys.texts.where(lambda key: not may_be_personal(key)).frequent(str).items()
    pieces: list[str | FakedColumn] = []
    for key in [key for key, held in common if held.subjects >= RARE_KEY * column.texts.subjects][:MAX_KEYS]:
        pieces += [", ", f'{key}=>"', column.pieces(key[1:-1], _value_of(key)), '"']
    if not pieces:
        word = replace(keys.holding(ValueStatistics.made_up(pa.nulls(0))), value_type=ValueType(notation="word"))
        pieces = [", ", '"', word, '"=>"', replace(word, name=word.name + " value"), '"']
    return Written(pieces=fill(pieces[1:], column.unique), escapes="quotes")


def _members(text: str) -> list[str | None]:
    return [_unquoted(each) if each else None for each in MEMBER.findall(text)]


def _member(position: int) -> Callable[[str], list[str | None]]:
    return lambda text: _members(text)[position : position + 1]


def _value_of(wanted: str) -> Callable[[str], list[str]]:
    return lambda text: [_unquoted(value) for key, value in PAIR.findall(text) if key == wanted and value != "NULL"]


def _unquoted(text: str) -> str:
    return re.sub(r'(?s)[\\"](.)', r"\1", text[1:-1]) if text.startswith('"') else text
