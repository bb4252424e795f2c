"""The steps of a row as its keys dictate them: ids, sort columns, links, other columns, and child counts."""

from collections.abc import Iterator

import numpy as np

from tablekin.frames import DEPTH, POSITION, ROW, SUBJECT, Frame, View, as_rows
from tablekin.planning.outline import twin
from tablekin.planning.plan import Derive, Draw, Link, Match, Part, Point, Step, links_into
from tablekin.privacy import holders
from tablekin.schema import LEARNED_KINDS
from tablekin.terms import Cell, Term, call

MAX_VALUES_AHEAD = 160  # a sort column inside a foreign key is drawn before the pointer if it has this few values


def key_steps(part: Part, parts: dict[str, Part], frames: dict[str, Frame], importance: list[str]) -> list[Step]:
    view = View.whole(frames, part.name)
    fillers = _fillers(part, parts, view)
    own = [
        name
        for name in dict.fromkeys([*part.sort_by, *importance, *part.columns])
        if name in part.columns and name not in fillers
    ]
    counted = {name: Derive(column=name, value=value) for name in own if (value := _count_up(part, name, view))}
    linked = {name for link in part.links for name in link.columns}
    early = [name for name in own if name not in counted and (name in part.sort_by or name in linked)]
    late = [name for name in own if name not in counted and name not in early]

    steps: list[Step] = [*_fills(part.owner, fillers), *counted.values(), *(_draw(part, name) for name in early)]
    for link in part.links_as("lookup", "pointer"):
        steps += [_choose(part, link, parts, steps, view), *_fills(link, fillers)]
    if DEPTH in view.frame.numbers:
        steps.append(Draw(column=DEPTH))
    steps += [_draw(part, name) for name in late]
    for link in part.links_as("deferred"):
        steps += [_choose(part, link, parts, steps, view), *_fills(link, fillers)]
    return steps + [Draw(column=link.count) for _, link in links_into(parts, part.name) if link.count]


def _fillers(part: Part, parts: dict[str, Part], view: View) -> dict[str, Link]:
    """The link that gives each key column its value. Any further link over that column must agree."""
    referenced = {name for _, link in links_into(parts, part.name) for name in link.parent_columns}
    fillers: dict[str, Link] = {}
    seen: set[str] = set()
    for link in part.links_as("owner", "lookup", "pointer", "deferred"):
        unseen = [name for name in link.pairs if name not in seen]
        # One column is always missing with its link, or a row with no parent could name one.
        emptiest = max(
            set(unseen) & set(link.columns), key=lambda name: (np.isnan(view[name]).sum(), name), default=None
        )
        for name in unseen:
            outlives_link = name != emptiest and (np.isnan(view[link.name]) & ~np.isnan(view[name])).any()
            needed_sooner = link.role == "deferred" and name in referenced
            if not (outlives_link or needed_sooner or _sorts_ahead(part, link, name, view)):
                fillers[name] = link
        seen |= set(link.pairs)
    return fillers


def _sorts_ahead(part: Part, link: Link, name: str, view: View) -> bool:
    ordered = (
        link.role == "pointer"
        and (link.share == 1 or not np.isnan(view[name]).any())
        and name in part.sort_by
        and part.columns[name].kind in ("numerical", "datetime")
    )
    return ordered and len(np.unique(view[name])) <= MAX_VALUES_AHEAD


def _fills(link: Link | None, fillers: dict[str, Link]) -> Iterator[Derive]:
    for name, filler in fillers.items():
        if link and filler.name == link.name:
            yield Derive(column=name, value=Cell(column=link.pairs[name], path=(link.name,)))


def _count_up(part: Part, name: str, view: View) -> Term | None:
    """A fresh id counts the table's rows, and a running number those of its family."""
    keys, values = [key for key in part.unique_keys if name in key], view[name]
    if not keys or not len(values) or np.isnan(values).any():
        return None
    if part.owner and any(set(key) == {name, *part.owner.columns} for key in keys) and view[POSITION].any():
        in_order = values[np.lexsort((values, as_rows(view[part.owner.name]).astype(np.uint64)))]
        if values.min() in (0, 1) and (in_order == values.min() + view[POSITION]).all():
            return call("+", POSITION, float(values.min()))
    is_fresh = part.columns[name].kind not in LEARNED_KINDS and len(np.unique(values)) == len(values)
    return Cell(column=ROW) if is_fresh else None


def _draw(part: Part, name: str) -> Draw:
    for link in part.links_as("owner", "anchor"):
        if name in link.pairs:
            return Draw(
                column=name, given=Cell(column=link.pairs[name], path=(link.name,)), when=call("known", link.name)
            )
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
    linked = view.take(np.flatnonzero(~np.isnan(view[link.name])))
    rows = as_rows(linked[link.name])
    counts = np.bincount(rows, minlength=parent.rows).astype(float)
    rare = holders(rows, linked[SUBJECT].astype(np.int64), parent.rows) < part.min_subjects
    counts[rare] = counts[rare].sum() / max(rare.sum(), 1)
    return tuple(counts.round(3).tolist())


def _given_parent(part: Part, link: Link, parts: dict[str, Part], view: View) -> tuple[Term | None, Term | None]:
    if link.parent == part.name and DEPTH in view.frame.numbers:
        roots_own_themselves = (view[link.name] == view[ROW])[view[DEPTH] == 0].mean() > 0.5 if len(view) else False
        return call("+", ROW, 0 if roots_own_themselves else None), call("=", DEPTH, 0)
    anchor = part.anchor
    if anchor and set(link.columns) <= set(anchor.columns) and (theirs := twin(link, parts[anchor.parent])):
        return Cell(column=theirs.name, path=(anchor.name,)), call("known", anchor.name)
    return None, None
