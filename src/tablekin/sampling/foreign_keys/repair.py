"""Repairs a foreign key by local search (min-conflicts), after its table is drawn.

A round moves rows that break a key or a rule, then rows of parents with too many, then rows to parents with too few.
Every move and swap passes the same hard checks. There are at most 300 rounds of O(rows log rows).
"""

from collections.abc import Iterator

import numpy as np

from tablekin.expressions.ast import Cell, Term, call, needs, substitute
from tablekin.planning.plan import Draw, Match, Unique
from tablekin.planning.rules.constraints import conditions_of, constraints_of
from tablekin.sampling.decoding.rows import RowDrawer
from tablekin.sampling.foreign_keys.groups import Groups, keys_of, repeats
from tablekin.sampling.foreign_keys.parent_selection import ParentSelector
from tablekin.tables.frames import ROW, View, as_link, as_rows, occurrence

ROUNDS_PER_MATCH = 2
MAX_ROUNDS = 300
MAX_STALLS = 30  # rounds without a gain
SIDEWAYS_EVERY = 3  # stalled rounds; a move may then just pass a violation on, which opens new moves
MAX_TRIES, MAX_PAIRS = 256, 20_000  # for one row or parent, and for all in one round


class ForeignKeyRepair:
    """The local search over one link's parents.

    It tests the finished frame, and not the steps' checks, so it also sees what those were forced to let through.
    """

    def __init__(self, rows: RowDrawer, selector: ParentSelector) -> None:
        self.rows, self.part, self.link, self.rng = rows, rows.part, selector.link, rows.rng
        self.view, self.parents = rows.view, View.whole(rows.frames, selector.link.parent)
        self.low, self.high = selector.quota.bounds
        self.step = selector.fields.step
        agree = self.step.agree
        drawn = {step.column for step in self.part.steps if isinstance(step, Draw) and not step.given} - rows.known
        # Parts of the key that were drawn ahead of the pointer move with it, if nothing else helps.
        self.ahead = sorted(needs(*agree.ours) & drawn) if self.link.role == "pointer" else []
        loosest = Match.of(pair for pair in agree.pairs if not needs(pair[0]) & set(self.ahead))
        self.matches = [*selector.quota.matches, loosest]
        self.moving = {self.link.name, *self.ahead}
        self.computed = rows.computed_from(self.moving)
        self.conditions = self._touched(list(self._conditions(discovered=True)))
        # A row that is alone in a table or tenant whose rows must all point at one another points at itself.
        self.required = [each for each in self.conditions if each != call("<>", self.link.name, ROW)]
        keys = {key: [substitute(Cell(column=name), self.computed) for name in key] for key in self.part.unique_keys}
        keys |= {
            (str(each.key),): [substitute(term, self.computed) for term in each.key]
            for each in constraints_of(self.part)
            if isinstance(each, Unique) and not all(isinstance(term, Cell) for term in each.key)  # partial keys
        }
        self.keys = {key: terms for key, terms in keys.items() if needs(*terms) & self.moving}
        # A key within the link is a bound on its parents, which a sideways move may break for a while.
        self.wider_keys = [terms for key, terms in self.keys.items() if not set(key) <= set(self.link.columns)]

    def relax_discovered(self) -> None:
        """Where keys or rules are still broken, the discovered rules give way, and rows move again without them."""
        declared = self._touched(list(self._conditions(discovered=False)))
        if len(declared) < len(self.conditions) and self.broken().any():
            self.conditions, self.required = declared, [each for each in self.required if each in declared]
            self.rows.has_relaxed = True
            if self.broken().any():
                self.search()

    def search(self) -> None:
        """Narrow matches are tried first, so that a moved row still agrees with its parent where it can."""
        fewest, stalls = np.inf, 0
        for round in range(MAX_ROUNDS):
            violating = self._violations(self.conditions, self.wider_keys)
            faults = violating.sum() + self.bound_violations().sum()
            stage = round // ROUNDS_PER_MATCH
            fewest, stalls = min(faults, fewest), 0 if faults < fewest or stage < len(self.matches) else stalls + 1
            if not faults or stalls > MAX_STALLS:
                break
            match, sideways = (
                self.matches[min(stage, len(self.matches) - 1)],
                stalls % SIDEWAYS_EVERY == SIDEWAYS_EVERY - 1,
            )
            self._push(violating, match, sideways)
            self._pull(match, sideways)
        if self.link.share < 1 and (broken := np.flatnonzero(self.broken())).size:
            self._move(broken, np.full(len(broken), -1), np.full(len(self.low) + 1, len(broken)), None)

    def swap(self, pairs: np.ndarray) -> None:
        """Each of the [pairs, 2] rows gets the other's parent, unless that breaks a key or a rule."""
        parents = self.view[self.link.name][pairs[:, ::-1].ravel()]
        trial = self.view.take(pairs.ravel()).proposing({self.link.name: parents})
        is_feasible = np.isin(pairs, self._feasible(trial).rows)
        self.rows.rewrite(trial.take(np.flatnonzero(is_feasible.all(1).repeat(2))))

    def bound_violations(self) -> np.ndarray:
        """For each parent, how many children it has too few or too many."""
        used = self._used()
        return np.abs(used - np.clip(used, self.low, self.high))

    def broken(self) -> np.ndarray:
        """The rows that break a key or a rule."""
        return self._violations(self.required, list(self.keys.values()))

    def _conditions(self, discovered: bool) -> Iterator[Term]:
        yield from (each.condition for each in conditions_of(self.part) if discovered or not each.discovered)
        if self.link.role == "deferred" and self.step.when:  # a root stays one
            yield call("or", call("not", self.step.when), call("is", self.link.name, self.step.given))
        for link in self.part.links_as("pointer", "deferred"):
            yield from (call("=", name, Cell(column=theirs, path=(link.name,))) for name, theirs in link.pairs.items())
            if link.role == "pointer" or link == self.link:
                parent_or_gap: Term = call("known", link.name)
                for name in link.columns:
                    parent_or_gap = call("or", parent_or_gap, call("not", call("known", name)))
                yield parent_or_gap

    def _touched(self, terms: list[Term]) -> list[Term]:
        written_out = [substitute(term, self.computed) for term in terms]
        return [term for term in written_out if needs(term) & self.moving]

    def _current(self) -> np.ndarray:
        """Each row's parent, or -1."""
        return as_rows(self.view[self.link.name])

    def _used(self) -> np.ndarray:
        return np.bincount(self._current() + 1, minlength=len(self.low) + 1)[1:]

    def _violations(self, conditions: list[Term], keys: list[list[Term]]) -> np.ndarray:
        return np.any([~_hold(conditions, self.view), *(repeats(terms, self.view) for terms in keys)], axis=0)

    def _push(self, violating: np.ndarray, match: Match, sideways: bool) -> None:
        """Moves violating rows, and those of parents with too many, to parents with room."""
        for is_violating in (True, False):
            used = self._used()
            excess, room = np.append(used - self.high, 0), np.maximum(self.high - used, sideways & (self.high > 0))
            rows = self._tries(violating if is_violating else excess[self._current()] > 0)
            if len(rows):
                takers = Groups(match.theirs, self.parents.take(np.flatnonzero(room > 0)))
                parents = takers.pick(match.ours, self.view.take(rows), self.rng)
                self._move(rows[parents >= 0], parents[parents >= 0], room, None if is_violating else excess)

    def _pull(self, match: Match, sideways: bool) -> None:
        """Gives the parents with too few rows some that others can spare."""
        used = self._used()
        if len(parents := self._tries(used < self.low)):
            spare = np.maximum(np.append(used - self.low, len(self.view)), sideways)  # any row without a parent
            movable = self.view.take(np.flatnonzero(spare[self._current()] > 0))
            rows = Groups(match.ours, movable).pick(match.theirs, self.parents.take(parents), self.rng)
            self._move(rows[rows >= 0], parents[rows >= 0], self.low - used, spare)

    def _tries(self, wanted: np.ndarray) -> np.ndarray:
        found = np.flatnonzero(wanted)
        return self.rng.permutation(found.repeat(np.clip(MAX_PAIRS // max(len(found), 1), 1, MAX_TRIES)))

    def _move(self, rows: np.ndarray, parents: np.ndarray, room: np.ndarray, spare: np.ndarray | None) -> None:
        """Makes the moves that break nothing, as far as the new parents have room and the old ones rows to spare."""
        targets = View(self.view.frames, self.link.parent, parents)
        ahead = {
            name: np.where(parents < 0, self.view[name][rows], targets[self.link.pairs[name]]) for name in self.ahead
        }
        trial = self.view.take(rows).proposing({self.link.name: as_link(parents), **ahead})
        trial = self._feasible(trial.take(np.flatnonzero(parents != self._current()[rows])))
        parents = as_rows(trial[self.link.name])
        trial = trial.take(np.flatnonzero(occurrence(parents) < room[parents]))
        if spare is not None:
            before = self._current()[trial.rows]
            trial = trial.take(np.flatnonzero(occurrence(before) < spare[before]))
        self.rows.rewrite(trial)

    def _feasible(self, trial: View) -> View:
        """The moves that pass the hard checks: one for each row, within the rules, to keys that no other row takes."""
        trial = trial.take(np.flatnonzero(_hold(self.conditions, trial)))
        for terms in self.wider_keys:
            (taken, _), (keys, whole) = keys_of(terms, self.view), keys_of(terms, trial)
            ordered = np.sort(taken)
            holders = np.searchsorted(ordered, keys, "right") - np.searchsorted(ordered, keys)
            trial = trial.take(np.flatnonzero(~whole | (holders == (keys == taken[trial.rows]))))
        trial = trial.take(np.flatnonzero(occurrence(trial.rows) == 0))
        for terms in self.wider_keys:
            trial = trial.take(np.flatnonzero(~repeats(terms, trial)))
        return trial


def _hold(conditions: list[Term], view: View) -> np.ndarray:
    return np.all([condition(view) != 0 for condition in conditions], axis=0)
