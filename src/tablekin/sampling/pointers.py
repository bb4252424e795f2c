"""The steps that draw further parents. The network chooses a scope and says what it looks for there."""

from dataclasses import dataclass

import numpy as np

from tablekin.codecs import Limits
from tablekin.frames import DEPTH, View
from tablekin.network.decoder import Decoder, RowState
from tablekin.network.output import KEY_WIDTH
from tablekin.planning.plan import Match
from tablekin.planning.scopes import ONE_LEVEL_UP
from tablekin.sampling.chance import choose
from tablekin.sampling.checks import Checks
from tablekin.sampling.choosing import Chooser
from tablekin.sampling.columns import NO_REFERENCES
from tablekin.sampling.counts import nudged, with_total, with_totals
from tablekin.sampling.groups import group_numbers, keys_of
from tablekin.sampling.partners import child_bounds, seen_from
from tablekin.sampling.quota import Quota
from tablekin.tokenization.encoder import RowEncoder
from tablekin.tokenization.fields import PointFields, is_given


@dataclass
class Pointing:
    """What pointers share, whether they choose at once or wait for their parents."""

    seated: View  # the part's rows, before any is drawn
    fields: PointFields
    encoder: RowEncoder
    decoder: Decoder
    checks: Checks
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.step, self.link = self.fields.step, self.encoder.part.link(self.fields.step.column)
        self.index = self.encoder.pointers.index(self.fields)

    def _choose_scopes(self, state: RowState, open_scopes: np.ndarray) -> np.ndarray:
        open_scopes = open_scopes & (self.link.share > 0)
        allowed = np.column_stack([open_scopes, self.step.optional | ~open_scopes.any(1)])
        return choose(self.decoder.logits(state, self.fields.first, NO_REFERENCES), allowed, self.rng)

    def _described(self, parents: View) -> np.ndarray:
        """The codes of all parents, and a last row for no parent."""
        return self.encoder.describe(self.step, View(parents.frames, parents.name, np.append(parents.rows, -1)))

    def _chooser(self, rows: View, children: int, known: Match, described: np.ndarray) -> Chooser:
        """Quotas that add up to the children that are to come, in each group of rows that is `known` to match."""
        step, parents = self.step, View.whole(rows.frames, self.link.parent)
        bounds = child_bounds(self.encoder.part, self.link, rows.frames)
        ours, theirs, size = group_numbers(known, rows, parents)
        possible = np.bincount(ours, keys_of(known.ours, rows)[1], size).astype(np.int64)
        totals = with_total(possible, children, Limits(0 * possible, possible), self.rng)
        if self.link.count:
            bins = self.encoder.codecs[self.link.parent].codecs[self.link.count].digits[0]
            drawn = nudged(parents[self.link.count], children, bins, self.rng)
        else:
            drawn = np.array(step.popularity)
        anywhere = step.agree + step.always
        matches = [*(anywhere + scope for scope in step.scopes), anywhere, *([step.agree] if step.always.ours else [])]
        quota = Quota(parents, matches, with_totals(drawn, theirs, totals, bounds, self.rng), bounds)
        return Chooser(self.fields, self.link, quota, self.decoder.keys(self.index, described), self.checks, self.rng)


class PointerDrawer(Pointing):
    def __post_init__(self) -> None:
        super().__post_init__()
        rows = self.seated
        self.described = self._described(View.whole(rows.frames, self.link.parent))
        self.chooser = self._chooser(rows, round(len(rows) * self.link.share), self._by_owner(), self.described)

    def draw(self, view: View, state: RowState, last_resort: bool) -> np.ndarray:
        quota = self.chooser.quota
        spans = quota.spans(view)
        scopes = self._choose_scopes(state, quota.is_open(spans)[:, : self.fields.nowhere])
        done = self.chooser.point(view, spans, scopes, self.decoder.queries(state, self.index, scopes), last_resort)
        self.decoder.advance(state, self.fields.first, self.fields.encode(view)[0].codes, NO_REFERENCES)
        self.decoder.join(state, self.index, self.described[view.follow(self.link.name).rows])
        return done

    def _by_owner(self) -> Match:
        """The part of what a parent must match that is known once the rows are seated."""
        owner = self.encoder.part.owner
        if not owner or owner.share < 1:
            return Match()
        return Match.of(
            (cell.model_copy(update={"path": (owner.name, *cell.path)}), theirs)
            for ours, theirs in (self.step.agree + self.step.always).pairs
            if (cell := seen_from(owner, ours))
        )


class DeferredDrawer(Pointing):
    """Notes what each row looks for, to be pointed once the parents are there."""

    def __post_init__(self) -> None:
        super().__post_init__()
        rows = self.seated
        self.scopes, self.queries = np.zeros(len(rows), int), np.zeros((len(rows), KEY_WIDTH), np.float32)
        self.is_hierarchy = self.link.parent == rows.name and DEPTH in rows.frame.numbers

    def draw(self, view: View, state: RowState, last_resort: bool) -> np.ndarray:
        scopes = self._choose_scopes(state, np.ones((len(view), self.fields.nowhere), bool))
        if self.step.given:
            trial = view.proposing({self.link.name: self.step.given(view)})
            given = self.fields.scope_of(trial, trial.follow(self.link.name))
            scopes = np.where(is_given(self.step, view), given, scopes)
        self.scopes[view.rows], self.queries[view.rows] = scopes, self.decoder.queries(state, self.index, scopes)
        self.decoder.advance(state, self.fields.first, scopes, NO_REFERENCES)
        return np.ones(len(view), bool)

    def open(self, rows: View, scopes: np.ndarray) -> Chooser:
        pointing = rows.take(np.flatnonzero((scopes != self.fields.nowhere) & ~is_given(self.step, rows)))
        known = self.step.agree + self.step.always + (ONE_LEVEL_UP if self.is_hierarchy else Match())
        return self._chooser(pointing, len(pointing), known, self._described(View.whole(rows.frames, self.link.parent)))
