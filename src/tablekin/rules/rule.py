"""What a row must obey, whether declared or discovered."""

from tablekin.record import Record
from tablekin.terms import Term


class Condition(Record):
    """Never false in any row."""

    text: str
    holds: Term


class Formula(Record):
    """The column's value in all rows, in the rows where `when` is true or, if not `always`, in many of them."""

    text: str
    column: str
    value: Term
    when: Term | None = None
    always: bool = True


class Sum(Record):
    """The column is the sum of a term over the row's children."""

    text: str
    column: str
    child: str
    link: str
    term: Term


Rule = Condition | Formula | Sum
