"""The steps that draw further parents, as a pointer network does: the network gives a scope and a query vector."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from tablekin.columns.codecs import Limits
from tablekin.planning.features.careers import partner_column
from tablekin.planning.features.scopes import ONE_LEVEL_UP
from tablekin.planning.plan import Match
from tablekin.sampling.cardinality.cardinality_bounds import child_bounds, seen_from
from tablekin.sampling.cardinality.counts import adjusted, with_total, with_totals
from tablekin.sampling.decoding.categorical import choose, log_probability
from tablekin.sampling.decoding.columns import BROKEN_RULE, Evidence
from tablekin.sampling.decoding.proposals import NO_REFERENCES, Proposal
from tablekin.sampling.decoding.step_checks import StepChecks
from tablekin.sampling.foreign_keys.careers import Partners, Preference
from tablekin.sampling.foreign_keys.groups import group_numbers, keys_of
from tablekin.sampling.foreign_keys.parent_selection import ParentSelector
from tablekin.sampling.foreign_keys.quota import Quota, Spans
from tablekin.tables.frames import DEPTH, View, as_link, as_rows, occurrence
from tablekin.tokenization.encoder import RowEncoder
from tablekin.tokenization.fields import PointFields
from tablekin.training.networks.engine import Decoding, State


@dataclass
class ParentDrawer(ABC):
    """The sampler of a link to a further parent, which either chooses at once or waits for the parents."""

    all_rows: View  # the part's rows, before any is drawn
    fields: PointFields
    encoder: RowEncoder
    decoder: Decoding
    checks: StepChecks
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.step, self.link = self.fields.step, self.encoder.part.link(self.fields.step.column)
        self.index = self.encoder.pointers.index(self.fields)

    @abstractmethod
    def draw(self, view: View, state: State, last_resort: bool, evidence: Evidence | None = None) -> np.ndarray:
        """As `ColumnDrawer.draw`. A link is given in all rows or in none."""

    @abstractmethod
    def trial(self, view: View, state: State, fixed: np.ndarray, weighed: np.ndarray) -> Proposal: ...

    def _choose_scopes(self, state: State, open_scopes: np.ndarray) -> np.ndarray:
        open_scopes = open_scopes & (self.link.share > 0)
        allowed = np.column_stack([open_scopes, self.step.optional | ~open_scopes.any(1)])
        return choose(self.decoder.logits(state, self.fields.first, NO_REFERENCES).numpy(force=True), allowed, self.rng)

    def _described(self, parents: View) -> np.ndarray:
        """The codes of all parents, and a last row for no parent."""
        return self.encoder.describe(self.step, View(parents.frames, parents.name, np.append(parents.rows, -1)))

    def _selector(self, rows: View, children: int, known: Match, described: np.ndarray) -> ParentSelector:
        """Quotas that add up to the children that are to come, in each group of rows that is `known` to match."""
        step, parents = self.step, View.whole(rows.frames, self.link.parent)
        bounds = child_bounds(self.encoder.part, self.link, rows.frames)
        ours, theirs, size = group_numbers(known, rows, parents)
        possible = np.bincount(ours, keys_of(known.ours, rows)[1], size).astype(np.int64)
        totals = with_total(possible, children, Limits(0 * possible, possible), self.rng)
        if self.link.count:
            bins = self.encoder.codecs[self.link.parent].codecs[self.link.count].digits[0]
            drawn = adjusted(parents[self.link.count], children, bins, self.rng)
        else:
            drawn = np.array(step.popularity)
        anywhere = step.agree + step.always
        matches = [*(anywhere + scope for scope in step.scopes), anywhere, *([step.agree] if step.always.ours else [])]
        quota = Quota(parents, matches, with_totals(drawn, theirs, totals, bounds, self.rng), bounds)
        keys, preference = (
            self.decoder.keys(self.index, described),
            Preference(step, self.encoder.part, rows, quota.wanted),
        )
        return ParentSelector(self.fields, self.link, quota, keys, preference, self.checks, self.rng)


class PointerDrawer(ParentDrawer):
    """The sampler of a link whose parents are drawn already."""

    def __post_init__(self) -> None:
        super().__post_init__()
        rows = self.all_rows
        self.described = self._described(View.whole(rows.frames, self.link.parent))
        self.selector = self._selector(rows, round(len(rows) * self.link.share), self._by_owner(), self.described)
        self.partners = None
        if other := self.step.partner:
            self.partners = Partners(self.step, other, len(rows.frames[rows.frame.parents[other]]))
            rows.frame.numbers[partner_column(self.link.name)] = np.full(len(rows.frame), np.nan)

    def draw(self, view: View, state: State, last_resort: bool, evidence: Evidence | None = None) -> np.ndarray:
        done = np.ones(len(view), bool)
        if not (evidence and evidence.kept.all()):
            offers = np.where(evidence.offered, as_rows(evidence.values), -1) if evidence else None
            for rows in self._turns(view):
                some, at = (view, state) if len(rows) == len(view) else (view.take(rows), state.take(rows))
                done[rows] = self.selector.point(
                    some, *self._query(some, at), last_resort, offers if offers is None else offers[rows]
                )
                if self.partners:
                    self.partners.note(view.take(rows[done[rows]]))
        self._advance(view, state)
        return done

    def trial(self, view: View, state: State, fixed: np.ndarray, weighed: np.ndarray) -> Proposal:
        """A known parent is weighed by its scope alone."""
        if fixed.all():
            logits = self.decoder.logits(state, self.fields.first, NO_REFERENCES).numpy(force=True)
            weights = weighed * log_probability(logits, self.fields.encode(view)[0].codes)
        else:
            spans, scopes, queries = self._query(view, state)
            view = view.proposing({self.link.name: as_link(self.selector.propose(view, spans, scopes, queries))})
            weights = BROKEN_RULE * (np.isnan(view[self.link.name]) & (scopes != self.fields.nowhere))
        self._advance(view, state)
        return Proposal(view[self.link.name], weights)

    def _turns(self, view: View) -> list[np.ndarray]:
        """Of the rows whose other parent has no partner yet, one chooses before the rest."""
        waits = np.zeros(len(view), bool)
        if self.partners:
            waits = np.isnan(self.partners.nearest(view)) & (occurrence(as_rows(view[self.partners.other])) > 0)
        return [np.flatnonzero(turn) for turn in (~waits, waits) if turn.any()]

    def _query(self, view: View, state: State) -> tuple[Spans, np.ndarray, np.ndarray]:
        if self.partners:
            view.frame.numbers[partner_column(self.link.name)][view.rows] = self.partners.nearest(view)
        spans = self.selector.quota.spans(view)
        scopes = self._choose_scopes(state, self.selector.quota.is_open(spans)[:, : self.fields.nowhere])
        return spans, scopes, self.decoder.queries(state, self.index, scopes)

    def _advance(self, view: View, state: State) -> None:
        self.decoder.advance(state, self.fields.first, self.fields.encode(view)[0].codes, NO_REFERENCES)
        self.decoder.join(state, self.index, self.described[view.follow(self.link.name).rows])

    def _by_owner(self) -> Match:
        """The part of what a parent must match that is known once the rows have their owners."""
        owner = self.encoder.part.owner
        if not owner or owner.share < 1:
            return Match()
        return Match.of(
            (cell.model_copy(update={"path": (owner.name, *cell.path)}), theirs)
            for ours, theirs in (self.step.agree + self.step.always).pairs
            if (cell := seen_from(owner, ours))
        )


class DeferredDrawer(ParentDrawer):
    """The sampler of a link whose parents come later. It stores each row's scope and query in the frame until then."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.notes = f"tablekin:notes:{self.link.name}"  # among the codes: a row's scope, and then its query
        self.is_hierarchy = self.link.name in self.encoder.part.upward and DEPTH in self.all_rows.frame.numbers

    def draw(self, view: View, state: State, last_resort: bool, evidence: Evidence | None = None) -> np.ndarray:
        scopes = self._scopes(view, state)
        notes = np.column_stack([scopes.astype(np.float32), self.decoder.queries(state, self.index, scopes)])
        if self.notes not in view.frame.codes:
            view.frame.codes[self.notes] = np.zeros((len(view.frame), notes.shape[1]), np.float32)
        view.frame.codes[self.notes][view.rows] = notes
        self.decoder.advance(state, self.fields.first, scopes, NO_REFERENCES)
        return np.ones(len(view), bool)

    def trial(self, view: View, state: State, fixed: np.ndarray, weighed: np.ndarray) -> Proposal:
        self.decoder.advance(state, self.fields.first, self._scopes(view, state), NO_REFERENCES)
        return Proposal(view[self.link.name], np.zeros(len(view)))

    def noted(self, rows: View) -> tuple[np.ndarray, np.ndarray]:
        """Each row's scope and query."""
        notes = rows.frame.codes.get(self.notes, np.empty((0, 1), np.float32))
        return notes[:, 0].astype(np.int64), notes[:, 1:]

    def _scopes(self, view: View, state: State) -> np.ndarray:
        scopes = self._choose_scopes(state, np.ones((len(view), self.fields.nowhere), bool))
        if not self.step.given:
            return scopes
        trial = view.proposing({self.link.name: self.step.given(view)})
        return np.where(self.step.is_given(view), self.fields.scope_of(trial, trial.follow(self.link.name)), scopes)

    def open(self, rows: View, scopes: np.ndarray) -> ParentSelector:
        pointing = rows.take(np.flatnonzero((scopes != self.fields.nowhere) & ~self.step.is_given(rows)))
        known = self.step.agree + self.step.always + (ONE_LEVEL_UP if self.is_hierarchy else Match())
        described = self._described(View.whole(rows.frames, self.link.parent))
        return self._selector(pointing, len(pointing), known, described)
