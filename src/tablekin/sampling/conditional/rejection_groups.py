"""Finds the parts that rejection sampling must draw together: the transitive closure of what each test reads."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tablekin.columns.codecs import Category
from tablekin.errors import TablekinError, shortened
from tablekin.expressions.ast import Cell, Term, cells, needs, substitute
from tablekin.planning.plan import Choice, Draw, Link, Part, Plan, Unique, learned_part, part_at
from tablekin.planning.rules.constraints import conditions_of, definitions
from tablekin.planning.weighting.settings import Weighting
from tablekin.planning.weighting.weights import Histogram, check_columns
from tablekin.sampling.conditional.conditions import Condition, Reader, parse_conditions
from tablekin.sampling.conditional.guides import Guide, code_values
from tablekin.sampling.settings import SamplingSettings
from tablekin.tables.frames import Frame, View
from tablekin.tokenization.fitting import PartCodecs, TableCodecs, by_part

WORTH_GUIDING = 0.1  # what is commoner is simply drawn and tested, which keeps the calibration of a plain sample


@dataclass(frozen=True)
class RejectionGroup:
    """Parts that are drawn and rejected together, with the conditions and weights that they must meet."""

    parts: tuple[str, ...]  # in the plan's order
    root: str  # at the top of the families
    unit: str  # the part whose size is the one that was asked for
    chain: frozenset[tuple[str, str]]  # as part and link: those whose parents stay only with a child
    loose: frozenset[tuple[str, str]]  # self-references that are pointed anew among the rows that stay
    conditions: dict[str | None, list[Condition]]  # by the part after which they can be tested; None is the last
    weights: dict[str, tuple[Weighting, Histogram | None]]
    guides: dict[str, Guide]  # for the root's columns
    summed: frozenset[str]  # the parts whose sums are read
    reads_deferred: bool

    @property
    def aims(self) -> str:
        """In words, for a message."""
        conditions = [each for group in self.conditions.values() for each in group]
        aims = [f"the condition `{shortened(each.text)}` on table {each.part.table!r}" for each in conditions]
        aims += [f"the weights of table {table!r}" for table in self.weights]
        return " and ".join(dict.fromkeys(aims))


@dataclass
class _Dependencies:
    """The parts that must be drawn before some cells can be read, apart from the cells' rows and ancestors."""

    parts: set[str]
    sums: set[tuple[str, str]] = field(default_factory=set)  # as part and column
    deferred: bool = False

    def add(self, plan: Plan, part: Part, cell: Cell) -> None:
        holder = part_at(plan.parts, part, cell.path)
        inputs = needs(substitute(Cell(column=cell.column), definitions(holder.steps))) | {cell.column}
        links = [part_at(plan.parts, part, cell.path[:depth]).link(name) for depth, name in enumerate(cell.path)]
        self.parts.add(part.name)
        for link in (*links, *(link for link in holder.links if link.name in inputs)):
            if link.role == "deferred":
                self.parts, self.deferred = self.parts | {link.parent}, True
        for total in holder.sums:
            if total.column not in inputs or (holder.name, total.column) in self.sums:
                continue
            self.sums.add((holder.name, total.column))
            self.parts |= {other.child for other in holder.sums}  # a part's sums are filled in together
            for name in needs(total.term) & plan.parts[total.child].columns.keys():
                self.add(plan, plan.parts[total.child], Cell(column=name))


def find_rejection_groups(
    plan: Plan,
    codecs: dict[str, TableCodecs],
    settings: SamplingSettings,
    frames: Mapping[str, Frame],
    given: Collection[str],
    read: Reader,
) -> list[RejectionGroup]:
    finder = _Finder(plan, by_part(codecs), settings, frames, given)
    conditions = parse_conditions(settings.where, plan, codecs) if settings.where else []
    for condition in conditions:
        # Under given rows, a column can be led beyond all that was learned.
        finder.add_condition(condition, None if given and condition.part.owner else condition.guide(frames, read))
    for table, weighting in settings.weights.items():
        finder.add_weights(learned_part(plan.parts, table), weighting)
    groups: list[tuple[set[str], set[str]]] = []
    for table in finder.dependencies:
        tables, parts = {table}, finder.redrawn({table})
        while met := [group for group in groups if group[1] & parts]:
            groups = [group for group in groups if group not in met]
            tables = tables.union(*(theirs for theirs, _ in met))
            parts = finder.redrawn(tables)
        groups.append((tables, parts))
    return [finder.group(tables, parts) for tables, parts in groups]


def is_rationed(link: Link) -> bool:
    """Whether a key, a rule or a fixed number limits a parent's children, and not just the source's largest count."""
    return link.high is not None and (link.high in (1, link.low) or bool(link.limits))


def _binding_terms(part: Part) -> Iterator[Term]:
    yield from definitions(part.steps).values()
    yield from (each.condition for each in conditions_of(part))
    for step in (step for step in part.steps if isinstance(step, Choice)):
        yield from filter(None, (step.given, step.when))


class _Finder:
    """The builder of rejection groups, which is handed one condition or weighting at a time."""

    def __init__(
        self,
        plan: Plan,
        codecs: Mapping[str, PartCodecs],
        settings: SamplingSettings,
        frames: Mapping[str, Frame],
        given: Collection[str],
    ) -> None:
        self.plan, self.codecs, self.settings, self.frames, self.given = plan, codecs, settings, frames, given
        self.dependencies: dict[str, _Dependencies] = {}
        self.conditions: list[tuple[Condition, bool]] = []  # and whether the table's own rows decide it
        self.weights: dict[str, tuple[Weighting, Histogram | None]] = {}
        self.guides: dict[str, dict[str, Guide]] = {name: {} for name in plan.parts}

    def add_condition(self, condition: Condition, guide: tuple[str, Guide] | None) -> None:
        is_early = self._read(condition.part, condition.cells) and not condition.expression.aggregates
        self.conditions.append((condition, is_early))
        if guide and is_early:
            self._guide(condition.part, *guide)

    def add_weights(self, part: Part, weighting: Weighting) -> None:
        check_columns(weighting, self.plan, part)
        self._read(part, [(part, Cell(column=name)) for name in filter(None, (weighting.column, *weighting.by))])
        histogram = Histogram(weighting, self.plan, part, partial(self._domain, part)) if weighting.by else None
        self.weights[part.name] = weighting, histogram
        if histogram:
            histogram.check_labels(partial(self._labels, part))
        if histogram and len(weighting.by) == 1 and (codec := self.codecs[part.name].codecs.get(weighting.by[0])):
            values = code_values(codec)[0]
            cells = histogram.cells(View({}, "", np.arange(len(values)), {weighting.by[0]: values}))
            shares = np.bincount(cells, codec.digits[0].shares, histogram.size)
            if (boosts := histogram.target(shares * part.rows) / shares.clip(1e-12)).any():
                # A code may reach into a neighbouring bin, so none is ruled out.
                self._guide(part, weighting.by[0], Guide(boosts.clip(boosts[boosts > 0].min())[cells] / boosts.max()))

    def redrawn(self, tables: set[str]) -> set[str]:
        """The families of these tables, and the parents that two draws of them could not share."""
        order, parts = list(self.plan.parts), set().union(*(self.dependencies[table].parts for table in tables))
        earlier, before = order[: max(map(order.index, parts)) + 1], set[str]()
        while parts != before:
            before = set(parts)
            for part in map(self.plan.parts.__getitem__, earlier):
                if parts & {link.parent for link in part.links}:
                    parts.add(part.name)
                if part.name in parts:
                    parts |= {link.parent for link in part.links if link.parent in earlier and self._is_own(link)}
        if fixed := parts & set(self.given):
            raise TablekinError(
                f"Table {self.plan.parts[min(fixed)].table!r} has given rows, which a condition or weights on "
                f"{min(tables)!r} would have to throw away. Choose the rows, or set their values, in the file instead."
            )
        return parts

    def group(self, tables: set[str], parts: set[str]) -> RejectionGroup:
        ordered = tuple(name for name in self.plan.parts if name in parts)
        chains = [list(self._chain(self.plan.parts[name])) for name in ordered if name in tables]
        root, named = chains[0][-1], [name for name in ordered if name in self.settings.rows]
        self._check(tables, parts, root, named)
        conditions: dict[str | None, list[Condition]] = {}
        for condition, is_early in self.conditions:
            if condition.part.name in tables:
                conditions.setdefault(condition.part.name if is_early else None, []).append(condition)
        tested = {condition.part.name for condition, _ in self.conditions}
        chain = {
            (part.name, part.owner.name)
            for each in chains
            if each[0].name in tested
            for part in each[:-1]
            if part.owner
        }
        links = [(part, link) for part in map(self.plan.parts.__getitem__, ordered) for link in part.links]
        tied = {
            (part.name, link.name) for part, link in links if link.role == "pointer" and link.low and self._is_own(link)
        }
        reads_deferred = any(self.dependencies[table].deferred for table in tables)
        loose = {(part.name, link.name) for part, link in links if self._is_loose(part, link, parts)}
        return RejectionGroup(
            parts=ordered,
            root=root.name,
            unit=named[0] if named else root.name,
            chain=frozenset(chain | tied),
            loose=frozenset(() if reads_deferred else loose),
            conditions=conditions,
            weights={table: each for table, each in self.weights.items() if table in tables},
            guides=self._worthwhile(root),
            summed=frozenset(name for table in tables for name, _ in self.dependencies[table].sums),
            reads_deferred=reads_deferred,
        )

    def _check(self, tables: set[str], parts: set[str], root: Part, named: list[str]) -> None:
        """Families are kept or thrown away whole, so only one of their tables can have a set size."""
        owners = {part.owner.parent for part in map(self.plan.parts.__getitem__, parts) if part.owner} - parts
        if len(named) > 1 or (named and owners):
            raise TablekinError(
                f"The size of table {named[-1]!r} follows from that of {min(owners or named[:1])!r}, as their rows are "
                f"chosen by a condition or weights. Leave out --rows for {'it' if owners else 'one of them'}."
            )
        if owners - {root.owner and root.owner.parent}:
            raise TablekinError(f"The conditions on {', '.join(sorted(tables))} cannot go with these given rows.")

    def _read(self, part: Part, cells: list[tuple[Part, Cell]]) -> bool:
        """Notes what a table's test reads, and says whether that is there once the table is."""
        own, whole = _Dependencies({part.name}), self.dependencies.setdefault(part.name, _Dependencies({part.name}))
        for start, cell in cells:
            own.add(self.plan, start, cell)
            whole.add(self.plan, start, cell)
        return own == _Dependencies({part.name})

    def _guide(self, part: Part, column: str, guide: Guide) -> None:
        guides = self.guides[part.name]
        guides[column] = guides[column] * guide if column in guides else guide

    def _worthwhile(self, root: Part) -> dict[str, Guide]:
        """A guided key would run out of values. A child's row cannot be guided, as its family depends on it."""
        draws = [step for step in root.steps if isinstance(step, Draw)]
        if root.owner or any(isinstance(each, Unique) for step in draws for each in step.constraints):
            return {}
        guides, codecs, share = self.guides[root.name], self.codecs[root.name].codecs, 1.0
        for column, guide in guides.items():
            share *= guide.of(codecs[column], np.empty((1, 0)))[0] @ codecs[column].digits[0].shares
        return guides if share < WORTH_GUIDING else {}

    def _is_own(self, link: Link) -> bool:
        is_drawn = link.parent not in self.given and not self.plan.parts[link.parent].copied
        return is_drawn and (link.role == "owner" or (link.role == "pointer" and is_rationed(link)))

    def _is_loose(self, part: Part, link: Link, parts: set[str]) -> bool:
        """Whether it is a self-reference that no other table's keys or rules read."""
        if link.role != "deferred" or link.parent != part.name:
            return False
        pointed = {
            link.name,
            *(name for name, term in definitions(part.steps).items() if link.name in needs(term)),
        }
        for other in map(self.plan.parts.__getitem__, parts - {part.name}):
            for cell in (cell for term in _binding_terms(other) for cell in cells(term)):
                hops = enumerate((*cell.path, cell.column))
                if any(
                    name in pointed and part_at(self.plan.parts, other, cell.path[:at]) is part for at, name in hops
                ):
                    return False
        return True

    def _chain(self, part: Part) -> Iterator[Part]:
        yield part
        if part.owner and part.owner.parent not in self.given:
            yield from self._chain(self.plan.parts[part.owner.parent])

    def _domain(self, part: Part, column: str) -> np.ndarray:
        """A column's labels, or the ends of its range."""
        holder, name = part.columns[column].origin
        if self.plan.parts[holder].copied:
            return self.frames[holder].numbers[name]
        codec = self.codecs[holder].codecs.get(name)
        return np.array(codec.kept if isinstance(codec, Category) else codec.span if codec else (), float)

    def _labels(self, part: Part, column: str) -> np.ndarray | None:
        holder, name = part.columns[column].origin
        is_listed = self.plan.parts[holder].copied or isinstance(self.codecs[holder].codecs.get(name), Category)
        return self._domain(part, column) if is_listed and not self.given else None
