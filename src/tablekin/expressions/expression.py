"""A parsed expression: a term over numbers, and the inputs that give those numbers."""

from collections.abc import Iterator
from typing import Literal

from tablekin.expressions.ast import Term, needs
from tablekin.record import Record
from tablekin.schema import ForeignKey

Figure = Literal["sum", "count", "min", "max", "avg"]


class ColumnRef(Record):
    """A column of the row, or of the ancestor at the end of `path`."""

    column: str
    path: tuple[ForeignKey, ...] = ()

    def table_from(self, start: str) -> str:
        """The table that holds the column, for a row of `start`."""
        return self.path[-1].parent if self.path else start


class Text(Record):
    """A function of text. As an input, it is one that gives a number or a truth value."""

    function: str
    arguments: tuple["Text | ColumnRef | str | int | None", ...]


class Aggregate(Record):
    """A sum, count, minimum, maximum or mean over the row's children. Those for which `of` is missing do not count."""

    function: Figure
    child: str
    key: ForeignKey
    of: "Expression"


Input = ColumnRef | Text | Aggregate


class Expression(Record):
    """A term, and the columns, functions of text and aggregates that it reads."""

    term: Term  # its cells name the inputs
    inputs: dict[str, Input]

    def with_term(self, term: Term) -> "Expression":
        return Expression(term=term, inputs={name: self.inputs[name] for name in sorted(needs(term))})

    @property
    def aggregates(self) -> dict[str, Aggregate]:
        return {name: each for name, each in self.inputs.items() if isinstance(each, Aggregate)}

    @property
    def refs(self) -> list[ColumnRef]:
        """The columns that it reads, other than in children."""
        return list(dict.fromkeys(ref for each in self.inputs.values() for ref in refs(each)))


def leaves(value: Input | str | int | None) -> Iterator[ColumnRef | str]:
    """The columns and the literal texts in an input."""
    if isinstance(value, ColumnRef | str):
        yield value
    elif isinstance(value, Text):
        for argument in value.arguments:
            yield from leaves(argument)


def refs(value: Input) -> list[ColumnRef]:
    return list(dict.fromkeys(leaf for leaf in leaves(value) if isinstance(leaf, ColumnRef)))


Aggregate.model_rebuild()
