"""The steps of a row as its keys dictate them: ids, sort columns, links, other columns, and child counts."""

from collections.abc import Iterator

import numpy as np

from tablekin.expressions.ast import Cell, Term, call
from tablekin.kinds import Kind
from tablekin.planning.features.bands import decides_order
from tablekin.planning.features.public_labels import is_label
from tablekin.planning.plan import Derive, Draw, Holds, Link, Match, Part, Point, Step, links_into
from tablekin.planning.structure.orphans import kind_steps
from tablekin.planning.structure.table_graph import matching_link
from tablekin.tables import chunks
from tablekin.tables.frames import DEPTH, FAMILY_SIZE, POSITION, ROW, Frame, View, as_rows
from tablekin.tables.subsample import subsample

MAX_VALUES_AHEAD = 160  # a sort column inside a foreign key is drawn before the pointer if it has this few values


def key_steps(
    part: Part, parts: dict[str, Part], frames: dict[str, Frame], importance: list[str], sorts_late: bool = False
) -> list[Step]:
    view = subsample(frames, part.name)
    fillers = _fillers(part, parts, view)
    ordered = dict.fromkeys(
        [*(part.entity if is_label(part) else ()), *part.first, *part.sort_by, *importance, *part.columns]
    )
    own = [name for name in ordered if name in part.columns and name not in fillers]
    counted = {name: Derive(column=name, value=value) for name in own if (value := _count_up(part, name, view))}
    incoming = [link for child, link in links_into(parts, part.name) if child.rows]
    referenced = {name for link in incoming for name in link.parent_columns}
    draws = [_draw(part, name, name in referenced, view) for name in own if name not in counted]
    early = _early_columns(part)
    if sorts_late or any(decides_order(link, part, parts, view) for link in part.links_as("lookup")):
        early -= set(part.sort_by) - {*part.first, *(name for link in part.links for name in link.columns)}

    steps: list[Step] = [*_fills(part.owner, fillers), *kind_steps(part.owner), *counted.values()]
    steps += [draw for draw in draws if draw.column in early]
    for link in part.links_as("lookup", "pointer"):
        steps += [_choose(part, link, parts, steps, view), *_fills(link, fillers), *kind_steps(link)]
    if DEPTH in view.frame.numbers:
        steps.append(Draw(column=DEPTH))
    steps += [draw for draw in draws if draw.column not in early]
    for link in part.links_as("deferred"):
        steps += [_choose(part, link, parts, steps, view), *_fills(link, fillers), *kind_steps(link)]
    return steps + [Draw(column=link.count) for _, link in links_into(parts, part.name) if link.count]


def _early_columns(part: Part) -> set[str]:
    """Those drawn before the links. A key that no family bounds ends on a column that can be given new values."""
    linked = {name for link in part.links for name in link.columns}
    early = {*part.sort_by, *linked}
    for key in part.unique_keys:
        flags = {name for name in key if part.columns[name].kind == Kind.BOOLEAN}
        in_family = part.owner and set(part.owner.columns) <= set(key)
        early |= flags
        if not in_family and (flags | linked) & set(key):
            early -= set([name for name in key if name not in flags | linked][-1:])
    return early | set(part.first)


def _fillers(part: Part, parts: dict[str, Part], view: View) -> dict[str, Link]:
    """The link that gives each key column its value. Any further link over that column must agree."""
    fillers: dict[str, Link] = {}
    seen: set[str] = set()
    for link in part.links_as("owner", "lookup", "pointer", "deferred"):
        unseen = [name for name in link.pairs if name not in seen]
        ahead = _outliving(link, unseen, view) | _needed_sooner(part, link, parts)
        fillers |= {name: link for name in unseen if name not in ahead and not _sorts_ahead(part, link, name, view)}
        seen |= set(link.pairs)
    return fillers


def _outliving(link: Link, names: list[str], view: View) -> set[str]:
    """The columns that have values in rows with no parent. One never does, or such a row could name a parent."""
    missing = {name: np.isnan(view[name]) for name in names}
    emptiest = max((name for name in link.columns if name in names), key=lambda name: missing[name].sum(), default=None)
    return {name for name in names if name != emptiest and (np.isnan(view[link.name]) & ~missing[name]).any()}


def _needed_sooner(part: Part, link: Link, parts: dict[str, Part]) -> set[str]:
    """The columns that other links refer to before this one is pointed."""
    if link.role != "deferred":
        return set()
    so_far = list(parts)[: list(parts).index(link.parent) + 1]
    referring = [other for child, other in links_into(parts, part.name) if child.name in so_far]
    return {name for other in referring for name in other.parent_columns}


def _sorts_ahead(part: Part, link: Link, name: str, view: View) -> bool:
    if link.role != "pointer" or name not in part.sort_by or not part.columns[name].kind.is_ordered:
        return False
    return not np.isnan(view[name]).any() and len(np.unique(view[name])) <= MAX_VALUES_AHEAD


def _fills(link: Link | None, fillers: dict[str, Link]) -> Iterator[Derive]:
    for name, filler in fillers.items():
        if link and filler.name == link.name:
            yield Derive(column=name, value=Cell(column=link.pairs[name], path=(link.name,)))


def _count_up(part: Part, name: str, view: View) -> Term | None:
    """A fresh id counts the table's rows, and a running number those of its family."""
    keys, values = [key for key in part.unique_keys if name in key], view[name]
    if not keys or not len(values) or np.isnan(values).any() or part.columns[name].kind == Kind.BOOLEAN:
        return None
    if any(name in link.columns for link in part.links_as("owner", "lookup", "pointer")):
        return None  # it has to match a parent
    if part.owner and any(set(key) == {name, *part.owner.columns} for key in keys) and view[POSITION].any():
        head = _first_families(view)
        if part.owner.orphans:  # they count within families that are gone
            head = head.take(np.flatnonzero(~np.isnan(head[part.owner.name])))
        in_order = head[name][np.lexsort((head[name], as_rows(head[part.owner.name]).astype(np.uint64)))]
        if values.min() in (0, 1) and (in_order == values.min() + head[POSITION]).all():
            return call("+", POSITION, float(values.min()))
    if part.columns[name].kind.is_learned:
        return None
    is_fresh = (name,) in keys or all(len(np.unique(each)) == len(each) for each in (values, view.frame.numbers[name]))
    return Cell(column=ROW) if is_fresh else None


def _first_families(view: View) -> View:
    """Whole ones, about as many rows as are worked on at once."""
    last = min(len(view.frame), chunks.ROWS) - 1
    end = last + view.frame.numbers[FAMILY_SIZE][last] - view.frame.numbers[POSITION][last]
    return View(view.frames, view.name, np.arange(int(end)))


def _draw(part: Part, name: str, referenced: bool, view: View) -> Draw:
    for link in part.links_as("owner", "anchor"):
        if name in link.pairs:
            given = Cell(column=link.pairs[name], path=(link.name,))
            return Draw(column=name, given=given, when=call("known", link.name))
    if referenced and 0 < np.isnan(view[name]).sum() < len(view):
        # However few rows are drawn, the first can be referred to.
        return Draw(column=name, constraints=[Holds(condition=call("or", call("known", name), call(">", ROW, 0)))])
    return Draw(column=name)


def _choose(part: Part, link: Link, parts: dict[str, Part], before: list[Step], view: View) -> Draw | Point:
    given, when = _given_parent(part, link, parts, view)
    if link.role == "lookup":
        return Draw(column=link.name, given=given, when=when)
    settled = [name for name in link.columns if any(step.column == name for step in before)]
    agree = Match.of((Cell(column=name), Cell(column=link.pairs[name])) for name in settled)
    optional = bool((np.isnan(view[link.name]) & (when(view) != 1 if when else True)).any())
    popularity = _popularity(part, link, parts[link.parent], view) if parts[link.parent].copied else ()
    return Point(column=link.name, given=given, when=when, agree=agree, optional=optional, popularity=popularity)


def _popularity(part: Part, link: Link, parent: Part, view: View) -> tuple[float, ...]:
    """Each parent's children. Those that too few subjects point at share theirs evenly."""
    counts = part.statistics(view, view[link.name]).present().pooled_counts(parent.rows)
    return tuple(counts.round(3).tolist())


def _given_parent(part: Part, link: Link, parts: dict[str, Part], view: View) -> tuple[Term | None, Term | None]:
    if link.name in part.upward and DEPTH in view.frame.numbers:
        roots_own_themselves = (view[link.name] == view[ROW])[view[DEPTH] == 0].mean() > 0.5 if len(view) else False
        return call("+", ROW, 0 if roots_own_themselves else None), call("=", DEPTH, 0)
    anchor = part.anchor
    if anchor and set(link.columns) <= set(anchor.columns) and (theirs := matching_link(link, parts[anchor.parent])):
        return Cell(column=theirs.name, path=(anchor.name,)), call("known", anchor.name)
    return None, None
