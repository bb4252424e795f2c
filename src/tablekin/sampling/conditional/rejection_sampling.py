"""Conditions and weights: draws families round after round, and keeps those that are wanted.

Rows are only ever thrown away, never changed, so those that stay follow the true conditional distribution.
"""

import math

import numpy as np

from tablekin.errors import TablekinError
from tablekin.expressions.ast import Cell
from tablekin.planning.plan import Part
from tablekin.sampling.cardinality.cardinality_bounds import dealt, dealt_here
from tablekin.sampling.cardinality.sizes import Sizes
from tablekin.sampling.conditional.acceptance_rate import Odds, too_few_rows
from tablekin.sampling.conditional.conditions import Condition
from tablekin.sampling.conditional.pruning import prune
from tablekin.sampling.conditional.rejection_groups import Selection
from tablekin.sampling.conditional.resample_to_weights import Thinning, guide_weights
from tablekin.sampling.conditional.splicing import Frames, shallow, stacked
from tablekin.sampling.decoding.categorical import stratified
from tablekin.sampling.decoding.rows import Steer
from tablekin.sampling.decoding.totals import fill_sums
from tablekin.sampling.foreign_keys.groups import keys_of
from tablekin.sampling.output.ordinals import Ordinals
from tablekin.sampling.output.shards import shard_rows
from tablekin.sampling.state import SamplingState
from tablekin.seeds import generator
from tablekin.tables.frames import View, as_rows
from tablekin.tables.subsample import sum_by_parent

FEWEST_ROWS, FIRST_ROWS = 2000, 20_000  # in a round, and at most in the first
ROUND_COST = 20_000  # a round counts as so many rows at least
HOPELESS = 300_000  # rows without one that is wanted
FREE_DRAWS = 20  # for each row of the output; they do not count as spare
MAX_REPEATS, FORGIVEN = 200, 20  # keys that were taken: a search ends at so many, less some for each new one
MAX_ROUNDS_UNDER_GIVEN = 25


def select(draft: SamplingState, selection: Selection) -> None:
    """Gives the draft the selection's parts."""
    search = _UnderGiven if draft.plan.parts[selection.root].owner else _Search
    draft.frames.update(search(draft, selection).run())
    draft.skewed |= set(selection.parts)
    for name, link in selection.loose:
        draft.frames[name].numbers[link] = np.full(len(draft.frames[name]), np.nan)
    for name in sorted({name for name, _ in selection.loose} - {selection.parts[-1]}):
        draft.point(name, among=selection.loose)


class _Search:
    """Each round draws a trial database, sifts it, and adds what is left to the pool."""

    def __init__(self, draft: SamplingState, selection: Selection) -> None:
        self.draft, self.selection, self.plan = draft, selection, draft.plan
        self.root, self.unit = self.plan.parts[selection.root], self.plan.parts[selection.unit]
        self.wanted = draft.sizes.rows[selection.unit]
        self.rng = generator(draft.seed, selection.root, "selecting")
        self.ordinals = Ordinals(selection.parts, self.plan, draft.codecs)
        self.thinnings = {name: Thinning(self.plan.parts[name], *each) for name, each in selection.weights.items()}
        if selection.guides:
            self.thinnings.setdefault(selection.root, Thinning(self.root))
        self.pool = {name: draft.frames[name] for name in selection.parts}
        self.keys = [
            (name, [Cell(column=column) for column in key])
            for name in selection.parts
            for key in self.plan.parts[name].unique_keys
            if not self.ordinals.keep_apart(self.plan.parts[name], key, dealt=True)
        ]
        self.rounds = self.roots = self.cost = self.repeats = 0
        self.odds, planned = Odds(), sum(draft.sizes.rows[name] for name in selection.parts)
        self.budget = draft.order.settings.spare_rows * draft.share + FREE_DRAWS * planned

    @property
    def found(self) -> int:
        return len(self.pool[self.selection.unit])

    def run(self) -> Frames:
        with self.draft.progress(f"Selecting {self.unit.table}", self.wanted) as advance:
            while (before := self.found) < self.wanted and self.repeats < MAX_REPEATS:
                self._check_hope()
                self._round(self.draft.fork(self._sizes(), self.root.name, self.rounds))
                advance(min(self.found, self.wanted) - before)
        frames = self.draft.frames | self.pool
        if self.found:
            self._trim(frames)
        if (found := len(frames[self.selection.unit])) < self.wanted:
            table, label, aims = self.unit.table, self.unit.label, self.selection.aims
            what = f"Table {table!r} has only {found:,} {label} of {self.wanted:,} that meet {aims}"
            if self.selection.unit in self.draft.sizes.named or not found:
                raise TablekinError(f"{what} and its keys and rules. Ask for fewer.")
            reason = "its key has no more values" if self.found < self.wanted else "others lost rows that they need"
            self.draft.warnings.append(f"{what}: {reason}.")
        return self._finished(frames)

    def _finished(self, frames: Frames) -> Frames:
        for name, thinning in self.thinnings.items():
            self.draft.warnings += thinning.warnings(View.whole(frames, name))
        self.ordinals.close_up(frames)
        return {name: frames[name] for name in self.selection.parts}

    def _round(self, trial: SamplingState) -> None:
        selection, drawn, rows = self.selection, list[str](), 0
        for part in map(self.plan.parts.__getitem__, selection.parts):
            trial.draw(part, Steer(guides=selection.guides if part is self.root else {}))
            drawn, rows = [*drawn, part.name], rows + len(trial.frames[part.name])
            if self._sift_early(part, trial.frames, drawn):
                trial.skewed |= set(drawn)
            if self.root.name in drawn and not len(trial.frames[self.root.name]):
                break
            if part.name != selection.parts[-1] or selection.reads_deferred:
                trial.point(part.name)
        else:
            self._sift_late(trial.frames)
            self._keep(trial.frames)
        self.rounds, self.roots = self.rounds + 1, self.roots + trial.sizes.rows[self.root.name]
        self.cost += max(rows, ROUND_COST)

    def _sift_early(self, part: Part, frames: Frames, drawn: list[str]) -> bool:
        """What a row decides by itself is tested at once, so that no children are drawn in vain."""
        rows = View.whole(frames, part.name)
        kept = self._test(self.selection.conditions.get(part.name, []), rows, guide_weights(rows), (part.name, True))
        if part is self.root and self.selection.guides:
            kept[kept] = self.thinnings[part.name].weigh(rows.take(np.flatnonzero(kept)), self.rng)
        return self._prune(frames, {part.name: kept}, drawn)

    def _sift_late(self, frames: Frames) -> None:
        self._test_families(frames, is_first=True)
        before = len(frames[self.root.name])
        self._prune(frames, self._unrepeated(frames))
        new = len(frames[self.root.name])
        self.repeats = max(self.repeats + before - new - FORGIVEN * new, 0)
        for name, thinning in self.thinnings.items():
            if name != self.root.name or not self.selection.guides:
                self._thin(frames, name, thinning.weigh(View.whole(frames, name), self.rng))
            if thinning.histogram:
                earlier = View.whole(self.pool, name)
                self._thin(frames, name, thinning.balance(View.whole(frames, name), earlier, self.rng))
        self._test_families(frames)

    def _thin(self, frames: Frames, name: str, kept: np.ndarray) -> None:
        """A family goes with its last row. Those that never had one go at the same rate, and so keep their share."""
        rows = View.whole(frames, name)
        while rows.name != self.root.name and (owner := self.plan.parts[rows.name].owner) and owner.parent in self.pool:
            rows = rows.follow(owner.name)
        size = len(frames[rows.name])
        had, has = (sum_by_parent(size, [(each, 1.0)]) > 0 for each in (rows.rows, rows.rows[kept]))
        spared = ~had & (stratified(size, self.rng) * had.sum() < has.sum())
        self._prune(frames, {rows.name: has | spared, name: kept})

    def _test_families(self, frames: Frames, is_first: bool = False) -> None:
        """Throwing children away changes sums and counts, so this goes on until nothing changes."""
        conditions = self.selection.conditions.get(None, [])
        while True:
            for name in reversed(self.selection.parts):
                if name in self.selection.summed:
                    fill_sums(self.plan.parts[name], frames, self.draft.codecs[name].codecs)
            kept = {}
            for name in dict.fromkeys(each.part.name for each in conditions):
                rows, own = View.whole(frames, name), [each for each in conditions if each.part.name == name]
                kept[name] = self._test(own, rows, np.ones(len(rows)), (name, False) if is_first else None)
            if not self._prune(frames, kept):
                return
            is_first = False

    def _test(
        self, conditions: list[Condition], rows: View, weights: np.ndarray, key: tuple[str, bool] | None
    ) -> np.ndarray:
        kept = np.ones(len(rows), bool)
        for condition in conditions:
            kept[kept] = condition.holds(rows.take(np.flatnonzero(kept)), self.draft.order.read)
        if conditions and key and len(rows):
            self.odds.add(key, len(rows), weights[kept].sum())
        return kept

    def _unrepeated(self, frames: Frames) -> dict[str, np.ndarray]:
        """The rows whose natural keys no earlier round has taken."""
        kept = {name: np.ones(len(frames[name]), bool) for name, _ in self.keys}
        for name, terms in self.keys:
            keys, whole = keys_of(terms, View.whole(frames, name))
            kept[name] &= ~(whole & np.isin(keys, keys_of(terms, View.whole(self.pool, name))[0]))
        return kept

    def _prune(self, frames: Frames, kept: dict[str, np.ndarray], drawn: list[str] | None = None) -> bool:
        return prune(self.selection, self.plan, frames, drawn or self.selection.parts, kept)

    def _keep(self, frames: Frames) -> None:
        self.ordinals.close_up(frames)
        starts, new = self.ordinals.spans(self.pool), {name: shallow(frames[name]) for name in self.selection.parts}
        for name, frame in new.items():
            frame.numbers = self.ordinals.shift(name, frame.numbers, starts)
        self.pool = stacked(self.plan, [self.pool, new])

    def _sizes(self) -> Sizes:
        """Of the next round. One with a natural key is no larger than the source, or the key would run out."""
        real = {name: self.plan.parts[name].rows for name in self.selection.parts}
        per_root = sum(real.values()) / max(real[self.root.name], 1)
        per_unit = self.roots / max(self.found, 0.5) if self.roots else real[self.root.name] / real[self.selection.unit]
        most = shard_rows(self.plan, self.draft.codecs, self.draft.order.settings) if self.roots else FIRST_ROWS
        rows = np.clip(1.05 * (self.wanted - self.found) * per_unit * per_root, FEWEST_ROWS, max(most, FEWEST_ROWS))
        factor = max(rows / per_root, 8) / real[self.root.name]
        factor = min(1.0, max(most, FIRST_ROWS) / sum(real.values())) if self.keys else factor
        sizes = {name: math.ceil(size * factor) for name, size in real.items()}
        return Sizes(self.draft.sizes.rows | sizes, set(), set())

    def _check_hope(self) -> None:
        reach = (self.found + 3 * math.sqrt(self.found + 1)) * self.budget / max(self.cost, 1)
        if reach < self.wanted or self.cost > self.budget or (self.cost >= HOPELESS and not self.found):
            raise self._refusal(int(self.found * self.draft.order.settings.spare_rows / self.cost))

    def _refusal(self, possible: int) -> TablekinError:
        return too_few_rows(self.unit, self.selection.aims, self.odds, self.thinnings.values(), possible)

    def _trim(self, frames: Frames) -> None:
        """To the size that was asked for. Families take turns, and their rows follow unless they are weighted."""
        unit, turns = self.selection.unit, dict[str, np.ndarray]()
        for part in map(self.plan.parts.__getitem__, self.selection.parts):
            rows = View.whole(frames, part.name)
            if part is self.root or (part.name == unit and unit in self.thinnings):
                turns[part.name] = self.thinnings.get(part.name, Thinning(part)).turns(rows)
            elif part.owner and part.owner.parent in turns:
                owners, above = as_rows(rows[part.owner.name]), turns[part.owner.parent]
                turns[part.name] = np.where(owners < 0, self.rng.choice(above, len(rows)), above[owners])
        order = np.argsort(turns.get(unit, np.arange(self.found)), kind="stable")
        kept = {unit: np.argsort(order) < self.wanted}
        if unit in turns and (unit == self.root.name or unit not in self.thinnings):
            last = turns[unit][order[: self.wanted]].max()
            kept = {name: each <= last for name, each in turns.items()} | kept
        self._prune(frames, kept)
        self._prune(frames, {name: self._within_size(name, frames) for name in self.selection.parts})
        for name, thinning in self.thinnings.items():
            if thinning.histogram and unit == self.root.name != name:
                self._prune(frames, {name: thinning.even_out(View.whole(frames, name), self.rng)})
        self._test_families(frames)

    def _within_size(self, name: str, frames: Frames) -> np.ndarray:
        """Rows without an owner pile up while rare owners are sought. No more stay than the whole table was to have."""
        rows, owner = View.whole(frames, name), self.plan.parts[name].owner
        unowned = np.isnan(rows[owner.name]) if owner else np.zeros(len(rows), bool)
        return ~unowned | (unowned.cumsum() <= self.draft.sizes.rows[name])


class _UnderGiven(_Search):
    """The owners are given and must stay. Each gets new families until one has rows that are wanted."""

    def run(self) -> Frames:
        owner = self.root.owner
        assert owner
        counts = self.draft.frames[owner.parent].numbers[str(owner.count)]
        self.waiting = dealt_here(owner, self.draft.frames) & ((counts > 0) | bool(self.root.anchor or owner.low))
        while self.waiting.any() and self.rounds < MAX_ROUNDS_UNDER_GIVEN and self.cost <= self.budget:
            self._round(self._trial())
            self.waiting &= ~self._served(self.pool)
        if self.waiting.any() and not self.found:
            raise self._refusal(0)
        if left := (self.waiting & (counts > 0)).sum():
            table, aims = self.plan.parts[owner.parent].table, self.selection.aims
            self.draft.warnings.append(f"{left} given rows of table {table!r} got no rows that meet {aims}.")
        frames = self.draft.frames | self.pool
        for name, thinning in self.thinnings.items():
            if thinning.histogram:
                self._prune(frames, {name: thinning.even_out(View.whole(frames, name), self.rng)})
        return self._finished(frames)

    def _trial(self) -> SamplingState:
        trial = self.draft.fork(Sizes(self.draft.sizes.rows, set(), set()), self.root.name, self.rounds)
        for part in self._top():
            for link in part.links_as("owner", "anchor"):
                if link.parent not in self.selection.parts:
                    parents, above = shallow(trial.frames[link.parent]), self.plan.parts[link.parent].owner
                    here = self.waiting
                    if link.role == "anchor" and above:
                        here = np.append(here, False)[as_rows(parents.numbers[above.name])]
                    parents.numbers |= {
                        str(link.count): parents.numbers[str(link.count)] * here,
                        dealt(link): 1.0 * here,
                    }
                    trial.frames[link.parent] = parents
        return trial

    def _keep(self, frames: Frames) -> None:
        served = np.append(self._served(frames), not self.rounds)  # rows with no owner come from the first round
        owners = {part.name: as_rows(frames[part.name].numbers[part.owner.name]) for part in self._top() if part.owner}
        self._prune(frames, {name: served[rows] for name, rows in owners.items()})
        super()._keep(frames)

    def _served(self, frames: Frames) -> np.ndarray:
        assert self.root.owner
        owners = frames[self.root.name].numbers[self.root.owner.name]
        return sum_by_parent(len(self.waiting), [(owners, 1.0)]) > 0

    def _top(self) -> list[Part]:
        parts = [self.plan.parts[name] for name in self.selection.parts]
        return [part for part in parts if part.owner and part.owner.parent not in self.selection.parts]
