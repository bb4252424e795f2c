"""What discovery looks at in one part, and how much evidence a rule needs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

import numpy as np
import pandas as pd

from tablekin.expressions.ast import Cell, Table, Term, call, cells, needs
from tablekin.expressions.rules.rule import Condition, Formula, Rank, Rule, Sum
from tablekin.kinds import Kind
from tablekin.planning.features.public_labels import is_public_label
from tablekin.planning.features.siblings import sibling_cells
from tablekin.planning.plan import Draw, Part, part_at, paths_up
from tablekin.planning.rules.constraints import known_after_children, never_false
from tablekin.tables.dates import DAY
from tablekin.tables.frames import FIRST_CHILD, SUBJECT, View, child_named, same_value
from tablekin.tables.grid import Grid
from tablekin.tables.name_words import quoted
from tablekin.tables.subsample import subsample

# A rule is believed if chance would have broken it this many times. Chance spares a false one with odds of e^-15.
EVIDENCE = 15
TIMES_EVIDENCE = 4  # most times have an order, and even a small table must not end before it starts
ROWS_PER_SUBJECT = 2  # a subject's further rows are too alike to count as evidence
MAX_OUTSIDE = 40  # columns of parents
MAX_LIKELY, RANKED_ROWS = 100, 600  # inputs of a formula, and the rows that they are chosen by
MIN_FILLED = 0.25  # of a rough range, by the real values without the outer tenths


@dataclass(frozen=True, eq=False)
class Variable:
    """A term with its values in the sample."""

    term: Term
    name: str
    kind: Kind | None  # none for a link
    values: np.ndarray
    column: str | None = None  # set if it is a column that this part draws

    @cached_property
    def codes(self) -> np.ndarray:
        """Equal values, and all missing ones, share a code."""
        return np.unique(self.values, return_inverse=True)[1]

    @cached_property
    def shares(self) -> np.ndarray:
        return np.bincount(self.codes) / len(self.codes)

    @cached_property
    def grid(self) -> Grid:
        return Grid.fit(self.values)

    @property
    def precision(self) -> float:
        """The relative error of a decimal, which may have passed through 32 bits or seven digits."""
        return 2e-6 if self.kind == Kind.NUMERICAL and self.grid.step < 0.005 else 1e-12

    @cached_property
    def is_date(self) -> bool:
        return self.kind == Kind.DATETIME and not np.nan_to_num(self.values % DAY).any()

    @cached_property
    def is_category(self) -> bool:
        return not self.kind or self.kind.is_nominal

    @property
    def needed_for_order(self) -> int:
        return TIMES_EVIDENCE if self.kind == Kind.DATETIME else EVIDENCE

    @cached_property
    def is_quantity(self) -> bool:
        return bool(self.kind and self.kind.is_ordered)


class Survey:
    """The variables of one part that finders look at, and what the rules found so far have made of them."""

    def __init__(self, part: Part, parts: dict[str, Part], sample: View) -> None:
        self.part, self.parts, self.sample = part, parts, sample
        self.whole = subsample(sample.frames, part.name)  # every row, unless there are very many
        self.statistics = partial(part.statistics, {SUBJECT: self.whole[SUBJECT]})  # of values in those rows
        self.evidence = min(len(self.whole), ROWS_PER_SUBJECT * self.statistics().subjects)
        self.settled: set[str] = set()  # columns that a rule computes
        self.summed: set[str] = set()  # columns that change once the children are drawn
        self.ruled: set[str] = set()  # what conditions read together with a drawn column
        self.ranked: set[str] = set()  # columns that change once all rows are drawn, and that no other rule may read
        self.dropped: list[Rule] = []  # found, but ignored at the user's wish
        self.inputs: dict[str, set[str]] = {}
        self.echoed = _echoed(part)  # columns that the rows with an anchor take from it, and that the others draw
        draws = (step for step in part.steps if isinstance(step, Draw))
        drawn = [step.column for step in draws if step.given is None or step.column in self.echoed]
        self.own = [self._variable(name, ()) for name in drawn if name in part.columns or name in part.parents]
        self.own = [variable for variable in self.own if len(variable.shares) > 1]
        self._columns, self._places = list(self.own), {variable: at for at, variable in enumerate(self.own)}

    @property
    def free(self) -> list[Variable]:
        """The part's columns that all rows still draw, in the order of their steps."""
        fixed = self.settled | self.echoed
        return [variable for variable in self.own if variable.column not in fixed]

    @property
    def targets(self) -> list[Variable]:
        """Those that a formula may compute: keys and sort columns must stay free to meet their constraints."""
        keys = [key for key in self.part.unique_keys if not self.ranked & set(key)]  # a count keeps its key by itself
        keyed = {name for key in (*keys, self.part.sort_by, self.part.first) for name in key}
        keyed |= {name for link in self.part.links for name in link.columns}
        keyed |= {
            link.name for link in self.part.links if any(set(link.columns) & set(key) for key in self.part.unique_keys)
        }
        return [variable for variable in self.free if variable.column not in keyed]

    @cached_property
    def outside(self) -> list[Variable]:
        """The columns of parents and further ancestors, nearest first."""
        paths = [path for path in paths_up(self.part, self.parts) if path and self.part.link(path[0]).role != "anchor"]
        cells = [(name, path) for path in paths for name in self._columns_of(part_at(self.parts, self.part, path))]
        keys = {
            (name, (link.name,)) for link in self.part.links for name in link.parent_columns if link.role != "owner"
        }
        return self._telling(cell for cell in cells[:MAX_OUTSIDE] if cell not in keys)

    @cached_property
    def beside(self) -> list[Variable]:
        """The quantities of the owner's rows in earlier tables. They bound a column, and never compute it."""
        return self._telling((cell.column, cell.path) for cell in sibling_cells(self.part, self.parts))

    def _telling(self, cells: Iterable[tuple[str, tuple[str, ...]]]) -> list[Variable]:
        """Of these columns of other tables, each with its path, those that vary and are not hidden."""
        variables = [self._variable(*cell) for cell in cells if not self._is_hidden(*cell)]
        return [variable for variable in variables if len(variable.shares) > 1]

    def inputs_for(self, target: Variable, with_sums: bool = False) -> Iterator[Variable]:
        """What a formula for the target may read, without going round in a circle."""
        return chain(self._readable(self.own, target, with_sums), self.outside)

    def likely_inputs_for(self, target: Variable, with_sums: bool = False) -> list[Variable]:
        """The same, but of a wide table's columns only those whose ranks go most with the target's."""
        if len(self._places) <= MAX_LIKELY:
            return list(self.inputs_for(target, with_sums))
        strengths = np.abs(self._ranks @ self._ranks[self._places[target]])
        likely = map(self._columns.__getitem__, np.sort(np.argpartition(-strengths, MAX_LIKELY)[:MAX_LIKELY]))
        own = [each for each in likely if each.column not in self.ranked]
        return [*self._readable(own, target, with_sums), *self.outside]

    def _readable(self, own: list[Variable], target: Variable, with_sums: bool) -> Iterator[Variable]:
        barred = {name for name, read in self.inputs.items() if target.column in read}
        barred |= {str(target.column), *(() if with_sums else self.summed)}
        return (each for each in own if each.column not in barred)

    @cached_property
    def _ranks(self) -> np.ndarray:
        """[columns, rows], centred and of length 1."""
        ranks = pd.DataFrame(np.array([each.values[:RANKED_ROWS] for each in self._columns]).T).rank()
        centred = (ranks - ranks.mean()).fillna(0).to_numpy(np.float32).T
        return np.ascontiguousarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9))

    def derived(self, function: str, variable: Variable, kind: Kind | None) -> Variable:
        term = call(function, variable.term)
        return Variable(term, f"{function.upper()}({variable.name})", kind, term(self.sample))

    def flag(self, term: Term, name: str) -> Variable:
        return Variable(term, name, Kind.BOOLEAN, term(self.sample))

    def may_lack(self, term: Term) -> bool:
        """Whether it reads a column that some parents lack. A synthetic one of those may get children."""
        holders = ((part_at(self.parts, self.part, cell.path).name, cell.column) for cell in cells(term) if cell.path)
        return any(np.isnan(subsample(self.sample.frames, name)[column]).any() for name, column in holders)

    def is_evident(self, share_broken_by_chance: float, needed: int = EVIDENCE) -> bool:
        return share_broken_by_chance * self.evidence >= needed

    def always(self, condition: Term) -> bool:
        return not (condition(self.sample) == 0).any() and never_false(condition, self.sample.frames, self.part.name)

    def adopt(self, rule: Rule) -> bool:
        """Notes what a rule means for those found after it. False if it could not be kept."""
        if isinstance(rule, Condition) and needs(rule.holds) & {each.column for each in self.own}:
            self.ruled |= needs(rule.holds)
        elif isinstance(rule, Sum):
            self.summed.add(rule.column)
            self.settled.add(rule.column)
            if rule.value:
                self._reads(rule.column, self._all_inputs(rule.value))
        elif isinstance(rule, Rank):
            self.ranked.add(rule.column)
            self.own = [each for each in self.own if each.column != rule.column]
        elif isinstance(rule, Formula):
            read = self._all_inputs(rule.value, rule.when)
            # Only a column that is computed in all rows is computed again once the sums are in.
            if rule.column in read or (read & self.summed and (rule.when or not rule.always)):
                return False
            if not self._is_shared(rule):
                return False
            self._reads(rule.column, read)
            self.settled |= {rule.column} if rule.always else set()
        self.summed |= {name for name in self.settled if self.inputs.get(name, set()) & self.summed}
        return True

    def _is_shared(self, rule: Formula) -> bool:
        """Whether enough subjects bear it out where it says something. If not, its constants are somebody's values."""
        if isinstance(rule.value, Table) and isinstance(rule.when, Table):  # each of whose entries has passed the gate
            return True
        values = self.whole[rule.column]
        distinct, counts = np.unique(values, return_counts=True)
        precision = next((each.precision for each in self.own if each.column == rule.column), 0)
        is_right = np.isclose(rule.value(self.whole), values, precision, 0, equal_nan=True)
        telling = is_right & ~same_value(values, distinct[counts.argmax()])
        return rule.column in self.part.sort_by or self.statistics(telling).where(np.asarray).has_enough_subjects()

    def _is_hidden(self, column: str, path: tuple[str, ...]) -> bool:
        """Whether a parent's quantity has so few subjects that it is left empty, or drawn far from its real values.

        A rule on it would pull this part's columns out of their own ranges.
        """
        holder = part_at(self.parts, self.part, path)
        if holder.copied or not holder.columns[column].kind.is_ordered:
            return False
        rows = subsample(self.sample.frames, holder.name)
        statistics = holder.statistics(rows, rows[column])
        if statistics.present().has_enough_subjects() or is_public_label(holder, self.sample.frames):
            return False
        if not statistics.without_lone_values().present().rows:
            return True
        low, high = np.nanquantile(rows[column], [0.1, 0.9])
        return bool(high - low < MIN_FILLED * np.ptp(holder.range_of(column, rows)))

    def _all_inputs(self, *terms: Term | None) -> set[str]:
        direct = needs(*terms)
        return direct.union(*(self.inputs.get(name, ()) for name in direct))

    def _reads(self, column: str, read: set[str]) -> None:
        for name in [column, *(name for name, inputs in self.inputs.items() if column in inputs)]:
            self.inputs[name] = self.inputs.get(name, set()) | read

    @staticmethod
    def _columns_of(parent: Part) -> list[str]:
        summed = known_after_children(parent)
        drawn = [step.column for step in parent.steps if isinstance(step, Draw) and step.column in parent.columns]
        public = [name for name, column in parent.columns.items() if column.kind.is_learned]
        return [name for name in (public if parent.copied else drawn) if name not in summed]

    def _variable(self, column: str, path: tuple[str, ...]) -> Variable:
        holder, cell = part_at(self.parts, self.part, path), Cell(column=column, path=path)
        if column in holder.parents:
            kind, name = None, ", ".join(map(quoted, holder.link(column).columns))
        else:
            kind, name = holder.columns[column].kind, quoted(column)
        if path and holder.table != self.part.table:
            through = self.part.link(path[0])
            is_ambiguous = sum(link.parent == through.parent for link in self.part.links) > 1
            name = f"{quoted(holder.table)}.{name}" + (f" BY {quoted(through.columns[-1])}" if is_ambiguous else "")
        if path and child_named(path[-1]) and holder.owner and holder.owner.high != 1:
            name = f"{'FIRST' if path[-1].startswith(FIRST_CHILD) else 'LAST'} {name}"
        return Variable(cell, name, kind, cell(self.sample), None if path else column)


def _echoed(part: Part) -> set[str]:
    conditions = [call("known", link.name) for link in part.links_as("anchor")]
    return {step.column for step in part.steps if isinstance(step, Draw) and step.when in conditions}


def shuffled(values: np.ndarray) -> np.ndarray:
    """The sample is in random order, so a turn of the last axis pairs each row with an unrelated one."""
    return np.roll(values, values.shape[-1] // 2, axis=-1)
