"""How many rows each part gets: the sizes asked for, reconciled with every link's hard bounds.

This is constraint propagation to a fixed point, in at most 1,000 passes over the links and keys.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from tablekin.errors import TablekinError, unknown_name
from tablekin.planning.plan import Link, Part, Plan, links_into
from tablekin.sampling.cardinality.key_space import FiniteKey, finite_keys, must_differ, pair_keys
from tablekin.sampling.settings import SamplingSettings

MAX_ROWS = 2**31 - 1
MAX_PASSES = 1000
TIGHT_FACTOR = 1.5  # a size within this factor of a bound must be met exactly
FEW_PARENTS = 256


@dataclass
class Sizes:
    """The number of rows of each part, and how strictly it is to be met."""

    rows: dict[str, int]
    named: set[str]  # by the user
    exact: set[str]  # other parts may come out a little off, as their families fall
    capped: dict[str, str] = field(default_factory=dict)  # the parts that cannot grow as asked, each with the reason
    sparse: set[tuple[str, str]] = field(default_factory=set)  # parts and links with too few rows for all parents

    def fitted(self, plan: Plan) -> Plan:
        """The plan without the lower bounds that these sizes cannot meet."""
        parts = dict(plan.parts)
        for name, sparse in self.sparse:
            links = [link.model_copy(update={"low": 0}) if link.name == sparse else link for link in parts[name].links]
            parts[name] = parts[name].model_copy(update={"links": tuple(links)})
        return plan.model_copy(update={"parts": parts})


class TooFewParents(TablekinError):
    """The failure to fill a table under the parents that were drawn. More parents, or another draw, may help."""

    def __init__(self, part: Part, links: Iterable[Link], obstacles: str = "its keys and rules") -> None:
        super().__init__(
            f"Table {part.table!r} cannot be filled: {obstacles} left no values beside the rows that were drawn "
            "for its parents. Ask for more rows in those, or loosen the key or rule in the schema file."
        )
        self.parents = {link.parent for link in links}


def check_sizes(
    plan: Plan, settings: SamplingSettings, given: Mapping[str, int] | None = None, selected: Collection[str] = ()
) -> Sizes:
    """Refuses what cannot be met, with the limit.

    `given` has the sizes of the parts whose rows are given. `selected` parts are kept or thrown away as families.
    """
    _check_names(plan, settings)
    for name, rows in (given or {}).items():
        if settings.rows.get(name, rows) != rows:
            raise TablekinError(
                f"The given rows settle that table {name!r} has {rows:,} rows. Leave out --rows for it."
            )
    settings = settings.model_copy(update={"rows": {**settings.rows, **(given or {})}})
    if settings.scale != 1 and given:
        unscaled = settings.model_copy(update={"scale": 1})
        if _factors(plan, settings, selected) == _factors(plan, unscaled, selected):
            raise TablekinError("The given rows settle the size of every table. Leave out --scale.")
    return _reconciled(plan, _asked_rows(plan, settings, selected), set(settings.rows))


def with_more_parents(parents: set[str], plan: Plan, sizes: Sizes) -> Sizes | None:
    """A handful of parents may not go together. These sizes double those, and their ancestors, that shrank so far."""
    ancestors, frontier = set(parents), parents
    while frontier := {parent for name in frontier for parent in plan.parts[name].parents.values()} - ancestors:
        ancestors |= frontier
    rows = dict(sizes.rows)
    for name in ancestors - sizes.named:
        rows[name] = max(rows[name], min(2 * rows[name], plan.parts[name].rows, FEW_PARENTS))
    larger = _reconciled(plan, rows, sizes.named)
    larger.capped |= sizes.capped
    return larger if sum(larger.rows.values()) > sum(sizes.rows.values()) else None


def _reconciled(plan: Plan, asked: dict[str, int], named: set[str]) -> Sizes:
    sizes = _Reconciliation(plan, asked, named).run()
    for name, size in sizes.rows.items():
        if size > MAX_ROWS:
            raise TablekinError(
                f"Table {plan.parts[name].table!r} would have too many rows: the limit is {MAX_ROWS:,}. "
                "Lower --scale or --rows."
            )
    sizes.exact = _exact_parts(sizes.fitted(plan), sizes.rows, named)
    return sizes


def _check_names(plan: Plan, settings: SamplingSettings) -> None:
    for name, rows in settings.rows.items():
        if name not in plan.database_schema.tables:
            raise unknown_name("table", name, plan.database_schema.tables)
        part = plan.parts[name]
        if part.copied and rows != part.rows:
            raise TablekinError(
                f"Table {name!r} is copied, so it has {part.rows:,} rows. Set `synthesize: true` to resize it."
            )
        if rows and not part.rows:
            raise TablekinError(f"Table {name!r} is empty in the source, so no rows can be made for it.")


def _asked_rows(plan: Plan, settings: SamplingSettings, selected: Collection[str]) -> dict[str, int]:
    factors = _factors(plan, settings, selected)
    rows: dict[str, int] = {}
    for name, part in plan.parts.items():
        scaled = max(round(min(part.rows * factors[name], MAX_ROWS + 1)), min(part.rows, _fewest(part, plan)))
        rows[name] = min(settings.rows.get(name, scaled), MAX_ROWS + 1)
    return rows


def _factors(plan: Plan, settings: SamplingSettings, selected: Collection[str]) -> dict[str, float]:
    """A named table's factor passes to the tables that it owns, and to those that are tied to it row for row."""
    named = {name: min(rows, MAX_ROWS + 1) for name, rows in settings.rows.items() if plan.parts[name].rows}
    factors = {name: rows / plan.parts[name].rows for name, rows in named.items()}
    passes = []
    for part in plan.parts.values():
        for link in part.links:
            is_selected = link.role == "owner" and part.name in selected and link.parent in selected
            if link.count and (link.low == link.high or plan.parts[link.parent].entity or is_selected):
                passes += [(link.parent, part.name), (part.name, link.parent)]
            elif link.role == "owner":
                passes.append((link.parent, part.name))
            if link.role == "pointer" and link.low == link.high and part.owner:  # the tied rows need their owners
                passes.append((link.parent, part.owner.parent))
    while passed := {to: factors[source] for source, to in passes if source in factors and to not in factors}:
        factors |= passed
    return {name: 1.0 if part.copied else factors.get(name, settings.scale) for name, part in plan.parts.items()}


def _fewest(part: Part, plan: Plan) -> int:
    """A table keeps a row, and as many as its children need for different partners."""
    fewest = 1
    for child, link in links_into(plan.parts, part.name):
        needed = max([1, *(other.low for other in pair_keys(child, link))])
        others = sum(must_differ(child, link, other) for other in child.links)
        fewest = max(fewest, needed + others + (child.name == part.name and link.share == 1))
    return fewest


def _exact_parts(plan: Plan, rows: dict[str, int], named: set[str]) -> set[str]:
    """The named parts, and those that another part's bounds leave little play."""
    exact = set(named)
    for part in reversed(plan.parts.values()):
        tight = [link for link in part.links if is_tight(link, rows[part.name], rows[link.parent])]
        tight += [link for key in finite_keys(part) for link in key.links if len(key.links) > 1 and part.name in named]
        if part.name in exact or any(link.role != "owner" for link in tight):
            exact |= {part.name, *(link.parent for link in tight)}
    return exact


def is_tight(link: Link, children: int, parents: int) -> bool:
    linked = children * link.share
    return linked < TIGHT_FACTOR * link.low * parents or linked * TIGHT_FACTOR > (link.high or math.inf) * max(
        parents, 1
    )


class _Reconciliation:
    """The propagation of bounds. It meets each by growing a table or, if that one is fixed, shrinking the other.

    A copied table caps the tables whose keys it bounds, and those cap theirs. Their other parents keep their size.
    """

    def __init__(self, plan: Plan, rows: dict[str, int], named: set[str]) -> None:
        self.parts, self.rows, self.named = plan.parts, rows, named
        self.drawn = [part for part in plan.parts.values() if part.rows and not part.copied]
        self.given = named | {name for name, part in plan.parts.items() if part.copied}
        self.fixed = set(self.given)  # and those that have shrunk, which may only shrink further
        self.capped: dict[str, str] = {}
        self.sparse: set[tuple[str, str]] = set()

    def run(self) -> Sizes:
        for part in self.drawn:
            for key in finite_keys(part):
                self._cap(part, key)
        for _ in range(MAX_PASSES):
            before = dict(self.rows), set(self.fixed)
            for part in self.drawn:
                for link in part.links:
                    self._satisfy_link(part, link)
                for key in finite_keys(part):
                    self._satisfy_key(part, key)
            if (self.rows, self.fixed) == before:
                break
        return Sizes(self.rows, self.named, set(), self.capped, self.sparse)

    def _capacity(self, part: Part, key: FiniteKey) -> int:
        most = 2**key.flags
        for place, link in enumerate(key.links):
            taken = sum(must_differ(part, link, other) for other in key.links[:place])
            most *= max(self.rows[link.parent] - taken, 0)
        return most

    def _cap(self, part: Part, key: FiniteKey) -> None:
        """Pairs get scarce faster than rows when their parents shrink."""
        shrunk = any(self.rows[link.parent] < self.parts[link.parent].rows for link in key.links)
        if shrunk and len(key.links) > 1 and part.name not in self.named:
            self.rows[part.name] = min(self.rows[part.name], max(self._capacity(part, key), 1))

    def _satisfy_key(self, part: Part, key: FiniteKey) -> None:
        rows, most = self.rows[part.name], self._capacity(part, key)
        if rows <= most:
            return
        free = [link.parent for link in key.links if link.parent not in self.fixed and link.parent != part.name]
        limit = f"its key {list(key.columns)} takes at most {most:,} different values"
        if free and part.name not in self.named:
            name = min(free, key=self.rows.__getitem__)
            self.rows[name] = max(self.rows[name] + 1, int(self.rows[name] * (rows / max(most, 1)) ** 0.5))
        elif part.name not in self.named:
            self._shrink(part.name, most)
            if all(self._is_capped(link.parent) for link in key.links):
                self.capped[part.name] = limit
        else:
            raise TablekinError(
                f"Table {part.table!r} cannot have {rows:,} rows: {limit}. "
                f"Ask for fewer with --rows {part.table}=N, or for more rows in its parents."
            )

    def _satisfy_link(self, part: Part, link: Link) -> None:
        if link.role == "anchor" or link.parent == part.name or not link.share:
            return
        parent = self.parts[link.parent]
        children, parents = self.rows[part.name], self.rows[parent.name]
        fewest = math.ceil(link.low * parents / link.share - 1e-9)
        most = math.floor(link.high * parents / link.share + 1e-9) if link.high else math.inf if parents else 0
        if link.share < 1 and (not parents or self._is_capped(parent.name) or self.fixed >= {part.name, parent.name}):
            fewest, most = link.low * parents, math.inf  # only the share of rows without a parent suffers
        is_required = any(count.bound.side == "low" for count in link.limits) or parent.entity
        if children < fewest and part.name in self.capped and not is_required:
            self.sparse.add((part.name, link.name))
            return
        if fewest > most or fewest <= children <= most:
            return
        if children < fewest:
            grow, shrink = (part.name, fewest), (parent.name, math.floor(children * link.share / link.low))
            limit = f"at least {fewest:,}, as each row of {parent.table!r} has at least {link.low}"
        else:
            grow = (parent.name, max(math.ceil(children * link.share / (link.high or children)), 1))
            shrink = (part.name, int(most))
            limit = f"at most {most:,}, as each row of {parent.table!r} has at most {link.high or 0}"
        # Resizing the owner to suit a named table would leave every family at one extreme.
        unsuitable = link.role == "owner" and part.name in self.named and not parent.entity
        if unsuitable or (grow[0] in self.fixed and shrink[0] in self.given):
            raise TablekinError(
                f"Table {part.table!r} cannot have {children:,} rows beside {parents:,} in {parent.table!r}: it takes "
                f"{limit}. Change --scale, or set --rows for {'it' if parent.copied else 'both tables'}."
            )
        if grow[0] in self.fixed:
            self._shrink(*shrink)
            if self._is_capped(grow[0]):
                bound = f"at least {link.low}" if children < fewest else f"at most {link.high}"
                self.capped[shrink[0]] = f"each row of {parent.table!r} has {bound} in {part.table!r}"
        else:
            self.rows[grow[0]] = grow[1]

    def _is_capped(self, name: str) -> bool:
        return self.parts[name].copied or name in self.capped

    def _shrink(self, name: str, size: int) -> None:
        self.rows[name] = size
        self.fixed.add(name)
