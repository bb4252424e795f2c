"""Where a pointer tends to point: at the parent it had before, or at one that shares an ancestor or a category.

A greedy cover of a sample of the rows, with a permutation test for each candidate.
"""

from collections.abc import Iterator

import numpy as np

from tablekin.expressions.ast import Cell, call, previous
from tablekin.kinds import Kind
from tablekin.planning.features.careers import add_partners, partner_column
from tablekin.planning.plan import Link, Match, Part, Point, Step, part_at, paths_up
from tablekin.planning.structure.link_paths import meeting_paths
from tablekin.seeds import generator
from tablekin.tables.frames import DEPTH, ROW, View, fingerprints

MAX_SCOPES = 4
MAX_CATEGORIES = 12
MIN_SHARE = 0.03
MIN_EVIDENCE = 5  # rows that would break a diamond by chance, where none does
LOOK_BACK = 3
ONE_LEVEL_UP = Match(ours=[call("-", DEPTH, 1)], theirs=[Cell(column=DEPTH)])


def matches(match: Match, rows: View, parents: View) -> np.ndarray:
    equal = np.ones(len(rows), bool)
    for ours, theirs in match.pairs:
        equal &= ours(rows) == theirs(parents)
    return equal


def with_scopes(step: Point, before: list[Step], part: Part, parts: dict[str, Part], sample: View) -> Point:
    link = part.link(step.column)
    is_hierarchy = link.name in part.upward and DEPTH in sample.frame.numbers
    rows = sample.take(np.flatnonzero(~np.isnan(sample[link.name])))
    rows = rows.take(np.flatnonzero(rows[DEPTH] > 0)) if is_hierarchy else rows
    known = {each.column for each in before} | {each.name for each in part.links_as("owner", "anchor")}
    diamonds = [
        Match(ours=[Cell(column=ROW, path=up)], theirs=[Cell(column=ROW, path=across)])
        for up, across in meeting_paths(link, known, part, parts)
    ]
    always = _unbroken(diamonds, step.agree, rows, rows.follow(link.name))
    candidates = [*_earlier_parents(link, known, part), *diamonds, *_shared_categories(link, known, part, parts)]
    partner = _partner(step, before, part, rows)
    candidates += [_with_partner(step)] if partner else []
    if is_hierarchy:
        candidates = [ONE_LEVEL_UP + match for match in candidates]
    within = step.agree + always + (ONE_LEVEL_UP if is_hierarchy else Match())
    scopes = _frequent(list(dict.fromkeys(candidates)), within, rows, rows.follow(link.name))
    partner = partner if _with_partner(step) in scopes else None
    scopes += [ONE_LEVEL_UP] * is_hierarchy
    return step.model_copy(update={"always": always, "scopes": tuple(scopes), "partner": partner})


def _with_partner(step: Point) -> Match:
    return Match(ours=[Cell(column=partner_column(step.column))], theirs=[Cell(column=ROW)])


def _partner(step: Point, before: list[Step], part: Part, rows: View) -> str | None:
    """The earlier link whose parents are most faithful in this one. The frame is left with its partners."""

    def faithful(other: str) -> int:
        add_partners(step, other, rows.frames, part.name)
        return int((rows[partner_column(step.column)] == rows[step.column]).sum())

    others = [each.column for each in before if isinstance(each, Point) and part.link(each.column).role == "pointer"]
    if part.link(step.column).role != "pointer" or not others:
        return None
    return best if faithful(best := max(others, key=faithful)) else None


def _unbroken(diamonds: list[Match], agree: Match, rows: View, parents: View) -> Match:
    """The diamonds that every row keeps, but for those that follow from its key or from a narrower one."""
    kept, always = [match for match in diamonds if matches(match, rows, parents).all()], Match()
    while kept:
        strangers = _strangers(agree + always, rows, parents)
        broken = [(~matches(match, rows, strangers)).sum() for match in kept]
        if max(broken) < MIN_EVIDENCE:
            break
        always += kept.pop(int(np.argmax(broken)))
    return always


def _frequent(candidates: list[Match], within: Match, rows: View, parents: View) -> list[Match]:
    """The matches that hold clearly more often than by chance, the narrowest first."""
    strangers = _strangers(within, rows, parents)
    hits = {match: matches(match, rows, parents) for match in candidates}
    by_chance = {match: matches(match, rows, strangers) for match in candidates}

    def breadth(match: Match) -> tuple[float, int]:
        return round(by_chance[match].sum() / (hits[match].sum() + 1), 2), -hits[match].sum()

    scopes: list[Match] = []
    left, left_by_chance = np.ones((2, len(rows)), bool)
    for match in sorted(candidates, key=breadth):
        expected = left.sum() * (by_chance[match] & left_by_chance).sum() / max(left_by_chance.sum(), 1)
        if (hits[match] & left).sum() - expected > MIN_SHARE * len(rows) + 3 * np.sqrt(expected):
            scopes.append(match)
            left, left_by_chance = left & ~hits[match], left_by_chance & ~by_chance[match]
    return scopes[:MAX_SCOPES]


def _strangers(within: Match, rows: View, parents: View) -> View:
    """For each row, the parent of another row that it could have had."""
    groups = fingerprints([term(rows) for term in within.ours], len(rows))
    shuffled = np.lexsort((generator(0, "strangers").random(len(rows)), groups))
    others = np.empty(len(rows), int)
    others[np.argsort(groups, kind="stable")] = shuffled
    return parents.take(others)


def _earlier_parents(link: Link, known: set[str], part: Part) -> Iterator[Match]:
    free = [name for name in link.columns if name not in known]
    if free and link.role == "pointer" and part.owner:
        for nth in range(1, LOOK_BACK + 1):
            yield Match.of((previous(name, nth=nth), Cell(column=link.pairs[name])) for name in free)


def _shared_categories(link: Link, known: set[str], part: Part, parts: dict[str, Part]) -> Iterator[Match]:
    parent = parts[link.parent]
    near = [path for path in paths_up(part, parts, known) if len(path) < 2]
    ours = [cell for path in near for cell in _categories(part_at(parts, part, path), path)]
    theirs = [cell for cell in _categories(parent, ()) if cell.column not in link.parent_columns]
    for cell in ours:
        for other in theirs:
            comparable = cell.column == other.column or parent.columns[other.column].numbering.hashed
            if comparable and (cell.path or cell.column in known):
                yield Match(ours=[cell], theirs=[other])


def _categories(part: Part, path: tuple[str, ...]) -> list[Cell]:
    names = [name for name, column in part.columns.items() if column.kind == Kind.CATEGORICAL]
    return [Cell(column=name, path=path) for name in names[:MAX_CATEGORIES]]
