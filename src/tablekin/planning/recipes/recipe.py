"""What a plan says about a made-up column, or about the invented labels of a learned one."""

from collections.abc import Iterator

from tablekin.columns.fakers import StandIn
from tablekin.columns.fakers.following import AnyFollower, Trait
from tablekin.expressions import ColumnRef
from tablekin.record import Record
from tablekin.tables.name_words import quoted

Place = tuple[str, str]  # a table and a column


class Piece(Record):
    """Another column's value, in one of the forms of `columns/fakers/forms.py`."""

    source: ColumnRef
    form: str = ""


class Composition(Record):
    """A value that is made of others, of literal text and of made-up parts. A copy has one piece."""

    text: str  # for people to read
    pieces: tuple[str | Piece | StandIn, ...]
    share: float = 1  # of the rows that have all pieces, and that no earlier composition has taken
    agreeing: tuple[tuple[str, ColumnRef], ...] = ()  # only in rows where the network drew each pair equal
    group: str = ""  # the columns of one group are copied in the same rows

    @property
    def is_copy(self) -> bool:
        return len(self.pieces) == 1 and isinstance(self.pieces[0], Piece) and not self.pieces[0].form

    @property
    def is_determined(self) -> bool:
        """Whether it has no made-up part."""
        return not any(isinstance(piece, StandIn) for piece in self.pieces)

    @property
    def sources(self) -> list[ColumnRef]:
        return [piece.source for piece in self.pieces if isinstance(piece, Piece)]


class Borrowing(Record):
    """The share of a column's different contacts that another table's column has too, with no key between them."""

    table: str
    column: str
    share: float


def rivalry(*columns: str) -> str:
    """The rule's text."""
    return " <> ".join(map(quoted, sorted(columns)))


class Recipe(Record):
    """The ways to make a column's value, in the order in which they are tried. The stand-in's own comes last."""

    compositions: tuple[Composition, ...] = ()
    borrowing: Borrowing | None = None
    follower: AnyFollower | None = None
    traits: dict[Trait, ColumnRef] = {}  # that the follower reads
    fixed_by: str | None = None  # a column of the row whose equal values go with equal values of this one
    rival: str | None = None  # a label of the row that this one never equals
    is_ascii: bool = False  # as all the table's names and places are, so the follower's lose their accents

    def texts(self, column: str) -> list[str]:
        """Its rules, for people to read."""
        fixed = [f"{quoted(self.fixed_by)} FIXES {quoted(column)}"] if self.fixed_by and self.fixed_by != column else []
        return [*(each.text for each in self.compositions if each.text), *fixed]

    def sources(self, table: str) -> Iterator[Place]:
        refs = [*self.traits.values(), *(ref for each in self.compositions for ref in each.sources)]
        yield from ((ref.table_from(table), ref.column) for ref in refs)
        yield from [(self.borrowing.table, self.borrowing.column)] if self.borrowing else ()
