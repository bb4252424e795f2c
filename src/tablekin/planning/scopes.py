"""Where a pointer tends to point: at the parent it had before, or at one that shares an ancestor or a category."""

from collections.abc import Iterator

import numpy as np

from tablekin.frames import DEPTH, ROW, View
from tablekin.planning.plan import Match, Part, Point, Step, part_at
from tablekin.terms import Cell, call, needs, previous

MAX_SCOPES = 4
MAX_PATHS = 40
MAX_CATEGORIES = 12
MIN_SHARE = 0.03


def matches(match: Match, rows: View, parents: View) -> np.ndarray:
    equal = np.ones(len(rows), bool)
    for ours, theirs in zip(match.ours, match.theirs, strict=True):
        equal &= ours(rows) == theirs(parents)
    return equal


def find_scopes(step: Point, before: list[Step], part: Part, parts: dict[str, Part], sample: View) -> tuple[Match, ...]:
    """The matches that hold clearly more often than by chance, the narrowest first."""
    rows = sample.take(np.flatnonzero(~np.isnan(sample[step.column])))
    parents = rows.follow(step.column)
    strangers = _strangers(step, rows, parents)
    candidates = dict.fromkeys(_candidates(step, before, part, parts, rows))
    rated = [(match, matches(match, rows, parents), matches(match, rows, strangers)) for match in candidates]
    scopes: list[Match] = []
    left, left_by_chance = np.ones((2, len(rows)), bool)
    for match, hits, by_chance in sorted(
        rated, key=lambda each: (round(each[2].sum() / (each[1].sum() + 1), 2), -each[1].sum())
    ):
        found, expected = (
            (hits & left).sum(),
            left.sum() * (by_chance & left_by_chance).sum() / max(left_by_chance.sum(), 1),
        )
        is_level = DEPTH in needs(*match.ours)
        if found and (
            is_level or (found - expected > MIN_SHARE * len(rows) + 3 * np.sqrt(expected) and len(scopes) < MAX_SCOPES)
        ):
            scopes.append(match)
            left, left_by_chance = left & ~hits, left_by_chance & ~by_chance
    return tuple(scopes)


def paths_up(part: Part, parts: dict[str, Part], first_links: set[str] | None = None) -> list[tuple[str, ...]]:
    """The ways from a row to itself and to its ancestors, shortest first."""
    paths: list[tuple[str, ...]] = [()]
    for path in paths:
        links = [link.name for link in part_at(parts, part, path).links if link.role != "deferred"]
        paths += [(*path, link) for link in links if path or first_links is None or link in first_links][
            : MAX_PATHS - len(paths)
        ]
    return paths


def _strangers(step: Point, rows: View, parents: View) -> View:
    """For each row, the parent of another row that it could have had."""
    group = np.column_stack([np.zeros(len(rows)), *(term(rows) for term in step.agree.ours)])
    shuffled = np.lexsort((np.random.default_rng(0).random(len(rows)), *group.T))
    others = np.empty(len(rows), int)
    others[shuffled] = np.roll(shuffled, 1)
    return parents.take(others)


def _candidates(step: Point, before: list[Step], part: Part, parts: dict[str, Part], rows: View) -> Iterator[Match]:
    link = part.link(step.column)
    parent = parts[link.parent]
    known = {each.column for each in before} | {each.name for each in part.links_as("owner", "anchor")}
    if link.parent == part.name and DEPTH in rows.frame.numbers:
        level = Match(ours=[call("-", DEPTH, 1)], theirs=[Cell(column=DEPTH)])
        yield level
    else:
        level = Match()
    if (free := [name for name in link.columns if name not in known]) and link.role == "pointer" and part.owner:
        for nth in (1, 2, 3):
            yield Match(
                ours=[previous(name, nth=nth) for name in free], theirs=[Cell(column=link.pairs[name]) for name in free]
            )
    ours, theirs = paths_up(part, parts, known), paths_up(parent, parts)
    pairs = [
        (Cell(column=ROW, path=up), Cell(column=ROW, path=across))
        for up in ours
        for across in theirs
        if part_at(parts, part, up).name == part_at(parts, parent, across).name and (up or across)
    ]
    near = [cell for path in ours if len(path) < 2 for cell in _categories(part_at(parts, part, path), path)]
    pairs += [
        (cell, other)
        for cell in near
        for other in _categories(parent, ())
        if (cell.path or cell.column in known) and other.column not in link.parent_columns
        if cell.column == other.column or parent.columns[other.column].numbering.hashed
    ]
    for cell, other in pairs:
        yield Match(ours=(*level.ours, cell), theirs=(*level.theirs, other))


def _categories(part: Part, path: tuple[str, ...]) -> list[Cell]:
    names = [name for name, column in part.columns.items() if column.kind == "categorical"]
    return [Cell(column=name, path=path) for name in names[:MAX_CATEGORIES]]
