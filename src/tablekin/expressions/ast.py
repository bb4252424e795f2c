"""The syntax tree of an expression over frames. Keys, rules and hints for the network are all made of such terms.

A term is evaluated by walking the tree, one NumPy call for each node. Logic is SQL's, of three values: true is 1, false
is 0, and unknown is NaN.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tablekin.record import Record
from tablekin.tables import dates
from tablekin.tables.bucketize import Bucketizer
from tablekin.tables.frames import View, fingerprints, same_value


class Cell(Record):
    """A column of this row, of the row at the end of `path`, or of the `nth` row back alike in `earlier`."""

    column: str
    path: tuple[str, ...] = ()
    earlier: tuple[str, ...] | None = None
    nth: int = 1
    distinct: bool = False  # `nth` counts the column's different values, and not rows

    def __call__(self, view: View) -> np.ndarray:
        if self.distinct:
            return view.recent_value(self.column, self.nth)
        start = view if self.earlier is None else view.earlier(self.earlier, self.nth)
        return start.follow(*self.path)[self.column]


class Constant(Record):
    """A number that is the same in all rows. None is the missing value."""

    value: float | None

    def __call__(self, view: View) -> np.ndarray:
        return np.full(len(view), np.nan if self.value is None else self.value)


class Call(Record):
    """One of the `FUNCTIONS`, applied to terms. An infinite result is missing."""

    function: str
    arguments: tuple["Term", ...]

    def __call__(self, view: View) -> np.ndarray:
        with np.errstate(all="ignore"):
            result = FUNCTIONS[self.function](*(argument(view) for argument in self.arguments))
        return np.where(np.isinf(result), np.nan, result)


class Table(Record):
    """A function given by a list: the value for the arguments' combination, or `otherwise`."""

    arguments: tuple["Term", ...]
    keys: tuple[tuple[float, ...], ...]  # one tuple for each argument
    values: tuple[float, ...]
    otherwise: float | None = None

    @cached_property
    def _index(self) -> "_Index":
        marks = _marks([np.array(column, float) for column in self.keys], len(self.values))
        order = np.argsort(marks)
        values = np.append(np.array(self.otherwise, float), np.array(self.values)[order])
        return _Index(Bucketizer(marks[order]), np.append(np.nan, marks[order]), values)

    def __call__(self, view: View) -> np.ndarray:
        marks, index = _marks([argument(view) for argument in self.arguments], len(view)), self._index
        at = index.bucketizer(marks)
        return index.values[at * (index.marks[at] == marks)]


@dataclass(eq=False)  # comparing tables must not compare these arrays
class _Index:
    """A `Table`'s hashed keys in sorted order. The arrays begin with an entry for combinations that are not listed."""

    bucketizer: Bucketizer
    marks: np.ndarray
    values: np.ndarray


def _marks(columns: Sequence[np.ndarray], size: int) -> np.ndarray:
    """Evenly spread floats that tell the rows' combinations apart."""
    return fingerprints(columns, size).view(np.int64).astype(float)


Term = Cell | Constant | Call | Table


def call(function: str, *arguments: Term | str | float | None) -> Call:
    """A call in which a string stands for a column of this row, and a number or None for a constant."""
    return Call(function=function, arguments=tuple(map(_as_term, arguments)))


def new_year(year: Term) -> Term:
    """The first moment of that year."""
    return call("add months", 0, call("*", call("-", year, 1970), 12))


def previous(column: str, same: tuple[str, ...] = (), nth: int = 1) -> Cell:
    return Cell(column=column, earlier=same, nth=nth)


def cells(term: Term) -> Iterator[Cell]:
    if isinstance(term, Cell):
        yield term
    elif not isinstance(term, Constant):
        for argument in term.arguments:
            yield from cells(argument)


def looks_back(term: Term) -> bool:
    """Whether it reads an earlier row of the family."""
    return any(cell.earlier is not None for cell in cells(term))


def needs(*terms: Term | None) -> set[str]:
    """The columns of the current row that must be known before these terms are."""
    found: set[str] = set()
    for cell in (cell for term in terms if term is not None for cell in cells(term)):
        found.update(cell.earlier if cell.earlier is not None else cell.path[:1] or (cell.column,))
    return found


def substitute(term: Term, definitions: Mapping[str, Term]) -> Term:
    """The term with this row's defined columns written out, so that it can be known before they are."""
    if isinstance(term, Cell):
        defined = not term.path and term.earlier is None and term.column in definitions
        return substitute(definitions[term.column], definitions) if defined else term
    if isinstance(term, Constant):
        return term
    return term.model_copy(update={"arguments": tuple(substitute(part, definitions) for part in term.arguments)})


def rewrite(term: Term, change: Callable[[Term], Term]) -> Term:
    """The term with `change` applied to each of its parts, innermost first."""
    if isinstance(term, Call | Table):
        term = term.model_copy(update={"arguments": tuple(rewrite(part, change) for part in term.arguments)})
    return change(term)


def joined(term: Term, connective: str) -> list[Term]:
    """The operands of a run of `and` or of `or`."""
    if isinstance(term, Call) and term.function == connective:
        return [operand for part in term.arguments for operand in joined(part, connective)]
    return [term]


def balanced(connective: str, terms: Sequence[Term]) -> Term:
    """The inverse of `joined`, as a shallow tree: a list can be thousands long."""
    half = len(terms) // 2
    return (
        call(connective, balanced(connective, terms[:half]), balanced(connective, terms[half:])) if half else terms[0]
    )


def constants(term: Term) -> Iterator[float]:
    if isinstance(term, Call):
        yield from (value for argument in term.arguments for value in constants(argument))
    elif isinstance(term, Constant) and term.value is not None:
        yield term.value


def constant_value(term: Term) -> float | None:
    """The value of a term that reads no column. None if it reads one, or is missing."""
    value = np.nan if next(cells(term), None) else term(View({}, "", np.zeros(1, np.int64)))[0]
    return None if np.isnan(value) else float(value)


def _as_term(value: Term | str | float | None) -> Term:
    if isinstance(value, str):
        return Cell(column=value)
    return value if isinstance(value, Term) else Constant(value=value)


def _tidy(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Without the last digits of numbers this large, so that 0.1 + 0.2 is 0.3. Whole numbers stay as they are."""
    if (values == np.rint(values)).all():
        return values
    power = 10.0 ** np.clip(14 - np.ceil(np.log10(np.abs(scale).clip(1e-8))), -300, 22)
    return np.where((values == np.rint(values)) | (np.abs(scale) < 1e-8), values, np.rint(values * power) / power)


def _sum(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _tidy(a + b, np.maximum(np.abs(a), np.abs(b)))


def _remainder(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """As in decimal arithmetic, where 0.15 % 0.05 is 0."""
    return np.fmod(_tidy(np.fmod(a, b), a), b)


def _round(a: np.ndarray, digits: np.ndarray) -> np.ndarray:
    shifted = _tidy(a * 10**digits, a * 10**digits)
    return np.sign(a) * np.floor(np.abs(shifted) + 0.5) / 10**digits


def _choose(test: np.ndarray, then: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.where(test == 1, then, otherwise)


def _near(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Equal but for the rounding errors of a long calculation. Whole numbers have none."""
    slack = 1e-12 * np.abs(a) + np.minimum(1e-8, 1e-6 * np.abs(a))
    return np.abs(a - b) <= np.where((a == np.rint(a)) & (b == np.rint(b)), 0, slack)


def _comparison(test: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, test(a, b))


FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "+": _sum,
    "-": lambda a, b: _sum(a, -b),
    "*": lambda a, b: _tidy(a * b, a * b),
    "/": lambda a, b: _tidy(a / b, a / b),
    "float +": np.add,
    "float -": np.subtract,
    "float *": np.multiply,
    "float /": np.divide,
    "%": _remainder,
    "power": lambda a, b: np.where(np.isnan(a + b), np.nan, np.power(a, b)),
    "ln": np.log,
    "exp": np.exp,
    "abs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": _round,
    "least": np.fmin,
    "greatest": np.fmax,
    "=": _comparison(np.equal),
    "<>": _comparison(np.not_equal),
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    ">": _comparison(np.greater),
    ">=": _comparison(np.greater_equal),
    "near": _comparison(_near),
    "is": lambda a, b: same_value(a, b).astype(float),
    "known": lambda a: (~np.isnan(a)).astype(float),
    "not": lambda a: 1 - a,
    "and": lambda a, b: np.where((a == 0) | (b == 0), 0, a * b),
    "or": lambda a, b: np.where((a == 1) | (b == 1), 1, a + b),
    "if": _choose,
    "coalesce": lambda a, b: _choose(np.isnan(a), b, a),
    "date": lambda a: np.floor(a / dates.DAY) * dates.DAY,
    "year": lambda a: dates.months(a) // 12 + 1970,
    "month": lambda a: dates.months(a) % 12 + 1,
    "quarter": lambda a: dates.months(a) % 12 // 3 + 1,
    "day": dates.day_of_month,
    "weekday": dates.weekday,
    "hour": lambda a: a % dates.DAY // 3600,
    "add months": dates.add_months,
}

Call.model_rebuild()
Table.model_rebuild()
