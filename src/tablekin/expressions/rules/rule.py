"""The kinds of rule that rows must obey, whether declared or discovered."""

from typing import Literal

from tablekin.expressions import Expression
from tablekin.expressions.ast import Cell, Term, rewrite
from tablekin.expressions.expression import Figure
from tablekin.record import Record

TOTAL = "tablekin:total"  # stands for a sum or count of children


class Declaration(Record):
    """A rule as it was written, in the schema file or as a database's CHECK."""

    text: str
    table: str
    is_check: bool


class Bound(Record):
    """A lower or upper limit on a value that is drawn. It is given up where it would leave no value."""

    side: Literal["low", "high"]
    limit: Term
    strict: bool = False


class Condition(Record):
    """A rule that a term is false in no row."""

    text: str
    holds: Term


class Formula(Record):
    """A rule that gives a column's value: in all rows, where `when` is true or, if not `always`, in many rows."""

    text: str
    column: str
    value: Term
    when: Term | None = None
    always: bool = True
    invents: str | None = None  # a column that it reads, whose rare labels must become invented ones
    confines: bool = False  # the column is made up, and its values repeat in no other way


class Sum(Record):
    """A rule that a column is the sum of a term over the row's children."""

    text: str
    column: str
    child: str
    link: str
    term: Term
    value: Term | None = None  # the column's value, if that is more than the `TOTAL`
    keeps: bool = False  # a drawn value stays if it is missing, or if the row has no children
    function: Figure | None = None  # in place of all that, this aggregate of SQL's, missing where SQL's is


class Rank(Record):
    """A rule that a column counts the rows that agree `within` some columns, in the order of another."""

    text: str
    column: str
    within: tuple[str, ...]
    order: str  # the column itself, if no other orders it
    start: float | None  # None if the count has gaps, so that it only rises


class Shares(Record):
    """A rule that a column adds up to about the same in each family, as percentages do."""

    text: str
    column: str
    totals: tuple[float, ...]  # the means of equal shares of the real ones, rising


class Count(Record):
    """A limit on how many rows each parent has. It is a whole number, and a term over the parent."""

    text: str
    link: str
    bound: Bound


class Budget(Record):
    """An upper limit on the sum of a term over the rows that lead to one parent. The limit is a term over it."""

    text: str
    path: tuple[str, ...]
    term: Term
    limit: Term
    strict: bool
    least: float  # of the term's real values
    usual: float


class Demand(Record):
    """A rule for a column's made-up values, which the column's stand-in keeps.

    Every value must give `answer` to `test`. With no test, the values must rise with their ordinals.
    """

    rule: Declaration
    column: str
    test: Expression | None = None
    answer: float | None = None

    @property
    def text(self) -> str:
        return self.rule.text


Rule = Condition | Formula | Sum | Rank | Shares | Count | Budget | Demand


def one_up(term: Term) -> Term:
    """A child's term as its parent sees it."""
    return rewrite(term, lambda it: it.model_copy(update={"path": it.path[1:]}) if isinstance(it, Cell) else it)
