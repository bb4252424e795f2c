"""Fidelity across tables: pairs of columns that are one, two or three links apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from tablekin.evaluation.comparison import Comparison, telling_columns
from tablekin.evaluation.database_view import Side
from tablekin.evaluation.fidelity.pairs import Binned, count_joints, score_pairs
from tablekin.evaluation.groups import positions_in, thin_out
from tablekin.evaluation.scales import bin_count
from tablekin.evaluation.scores import Relation
from tablekin.evaluation.structure import child_links, link_label
from tablekin.schema import ForeignKey, Schema
from tablekin.tables.keys import follow

MAX_LINKS = 3
MAX_LONGER_PATHS = 10
MAX_EXTENDED_PATHS = 200
MAX_COLUMNS = 12
MAX_ROWS = 20_000
MAX_CHILDREN = 1_000_000  # to pick from, for all rows together


@dataclass(frozen=True)
class Step:
    child: str
    key: ForeignKey
    upward: bool

    @property
    def start(self) -> str:
        return self.child if self.upward else self.key.parent

    @property
    def end(self) -> str:
        return self.key.parent if self.upward else self.child


Path = tuple[Step, ...]


def score_relations(comparison: Comparison) -> tuple[Relation, ...]:
    """Every single link, and of the longer paths the most direct ones through the largest tables."""
    schema = comparison.schema
    paths: list[Path] = [(step,) for name in schema.tables for step in _steps(schema, name)]
    relations = []
    for links in range(1, MAX_LINKS + 1):
        paths.sort(key=lambda path: _priority(comparison, path))
        chosen = list(_each_once(comparison, paths))[: MAX_LONGER_PATHS if links > 1 else None]
        relations += [relation for path in chosen if (relation := _relation(comparison, path))]
        if links < MAX_LINKS:
            paths = [(*path, step) for path in paths[:MAX_EXTENDED_PATHS] for step in _onward(schema, path[-1])]
    return tuple(relations)


def _steps(schema: Schema, name: str) -> list[Step]:
    upward = [Step(name, key, upward=True) for key in schema.tables[name].foreign_keys]
    return upward + [Step(child, key, upward=False) for child, key in child_links(schema, name)]


def _onward(schema: Schema, last: Step) -> list[Step]:
    """Never back over the same link, nor down from a copied table, whose rows' children have little in common."""
    steps = [step for step in _steps(schema, last.end) if step != Step(last.child, last.key, not last.upward)]
    return [step for step in steps if step.upward or schema.tables[last.end].synthesize]


def _priority(comparison: Comparison, path: Path) -> tuple[bool, int, int]:
    """Each downward step picks one child of many, and so tells less than an upward one."""
    downward = sum(not step.upward for step in path)
    return not _is_direct(comparison, path), downward, -min(comparison.real.size(step.child) for step in path)


def _each_once(comparison: Comparison, paths: list[Path]) -> Iterator[Path]:
    """The paths with something to compare at both ends, and of a path and its reverse only the first."""
    generated, taken = set(comparison.generated), set()
    for path in paths:
        reverse = tuple(Step(step.child, step.key, not step.upward) for step in reversed(path))
        has_columns = comparison.scales.of(path[0].start) and comparison.scales.of(path[-1].end)
        if has_columns and reverse not in taken and path[0].child in generated:
            taken.add(path)
            yield path


def _is_direct(comparison: Comparison, path: Path) -> bool:
    return not any(comparison.scales.of(step.end) for step in path[:-1])


def _relation(comparison: Comparison, path: Path) -> Relation | None:
    start, end = path[0].start, path[-1].end
    left, right = _columns(comparison, start, path[0]), _columns(comparison, end, path[-1], at_end=True)
    walks = [_walk(side, path, min(comparison.settings.max_rows, MAX_ROWS)) for side in comparison.sides]
    real_rows, synthetic_rows = (len(first) for first, _ in walks)
    if not (left and right and real_rows and synthetic_rows):
        return None
    count, bins = bin_count(min(real_rows, synthetic_rows)), comparison.scales.bins
    real, synthetic = (
        Binned(bins(side, start, left, first, count), bins(side, end, right, last, count))
        for side, (first, last) in zip(comparison.sides, walks, strict=True)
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
        tables=(start, *(step.end for step in path)),
        direct=_is_direct(comparison, path),
        label=start + "".join(_arrow(comparison.schema, step) for step in path),
        pairs=score_pairs(joints, names, comparison.size_ratio(real_rows, synthetic_rows, *ends)),
    )


def _columns(comparison: Comparison, name: str, step: Step, at_end: bool = False) -> list[str]:
    """Without the child's copy of the key, which agrees with the parent in any valid database."""
    is_child = step.upward != at_end
    return [
        each for each in telling_columns(comparison, name, MAX_COLUMNS) if not (is_child and each in step.key.columns)
    ]


def _walk(side: Side, path: Path, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """A sample of the rows at the start that lead somewhere, and the rows that they lead to."""
    rows = starts = side.sample(path[0].start, limit)
    for step in path:
        rows = follow(rows, side.parents(step.child, step.key)) if step.upward else _some_child(side, step, rows)
    return starts[rows >= 0], rows[rows >= 0]


def _some_child(side: Side, step: Step, rows: np.ndarray) -> np.ndarray:
    chosen, places = np.unique(rows, return_inverse=True)
    owners = positions_in(chosen[chosen >= 0], side.parents(step.child, step.key))
    children = thin_out(owners, MAX_CHILDREN // max(len(chosen), 1))
    counts = np.bincount(owners[children] + (chosen < 0).any(), minlength=len(chosen))
    firsts, counts = (counts.cumsum() - counts)[places], counts[places]
    picks = firsts + (side.random("child", step.child).random(len(rows)) * counts).astype(np.int64)
    return follow(np.where(counts > 0, picks, -1), children[np.argsort(owners[children], kind="stable")])


def _arrow(schema: Schema, step: Step) -> str:
    return f" {'→' if step.upward else '←'} {link_label(step.end, step.key, schema.tables[step.child])}"
