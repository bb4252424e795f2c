"""Finds the ids that rows of many families share, and the columns that they fix. Each costs a sort of a subsample."""

import re
from collections.abc import Iterator

import numpy as np

from tablekin.kinds import Kind
from tablekin.planning.conventions.records import SharedId
from tablekin.planning.plan import Draw, Part
from tablekin.schema import Schema
from tablekin.tables.frames import View, same_value

FEWEST_REPEATS = 15
NEARLY_ALL, BY_CHANCE = 0.98, 0.8
LEAST_CORRELATION = 0.5


def find_shared_ids(part: Part, parts: dict[str, Part], schema: Schema, rows: View) -> Iterator[SharedId]:
    linked = {name for link in part.links for name in link.columns}
    others = [name for name, column in part.columns.items() if column.kind.is_learned or name in linked]
    bound = {name for key in (*part.unique_keys, part.sort_by, linked) for name in key}
    polymorphic = {branch.rpartition(" (")[0] for branch in schema.tables[part.name].branches}
    for name in (
        name for name in _loose_ids(part, parts) if name not in polymorphic and not schema.rules_mention(name)
    ):
        known = rows.take(np.flatnonzero(~np.isnan(rows[name])))
        _, firsts, groups = np.unique(known[name], return_index=True, return_inverse=True)
        later = np.flatnonzero(firsts[groups] != np.arange(len(known)))
        if len(later) < FEWEST_REPEATS:
            continue
        pairs = {each: (known[each][later], known[each][firsts[groups[later]]]) for each in others}
        fixed = [each for each, pair in pairs.items() if _is_fixed(*pair)]
        numbers = [each for each in others if part.columns[each].kind.is_ordered and each not in linked]
        free = [each for each in numbers if each not in bound and not schema.rules_mention(each)]
        evened = [each for each in fixed if each in free and not _is_read(each, fixed, part, parts)]
        alike = {each: 1.0 if each in evened else _likeness(*pairs[each]) for each in numbers}
        near = max((each for each in alike if each in evened or each not in fixed), key=alike.__getitem__, default=None)
        near = near if near and alike[near] >= LEAST_CORRELATION else None
        if fixed or near:
            said = {"evened": evened, "near": near, "correlation": round(alike[near], 2) if near else 0}
            yield SharedId(table=part.name, column=name, fixed=[each for each in fixed if each not in evened], **said)


def _loose_ids(part: Part, parts: dict[str, Part]) -> Iterator[str]:
    """Those that are drawn freely, and that no other column takes its values from."""
    for step in part.steps:
        about = part.columns.get(step.column)
        is_free = isinstance(step, Draw) and not (step.given or step.shortcuts or step.column in part.confined)
        is_own = about and not about.unique and about.origin == (part.name, step.column)
        if is_free and is_own and about and about.kind in (Kind.ID, Kind.PII, Kind.TEXT):
            origins = [each.origin for other in parts.values() for each in other.columns.values()]
            yield from [step.column] * (origins.count(about.origin) == 1)


def _is_read(column: str, fixed: list[str], part: Part, parts: dict[str, Part]) -> bool:
    """Whether a discovered rule ties the column to one that the id does not fix."""
    loose = [*(part.columns.keys() - {*fixed}), *parts]
    return any(
        column in rule
        and (each.table != part.table or any(re.search(rf"\b{re.escape(name)}\b", rule) for name in loose))
        for each in parts.values()
        for rule in each.rules
    )


def _is_fixed(ours: np.ndarray, theirs: np.ndarray) -> bool:
    strangers = np.random.default_rng(0).permutation(theirs)
    return same_value(ours, theirs).mean() >= NEARLY_ALL and same_value(ours, strangers).mean() < BY_CHANCE


def _likeness(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The root of the intraclass correlation of the ranks."""
    if np.isnan(ours + theirs).any() or not np.ptp(ours) or not np.ptp(theirs):
        return 0
    ranks = np.searchsorted(np.sort(ours), np.array([ours, theirs]))
    return float(np.sqrt(max(np.nan_to_num(np.asarray(np.corrcoef(ranks))[0, 1]) - 3 / len(ours), 0)))
