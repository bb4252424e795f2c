"""The conventions as a plan stores them."""

from tablekin.record import Record


class RisingId(Record):
    """An id that rises with a date of its row."""

    table: str
    key: str
    clock: str
    correlation: float  # of their ranks
    orders_rows: bool


class Counter(Record):
    """A column that counts its row's children."""

    table: str
    column: str
    child: str
    link: str  # the child's


class Key(Record):
    """The columns by which a row, or its parent, names a row. A polymorphic key has one for each of its tables."""

    columns: tuple[str, ...]
    by: str | None = None  # the column of a polymorphic key's types
    link: str | None = None  # to the parent that has them


class Agreement(Record):
    """Two keys that name the same row, as a page's id and its live revision's `page_id` do."""

    table: str
    ours: Key
    theirs: Key
    copies: bool = False  # whether ours may take their value
    repoints: bool = False  # whether their link may get another parent
    adopts: bool = False  # whether, for want of one that agrees, the parent may take our value


class SharedId(Record):
    """An id with no table of its own that rows of many families share, as sales do a product's number."""

    table: str
    column: str
    fixed: tuple[str, ...]  # the columns that are equal wherever it is
    evened: tuple[str, ...] = ()  # likewise, but numbers that may be changed to make it so
    near: str | None = None  # the number that is most alike in its rows
    correlation: float = 0  # of that number's ranks with their mean in the id's rows


class MutualLinks(Record):
    """Two keys into one table, under which a row (a, b) tends to have a reverse (b, a)."""

    table: str
    columns: tuple[str, str]
    share: float  # of the rows that have one
    shared: tuple[str, ...]  # the columns in which the two are equal
