"""Choosing and fitting the stand-in for a column."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import documents, literals, notations, recognition
from tablekin.columns.fakers.binary import fit_bytes
from tablekin.columns.fakers.choices import fit_choice
from tablekin.columns.fakers.column import PATH, Column, Lengths
from tablekin.columns.fakers.folding import folded
from tablekin.columns.fakers.numbers import Numbers, fit_numbered_text, fit_numbers, fit_written_dates
from tablekin.columns.fakers.patterns import Patterned
from tablekin.columns.fakers.personas import Listed, Person
from tablekin.columns.fakers.pools import FALLBACK_LOCALE, known_locale, pool
from tablekin.columns.fakers.prose import Prose, fit_prose
from tablekin.columns.fakers.repeats import fit_repeats
from tablekin.columns.fakers.shapes import UUID_TEXT, any_letters, fit_patterns, fit_uuids
from tablekin.columns.fakers.standin import Maker, Nested, OneOf, StandIn, Template
from tablekin.errors import TablekinError
from tablekin.kinds import Kind
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.texts import is_bytes, is_text
from tablekin.storage.value_formats.value_types import value_type

logger = logging.getLogger(__name__)

NOTICES = {"nested": "nested values", "document": "JSON", "bytes": "binary data"}
MAX_ITEMS = 4096
SHORT_LIST = 1000
ROOM_FOR_WORDS = 8  # a shorter column cannot number its words to keep them apart
ROOM_FOR_VALUE = 24  # the longest number in a JSON document
LONGEST_INTEGER_CARD = 18
WORDS = r"(?![A-Z]{1,5}$|.*_)\D*([^\W\d]{4}|[^\W\x00-\x7f])\D*"
CODE = r"\S*([\d/_]|\.\w)\S*"
PHRASE = r"(.* )?[^\W\d]{2,},? [^\W\d]+,? [^\W\d]{2}.*"
PROPER_NAME = r"[A-Z][a-z]{2}\D*"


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
    unique = unique or value_type(field).is_disjoint
    column = _column(field, values, table, subjects, min_subjects, locale, unique=unique or kind == Kind.ID)
    standin = _fit(replace(column, keeps_labels=kind == Kind.TEXT), kind, keep_blanks=not unique)
    if (content := NOTICES.get(standin.maker.form)) and (kind, standin.maker.form) != (Kind.ID, "bytes"):
        logger.warning("Column %r of table %r holds %s: made up, and not learned.", field.name, table, content)
    if unique or pa.types.is_nested(column.values.type) or (kind != Kind.ID and standin.blank_share):
        return standin
    return standin.model_copy(update={"repeats": fit_repeats(column.where(~column.blanks))})


def with_whole_persons(standins: dict[str, StandIn]) -> dict[str, StandIn]:
    """Columns that describe one person do not repeat: each would do so in other rows, and mix the persons up."""
    roles = {name: each.maker.role for name, each in standins.items() if isinstance(each.maker, Person)}
    columns = Counter(roles.values())
    return standins | {
        name: standins[name].model_copy(update={"repeats": {}})
        for name, role in roles.items()
        if columns[role] > 1 and not standins[name].unique
    }


def fit_labels(
    field: pa.Field, values: pa.ChunkedArray, *, subjects: np.ndarray, min_subjects: int, locale: str, table: str = ""
) -> StandIn:
    """Invented labels with the type and look of a categorical column's. Different ordinals give different labels."""
    column = _column(field, values, table, subjects, min_subjects, locale, unique=True)
    return _fit(column, Kind.CATEGORICAL, keep_blanks=bool(column.blanks.all()))  # which hide nothing


def _column(
    field: pa.Field, values: pa.ChunkedArray, table: str, subjects: np.ndarray, least: int, locale: str, unique: bool
) -> Column:
    return Column(
        table=table,
        name=field.name,
        values=values,
        subjects=np.asarray(subjects),
        min_subjects=max(least, 1),
        unique=unique,
        locale=known_locale(locale),
        max_length=max(int(field_metadata.get(field, field_metadata.MAX_LENGTH) or 0), 0) or value_type(field).length,
        is_json=field_metadata.is_json(field),
        value_type=value_type(field),
    ).holding(values)


def _fit(column: Column, kind: Kind, keep_blanks: bool) -> StandIn:
    standin = StandIn.of(column, _storable(_fit_maker(column.where(~column.blanks), kind), column))
    if not (keep_blanks and column.blanks.any()):
        return standin
    blank = _commonest_blank(column.where(column.blanks))
    return standin.model_copy(update={"blank": blank, "blank_share": float(f"{column.blanks.mean():.3g}")})


def _storable(maker: Maker, column: Column) -> Maker:
    """Without the accents that the column's character set lacks, or else in English; and short enough in bytes."""
    encoding, most_bytes = column.value_type.encoding, column.value_type.most_bytes
    if not isinstance(maker, Person | Listed | Prose) or (encoding == "utf-8" and not most_bytes):
        return maker
    words = maker.vocabulary
    letters = sorted(set("".join(pa.concat_arrays([words, pc.utf8_upper(words), pc.utf8_lower(words)]).to_pylist())))
    lacking = [letter for letter in letters if not letter.encode(encoding, "ignore")]
    plain = folded(pa.array(lacking, pa.string())).to_pylist()
    spelt = {old: new.upper() if old.isupper() else new for old, new in zip(lacking, plain, strict=True)}
    if not all(letter.encode(encoding, "ignore") for letter in "".join(spelt.values())):
        maker, letters, spelt = maker.model_copy(update={"locale": FALLBACK_LOCALE}), ["a"], {}
    widest = max(len(letter.encode(encoding, "replace")) for letter in letters)
    longest = min(most_bytes // widest, maker.max_length or most_bytes) if most_bytes else maker.max_length
    return maker.model_copy(update={"spelt": spelt, "max_length": longest})


def _commonest_blank(blanks: Column) -> str:
    counts = pc.value_counts(blanks.values)
    commonest = counts.field("values")[np.argmax(counts.field("counts"))].as_py()
    return (commonest.strip() or " ") if commonest else ""


def _fit_maker(column: Column, kind: Kind) -> Maker:
    type = column.values.type
    if literal := literals.fit_literal(column, _filled):
        return literal
    if is_text(type):
        return _fit_document(column) if column.is_json or documents.holds_documents(column) else _fit_text(column, kind)
    if is_bytes(type):
        return fit_bytes(column)
    if pa.types.is_union(type) or pa.types.is_interval(type) or pa.types.is_run_end_encoded(type):
        raise TablekinError(
            f"Column {column.name!r} of table {column.table!r} has the type {type}, for which there is no stand-in. "
            "Convert it to text or leave it out."
        )
    if pa.types.is_nested(type):
        return _fit_struct(column) if pa.types.is_struct(type) else _fit_list(column)
    return _fit_private_numbers(column) if kind == Kind.PII else fit_numbers(column)


def _fit_private_numbers(column: Column) -> Numbers | Patterned:
    dates = None
    if pa.types.is_integer(column.values.type):
        if cards := recognition.fit_cards(replace(column, max_length=LONGEST_INTEGER_CARD)):
            return cards
        dates = fit_written_dates(column)
    return dates or fit_numbers(column, shuffled=True)


def _fit_text(column: Column, kind: Kind) -> Maker:
    if column.mostly(UUID_TEXT):
        return fit_uuids(column)
    if shaped := recognition.fit_by_shape(column) or fit_written_dates(column) or notations.fit_ranges(column):
        return shaped
    if kind == Kind.TEXT and column.keeps_labels and PATH in column.name and (choice := fit_choice(column)):
        return choice
    if kind == Kind.TEXT and (pieces := notations.outline(column)):
        return Template(pieces=_filled(pieces, column.unique))
    has_room = not column.unique or (column.max_length or ROOM_FOR_WORDS) >= ROOM_FOR_WORDS
    if kind == Kind.TEXT and not column.mostly(CODE):
        return fit_prose(column) if has_room else any_letters(column)
    if kind == Kind.PII and (detail := recognition.fit_by_name(column) or recognition.fit_by_look(column)):
        return detail
    if kind in (Kind.PII, Kind.TEXT):
        return fit_prose(column) if has_room and column.mostly(PHRASE, recognition.MANY) else fit_patterns(column)
    if has_room and column.mostly(PROPER_NAME if kind == Kind.ID else WORDS, recognition.MANY):
        named = recognition.fit_by_name(column, is_personal=False)
        return named if named and not (kind == Kind.CATEGORICAL and _runs_out(named, column)) else fit_prose(column)
    return fit_numbered_text(column) or fit_patterns(column)


def _runs_out(maker: Maker, column: Column) -> bool:
    """Whether a list of real names, such as the states', has too few that the column does not hold."""
    return isinstance(maker, Listed) and len(pool(column.locale, maker.entry)) < min(2 * column.variety, SHORT_LIST)


def _fit_parts(parts: list[Column], unique: bool) -> list[StandIn]:
    """Stand-ins for what lies inside a value. The most varied part alone keeps unique values apart."""
    apart = max(parts, key=lambda part: part.variety, default=None) if unique else None
    return [_fit_part(replace(part, unique=part is apart)) for part in parts]


def _filled(pieces: list[str | Column], unique: bool) -> tuple[str | StandIn, ...]:
    parts = iter(_fit_parts([piece for piece in pieces if isinstance(piece, Column)], unique))
    return tuple(piece if isinstance(piece, str) else next(parts) for piece in pieces if piece)


def _fit_part(part: Column) -> StandIn:
    is_personal = not is_text(part.values.type) or recognition.fit_by_name(part, is_personal=False)
    return _fit(part, Kind.PII if is_personal else Kind.TEXT, keep_blanks=not part.unique)


def _fit_struct(column: Column) -> Nested | OneOf:
    fields = enumerate(zip(column.values.type, column.values.flatten(), strict=True))
    parts = [column.part(field.name, column.value_type.part(at)).holding(values) for at, (field, values) in fields]
    standins = tuple(_fit_parts(parts, column.unique))
    if column.value_type.notation != "union":
        return Nested(parts=standins)
    counts = [len(part.values) * (each.unique or not column.unique) for part, each in zip(parts, standins, strict=True)]
    return OneOf(parts=standins, shares=[float(f"{count / max(sum(counts), 1):.2g}") for count in counts])


def _fit_list(column: Column) -> Nested:
    type = column.values.type
    lists = column.values.cast(pa.list_(type.field(0))) if pa.types.is_map(type) else column.values
    counts = pc.list_value_length(lists)
    if pa.types.is_fixed_size_list(type):
        lengths = Lengths.of(type.list_size)
    else:
        lengths = column.lengths(counts, default=1).within(int(column.unique), MAX_ITEMS)
    if (kind := column.value_type).is_fixed and len(counts):
        lengths = Lengths.of(max(pc.mode(counts)[0]["mode"].as_py(), 1))
    items = replace(column.part("item", kind.part(0)), subjects=np.repeat(column.subjects, counts.to_numpy()))
    if not pa.types.is_map(type):
        return Nested(parts=(_fit_part(items.holding(lists.flatten())),), lengths=lengths)
    keys, values = lists.flatten().flatten()
    key = _fit_part(replace(items.part("key", kind.part(0)), unique=True).holding(keys))
    value = _fit_part(replace(items.part("value", kind.part(1)), unique=False).holding(values))
    entry = StandIn(table=column.table, column=items.name, maker=Nested(parts=(key, value)), unique=True)
    return Nested(parts=(entry,), lengths=lengths.within(0, entry.maker.capacity))


def _fit_document(column: Column) -> Template:
    pieces = documents.outline(column.part("json"))
    leaves = [piece for piece in pieces if isinstance(piece, Column)]
    room = column.max_length and column.max_length - sum(len(piece) for piece in pieces if isinstance(piece, str))
    fits = room is None or room >= ROOM_FOR_VALUE * len(leaves)
    if fits and (not column.unique or any(leaf.values.type != pa.bool_() for leaf in leaves)):
        most = room and room // max(len(leaves), 1)
        pieces = [piece if isinstance(piece, str) else replace(piece, max_length=most) for piece in pieces]
        return Template(form="document", pieces=_filled(pieces, column.unique))
    if not column.unique:
        return Template(form="document", pieces=("{}" if pieces[0] == "{" else "[]",))
    counter = Numbers(first=0, last=10 ** min(max((column.max_length or ROOM_FOR_VALUE) - 2, 1), 18) - 1)
    return Template(form="document", pieces=("[", StandIn.of(column, counter), "]"))
