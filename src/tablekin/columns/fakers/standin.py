"""The fitted stand-in of a column, and how ordinals become its values.

An *ordinal* numbers a value that is still to be made. A *maker* turns ordinals into values, in O(rows).
"""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from tablekin.columns.fakers.binary import Bytes
from tablekin.columns.fakers.choices import Choice, Subset, by_shares
from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.folding import folded
from tablekin.columns.fakers.generated import Generated
from tablekin.columns.fakers.lengths import Lengths
from tablekin.columns.fakers.networks import Networks
from tablekin.columns.fakers.nouns import NumberedNouns
from tablekin.columns.fakers.numbers import WIDE, Numbers
from tablekin.columns.fakers.patterns import Patterned
from tablekin.columns.fakers.personas import Hosts, Listed, Person
from tablekin.columns.fakers.phrases import Countries, Passages, Phrases
from tablekin.columns.fakers.prose import Prose
from tablekin.columns.fakers.repeats import Repeats, draw_repeats
from tablekin.columns.fakers.scramble import positions_within, uniform
from tablekin.columns.fakers.strings import TEXT, by_groups, join
from tablekin.columns.fakers.tokens import Tokens
from tablekin.columns.fakers.vocabularies import Members
from tablekin.errors import TablekinError
from tablekin.record import Record
from tablekin.seeds import derive_seed

PRACTICAL_LIMIT = 2**48
SPARES = 100  # for values to avoid, where a spare may itself repeat
FEW_ITEMS = 2**16  # lists of so few possible items have to share them
EARTH_RADIUS = 6_378_168  # metres, as PostgreSQL's earthdistance has it
ESCAPES = {
    "quotes": [(r'["\\]', r"\\\0")],
    "xml": [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ('"', "&quot;")],
    "word": [(r"\W+", "_")],
    "slug": [(r"[\W_]+", "-"), ("^-|-$", "")],
}


class Nested(Record):
    """A maker of structs from its parts, or of lists or maps from its one part."""

    form: Literal["nested"] = "nested"
    parts: tuple["StandIn", ...]
    lengths: Lengths | None = None

    @property
    def capacity(self) -> int:
        most = max((part.maker.capacity for part in self.parts if part.unique), default=1)
        return max(most // max(self.lengths.quantiles[-1], 1), 1) if self.lengths and most > FEW_ITEMS else most

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        if not self.lengths:
            parts = [render(part, ordinals, field.type, seed) for part, field in zip(self.parts, type, strict=True)]
            return pa.StructArray.from_arrays(parts, type=type) if parts else pa.array([{}] * len(ordinals), type)
        counts = self.lengths.draw(ordinals, seed)
        lists = ordinals % min(self.capacity, PRACTICAL_LIMIT) if self.parts[0].unique else ordinals % PRACTICAL_LIMIT
        places = np.repeat(lists * self.lengths.quantiles[-1], counts) + positions_within(counts)
        if self.parts[0].unique and self.parts[0].maker.capacity <= FEW_ITEMS:  # the first item keeps lists apart
            places = (np.repeat(lists, counts) + positions_within(counts)) % self.capacity
        items, offsets = render(self.parts[0], places, type.field(0).type, seed), np.append(0, counts.cumsum())
        if pa.types.is_map(type):
            return pa.MapArray.from_arrays(offsets, items.field(0), items.field(1), type=type)
        if pa.types.is_list_view(type) or pa.types.is_large_list_view(type):
            views = pa.ListViewArray if pa.types.is_list_view(type) else pa.LargeListViewArray
            return views.from_arrays(offsets[:-1], counts, items, type=type)
        return pa.LargeListArray.from_arrays(offsets, items)


class Series(Nested):
    """A maker of lists as text, between an opening and a closing and with a separator."""

    form: Literal["series"] = "series"  # type: ignore[assignment]
    literals: tuple[str, str, str]

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        opening, separator, closing = self.literals
        items = super().make(ordinals, seed, pa.large_list(TEXT))
        return join(opening, pc.binary_join(items, pa.scalar(separator, TEXT)), closing)


class OneOf(Record):
    """A maker of structs in which one part has a value, and which stand for a union."""

    form: Literal["one_of"] = "one_of"
    parts: tuple["StandIn", ...]
    shares: tuple[float, ...]

    @property
    def capacity(self) -> int:
        return max((part.maker.capacity for part in self.parts if part.unique), default=1)

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        chosen, rows = by_shares(self.shares, ordinals, seed), np.arange(len(ordinals))
        parts = [
            render(part, ordinals, field.type, seed).take(pa.array(rows, mask=chosen != position))
            for position, (part, field) in enumerate(zip(self.parts, type, strict=True))
        ]
        return pa.StructArray.from_arrays(parts, type=type)


class Template(Record):
    """A maker of text from literal pieces with made values between them. A document is JSON."""

    form: Literal["template", "document"] = "template"
    pieces: tuple["str | StandIn", ...]

    @property
    def capacity(self) -> int:
        return max((p.maker.capacity for p in self.pieces if isinstance(p, StandIn) and p.unique), default=1)

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        texts = pa.repeat(pa.scalar("", TEXT), len(ordinals))
        for piece in self.pieces:
            if isinstance(piece, str):
                texts = join(texts, piece)
            else:
                is_flag = isinstance(piece.maker, Numbers) and piece.maker.is_flag
                values = render(piece, ordinals, pa.bool_() if is_flag else TEXT, seed).cast(TEXT)
                texts = join(texts, pc.replace_substring_regex(values, r'["\\\x00-\x1f]', " "))
        return texts


class Written(Template):
    """A maker of values in the notation of a SQL type. The made pieces are escaped as the notation has it."""

    form: Literal["written"] = "written"  # type: ignore[assignment]
    escapes: Literal["", "quotes", "xml", "word", "slug"] = ""

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        pieces = [piece if isinstance(piece, str) else self._escaped(piece, ordinals, seed) for piece in self.pieces]
        return join(pa.repeat(pa.scalar("", TEXT), len(ordinals)), *pieces)

    def _escaped(self, piece: "StandIn", ordinals: np.ndarray, seed: int) -> pa.Array:
        texts = render(piece, ordinals, TEXT, seed)
        for pattern, replacement in ESCAPES.get(self.escapes, ()):
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        return texts


class Mixture(Record):
    """A maker that mixes others by their shares. Unique ones share no value, and each follows when the last ends."""

    form: Literal["mixture"] = "mixture"
    parts: tuple["StandIn", ...]
    shares: tuple[float, ...]

    @property
    def capacity(self) -> int:
        return sum(part.maker.capacity for part in self.parts)

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        if self.parts[0].unique:
            starts = np.cumsum([0, *(min(part.maker.capacity, PRACTICAL_LIMIT) for part in self.parts[:-1])])
            chosen = np.searchsorted(starts, ordinals, "right") - 1
            ordinals = ordinals - starts[chosen]
        else:
            chosen = by_shares(self.shares, ordinals, seed)
        return by_groups(chosen, ordinals, lambda at, some: render(self.parts[at], some, TEXT, seed))


class OnSphere(Record):
    """A maker of the three coordinates of a place on the earth, from a point `(longitude,latitude)`."""

    form: Literal["on_sphere"] = "on_sphere"
    place: "StandIn"

    @property
    def capacity(self) -> int:
        return self.place.maker.capacity

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        angles = pc.extract_regex(render(self.place, ordinals, TEXT, seed), r"\((?P<east>.*),(?P<north>.*)\)")
        east, north = (np.radians(each.cast(pa.float64()).to_numpy()) for each in angles.flatten())
        x, y, z = EARTH_RADIUS * np.array([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
        return join("(", x, ", ", y, ", ", z, ")")


Simple = Numbers | Patterned | Hosts | Networks | Bytes | Choice | Subset | Generated
Worded = Person | Listed | Prose | Phrases | Passages | Countries | Members | Tokens | NumberedNouns
Maker = Simple | Worded | Nested | Series | OneOf | Template | Written | Mixture | OnSphere


class StandIn(Record):
    """The recipe for a column's made-up values: their maker, and how often they repeat or are blank."""

    table: str
    column: str
    maker: Annotated[Maker, Field(discriminator="form")]
    unique: bool  # different ordinals give different values
    repeats: Repeats = Field(default_factory=dict)
    blank: str = ""
    blank_share: float = 0  # where values are unique, ordinal 0 is the blank one
    listed: tuple[str, ...] = ()  # the first ordinals' values, which were checked against the real ones
    salt: int = 0  # so that the seed alone does not give its values

    @classmethod
    def of(cls, column: FakedColumn, maker: Maker) -> Self:
        return cls(table=column.table, column=column.name, maker=maker, unique=column.unique)

    def comparable(self, values: pa.Array) -> pa.Array:
        """Values in the form in which its own all differ."""
        tells_case = isinstance(self.maker, Choice) or (isinstance(self.maker, Patterned) and not self.maker.caseless)
        return values if tells_case else folded(values)


def mixture(column: FakedColumn, options: Sequence[tuple[Maker, float]]) -> Maker:
    """Of makers and their counts."""
    if len(options) == 1:
        return options[0][0]
    total = sum(count for _, count in options)
    shares = [float(f"{count / total:.2g}") for _, count in options]
    return Mixture(parts=[StandIn.of(column, maker) for maker, _ in options], shares=shares)


def capacity(standin: StandIn) -> int | None:
    """How many ordinals get different values, less one for each value to avoid. None if there is no practical limit."""
    return standin.maker.capacity if standin.unique and standin.maker.capacity < PRACTICAL_LIMIT else None


def draw_ordinals(standin: StandIn, count: int, rng: np.random.Generator) -> np.ndarray:
    """Ordinals for the cells of a column that is no key, repeating as the source's values do."""
    ordinals = draw_repeats(standin.repeats, count, rng) if standin.repeats else np.arange(count)
    has_blank = standin.unique and standin.blank_share > 0
    if standin.repeats and (limit := capacity(standin)):
        ordinals %= limit - has_blank
    return np.where(rng.random(count) < standin.blank_share, 0, ordinals + 1) if has_blank else ordinals


def render(standin: StandIn, ordinals: np.ndarray, type: pa.DataType, seed: int, avoid: Sequence = ()) -> pa.Array:
    """The values of these ordinals, which depend on nothing but the stand-in, the seed and what to `avoid`."""
    if isinstance(type, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(type, render(standin, ordinals, type.storage_type, seed, avoid))
    if pa.types.is_null(type):
        return pa.nulls(len(ordinals))
    ordinals = np.asarray(ordinals, np.int64)
    stored = type.value_type if pa.types.is_dictionary(type) else type
    if standin.listed:
        values = _listed_first(standin, ordinals, stored, seed, avoid)
    elif len(avoid):
        values = _avoiding(standin, ordinals, stored, seed, avoid)
    else:
        values = _made(standin, ordinals, stored, seed)
    try:
        return values.dictionary_encode().cast(type) if pa.types.is_dictionary(type) else values
    except pa.ArrowInvalid:
        raise _too_narrow(standin, f"has more values than the {type.index_type} codes of its categories hold") from None


def _listed_first(standin: StandIn, ordinals: np.ndarray, type: pa.DataType, seed: int, avoid: Sequence) -> pa.Array:
    listed = pa.array(standin.listed, TEXT).cast(type)
    values, is_beyond = listed.take(ordinals % len(listed)), ordinals >= len(listed)
    if not is_beyond.any():
        return values
    avoided = pa.concat_arrays([listed, _unique(avoid, type)])
    further = _avoiding(standin, ordinals[is_beyond] - len(listed), type, seed, avoided)
    return pc.replace_with_mask(values, pa.array(is_beyond), further)


def _unique(values: Sequence, type: pa.DataType) -> pa.Array:
    return pc.unique(values.cast(type) if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, type))


def _avoiding(standin: StandIn, ordinals: np.ndarray, type: pa.DataType, seed: int, avoid: Sequence) -> pa.Array:
    """The first ordinals are set aside, one for each value to avoid: enough to replace all that the others hit."""
    avoided = pc.unique(standin.comparable(_unique(avoid, type)))
    values = _made(standin, ordinals + len(avoided), type, seed)
    hits = pc.is_in(keys := standin.comparable(values), avoided)
    if not pc.any(hits).as_py():
        return values
    spares = _made(standin, np.arange(len(avoided) + SPARES * (not standin.unique)), type, seed)
    spare_keys = standin.comparable(spares)
    unmet = avoided.filter(pc.invert(pc.is_in(avoided, spare_keys))) if standin.unique else avoided
    spares = spares.filter(pc.invert(pc.is_in(spare_keys, avoided)))
    if not len(spares):
        raise _too_narrow(standin, "has no values left to invent")
    return pc.if_else(hits, spares.take(pc.index_in(keys, unmet).fill_null(0).to_numpy() % len(spares)), values)


def _made(standin: StandIn, ordinals: np.ndarray, type: pa.DataType, seed: int) -> pa.Array:
    maker, needed = standin.maker, int(ordinals.max(initial=-1)) + 1
    if standin.unique and needed > maker.capacity:
        raise _too_narrow(standin, f"holds {maker.capacity:,} different values, and {needed:,} are needed")
    seed = derive_seed(seed, standin.salt) if standin.salt else seed
    table_seed = derive_seed(seed, standin.table)  # the columns of a table describe one person
    column_seed = derive_seed(table_seed, standin.column)
    values = maker.make(ordinals, table_seed if isinstance(maker, Person) else column_seed, type)
    if standin.blank_share:
        is_blank = ordinals == 0 if standin.unique else uniform(ordinals, column_seed, "blank") < standin.blank_share
        values = values if isinstance(maker, Bytes) else values.cast(TEXT)
        values = pc.if_else(is_blank, pa.scalar(standin.blank).cast(values.type), values)
    try:
        return _converted(values, type)
    except pa.ArrowInvalid:
        raise _too_narrow(standin, f"has values that the type {type} cannot hold") from None


def _converted(values: pa.Array, type: pa.DataType) -> pa.Array:
    if pa.types.is_decimal(type) and pa.types.is_integer(values.type):
        values = values.cast(WIDE)
    elif pa.types.is_floating(type) and pa.types.is_decimal(values.type):
        values = values.cast(TEXT).cast(pa.float64())  # Arrow's direct cast is off by one bit at times
    return values.cast(type)


def _too_narrow(standin: StandIn, fault: str) -> TablekinError:
    return TablekinError(
        f"Column {standin.column!r} of table {standin.table!r} {fault}. "
        "Ask for fewer rows, or give the column a wider type in the source."
    )
