"""Choosing and fitting the stand-in for a column."""

import json
import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError
from tablekin.keys import plain
from tablekin.schema import Kind
from tablekin.standins import recognition
from tablekin.standins.binary import fit_bytes
from tablekin.standins.column import QUANTILES, Column, Lengths, grouped, is_text
from tablekin.standins.numbers import fit_numbered_text, fit_numbers, fit_written_dates
from tablekin.standins.personas import Listed
from tablekin.standins.pools import known_locale
from tablekin.standins.prose import fit_prose
from tablekin.standins.repeats import fit_repeats
from tablekin.standins.shapes import UUID_TEXT, fit_patterns, fit_uuids
from tablekin.standins.standin import MAX_ITEMS, Document, Maker, Nested, StandIn
from tablekin.standins.strings import TEXT

logger = logging.getLogger(__name__)

MAX_DEPTH, MAX_KEYS = 6, 50  # of JSON
WORDS = r"\D*[^\W\d_]{4}\D*"


def fit_standin(
    field: pa.Field,
    values: pa.ChunkedArray,
    kind: Kind,
    *,
    table: str,
    unique: bool,
    subjects: np.ndarray,
    min_subjects: int,
    locale: str,
) -> StandIn:
    """The stand-in for an `id`, `pii` or `text` column. It keeps only what `min_subjects` subjects have in common."""
    column = _column(field, values, table, subjects, min_subjects, locale, unique=unique or kind == "id")
    standin = _fit(column, kind, is_json=_is_json(field), blanks=not unique)
    if isinstance(standin.maker, Nested | Document) or (standin.maker.form == "bytes" and kind != "id"):
        content = {"nested": "nested values", "document": "JSON", "bytes": "binary data"}[standin.maker.form]
        logger.warning("Column %r of table %r holds %s, which is made up and not learned.", field.name, table, content)
    if unique or kind == "pii" or isinstance(standin.maker, Nested) or (kind == "text" and standin.blank_share):
        return standin
    return standin.model_copy(update={"repeats": fit_repeats(column.where(~_blanks(column)))})


def fit_labels(
    field: pa.Field, values: pa.ChunkedArray, *, subjects: np.ndarray, min_subjects: int, locale: str, table: str = ""
) -> StandIn:
    """Invented labels with the type and look of a categorical column's. Different ordinals give different labels."""
    column = _column(field, values, table, subjects, min_subjects, locale, unique=True)
    return _fit(column, "categorical", is_json=_is_json(field), blanks=False)


def _column(
    field: pa.Field, values: pa.ChunkedArray, table: str, subjects: np.ndarray, least: int, locale: str, unique: bool
) -> Column:
    max_length = int((field.metadata or {}).get(b"tablekin.max_length", 0)) or None
    column = Column(table, field.name, values, np.asarray(subjects), max(least, 1), unique, known_locale(locale))
    return _holding(replace(column, max_length=max_length), values)


def _holding(column: Column, values: pa.Array | pa.ChunkedArray) -> Column:
    """The column with these values in place of its own, less those that are missing."""
    values = plain(pa.chunked_array([values]) if isinstance(values, pa.Array) else values)
    if is_text(values.type) or pa.types.is_null(values.type):
        values = values.cast(TEXT)
    values = values.combine_chunks()
    return replace(column, values=values).where(pc.invert(pc.is_null(values, nan_is_null=True)))


def _is_json(field: pa.Field) -> bool:
    return b"tablekin.json" in (field.metadata or {}) or isinstance(field.type, pa.JsonType)


def _blanks(column: Column) -> np.ndarray:
    if is_text(column.values.type):
        return np.asarray(pc.equal(pc.utf8_trim_whitespace(column.values), ""), bool)
    if _is_binary(column.values.type):
        return pc.binary_length(column.values).to_numpy() == 0
    return np.zeros(len(column.values), bool)


def _is_binary(type: pa.DataType) -> bool:
    return pa.types.is_binary(type) or pa.types.is_large_binary(type) or pa.types.is_fixed_size_binary(type)


def _fit(column: Column, kind: Kind, is_json: bool = False, blanks: bool = True) -> StandIn:
    is_blank = _blanks(column)
    maker = _fit_maker(column.where(~is_blank), kind, is_json)
    standin = StandIn(table=column.table, column=column.name, maker=maker, unique=column.unique)
    if not (blanks and is_blank.any()):
        return standin
    blank = next(iter(grouped(column.where(is_blank).examples, lambda text: " " * bool(text))))
    return standin.model_copy(update={"blank": blank, "blank_share": float(f"{is_blank.mean():.3g}")})


def _fit_maker(column: Column, kind: Kind, is_json: bool) -> Maker:
    type = column.values.type
    if is_text(type):
        documents = _parsed(column)
        if is_json or (documents and len(documents) == len(column.examples) and column.mostly(r"\s*[\[{].*")):
            return _fit_document(column, documents)
        return _fit_text(column, kind)
    if _is_binary(type):
        return fit_bytes(column)
    if pa.types.is_union(type) or pa.types.is_interval(type) or pa.types.is_run_end_encoded(type):
        raise TablekinError(
            f"Column {column.name!r} of table {column.table!r} has the type {type}, for which there is no stand-in. "
            "Convert it to text or leave it out."
        )
    if pa.types.is_nested(type):
        return _fit_nested(column)
    if kind == "pii" and pa.types.is_integer(type):
        is_date = column.mostly(r"(19|20)\d\d[01]\d[0-3]\d")
        cards = recognition.fit_cards(replace(column, max_length=18))
        return (fit_written_dates(column) if is_date else cards) or fit_numbers(column)
    return fit_numbers(column)


def _fit_text(column: Column, kind: Kind) -> Maker:
    if column.mostly(UUID_TEXT):
        return fit_uuids(column)
    if shaped := recognition.fit_by_shape(column):
        return shaped
    if kind == "text":
        is_code = column.mostly(r"\S*\d\S*")
        return (
            fit_patterns(column) if is_code or (column.unique and (column.max_length or 8) < 8) else fit_prose(column)
        )
    dates = fit_written_dates(column) if column.mostly(r"\d+[-/.]\d+[-/.].+|(19|20)\d\d[01]\d[0-3]\d") else None
    if kind == "pii":
        return dates or recognition.fit_by_name(column) or recognition.fit_by_look(column) or fit_patterns(column)
    if kind == "categorical" and column.mostly(WORDS, 0.6) and not column.mostly("[A-Z]{1,5}|.*_.*"):
        named = recognition.fit_by_name(column)
        if isinstance(named, Listed):
            return named
        if (column.max_length or 8) >= 8:
            return fit_prose(column)
    return dates or fit_numbered_text(column) or fit_patterns(column)


def _fit_part(column: Column, name: str, values: pa.Array, unique: bool) -> StandIn:
    """The stand-in for what lies inside a nested or JSON value."""
    part = _holding(replace(column, name=name, unique=unique, max_length=None), values)
    is_personal = is_text(part.values.type) and recognition.fit_by_name(part)
    standin = _fit(part, "pii" if is_personal else "text", blanks=not unique)
    return standin.model_copy(update={"column": f"{column.name}.{name}"})


def _fit_nested(column: Column, unique_parts: int | None = None) -> Nested:
    values, type = column.values, column.values.type
    if pa.types.is_struct(type):
        # One part that differs keeps the whole apart: a map's key, or else the first that is no flag.
        apart = unique_parts or next((i + 1 for i, field in enumerate(type) if field.type != pa.bool_()), 0)
        parts = zip(type, values.flatten(), strict=True)
        return Nested(
            parts=tuple(
                _fit_part(column, f.name, v, column.unique and i + 1 == apart) for i, (f, v) in enumerate(parts)
            )
        )
    if pa.types.is_map(type):
        values = values.cast(pa.list_(type.field(0)))
    if pa.types.is_fixed_size_list(type):
        lengths = [type.list_size] * len(QUANTILES)
    else:
        seen = column.lengths(pc.list_value_length(values)).quantiles if len(values) else [1] * len(QUANTILES)
        lengths = np.clip(seen, int(column.unique), MAX_ITEMS).tolist()
    items = replace(column, subjects=np.repeat(column.subjects, pc.list_value_length(values).to_numpy()))
    part = _fit_part(items, column.name, values.flatten(), column.unique or pa.types.is_map(type))
    return Nested(parts=(part,), lengths=Lengths(quantiles=tuple(lengths)))


def _parsed(column: Column) -> dict[str, Any]:
    documents = {}
    for text in column.examples:
        try:
            documents[text] = json.loads(text)
        except (ValueError, RecursionError):
            continue
    return documents


def _fit_document(column: Column, documents: dict[str, Any]) -> Document:
    held = [(document, subject) for text, document in documents.items() for subject in sorted(column.examples[text])]
    pieces = list(_json_pieces(column, column.name, held, MAX_DEPTH))
    if column.unique or column.max_length:  # only the plainest document is sure to differ and to fit
        opening, closing = ('{"id": ', "}") if pieces[0] == "{" else ("[", "]")
        room = column.max_length and max(column.max_length - len(opening + closing), 1)
        counter = fit_numbered_text(replace(column, values=pa.array(["1"]), subjects=np.zeros(1), max_length=room))
        if column.unique:
            return Document(
                pieces=(opening, StandIn(table=column.table, column=column.name, maker=counter, unique=True), closing)
            )
        if (column.max_length or 0) < 4 * max(map(len, documents), default=0):
            return Document(pieces=(opening[0] + closing,))
    return Document(pieces=tuple(pieces))


def _json_pieces(column: Column, name: str, held: list[tuple[Any, int]], depth: int) -> Iterator[str | StandIn]:
    """The commonest structure of JSON values, each given with its subject. Keys that few have are left out."""
    kinds = [float if type(value) is int else type(value) for value, _ in held]
    kind = max(dict.fromkeys(k for k in kinds if k is not type(None)), key=kinds.count, default=dict)
    held = [pair for pair, its_kind in zip(held, kinds, strict=True) if its_kind is kind]
    if kind is dict:
        members: dict[str, list[tuple[Any, int]]] = {}
        for document, subject in held if depth else []:
            for key, value in document.items():
                members.setdefault(key, []).append((value, subject))
        keys = [key for key, values in members.items() if len({s for _, s in values}) >= column.min_subjects]
        yield "{"
        for index, key in enumerate([key for key in keys if 10 * len(members[key]) >= len(held)][:MAX_KEYS]):
            yield f"{', ' * bool(index)}{json.dumps(key)}: "
            yield from _json_pieces(column, key, members[key], depth - 1)
        yield "}"
    elif kind is list:
        items = [(item, subject) for items, subject in held for item in items[:MAX_KEYS]]
        yield from ("[", *(_json_pieces(column, name, items, depth - 1) if items and depth else ()), "]")
    else:
        values = [v.encode(errors="replace").decode() if kind is str else v for v, _ in held]
        if kind is float:
            values = [float(np.clip(value, -1e15, 1e15)) if abs(value) < 1e300 else 0.0 for value in values]
        leaves = replace(column, subjects=np.array([subject for _, subject in held]))
        quote = '"' * (kind is str)
        yield from (quote, _fit_part(leaves, name, pa.array(values), unique=False), quote)
