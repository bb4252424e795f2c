"""Finds the emails and phones that two tables share, although neither column is a key to the other.

Each pair of such columns costs one pass over the one with more values.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from tablekin.columns.fakers.contacts import EMAIL
from tablekin.columns.fakers.phones import ANY_PHONE, PLAINLY_PHONE, is_named_as_phone
from tablekin.columns.fakers.strings import TEXT
from tablekin.expressions import ColumnRef
from tablekin.kinds import Kind
from tablekin.planning.recipes.excerpt import Excerpt
from tablekin.planning.recipes.recipe import Borrowing, Place
from tablekin.tables import chunks
from tablekin.tables.keys import plain

SOME, FEWEST_SHARED = 0.05, 5
MOST_LENDERS = 10


def find_borrowings(columns: list[tuple[Excerpt, ColumnRef]]) -> Iterator[tuple[Place, Borrowing]]:
    """A column borrows from one that has more different values, or else from an earlier one."""
    contacts = [(excerpt, ref, sort) for excerpt, ref in columns if (sort := _sort(excerpt, ref))]
    contacts.sort(key=lambda each: -_distinct(*each[:2]))
    for at, (excerpt, ref, sort) in enumerate(contacts):
        ours, shared = pc.unique(excerpt.values(ref).cast(TEXT).drop_null()), dict[Place, int]()
        lenders = [
            (each.table, its.column) for each, its, alike in contacts[:at] if each is not excerpt and alike == sort
        ]
        for table, column in lenders[:MOST_LENDERS]:
            theirs = excerpt.tables[table][column]
            pieces = (plain(theirs[span]).cast(TEXT) for span in chunks.spans(len(theirs)))
            shared[table, column] = int(np.any([pc.is_in(ours, piece) for piece in pieces], axis=0).sum())
        if shared and (count := max(shared.values())) >= max(FEWEST_SHARED, SOME * len(ours)):
            table, column = max(shared, key=shared.__getitem__)
            yield (excerpt.table, ref.column), Borrowing(table=table, column=column, share=round(count / len(ours), 2))


def _sort(excerpt: Excerpt, ref: ColumnRef) -> str | None:
    if not excerpt.kind(ref).identifies or (excerpt.kind(ref) != Kind.PII and "int" in str(excerpt.field(ref).type)):
        return None
    column = excerpt.faked(ref).without_blanks
    patterns = {"email": EMAIL, "phone": ANY_PHONE if is_named_as_phone(column) else PLAINLY_PHONE}
    return next((sort for sort, pattern in patterns.items() if column.texts.mostly(pattern)), None)


def _distinct(excerpt: Excerpt, ref: ColumnRef) -> float:
    """An estimate, which is exact for a small table."""
    values = excerpt.values(ref)
    return len(pc.unique(values).drop_null()) * len(excerpt.tables[excerpt.table]) / len(values)
