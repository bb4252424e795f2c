"""For each notation of a SQL type, how a valid value is put together from simpler stand-ins."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import containers, geometry, markup, networks, pools
from tablekin.columns.fakers.choices import Choice, Subset, fit_choice
from tablekin.columns.fakers.column import PATH, FakedColumn
from tablekin.columns.fakers.containers import Fill
from tablekin.columns.fakers.lengths import Lengths
from tablekin.columns.fakers.numbers import Numbers, fit_numbered_text
from tablekin.columns.fakers.patterns import Checksum, Pattern, Patterned
from tablekin.columns.fakers.personas import Hosts
from tablekin.columns.fakers.prose import Prose
from tablekin.columns.fakers.quantities import QUANTITIES, fit_quantity
from tablekin.columns.fakers.shapes import HEX, IPV6, fit_uuids
from tablekin.columns.fakers.standin import Maker, OnSphere, StandIn, Written, mixture
from tablekin.storage.value_formats.value_types import ValueType

Fit = Callable[[FakedColumn, Fill], Maker]

DIGIT = "0-9"
WORD, NUMBER = ValueType(notation="word"), ValueType(notation="number")
POSITIVE = ValueType(notation="number", least=1, most=2**15 - 1)
PRIVILEGES = tuple("arwdDxtXUCTc")
LONGEST_BITS = 4096


def _pattern(pattern: Pattern, checksum: Checksum | None = None) -> Fit:
    return lambda column, _: Patterned(
        patterns=(pattern,), unique=column.unique, checksum=checksum, caseless=True, closed=True
    )


def _series(item: str, kind: ValueType, separator: str, opening: str = "", closing: str = "") -> Fit:
    """Items, which the regular expression finds in the real values, as many as those have."""

    def fit(column: FakedColumn, fill: Fill) -> Maker:
        split = re.compile(item).findall
        (part,) = fill([column.pieces("item", split, kind)], column.unique)
        return containers.fit_series(column, split, part, (opening, separator, closing))

    return fit


def _around(*pieces: str | None, item: str = r"\d+", kind: ValueType = POSITIVE) -> Fit:
    """Literals, with one value wherever there is None: in place of the first that the expression finds."""

    def fit(column: FakedColumn, fill: Fill) -> Maker:
        (part,) = fill([column.pieces("item", lambda text: re.findall(item, text)[:1], kind)], column.unique)
        return Written(pieces=tuple(piece or part for piece in pieces))

    return fit


def _fit_word(column: FakedColumn, fill: Fill) -> Maker:
    """Letters, digits and underscores."""
    if column.texts.mostly(r"\d{1,18}") and (numbered := fit_numbered_text(column)):
        return numbered
    if column.keeps_labels and (choice := fit_choice(column)):
        return choice
    words = Prose(
        locale=pools.FALLBACK_LOCALE,
        case="lower",
        unique=column.unique,
        max_length=None,
        lengths=Lengths.of(0),
        opening=1,
        style="phrase",
    )
    return Written(pieces=(StandIn.of(column, words),), escapes="word")


def _fit_enum(column: FakedColumn, fill: Fill) -> Choice:
    """The labels are part of the schema. Their shares are kept where enough subjects have them."""
    labels, common = column.value_type.labels, column.texts.frequent(str)
    shares = [float(f"{common[label].subjects if label in common else 1:.2g}") for label in labels]
    return Choice(labels=labels, shares=shares, unique=column.unique)


def _fit_catalog_object(column: FakedColumn, fill: Fill) -> Maker:
    """The labels are built-in objects. Any number is read as an object too."""
    numbers = Numbers(first=2**31, last=2**32 - 1, least=2**31)
    return mixture(column, [(_fit_enum(column, fill), 1), *[(numbers, 0)] * column.unique])


def _fit_set(column: FakedColumn, fill: Fill) -> Subset:
    members = column.pieces("member", lambda text: text.split(","))
    share = members.real.rows / max(column.real.sample.rows * len(column.value_type.labels), 1)
    return Subset(labels=column.value_type.labels, share=float(f"{share:.1g}"), unique=column.unique)


def _fit_bits(column: FakedColumn, fill: Fill) -> Maker:
    """Of the typical length and then, where that varies and they must differ, of the others."""
    most = column.value_type.length or LONGEST_BITS
    lengths = Lengths.fit(column.real.numbers(pc.utf8_length), default=8).within(1, most).quantiles
    typical = lengths[len(lengths) // 2]
    if column.value_type.notation == "bit":
        lengths = (most,)
    elif column.unique:
        lengths = (*range(typical, min(most, typical + 64) + 1), *range(min(typical - 1, 64), 0, -1))
    return mixture(column, [(_pattern(("01",) * length)(column, fill), 1) for length in lengths])


def _fit_addresses(column: FakedColumn, fill: Fill) -> Maker:
    notation, options = column.value_type.notation, []
    layouts = {layout: len(texts) for layout, texts in column.texts.layouts(networks.layout).items()}
    for (is_v6, suffix), count in (layouts or {(notation == "inet6", ""): 1}).items():
        maker: Maker
        if notation != "cidr":
            hosts = _pattern(IPV6)(column, fill) if is_v6 else Hosts(unique=column.unique)
            maker = Written(pieces=(StandIn.of(column, hosts), suffix))
        elif is_v6:
            groups = min(max(int(suffix[1:]) // 16, 4 if column.unique else 3), 8)
            maker = _pattern((*IPV6[: 5 * groups - 2], *"::" * (groups < 8), *f"/{16 * groups}"))(column, fill)
        else:
            maker = networks.Networks(prefix=max(int(suffix[1:] or 24), 16), unique=column.unique)
        options.append((maker, count))
    return mixture(column, options[:1] if column.unique else options)


def _fit_on_sphere(column: FakedColumn, fill: Fill) -> OnSphere:
    def to_angles(text: str) -> list[str]:
        x, y, z = map(float, [*re.findall(geometry.NUMBER, text), 0, 0][:3])
        return [f"({np.degrees(np.arctan2(y, x)):f},{np.degrees(np.arctan2(z, np.hypot(x, y))):f})"]

    (place,) = fill([column.pieces("place", to_angles, ValueType(notation="point"))], column.unique)
    return OnSphere(place=place)


def _fit_acl_item(column: FakedColumn, fill: Fill) -> Written:
    privileges = Subset(labels=PRIVILEGES, share=0.2, separator="", unique=column.unique)
    return Written(pieces=("=", StandIn.of(column, privileges), "/pg_monitor"))


def _fit_xml(column: FakedColumn, fill: Fill) -> Written:
    return Written(pieces=fill(markup.outline(column), column.unique), escapes="xml")


def _fit_flag(column: FakedColumn, fill: Fill) -> Choice:
    return _fit_enum(replace(column, value_type=ValueType(labels=("t", "f"))), fill)


def _alone(fit: Callable[[FakedColumn], Maker]) -> Fit:
    return lambda column, _: fit(column)


def _product_number(start: str) -> Fit:
    return _pattern((*start, *[DIGIT] * (12 - len(start)), "0"), "ean")


_words = partial(_series, kind=WORD)
_decimals = partial(_series, geometry.NUMBER, NUMBER)
LEXEME = r"'(\w+)'"
NOTATIONS: dict[str, Fit] = {
    **dict.fromkeys(QUANTITIES, _alone(fit_quantity)),
    **dict.fromkeys(("geometry", *geometry.SHAPES), _alone(geometry.fit_shapes)),
    **dict.fromkeys(("inet", "inet4", "inet6", "cidr"), _fit_addresses),
    **dict.fromkeys(("bit", "varbit"), _fit_bits),
    "array": containers.fit_array,
    "record": containers.fit_record,
    "range": containers.fit_range,
    "multirange": containers.fit_multirange,
    "hstore": containers.fit_hstore,
    "enum": _fit_enum,
    "set": _fit_set,
    "boolean": _fit_flag,
    "catalog object": _fit_catalog_object,
    "word": _fit_word,
    "xml": _fit_xml,
    "earth": _fit_on_sphere,
    "aclitem": _fit_acl_item,
    "uuid": _alone(fit_uuids),
    "bytea": _pattern((*r"\x", *[HEX] * 16)),
    # Locally administered, so no maker's.
    "macaddr": _pattern((*"02", *(":", HEX, HEX) * 5)),
    "macaddr8": _pattern((*"02", *(":", HEX, HEX) * 7)),
    "pg_lsn": _pattern((*"0/", "1-9A-F", *[HEX.upper()] * 7)),
    "ean13": _product_number("2"),  # kept for use within a shop
    "upc": _product_number("04"),
    "isbn": _product_number("978"),
    "ismn": _product_number("9790"),
    "issn": _pattern((*"977", *[DIGIT] * 7, *"000"), "ean"),
    "tsvector": _words(LEXEME, separator=" "),
    "tsquery": _words(LEXEME, separator=" & "),
    "ltree": _words(r"\w+", separator="."),
    "ltxtquery": _words(r"\w+", separator=" & "),
    "jsonpath": _words(r'"(\w+)"', separator='"."', opening='$."', closing='"'),
    "query_int": _series(r"\d+", POSITIVE, " & "),
    "int2vector": _series(r"\d+", POSITIVE, " "),
    "oidvector": _series(r"\d+", ValueType(notation="number", least=0, most=2**32 - 1), " "),
    "vector": _decimals(",", "[", "]"),
    "tid": _around("(", None, ",1)", kind=ValueType(notation="number", least=0, most=2**32 - 1)),
    "snapshot": _around(None, ":", None, ":", kind=ValueType(notation="number", least=1, most=2**32 - 1)),
    "line": _around("{1,-1,", None, "}", item=rf"({geometry.NUMBER})\}}", kind=NUMBER),
    "seg": _around(None, item=geometry.NUMBER, kind=NUMBER),
    "spheroid": _around('SPHEROID("made up",', None, ",298.257)", item=r'",([\d.]+)', kind=NUMBER),
    "raster": lambda column, _: Written(pieces=("01" + "00" * 4 + ("00" * 6 + "F03F") * 2 + "00" * 40,)),  # empty
}


def fit_literal(column: FakedColumn, fill: Fill) -> Maker | None:
    """None for free text."""
    fit = NOTATIONS.get(column.value_type.notation) if column.type == pa.large_string() else None
    if fit and column.keeps_labels and PATH in column.name and column.value_type.notation.endswith("range"):
        return fit_choice(column, re.compile(".*")) or fit(column, fill)  # the same few, as in a list of opening hours
    return fit(column, fill) if fit else None
