"""The one error that users see, and the wording of its commonest cases."""

import difflib
import itertools
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from rich.cells import cell_len

LISTED_NAMES = 12
LISTED_ROWS = 8
QUOTED_COLUMNS = 160  # of the user's own text, such as a rule, so that the reason after it is still seen


class TablekinError(ValueError):
    """An error in the input. The message names the table, the column and the remedy, and never a private value."""


def unknown_name(what: str, name: object, known: Collection[str]) -> TablekinError:
    """An error for a misspelt name that offers the nearest valid one, as in `unknown_name("table", "peple", db)`."""
    folded = {candidate.casefold(): candidate for candidate in known}
    if nearest := difflib.get_close_matches(str(name).casefold(), folded, n=1):
        return TablekinError(f"Unknown {what} {name!r}. Did you mean {folded[nearest[0]]!r}?")
    return TablekinError(f"Unknown {what} {name!r}. Choose from: {_first(map(repr, known), LISTED_NAMES) or 'none'}.")


@contextmanager
def located(place: str) -> Iterator[None]:
    """Starts the message of any error inside with its place."""
    try:
        yield
    except TablekinError as error:
        raise TablekinError(f"{place}: {error}") from None


def listed_rows(positions: Iterable[int]) -> str:
    """The first few, counting from 1 as people do."""
    return _first((str(position + 1) for position in positions), LISTED_ROWS)


def shortened(text: str, columns: int = QUOTED_COLUMNS) -> str:
    """The text without its middle, if it is too wide. A message begins with the place and ends with the remedy."""
    kept, short = min(len(text), columns), text
    while cell_len(short) > columns and kept > 0:
        kept -= 1
        end = kept // 3
        short = text[: kept - end] + " [...] " + text[len(text) - end :]
    return short


def _first(texts: Iterable[str], most: int) -> str:
    shown = list(itertools.islice(texts, most + 1))
    return ", ".join(shown if len(shown) <= most else [*shown[:most], "..."])
