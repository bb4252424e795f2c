"""How many rows each part gets: what was asked for, reconciled with the hard bounds of every link."""

import math
from dataclasses import dataclass

from tablekin.errors import TablekinError, unknown_name
from tablekin.planning.plan import Link, Part, Plan
from tablekin.sampling.settings import SamplingSettings

MAX_ROWS = 2**31 - 1
MAX_PASSES = 1000
ENTITIES_THAT_OVERLAP = 4  # enough that two of them are likely to share a date


@dataclass
class Sizes:
    rows: dict[str, int]
    exact: set[str]  # other parts may come out a little off, as their families fall


def check_sizes(plan: Plan, settings: SamplingSettings) -> Sizes:
    """Refuses what cannot be met, with the limit."""
    _check_names(plan, settings)
    factors = _factors(plan, settings)
    rows = {}
    for name, part in plan.parts.items():
        entities = plan.parts[part.owner.parent] if part.owner and plan.parts[part.owner.parent].entity else None
        factor = rows[entities.name] / entities.rows if entities else factors[name]
        rows[name] = settings.rows.get(name, max(round(part.rows * factor), min(part.rows, _fewest(part, plan))))
        if rows[name] > MAX_ROWS:
            raise TablekinError(f"Table {part.table!r} would have {rows[name]:,} rows; the limit is {MAX_ROWS:,}.")
    fixed = {*settings.rows, *(name for name, part in plan.parts.items() if part.copied)}
    links = [(part, link) for part in plan.parts.values() for link in part.links if not part.copied and part.rows]
    for _ in range(MAX_PASSES):
        if not any(_reconcile(part, link, plan, rows, fixed, set(settings.rows)) for part, link in links):
            break
    for name in settings.rows:
        _check_combinations(plan.parts[name], rows)
    exact = {*settings.rows, *(link.parent for _, link in links if link.low == link.high and link.role != "owner")}
    for part in reversed(plan.parts.values()):
        exact |= {link.parent for link in part.links if part.name in exact and (link.low or link.high)}
    return Sizes(rows, exact)


def pair_keys(part: Part, link: Link) -> list[Link]:
    """The other links that, together with this one, may occur only once."""
    return [
        other
        for other in part.links
        if other != link and other.role != "anchor"
        if any(
            set(key) <= {*link.columns, *other.columns} and not set(key) <= set(link.columns)
            for key in part.unique_keys
        )
    ]


def must_differ(part: Part, link: Link, other: Link) -> bool:
    pairs = [{ours, theirs} for ours in link.columns for theirs in other.columns]
    return link.parent == other.parent and any(set(pair) in pairs for pair in part.distinct)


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


def _factors(plan: Plan, settings: SamplingSettings) -> dict[str, float]:
    """A named table's factor passes to the tables that it owns, and to those that are tied to it row for row."""
    factors = {name: rows / plan.parts[name].rows for name, rows in settings.rows.items() if plan.parts[name].rows}
    ties = []
    for part in plan.parts.values():
        for link in (link for link in part.links if link.count):
            tied = link.low == link.high or bool(plan.parts[link.parent].entity)
            ties += [(link.parent, part.name)] * (tied or link.role == "owner") + [(part.name, link.parent)] * tied
    while passed := {to: factors[source] for source, to in ties if source in factors and to not in factors}:
        factors |= passed
    return {name: 1.0 if part.copied else factors.get(name, settings.scale) for name, part in plan.parts.items()}


def _fewest(part: Part, plan: Plan) -> int:
    """A table keeps a row, and as many as its children need for different partners."""
    fewest = 1
    for child in plan.parts.values():
        for link in child.links:
            differ = any(must_differ(child, link, other) for other in child.links if other != link)
            if link.parent == part.name:
                needed = max([other.low for other in pair_keys(child, link)], default=1)
                fewest = max(fewest, max(needed, 1) + (differ or (child.name == part.name and link.share == 1)))
            elif differ and part.entity and link.parent == part.table:
                fewest = max(fewest, ENTITIES_THAT_OVERLAP)
    return fewest


def _reconcile(part: Part, link: Link, plan: Plan, rows: dict[str, int], fixed: set[str], named: set[str]) -> bool:
    """Mends one broken bound by growing a table or, if that one is fixed, by shrinking the other. True if it did."""
    parent, share = plan.parts[link.parent], link.share or 1
    children, parents = rows[part.name], rows[parent.name]
    fewest = math.ceil(link.low * parents / share - 1e-9)
    most = math.floor(link.high * parents / share + 1e-9) if link.high else MAX_ROWS * bool(parents or link.share < 1)
    if fewest > most or fewest <= children <= most or link.role == "anchor" or parent.name == part.name:
        return False
    if children < fewest:
        grow, shrink = (part.name, fewest), (parent.name, math.floor(children * share / link.low))
        limit = f"at least {fewest:,}, as each row of {parent.table!r} has at least {link.low}"
    else:
        grow, shrink = (parent.name, math.ceil(children * share / (link.high or children))), (part.name, most)
        limit = f"at most {most:,}, as each row of {parent.table!r} has at most {link.high or 0}"
    # Resizing the owner to suit a named table would leave every family at one extreme.
    if not (link.role == "owner" and part.name in named and not parent.entity) and not parent.copied:
        for (name, size), then_fixed in ((grow, set()), (shrink, {shrink[0]})):
            if name not in fixed:
                rows[name] = size
                fixed |= then_fixed
                return True
    raise TablekinError(
        f"Table {part.table!r} cannot have {children:,} rows beside {parents:,} in {parent.table!r}: it takes {limit}. "
        "Change --scale, or set --rows for both tables."
    )


def _check_combinations(part: Part, rows: dict[str, int]) -> None:
    for link in (link for link in part.links if link.share == 1):
        for other in (other for other in pair_keys(part, link) if other.share == 1):
            if rows[part.name] > (most := rows[link.parent] * (rows[other.parent] - must_differ(part, link, other))):
                raise TablekinError(
                    f"Table {part.table!r} cannot have {rows[part.name]:,} rows: {link.parent!r} and {other.parent!r} "
                    f"make at most {most:,} different pairs. Ask for fewer, or for more rows in those tables."
                )
