"""Chooses a parent for each row by sampled softmax: among 48 candidates, drawn by quota within the network's scope.

A row that finds none looks at 1,024 and then beyond its scope, for at most 200 rounds. The cost is O(rows *
candidates), and only logarithmic in the number of parents.
"""

from dataclasses import dataclass

import numpy as np

from tablekin.planning.plan import Link
from tablekin.sampling.decoding.categorical import choose
from tablekin.sampling.decoding.step_checks import StepChecks
from tablekin.sampling.foreign_keys.careers import Preference
from tablekin.sampling.foreign_keys.groups import keys_of
from tablekin.sampling.foreign_keys.quota import Quota, Spans
from tablekin.tables.frames import View, as_link, as_rows
from tablekin.tokenization.fields import PointFields

CANDIDATES, MANY_CANDIDATES = 48, 1024
SPAN_CANDIDATES = 192  # most parents' spans lie elsewhere
MAX_PAIRS = 100_000  # of rows and candidates at once
MAX_ROUNDS = 200
FORCED_TRIES = 8
EXCLUDED = 15.0  # off the logit of a parent that makes an avoided combination; more than for a used-up quota


@dataclass
class ParentSelector:
    """The chooser of one link's parents.

    Its quota's matches are the scopes, then any parent that keeps the diamonds, then any that keeps the key.
    """

    fields: PointFields
    link: Link
    quota: Quota
    keys: np.ndarray  # [parents, width], which a row's query is multiplied with
    preference: Preference
    checks: StepChecks
    rng: np.random.Generator

    def point(
        self,
        view: View,
        spans: Spans,
        scopes: np.ndarray,
        queries: np.ndarray,
        last_resort: bool,
        offers: np.ndarray | None = None,
    ) -> np.ndarray:
        """Writes the parents, and says which rows got one or may go without. `offers` are tried before the search."""
        step, search = self.fields.step, _Search(self, view, spans, queries)
        given = step.is_given(view)
        if step.given and given.any():
            search.offer(np.flatnonzero(given), as_rows(step.given(view))[given])
        if offers is not None:
            rows = np.flatnonzero(~given & (offers >= 0))
            rows = rows[self.quota.fits(offers[rows])]
            search.offer(rows, offers[rows])
        search.leave_empty(~given & ~search.done & (scopes == self.fields.nowhere))
        search.run(~given | last_resort, scopes)
        if last_resort:
            search.leave_empty(~search.done)
            search.force()
        view.frame.numbers[step.column][view.rows] = as_link(search.parents)
        return search.done

    def propose(self, view: View, spans: Spans, scopes: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """A parent within its scope for each row, or -1. Nothing is claimed."""
        step, parents = self.fields.step, np.full(len(view), -1)
        if len(rows := np.flatnonzero(scopes != self.fields.nowhere)) and len(self.quota.index):
            search = _Search(self, view, spans, queries)
            parents[rows] = search.propose(rows, scopes[rows], np.ones(len(rows), bool), CANDIDATES, False, masked=True)
        return np.where(step.is_given(view), as_rows(step.given(view)), parents) if step.given else parents

    def release(self, view: View) -> None:
        self.checks.release(view)
        self.quota.count(as_rows(view[self.link.name]), -1)


class _Search:
    """The search for the parents of one batch of rows."""

    def __init__(self, selector: ParentSelector, view: View, spans: Spans, queries: np.ndarray) -> None:
        self.selector, self.quota, self.rng = selector, selector.quota, selector.rng
        self.view, self.spans, self.queries = view, spans, queries
        self.parents, self.done = np.full(len(view), -1), np.zeros(len(view), bool)

    def offer(self, rows: np.ndarray, parents: np.ndarray) -> None:
        if len(rows):
            won = self.selector.checks.claim(self._trial(rows, parents))
            self._take(rows[won], parents[won])

    def leave_empty(self, wanted: np.ndarray) -> None:
        """A key whose columns are all filled in must have a parent."""
        agreed = self.selector.fields.step.agree.ours
        if len(agreed) == len(self.selector.link.columns):
            wanted = wanted & ~keys_of(agreed, self.view)[1]
        if self.selector.link.share < 1:
            self.offer(np.flatnonzero(wanted), self.parents[wanted])

    def run(self, searching: np.ndarray, scopes: np.ndarray) -> None:
        anywhere, ends = self.selector.fields.anywhere, len(self.quota.matches)
        match, strict = np.minimum(scopes, anywhere), scopes <= anywhere
        wide, usual = np.zeros(len(scopes), bool), SPAN_CANDIDATES if self.selector.fields.step.spans else CANDIDATES
        for round in range(MAX_ROUNDS):
            rows = self.rng.permutation(np.flatnonzero(searching & ~self.done & (match < ends)))
            if not len(rows) or not len(self.quota.index):
                return
            proposed = np.full(len(rows), -1)
            for evenly, count in ((False, usual), (True, min(MANY_CANDIDATES, len(self.quota.used)))):
                alike = np.flatnonzero(wide[rows] == evenly)
                for first in range(0, len(alike), MAX_PAIRS // count):
                    chunk = rows[at := alike[first : first + MAX_PAIRS // count]]
                    proposed[at] = self.propose(chunk, match[chunk], strict[chunk], count, evenly, masked=round > 0)
            failed, rows, proposed = rows[proposed < 0], rows[proposed >= 0], proposed[proposed >= 0]
            fits = self.quota.fits(proposed)
            self.offer(rows[fits], proposed[fits])
            start, end = self.spans.at(failed, match[failed])
            wide[failed] = ~wide[failed] & (end - start > CANDIDATES)
            onward = failed[~wide[failed]]
            match[onward], strict[onward] = np.where(strict[onward], anywhere, match[onward] + 1), False

    def force(self) -> None:
        """Takes a parent over its limit or, failing that, one against the checks or the key, for the repair to move."""
        agreeing, terms = self.quota.groups[-1], self.quota.matches[-1].ours
        for _ in range(FORCED_TRIES):
            if self.done.all() or not len(agreeing.members):
                return
            rows = np.flatnonzero(~self.done)
            parents = agreeing.pick(terms, self.view.take(rows), self.rng)
            self.offer(rows[parents >= 0], parents[parents >= 0])
        parents = np.where(parents < 0, self.rng.choice(agreeing.members, len(rows)), parents)
        self._take(rows[~self.done[rows]], parents[~self.done[rows]])

    def _take(self, rows: np.ndarray, parents: np.ndarray) -> None:
        self.parents[rows], self.done[rows] = parents, True
        self.quota.count(parents, 1)

    def _trial(self, rows: np.ndarray, parents: np.ndarray) -> View:
        return self.view.take(rows).proposing({self.selector.link.name: as_link(parents)})

    def propose(
        self, rows: np.ndarray, match: np.ndarray, strict: np.ndarray, count: int, evenly: bool, masked: bool
    ) -> np.ndarray:
        """A parent for each row, or -1. Unless `masked`, it is left to the checks to refuse that parent."""
        parents, weights = self.quota.candidates(within := self.spans.at(rows, match), count, evenly, self.rng)
        # A parent that is to have no children, such as an umpire among players, gets none for the sake of a scope.
        allowed = (weights > 0) & ((self.quota.wanted[parents] > 0) | ~strict[:, None])
        # A parent in an earlier scope would make that one more common than it was chosen.
        later = np.flatnonzero(strict & (match > 0))
        spans = Spans(*(edge[rows[later]] for edge in self.spans))
        allowed[later] &= self.quota.first_match(parents[later], spans) == match[later, None]
        if masked:
            allowed[allowed] = self.selector.checks.admits(self._trial(rows[allowed.nonzero()[0]], parents[allowed]))
        logits = np.einsum("rcw,rw->rc", self.selector.keys[parents], self.queries[rows]) + np.log(weights + 1e-30)
        logits += self.selector.preference(view := self.view.take(rows), parents)
        conflicts = self.selector.checks.exclusions.conflicts(view, parents.astype(float))
        # A row that saw only some of its parents looks further before it takes one that it would avoid.
        is_partial = (within.end - within.start > count) & (not evenly)
        at = choose(logits - EXCLUDED * conflicts, allowed & ~(is_partial[:, None] & (conflicts > 0)), self.rng)
        return np.where(at >= 0, parents[np.arange(len(rows)), at], -1)
