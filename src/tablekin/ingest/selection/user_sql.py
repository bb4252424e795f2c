"""What filters, derived columns and rules share: the columns that their SQL names, and the errors in it."""

from collections.abc import Iterator
from contextlib import contextmanager

from tablekin.errors import TablekinError, located


def mentions(sql: str) -> set[tuple[str, str]]:
    """Each column as its qualifier, which may be empty, and its name. Both are case-folded."""
    from tablekin.expressions.sql.syntax import mentioned_columns  # sqlglot is slow to import

    return mentioned_columns(sql)


@contextmanager
def reading_sql(place: str) -> Iterator[None]:
    """Start the message of any error inside with its place, and report SQL that is too deep to follow."""
    with located(place):
        try:
            yield
        except RecursionError:
            raise TablekinError("It is nested too deeply. Split it up.") from None
