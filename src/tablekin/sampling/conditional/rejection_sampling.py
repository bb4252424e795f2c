"""Meets conditions and weights by rejection sampling of whole families. This is the family retry loop.

Rows are only ever thrown away, never changed, so those that stay follow the true conditional distribution. The cost is
the output's rows divided by the acceptance rate, up to a budget of `spare_rows`.
"""

import math

import numpy as np

from tablekin.errors import TablekinError
from tablekin.expressions.ast import Cell
from tablekin.planning.plan import Part
from tablekin.sampling.cardinality.cardinality_bounds import assigned_column, is_assigned
from tablekin.sampling.cardinality.sizes import Sizes
from tablekin.sampling.conditional.acceptance_rate import AcceptanceRate, too_few_rows
from tablekin.sampling.conditional.conditions import Condition
from tablekin.sampling.conditional.guides import Conditioning
from tablekin.sampling.conditional.importance import importance_weights
from tablekin.sampling.conditional.pruning import prune
from tablekin.sampling.conditional.rejection_groups import RejectionGroup
from tablekin.sampling.conditional.resample_to_weights import WeightResampler
from tablekin.sampling.conditional.splicing import Frames, shallow, stacked
from tablekin.sampling.decoding.totals import fill_sums
from tablekin.sampling.foreign_keys.groups import keys_of
from tablekin.sampling.output.ordinals import Ordinals
from tablekin.sampling.output.shards import shard_rows
from tablekin.sampling.state import SamplingState
from tablekin.seeds import generator, stratified
from tablekin.tables.frames import View, as_rows
from tablekin.tables.subsample import sum_by_parent

FEWEST_ROWS, FIRST_ROWS = 2000, 20_000  # in a round, and at most in the first
ROUND_COST = 20_000  # a round counts as so many rows at least
MAX_ROWS_WITHOUT_A_HIT = 300_000  # rows without one that is wanted
FREE_DRAWS = 20  # for each row of the output; they do not count as spare
MAX_REPEATS, FORGIVEN = 200, 20  # keys that were taken: a search ends at so many, less some for each new one
MAX_ROUNDS_UNDER_GIVEN = 25


def rejection_sample(state: SamplingState, group: RejectionGroup) -> None:
    """Draws the group's parts into the state."""
    search = _UnderGivenOwners if state.plan.parts[group.root].owner else _RejectionSampler
    state.frames.update(search(state, group).run())
    state.biased |= set(group.parts)
    for name, link in group.loose:
        state.frames[name].numbers[link] = np.full(len(state.frames[name]), np.nan)
    for name in sorted({name for name, _ in group.loose} - {group.parts[-1]}):
        state.point(name, among=group.loose)


class _RejectionSampler:
    """The rounds of one group. Each draws a trial database, rejects rows, and adds the rest to the pool."""

    def __init__(self, state: SamplingState, group: RejectionGroup) -> None:
        self.state, self.group, self.plan = state, group, state.plan
        self.root, self.unit = self.plan.parts[group.root], self.plan.parts[group.unit]
        self.wanted = state.sizes.rows[group.unit]
        self.rng = generator(state.seed, group.root, "selecting")
        self.ordinals = Ordinals(group.parts, self.plan, state.request.codecs)
        self.resamplers = {name: WeightResampler(self.plan.parts[name], *each) for name, each in group.weights.items()}
        if group.guides:
            self.resamplers.setdefault(group.root, WeightResampler(self.root))
        self.pool = {name: state.frames[name] for name in group.parts}
        self.keys = [
            (name, [Cell(column=column) for column in key])
            for name in group.parts
            for key in self.plan.parts[name].unique_keys
            if not self.ordinals.keep_apart(self.plan.parts[name], key)
        ]
        self.rounds = self.roots = self.cost = self.repeats = 0
        self.acceptance, planned = AcceptanceRate(), sum(state.sizes.rows[name] for name in group.parts)
        self.budget = state.request.settings.spare_rows * state.share + FREE_DRAWS * planned

    @property
    def found(self) -> int:
        return len(self.pool[self.group.unit])

    def run(self) -> Frames:
        with self.state.progress(f"Selecting {self.unit.table}", self.wanted) as advance:
            while (before := self.found) < self.wanted and self.repeats < MAX_REPEATS:
                self._check_budget()
                self._round(self.state.fork(self._sizes(), self.root.name, self.rounds))
                advance(min(self.found, self.wanted) - before)
        frames = self.state.frames | self.pool
        if self.found:
            self._trim(frames)
        if (found := len(frames[self.group.unit])) < self.wanted:
            table, label, aims = self.unit.table, self.unit.label, self.group.aims
            what = f"Table {table!r} has only {found:,} {label} of {self.wanted:,} that meet {aims}"
            if self.group.unit in self.state.sizes.named or not found:
                raise TablekinError(f"{what} and its keys and rules. Ask for fewer.")
            reason = "its key has no more values" if self.found < self.wanted else "others lost rows that they need"
            self.state.warnings.append(f"{what}: {reason}.")
        return self._finished(frames)

    def _finished(self, frames: Frames) -> Frames:
        for name, resampler in self.resamplers.items():
            self.state.warnings += resampler.warnings(View.whole(frames, name))
        self.ordinals.compact(frames)
        return {name: frames[name] for name in self.group.parts}

    def _round(self, trial: SamplingState) -> None:
        group, drawn, rows = self.group, list[str](), 0
        for part in map(self.plan.parts.__getitem__, group.parts):
            trial.draw(part, Conditioning(guides=group.guides if part is self.root else {}))
            drawn, rows = [*drawn, part.name], rows + len(trial.frames[part.name])
            if self._reject_rows(part, trial.frames, drawn):
                trial.biased |= set(drawn)
            # Rows with no owner, such as guests' orders, may be all that is wanted.
            if self.root.name in drawn and not any(len(trial.frames[name]) for name in {self.root.name, part.name}):
                break
            if part.name != group.parts[-1] or group.reads_deferred:
                trial.point(part.name)
        else:
            self._reject_families(trial.frames)
            self._keep(trial.frames)
        self.rounds, self.roots = self.rounds + 1, self.roots + trial.sizes.rows[self.root.name]
        self.cost += max(rows, ROUND_COST)

    def _reject_rows(self, part: Part, frames: Frames, drawn: list[str]) -> bool:
        """What a row decides by itself is tested at once, so that no children are drawn in vain."""
        rows = View.whole(frames, part.name)
        kept = self._test(self.group.conditions.get(part.name, []), rows, importance_weights(rows), (part.name, True))
        if part is self.root and self.group.guides:
            kept[kept] = self.resamplers[part.name].accept_by_weight(rows.take(np.flatnonzero(kept)), self.rng)
        return self._prune(frames, {part.name: kept}, drawn)

    def _reject_families(self, frames: Frames) -> None:
        self._test_families(frames, is_first=True)
        before = len(frames[self.root.name])
        self._prune(frames, self._unrepeated(frames))
        new = len(frames[self.root.name])
        self.repeats = max(self.repeats + before - new - FORGIVEN * new, 0)
        for name, resampler in self.resamplers.items():
            if name != self.root.name or not self.group.guides:
                self._thin(frames, name, resampler.accept_by_weight(View.whole(frames, name), self.rng))
            if resampler.histogram:
                earlier = View.whole(self.pool, name)
                self._thin(frames, name, resampler.match_shares(View.whole(frames, name), earlier, self.rng))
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
        conditions = self.group.conditions.get(None, [])
        while True:
            for name in reversed(self.group.parts):
                if name in self.group.summed:
                    fill_sums(self.plan.parts[name], frames, self.state.request.codecs[name].codecs)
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
            kept[kept] = condition.holds(rows.take(np.flatnonzero(kept)), self.state.request.read)
        if conditions and key and len(rows):
            self.acceptance.add(key, len(rows), weights[kept].sum())
        return kept

    def _unrepeated(self, frames: Frames) -> dict[str, np.ndarray]:
        """The rows whose natural keys no earlier round has taken."""
        kept = {name: np.ones(len(frames[name]), bool) for name, _ in self.keys}
        for name, terms in self.keys:
            keys, whole = keys_of(terms, View.whole(frames, name))
            kept[name] &= ~(whole & np.isin(keys, keys_of(terms, View.whole(self.pool, name))[0]))
        return kept

    def _prune(self, frames: Frames, kept: dict[str, np.ndarray], drawn: list[str] | None = None) -> bool:
        return prune(self.group, self.plan, frames, drawn or self.group.parts, kept)

    def _keep(self, frames: Frames) -> None:
        self.ordinals.compact(frames)
        starts, new = self.ordinals.spans(self.pool), {name: shallow(frames[name]) for name in self.group.parts}
        for name, frame in new.items():
            frame.numbers = self.ordinals.shift(name, frame.numbers, starts)
        self.pool = stacked(self.plan, [self.pool, new])

    def _sizes(self) -> Sizes:
        """Of the next round. One with a natural key is no larger than the source, or the key would run out."""
        real = {name: self.plan.parts[name].rows for name in self.group.parts}
        per_root = sum(real.values()) / max(real[self.root.name], 1)
        per_unit = self.roots / max(self.found, 0.5) if self.roots else real[self.root.name] / real[self.group.unit]
        most = (
            shard_rows(self.plan, self.state.request.codecs, self.state.request.settings) if self.roots else FIRST_ROWS
        )
        rows = np.clip(1.05 * (self.wanted - self.found) * per_unit * per_root, FEWEST_ROWS, max(most, FEWEST_ROWS))
        factor = max(rows / per_root, 8) / real[self.root.name]
        factor = min(1.0, max(most, FIRST_ROWS) / sum(real.values())) if self.keys else factor
        sizes = {name: math.ceil(size * factor) for name, size in real.items()}
        return Sizes(self.state.sizes.rows | sizes, set(), set())

    def _check_budget(self) -> None:
        reach = (self.found + 3 * math.sqrt(self.found + 1)) * self.budget / max(self.cost, 1)
        if reach < self.wanted or self.cost > self.budget or (self.cost >= MAX_ROWS_WITHOUT_A_HIT and not self.found):
            raise self._refusal(int(self.found * self.state.request.settings.spare_rows / self.cost))

    def _refusal(self, possible: int) -> TablekinError:
        return too_few_rows(self.unit, self.group.aims, self.acceptance, self.resamplers.values(), possible)

    def _trim(self, frames: Frames) -> None:
        """To the size that was asked for. Families take turns, and their rows follow unless they are weighted."""
        unit, turns = self.group.unit, dict[str, np.ndarray]()
        for part in map(self.plan.parts.__getitem__, self.group.parts):
            rows = View.whole(frames, part.name)
            if part is self.root or (part.name == unit and unit in self.resamplers):
                turns[part.name] = self.resamplers.get(part.name, WeightResampler(part)).turns(rows)
            elif part.owner and part.owner.parent in turns:
                owners, above = as_rows(rows[part.owner.name]), turns[part.owner.parent]
                above = above if len(above) else np.zeros(1)
                turns[part.name] = np.where(owners < 0, self.rng.choice(above, len(rows)), above[owners])
        order = np.argsort(turns.get(unit, np.arange(self.found)), kind="stable")
        kept = {unit: np.argsort(order) < self.wanted}
        if unit in turns and (unit == self.root.name or unit not in self.resamplers):
            last = turns[unit][order[: self.wanted]].max()
            kept = {name: each <= last for name, each in turns.items()} | kept
        self._prune(frames, kept)
        self._prune(frames, {name: self._within_size(name, frames) for name in self.group.parts})
        for name, resampler in self.resamplers.items():
            if resampler.histogram and unit == self.root.name != name:
                self._prune(frames, {name: resampler.trim_to_shares(View.whole(frames, name), self.rng)})
        self._test_families(frames)

    def _within_size(self, name: str, frames: Frames) -> np.ndarray:
        """Rows without an owner pile up while rare owners are sought. No more stay than the whole table was to have."""
        rows, owner = View.whole(frames, name), self.plan.parts[name].owner
        unowned = np.isnan(rows[owner.name]) if owner else np.zeros(len(rows), bool)
        return ~unowned | (unowned.cumsum() <= self.state.sizes.rows[name])


class _UnderGivenOwners(_RejectionSampler):
    """The rounds of a group whose owners are given. Each owner gets new families until one is accepted."""

    def run(self) -> Frames:
        owner = self.root.owner
        assert owner
        counts = self.state.frames[owner.parent].numbers[str(owner.count)]
        self.waiting = is_assigned(owner, self.state.frames) & ((counts > 0) | bool(self.root.anchor or owner.low))
        while self.waiting.any() and self.rounds < MAX_ROUNDS_UNDER_GIVEN and self.cost <= self.budget:
            self._round(self._trial())
            self.waiting &= ~self._served(self.pool)
        if self.waiting.any() and not self.found:
            raise self._refusal(0)
        if left := (self.waiting & (counts > 0)).sum():
            table, aims = self.plan.parts[owner.parent].table, self.group.aims
            self.state.warnings.append(f"{left} given rows of table {table!r} got no rows that meet {aims}.")
        frames = self.state.frames | self.pool
        for name, resampler in self.resamplers.items():
            if resampler.histogram:
                self._prune(frames, {name: resampler.trim_to_shares(View.whole(frames, name), self.rng)})
        return self._finished(frames)

    def _trial(self) -> SamplingState:
        trial = self.state.fork(Sizes(self.state.sizes.rows, set(), set()), self.root.name, self.rounds)
        for part in self._top():
            for link in part.links_as("owner", "anchor"):
                if link.parent not in self.group.parts:
                    parents, above = shallow(trial.frames[link.parent]), self.plan.parts[link.parent].owner
                    here = self.waiting
                    if link.role == "anchor" and above:
                        here = np.append(here, False)[as_rows(parents.numbers[above.name])]
                    parents.numbers |= {
                        str(link.count): parents.numbers[str(link.count)] * here,
                        assigned_column(link): 1.0 * here,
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
        parts = [self.plan.parts[name] for name in self.group.parts]
        return [part for part in parts if part.owner and part.owner.parent not in self.group.parts]
