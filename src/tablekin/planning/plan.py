"""The plan: for each part of the database, its links, its context, and the steps that make one row."""

from collections.abc import Iterable, Mapping
from typing import Literal

import numpy as np
import pyarrow as pa

from tablekin.columns.codecs import Category, DigitSettings
from tablekin.columns.fakers import StandIn
from tablekin.errors import TablekinError, unknown_name
from tablekin.expressions.ast import Cell, Term
from tablekin.expressions.rules.rule import Bound, Budget, Count, Demand, Rank, Shares, Sum
from tablekin.kinds import Kind
from tablekin.ledger import Ledger
from tablekin.planning.conventions.records import Agreement, Counter, MutualLinks, RisingId, SharedId
from tablekin.planning.interval import Difference, Interval
from tablekin.planning.limits import EXCEPTION, exceptions
from tablekin.planning.prior import Prior
from tablekin.planning.profile import Profile
from tablekin.planning.recipes.recipe import Recipe
from tablekin.planning.settings import EngineName
from tablekin.privacy import Statistics, ValueStatistics
from tablekin.record import Record
from tablekin.rewriting import Rewrites
from tablekin.schema import ForeignKey, Schema
from tablekin.tables.dates import YEAR
from tablekin.tables.float_encoding import FloatEncoding
from tablekin.tables.frames import SEGMENT_ROWS, SUBJECT, View, child_named, find
from tablekin.tables.slugs import slug

MAX_PATHS = 40

Role = Literal["owner", "anchor", "lookup", "pointer", "deferred"]


class Orphans(Record):
    """The keys of the rows that have no parent, under a foreign key that is not enforced."""

    column: str  # the part of the key that matches nothing
    placeholders: tuple[str, ...]  # real values, as text
    shares: tuple[float, ...]  # of null keys, of the ids of lost parents, and of each placeholder
    family: float  # rows for each lost parent
    standin: StandIn  # for their ids


class Link(Record):
    """A column of parent row numbers.

    owner: rows are laid out in families under it.
    anchor: the row of an earlier sibling table that this row echoes, laid out likewise.
    lookup: a category over the rows of a copied table.
    pointer: chosen among the parent's rows.
    deferred: a pointer that waits for its parent, which is the table itself or closes a cycle.
    """

    name: str
    role: Role
    parent: str
    columns: tuple[str, ...]
    parent_columns: tuple[str, ...]
    inherited: tuple[str, ...] = ()  # further columns that the parent holds for its children
    count: str | None = None  # the parent's column that counts the children
    share: float = 1  # of the rows that have a parent
    low: int = 0  # hard bounds on a parent's children
    high: int | None = None
    limits: tuple[Count, ...] = ()  # further bounds, from rules
    levels: tuple[str, ...] = ()  # of a pointer: columns whose mean rank among the children is drawn with the parent
    orphans: Orphans | None = None
    leads_back: bool = False  # a self-reference against the table's hierarchy, such as to a topic's last reply

    @property
    def key(self) -> ForeignKey:
        return ForeignKey(columns=self.columns, parent=self.parent, parent_columns=self.parent_columns)

    @property
    def pairs(self) -> dict[str, str]:
        return dict(zip(self.columns + self.inherited, self.parent_columns + self.inherited, strict=True))


class Match(Record):
    """A condition on a row and a candidate parent: these terms are equal, pair by pair."""

    ours: tuple[Term, ...] = ()
    theirs: tuple[Term, ...] = ()

    @classmethod
    def of(cls, pairs: Iterable[tuple[Term, Term]]) -> "Match":
        listed = list(pairs)
        return cls(ours=[ours for ours, _ in listed], theirs=[theirs for _, theirs in listed])

    @property
    def pairs(self) -> list[tuple[Term, Term]]:
        return list(zip(self.ours, self.theirs, strict=True))

    def __add__(self, other: "Match") -> "Match":
        return Match(ours=self.ours + other.ours, theirs=self.theirs + other.theirs)


class Holds(Record):
    """A constraint that a condition is not false."""

    condition: Term
    text: str = ""  # for messages
    discovered: bool = False  # then it gives way to a row that has no other values


class Spend(Record):
    """A budget on a step. The last step that decides the cost `pays` it, and earlier ones only keep it in reach."""

    budget: Budget
    seated: bool  # whether each row's parent is known in advance
    bounds: tuple[Bound, ...]  # which read what the row may cost as `TOTAL`
    pays: bool


class Unique(Record):
    """A constraint that no two rows are equal in all terms of the key."""

    key: tuple[Term, ...]
    text: str = ""  # for messages


class Exists(Record):
    """A constraint that part of a foreign key, which is drawn ahead of its pointer, leaves a parent to point at."""

    parent: str
    match: Match


class Axis(Record):
    """A term's values, sorted into numbered cells: labels and one cell for the rest, or bins. The last is missing."""

    term: Term
    marks: tuple[float, ...]  # the labels, or the borders between the bins; ascending
    ordered: bool = False

    @property
    def size(self) -> int:
        return len(self.marks) + 2

    def cells_of(self, values: np.ndarray) -> np.ndarray:
        marks = np.array(self.marks)
        cells = np.searchsorted(marks, values, "right") if self.ordered else find(marks, values) % (len(marks) + 1)
        return np.where(np.isnan(values), self.size - 1, cells)

    def __call__(self, view: View) -> np.ndarray:
        return self.cells_of(self.term(view))


class Exclusion(Record):
    """The pairs of cells that the real rows avoid. A draw avoids them too, unless that leaves the row no value."""

    text: str
    axes: tuple[Axis, Axis]
    runs: tuple[int, ...]  # in the flattened table, where each run of avoided cells starts and stops

    @classmethod
    def of(cls, text: str, first: Axis, second: Axis, avoided: np.ndarray) -> "Exclusion":
        return cls(text=text, axes=(first, second), runs=np.flatnonzero(np.diff(avoided.ravel(), prepend=0)).tolist())

    def avoided(self) -> np.ndarray:
        """[first axis, second axis]"""
        first, second = (axis.size for axis in self.axes)
        return np.searchsorted(self.runs, np.arange(first * second), "right").reshape(first, second) % 2 == 1


Constraint = Holds | Bound | Spend | Unique | Exists | Exclusion


class Derive(Record):
    """A step that computes a column which the network neither draws nor sees: a fresh id, or a parent's key."""

    column: str
    value: Term


class Choice(Record):
    """A step in which the network chooses a value, within constraints."""

    column: str
    given: Term | None = None  # the value, which is then not drawn...
    when: Term | None = None  # ...in the rows where this is true, or in all
    constraints: tuple[Constraint, ...] = ()

    @property
    def bounds(self) -> list[Bound]:
        return [each for each in self.constraints if isinstance(each, Bound)]

    @property
    def exclusions(self) -> list[Exclusion]:
        return [each for each in self.constraints if isinstance(each, Exclusion)]

    def is_given(self, view: View) -> np.ndarray:
        return self.when(view) == 1 if self.when else np.full(len(view), self.given is not None)


class Span(Record):
    """The time of the rows, within which each parent of `link` has its children in a span of its own."""

    link: str
    clock: Term
    quantiles: tuple[float, ...]

    def ranks(self, view: View) -> np.ndarray:
        times = self.clock(view)
        places = np.searchsorted(self.quantiles, times) + np.searchsorted(self.quantiles, times, "right")
        return np.where(np.isnan(times), np.nan, places / (2 * len(self.quantiles)))


class Draw(Choice):
    """A step that draws a column, a link to a lookup table, a child count or a family feature."""

    shortcuts: tuple[Term, ...] = ()  # exact values that the network may choose instead of drawing one
    references: tuple[Term, ...] = ()  # values that it is often at or near
    partner: str | None = None  # the earlier column that says most about it
    recalls: tuple[tuple[str, ...], ...] = ()  # it sees its values in the family's rows that are equal in these columns
    unit: Term | None = None  # where known, the value is a multiple of it
    interval: Interval | Difference | None = None  # where its base is known, the value is drawn as that
    usual_bounds: tuple[Bound, ...] = ()  # which a few rows break
    prior: Prior | None = None

    def with_exceptions(self, view: View) -> View:
        """Proposes those of the values that the rows have."""
        return view.proposing({EXCEPTION: exceptions(self.usual_bounds, view, view[self.column])})

    def drawn_rows(self, view: View) -> View:
        """Those whose value is neither given nor a shortcut."""
        taken = [self.is_given(view), *(shortcut(view) == view[self.column] for shortcut in self.shortcuts)]
        return view.take(np.flatnonzero(~np.any(taken, 0)))


class Point(Choice):
    """A step that chooses a further parent."""

    agree: Match  # every candidate must
    always: Match = Match()  # every real parent does: the diamonds, which are given up only for want of a candidate
    popularity: tuple[float, ...] = ()  # of a copied parent's rows, which have no counts of their own
    optional: bool  # whether the network may choose no parent
    scopes: tuple[Match, ...] = ()  # the network chooses the first that the parent is to match, or none
    describe: tuple[Cell, ...] = ()  # what the network sees of a parent
    avoids_repeats: bool = False  # then a family has a parent twice only for want of another
    spans: tuple[Span, ...] = ()  # of the parent, or of earlier links' parents if this parent tells the time
    partner: str | None = None  # an earlier link, whose parent tends to meet the same parent of this one again

    @property
    def own_span(self) -> Span | None:
        return next((span for span in self.spans if span.link == self.column), None)


Step = Derive | Draw | Point


class Summary(Record):
    """A context column that aggregates what an earlier sibling table holds in one column for the same owner."""

    part: str
    column: str


class Column(Record):
    """A column of a part: its kind, and how its values become floats."""

    kind: Kind
    numbering: FloatEncoding
    origin: tuple[str, str]  # the part and column whose labels or stand-ins these values are
    unique: bool = False


class Part(Record):
    """A table, or the entities of a table, which are drawn first and own its rows."""

    name: str
    table: str
    entity: tuple[str, ...] = ()  # set on the part of entities
    host: str | None = None  # of a table that was unfolded from another's lists, that table of the source
    rows: int
    copied: bool = False
    engine: EngineName = "rows"
    digits: DigitSettings = DigitSettings()
    min_subjects: int  # for the gates alone
    public: tuple[str, ...] = ()  # as in the schema
    constants: tuple[str, ...] = ()
    columns: dict[str, Column]
    links: tuple[Link, ...] = ()
    sort_by: tuple[str, ...] = ()
    sorts_last: bool = False  # then a family is drawn in any order, and sorted afterwards
    is_small: bool = False  # then its network has a linear path
    has_history: bool = True  # whether a row may be drawn from its family's earlier rows
    first: tuple[str, ...] = ()  # columns that the rest is learned given
    unique_keys: tuple[tuple[str, ...], ...] = ()
    distinct: tuple[tuple[str, str], ...] = ()
    facts: tuple[str, ...] = ()  # columns that a public label gives
    levels: tuple[str, ...] = ()  # columns whose mean rank in a family is drawn with its owner
    common: dict[str, tuple[float, ...]] = {}  # by column, the labels that enough subjects refer to
    traits: tuple[str, ...] = ()  # in plans of format 1, the same for a family's first label
    context: tuple[Cell | Summary, ...] = ()
    steps: tuple[Step, ...] = ()
    profiles: tuple[Profile, ...] = ()  # by which one of several draws of a family is chosen
    sums: tuple[Sum, ...] = ()  # filled in once the children are drawn
    ranks: tuple[Rank, ...] = ()  # filled in once all rows are drawn
    shares: tuple[Shares, ...] = ()  # scaled then
    invented: tuple[str, ...] = ()  # columns whose rare labels become invented ones, however few they are
    confined: tuple[str, ...] = ()  # ids that repeat only within a family
    demands: tuple[Demand, ...] = ()
    recipes: dict[str, Recipe] = {}  # by column, for the made-up values that depend on others
    rules: tuple[str, ...] = ()  # the discovered ones, for people to read

    @property
    def entity_links(self) -> list[Link]:
        """Those whose parent is what one of these entities stands for, such as the country of a series."""
        return [link for link in self.links if set(link.columns) == set(self.entity)]

    @property
    def label(self) -> str:
        """Its name among the parts of its source's table."""
        return slug(self.table) if self.host else "entities" if self.entity else "rows"

    @property
    def source_table(self) -> str:
        """The one whose nodes and network it belongs to."""
        return self.host or self.table

    @property
    def owner(self) -> Link | None:
        return next(iter(self.links_as("owner")), None)

    @property
    def anchor(self) -> Link | None:
        return next(iter(self.links_as("anchor")), None)

    @property
    def upward(self) -> list[str]:
        """The self-references that make a hierarchy, if the rows have depths."""
        return [link.name for link in self.links if link.parent == self.name and not link.leads_back]

    @property
    def parents(self) -> dict[str, str]:
        return {link.name: link.parent for link in self.links}

    @property
    def ordered(self) -> bool:
        """Whether the order of a family's rows means something."""
        return bool(self.sort_by or self.anchor)

    @property
    def segment(self) -> int | None:
        """After how many rows a family's history is cut."""
        return None if self.ordered else SEGMENT_ROWS if self.has_history else 1

    def statistics(self, rows: View | Mapping[str, np.ndarray], values: np.ndarray | None = None) -> Statistics:
        """The gate to `values`, one for each of the real rows; by default to the rows' subjects."""
        return Statistics(rows[SUBJECT] if values is None else values, rows[SUBJECT], self.min_subjects)

    def released(self, statistics: Statistics, name: str) -> Statistics:
        """Without the threshold for a public column or link, and for constants that invented labels would replace."""
        is_needed = self.is_listed(name, self.constants) and Category.fit(statistics).invented
        return statistics.public() if is_needed or self.is_listed(name, self.public) else statistics

    def is_listed(self, name: str, columns: tuple[str, ...]) -> bool:
        return bool(columns) and set(self.link(name).columns if name in self.parents else [name]) <= set(columns)

    def range_of(self, column: str, rows: View) -> tuple[float, float]:
        """As the column's codec has it."""
        return self.released(self.statistics(rows, rows[column]), column).range(
            YEAR * (self.columns[column].kind == Kind.DATETIME)
        )

    def value_statistics(self, values: pa.ChunkedArray, subjects: np.ndarray) -> ValueStatistics:
        """The gate to real values in their own type."""
        return ValueStatistics(values, subjects.astype(np.int64), self.min_subjects)

    def links_as(self, *roles: Role) -> list[Link]:
        return [link for link in self.links if link.role in roles]

    def link(self, name: str) -> Link:
        return next(link for link in self.links if link.name == name)


class Conventions(Record):
    """What holds of whole tables, and is seen to when they are drawn."""

    rising: tuple[RisingId, ...] = ()
    counters: tuple[Counter, ...] = ()
    agreements: tuple[Agreement, ...] = ()
    shared_ids: tuple[SharedId, ...] = ()
    mutual: tuple[MutualLinks, ...] = ()
    shapes: dict[str, dict[str, tuple[Holds, ...]]] = {}  # by part and step; they read the number of the drawn row


class Plan(Record):
    """All that is decided before training: the parts, and how a row of each is made."""

    version: Literal[1] = 1
    database_schema: Schema
    locale: str
    parts: dict[str, Part]  # in the order in which they are drawn
    conventions: Conventions = Conventions()
    rewrites: Rewrites = Rewrites()  # which give the source the `database_schema`
    ledger: Ledger | None = None  # of a differentially private model

    @property
    def source_schema(self) -> Schema:
        """That of the source and the output."""
        return self.rewrites.source_schema or self.database_schema

    @property
    def discovered_rules(self) -> dict[str, list[str]]:
        tables = self.source_schema.tables
        return {table: [rule for part in self.parts_of(table) for rule in part.rules] for table in tables}

    def parts_of(self, table: str) -> list[Part]:
        """Of a table of the source."""
        return [part for part in self.parts.values() if part.source_table == table]

    def unfolded_from(self, table: str) -> list[str]:
        """The child tables that hold the items of a table's lists."""
        return [part.table for part in self.parts.values() if part.host == table]


def learned_part(parts: dict[str, Part], table: str) -> Part:
    """The rows of a table that a setting names."""
    if table not in parts:
        raise unknown_name("table", table, [part.table for part in parts.values() if not part.entity])
    if parts[table].copied:
        raise TablekinError(f"Table {table!r} is copied, not learned. Set `synthesize: true` for it, or name another.")
    return parts[table]


def links_into(parts: dict[str, Part], parent: str) -> list[tuple[Part, Link]]:
    return [(child, link) for child in parts.values() for link in child.links if link.parent == parent]


def part_at(parts: dict[str, Part], part: Part, path: tuple[str, ...]) -> Part:
    for link in path:
        part = parts[child_named(link) or part.parents[link]]
    return part


def paths_up(part: Part, parts: dict[str, Part], first_links: set[str] | None = None) -> list[tuple[str, ...]]:
    """The ways from a row to itself and to its ancestors, shortest first."""
    paths: list[tuple[str, ...]] = [()]
    for path in paths:
        links = [link.name for link in part_at(parts, part, path).links if link.role != "deferred"]
        onward = [(*path, link) for link in links if path or first_links is None or link in first_links]
        paths += onward[: MAX_PATHS - len(paths)]
    return paths
