"""Fidelity across tables: pairs of columns that are one, two or three links apart.

Paths are found breadth first, and each is scored on a random walk from a sample of rows: O(pairs * sample).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from tablekin.evaluation.comparison import Comparison, most_correlated_columns
from tablekin.evaluation.database_view import DatabaseView
from tablekin.evaluation.fidelity.pairs import Binned, count_joints, score_pairs
from tablekin.evaluation.groups import positions_in, subsample_groups
from tablekin.evaluation.scales import bin_count
from tablekin.evaluation.scores import Relation
from tablekin.evaluation.structure import link_label
from tablekin.schema import ForeignKey, Schema
from tablekin.tables.keys import follow

MAX_LINKS = 3
MAX_LONGER_PATHS = 10
MAX_EXTENDED_PATHS = 200
MAX_COLUMNS = 12
MAX_ROWS = 20_000
MAX_CHILDREN = 1_000_000  # to pick from, for all rows together


@dataclass(frozen=True)
class Hop:
    """A foreign key, followed up to the parent or down to a child."""

    child: str
    key: ForeignKey
    upward: bool

    @property
    def start(self) -> str:
        return self.child if self.upward else self.key.parent

    @property
    def end(self) -> str:
        return self.key.parent if self.upward else self.child


Path = tuple[Hop, ...]


def score_relations(comparison: Comparison) -> tuple[Relation, ...]:
    """Every single link, and of the longer paths the most direct ones through the largest tables."""
    schema = comparison.schema
    paths: list[Path] = [(hop,) for name in schema.tables for hop in _hops(schema, name)]
    relations = []
    for links in range(1, MAX_LINKS + 1):
        paths.sort(key=lambda path: _priority(comparison, path))
        chosen = list(_each_once(comparison, paths))[: MAX_LONGER_PATHS if links > 1 else None]
        relations += [relation for path in chosen if (relation := _relation(comparison, path))]
        if links < MAX_LINKS:
            paths = [(*path, hop) for path in paths[:MAX_EXTENDED_PATHS] for hop in _onward(schema, path[-1])]
    return tuple(relations)


def _hops(schema: Schema, name: str) -> list[Hop]:
    upward = [Hop(name, key, upward=True) for key in schema.tables[name].foreign_keys]
    return upward + [Hop(child, key, upward=False) for child, key in schema.references_to(name)]


def _onward(schema: Schema, last: Hop) -> list[Hop]:
    """Never back over the same link, nor down from a copied table, whose rows' children have little in common."""
    hops = [hop for hop in _hops(schema, last.end) if hop != Hop(last.child, last.key, not last.upward)]
    return [hop for hop in hops if hop.upward or schema.tables[last.end].synthesize]


def _priority(comparison: Comparison, path: Path) -> tuple[bool, int, int]:
    """Each downward hop picks one child of many, and so tells less than an upward one."""
    downward = sum(not hop.upward for hop in path)
    return not _is_direct(comparison, path), downward, -min(comparison.real.size(hop.child) for hop in path)


def _each_once(comparison: Comparison, paths: list[Path]) -> Iterator[Path]:
    """The paths with something to compare at both ends, and of a path and its reverse only the first."""
    generated, taken = set(comparison.generated), set()
    for path in paths:
        reverse = tuple(Hop(hop.child, hop.key, not hop.upward) for hop in reversed(path))
        has_columns = comparison.scales.of(path[0].start) and comparison.scales.of(path[-1].end)
        if has_columns and reverse not in taken and path[0].child in generated:
            taken.add(path)
            yield path


def _is_direct(comparison: Comparison, path: Path) -> bool:
    return not any(comparison.scales.of(hop.end) for hop in path[:-1])


def _relation(comparison: Comparison, path: Path) -> Relation | None:
    start, end = path[0].start, path[-1].end
    left, right = _columns(comparison, start, path[0]), _columns(comparison, end, path[-1], at_end=True)
    walks = [_walk(view, path, min(comparison.settings.max_rows, MAX_ROWS)) for view in comparison.views]
    real_rows, synthetic_rows = (len(first) for first, _ in walks)
    if not (left and right and real_rows and synthetic_rows):
        return None
    count, bins = bin_count(min(real_rows, synthetic_rows)), comparison.scales.bins
    real, synthetic = (
        Binned(bins(view, start, left, first, count), bins(view, end, right, last, count))
        for view, (first, last) in zip(comparison.views, walks, strict=True)
    )
    # A second sample has other subjects at both ends, and the end with fewer of them makes more of the noise.
    ends = {
        name: rows
        for name, rows in zip((end, start), walks[0][::-1], strict=True)
        if comparison.schema.tables[name].synthesize
    }
    if not ends:
        return None
    foldings = [comparison.real.folds(name, rows) for name, rows in ends.items()]
    joints = count_joints(real, synthetic, list(product(range(len(left)), range(len(right)))), foldings)
    names = [(f"{start}.{ours}", f"{end}.{theirs}") for ours, theirs in product(left, right)]
    return Relation(
        tables=(start, *(hop.end for hop in path)),
        direct=_is_direct(comparison, path),
        label=start + "".join(_arrow(comparison.schema, hop) for hop in path),
        pairs=score_pairs(joints, names, comparison.size_ratio(real_rows, synthetic_rows, *ends)),
    )


def _columns(comparison: Comparison, name: str, hop: Hop, at_end: bool = False) -> list[str]:
    """Without the child's copy of the key, which agrees with the parent in any valid database."""
    is_child = hop.upward != at_end
    return [
        each
        for each in most_correlated_columns(comparison, name, MAX_COLUMNS)
        if not (is_child and each in hop.key.columns)
    ]


def _walk(view: DatabaseView, path: Path, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """A sample of the rows at the start that lead somewhere, and the rows that they lead to."""
    rows = starts = view.sample(path[0].start, limit)
    for hop in path:
        rows = follow(rows, view.parents(hop.child, hop.key)) if hop.upward else _some_child(view, hop, rows)
    return starts[rows >= 0], rows[rows >= 0]


def _some_child(view: DatabaseView, hop: Hop, rows: np.ndarray) -> np.ndarray:
    chosen, places = np.unique(rows, return_inverse=True)
    owners = positions_in(chosen[chosen >= 0], view.parents(hop.child, hop.key))
    children = subsample_groups(owners, MAX_CHILDREN // max(len(chosen), 1))
    counts = np.bincount(owners[children] + (chosen < 0).any(), minlength=len(chosen))
    firsts, counts = (counts.cumsum() - counts)[places], counts[places]
    picks = firsts + (view.random("child", hop.child).random(len(rows)) * counts).astype(np.int64)
    return follow(np.where(counts > 0, picks, -1), children[np.argsort(owners[children], kind="stable")])


def _arrow(schema: Schema, hop: Hop) -> str:
    return f" {'→' if hop.upward else '←'} {link_label(hop.end, hop.key, schema.tables[hop.child])}"
