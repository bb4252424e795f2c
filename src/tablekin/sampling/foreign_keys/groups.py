"""A hash index of rows by the values of some terms: O(rows log rows) to build, and a binary search to look up."""

from collections.abc import Sequence

import numpy as np

from tablekin.expressions.ast import Term
from tablekin.planning.plan import Match
from tablekin.tables.frames import View, fingerprints, occurrence


def keys_of(terms: Sequence[Term], view: View) -> tuple[np.ndarray, np.ndarray]:
    """Each row's hash of the terms, and whether none of them is missing."""
    columns = [term(view) for term in terms]
    return fingerprints(columns, len(view)), ~np.isnan(sum(columns, np.zeros(len(view))))


def repeats(terms: Sequence[Term], view: View) -> np.ndarray:
    """The rows whose terms are complete and came before."""
    keys, whole = keys_of(terms, view)
    return whole & (occurrence(keys) > 0)


def group_numbers(match: Match, ours: View, theirs: View) -> tuple[np.ndarray, np.ndarray, int]:
    """Equal numbers for the rows of both sides that match, and how many numbers there are."""
    (our_keys, _), (their_keys, whole) = keys_of(match.ours, ours), keys_of(match.theirs, theirs)
    # A missing value matches nothing, so on one side it gets another hash.
    distinct, numbers = np.unique(np.r_[our_keys, np.where(whole, their_keys, ~their_keys)], return_inverse=True)
    return numbers[: len(ours)], numbers[len(ours) :], len(distinct)


class Groups:
    """The rows of a view, sorted by the hash of some terms. Rows in which a term is missing are left out."""

    def __init__(self, terms: Sequence[Term], view: View) -> None:
        keys, whole = keys_of(terms, view)
        order = np.flatnonzero(whole)[np.argsort(keys[whole], kind="stable")]
        self.keys, self.members = keys[order], view.rows[order]

    def spans(self, terms: Sequence[Term], view: View) -> tuple[np.ndarray, np.ndarray]:
        """For each row, where the members that equal it in these terms start and end."""
        keys, _ = keys_of(terms, view)
        return np.searchsorted(self.keys, keys), np.searchsorted(self.keys, keys, side="right")

    def pick(self, terms: Sequence[Term], view: View, rng: np.random.Generator) -> np.ndarray:
        """For each row a random member that equals it, or -1."""
        start, end = self.spans(terms, view)
        at = start + (rng.random(len(view)) * (end - start)).astype(int)
        return np.append(self.members, -1)[np.where(start < end, at, -1)]
