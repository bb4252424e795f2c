"""Chooses a further parent for each row: first a scope, then one of a few candidates drawn there by quota."""

import numpy as np

from tablekin.frames import View, as_link, as_rows
from tablekin.network.decoder import Decoder, RowState
from tablekin.network.rows import KEY_WIDTH
from tablekin.planning.plan import Link, Match
from tablekin.sampling.chance import choose
from tablekin.sampling.checks import Checks
from tablekin.sampling.columns import NO_REFERENCES
from tablekin.sampling.groups import keys_of
from tablekin.sampling.quota import Quota
from tablekin.tokenization.fields import PointFields, is_given

CANDIDATES = 48
MAX_PAIRS = 250_000  # of rows and candidates at once
MAX_ROUNDS = 200
WIDEN_AFTER, ANY_SCOPE_AFTER, GIVE_UP_AFTER = 2, 3, 5  # rounds in which a row found no candidate


class PointerDrawer:
    quota: Quota

    def __init__(
        self, fields: PointFields, index: int, link: Link, decoder: Decoder, checks: Checks, rng: np.random.Generator
    ) -> None:
        self.fields, self.index, self.link, self.decoder, self.checks, self.rng = (
            fields,
            index,
            link,
            decoder,
            checks,
            rng,
        )
        self.step, self.column = fields.step, fields.step.column

    def open(self, parents: View, described: np.ndarray, wanted: np.ndarray, most: np.ndarray) -> None:
        """Called once the parents are drawn."""
        agree = self.step.agree
        scopes = [Match(ours=agree.ours + scope.ours, theirs=agree.theirs + scope.theirs) for scope in self.step.scopes]
        self.quota = Quota(parents, [*scopes, agree], wanted, most)
        self.keys = self.decoder.keys(self.index, described) if len(parents) else np.zeros((1, KEY_WIDTH), np.float32)

    def draw(self, view: View, state: RowState, last_resort: bool) -> np.ndarray:
        open_scopes = np.column_stack([self.quota.is_open(scope, view) for scope in range(self.fields.nowhere)])
        scopes = self._choose_scopes(view, state, open_scopes)
        done = self.point(view, scopes, self.decoder.queries(state, self.index, scopes), last_resort)
        self.decoder.advance(state, self.fields.first, self.fields.encode(view)[0].codes, NO_REFERENCES)
        return done

    def point(self, view: View, scopes: np.ndarray, queries: np.ndarray, last_resort: bool) -> np.ndarray:
        """Writes the parents, and says which rows got one or may go without."""
        parents, done = np.full(len(view), -1), np.zeros(len(view), bool)

        def offer(rows: np.ndarray, proposed: np.ndarray) -> None:
            won = self.checks.claim(view.take(rows).proposing({self.column: as_link(proposed)}))
            parents[rows[won]], done[rows[won]] = proposed[won], True
            self.quota.count(proposed[won], 1)

        given = is_given(self.step, view)
        if self.step.given and len(rows := np.flatnonzero(given)):
            offer(rows, as_rows(self.step.given(view.take(rows))))
        offer(
            rows := np.flatnonzero(~given & (scopes == self.fields.nowhere) & self._may_be_empty(view)), parents[rows]
        )
        strikes = np.where(
            given & (not last_resort), GIVE_UP_AFTER, np.where(scopes == self.fields.nowhere, ANY_SCOPE_AFTER, 0)
        )
        for round in range(MAX_ROUNDS):
            if not len(rows := self.rng.permutation(np.flatnonzero(~done & (strikes < GIVE_UP_AFTER)))):
                break
            proposed = self._propose(view.take(rows), scopes[rows], queries[rows], strikes[rows], sieve=round > 0)
            strikes[rows[proposed < 0]] += round > 0
            rows, proposed = rows[proposed >= 0], proposed[proposed >= 0]
            offer(rows[fits := self.quota.fits(proposed)], proposed[fits])
        if last_resort and self.link.share < 1:
            offer(rows := np.flatnonzero(~done & self._may_be_empty(view)), parents[rows])
        for _ in range(CANDIDATES * last_resort):  # over a parent's limit for now; settling mends that
            if len(rows := np.flatnonzero(~done)):
                proposed = self.quota.groups[-1].pick(self.step.agree.ours, view.take(rows), self.rng)
                offer(rows[proposed >= 0], proposed[proposed >= 0])
        self.write(view, as_link(parents))
        return done

    def write(self, view: View, values: np.ndarray) -> None:
        view.frame.numbers[self.column][view.rows] = values

    def _may_be_empty(self, view: View) -> np.ndarray:
        """A key whose columns are all filled in must have a parent."""
        return ~keys_of(self.step.agree.ours, view)[1] | (len(self.step.agree.ours) < len(self.link.columns))

    def _choose_scopes(self, view: View, state: RowState, open_scopes: np.ndarray) -> np.ndarray:
        allowed = np.column_stack([open_scopes, self.step.optional | ~open_scopes.any(1)])
        return choose(self.decoder.logits(state, self.fields.first, NO_REFERENCES), allowed, self.rng)

    def _propose(
        self, view: View, scopes: np.ndarray, queries: np.ndarray, strikes: np.ndarray, sieve: bool
    ) -> np.ndarray:
        proposed = np.full(len(view), -1)
        where = np.where(strikes >= ANY_SCOPE_AFTER, self.fields.anywhere, scopes)
        for scope, struck in np.unique(np.column_stack([where, strikes]), axis=0):
            rows = np.flatnonzero((where == scope) & (strikes == struck))
            count = min(CANDIDATES * 8 ** max(struck - 1, 0), len(self.keys), MAX_PAIRS)
            for chunk in np.array_split(rows, -(-len(rows) * count // MAX_PAIRS)):
                parents, weights = self.quota.candidates(
                    scope, view.take(chunk), count, struck >= WIDEN_AFTER, self.rng
                )
                allowed = weights > 0
                in_scope = None if struck >= ANY_SCOPE_AFTER else scope
                if sieve:
                    allowed &= self._admitted(view.take(chunk), parents, in_scope)
                logits = (self.keys[parents] @ queries[chunk, :, None])[:, :, 0] + np.log(weights + 1e-30)
                at = choose(logits, allowed, self.rng)
                chosen = parents[np.arange(len(chunk)), at]
                proposed[chunk] = np.where(
                    (at >= 0) & self._admitted(view.take(chunk), chosen[:, None], in_scope)[:, 0], chosen, -1
                )
        return proposed

    def _admitted(self, view: View, parents: np.ndarray, scope: int | None) -> np.ndarray:
        trial = view.take(np.arange(len(view)).repeat(parents.shape[1])).proposing(
            {self.column: as_link(parents.ravel())}
        )
        admitted = self.checks.admits(trial)
        if scope:  # a parent in an earlier scope would make that one more common than it was chosen
            admitted &= self.fields.scope_of(trial, trial.follow(self.column)) == scope
        return admitted.reshape(parents.shape)


class DeferredDrawer(PointerDrawer):
    """Notes what each row looks for, to be pointed once the parents are there."""

    scopes: np.ndarray
    queries: np.ndarray

    def draw(self, view: View, state: RowState, last_resort: bool) -> np.ndarray:
        scopes = self._choose_scopes(view, state, np.ones((len(view), self.fields.nowhere), bool))
        if self.step.given:
            trial = view.proposing({self.column: self.step.given(view)})
            scopes = np.where(is_given(self.step, view), self.fields.scope_of(trial, trial.follow(self.column)), scopes)
        self.scopes[view.rows], self.queries[view.rows] = scopes, self.decoder.queries(state, self.index, scopes)
        self.decoder.advance(state, self.fields.first, scopes, NO_REFERENCES)
        return np.ones(len(view), bool)
