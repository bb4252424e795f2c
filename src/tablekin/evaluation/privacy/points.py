"""Subjects and rows as points, in a space in which each column adds at most 1 to a squared distance."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from tablekin.evaluation.comparison import Comparison, RowSubset, most_correlated_columns
from tablekin.evaluation.database_view import DatabaseView
from tablekin.evaluation.groups import group_sizes, positions_in, subsample_groups
from tablekin.evaluation.scales import Quantity, Scale
from tablekin.evaluation.structure import private_columns
from tablekin.tables import chunks
from tablekin.tables.keys import marked

FEWEST_SUBJECTS = 5
MAX_COLUMNS = 60
CATEGORY_AXES = 12


@dataclass(frozen=True)
class SampleSizes:
    """The most subjects, and rows of each, that the search takes."""

    real_subjects: int
    synthetic_subjects: int
    rows_per_subject: int


QUICK = SampleSizes(real_subjects=400, synthetic_subjects=30_000, rows_per_subject=12)
THOROUGH = SampleSizes(real_subjects=1_500, synthetic_subjects=100_000, rows_per_subject=48)


@dataclass(frozen=True)
class SubjectPoints:
    """Random samples of the training, the unseen and the synthetic subjects of one table, each (subjects, axes)."""

    subject: str
    training: np.ndarray
    unseen: np.ndarray
    synthetic: np.ndarray
    attributes: dict[str, slice]  # the axes of each
    unseen_subjects: int  # in all
    widening: float  # of errors, where the unseen subjects are not independent of each other


def protected_subjects(comparison: Comparison) -> dict[str, list[str]]:
    """Each subject table, with the generated tables that are about it and are not exempt."""
    about: dict[str, list[str]] = {}
    for name in comparison.generated:
        if comparison.schema.tables[name].protect:
            about.setdefault(comparison.schema.tables[name].subject or name, []).append(name)
    return about


def subjects_among(rows: RowSubset, subject: str) -> np.ndarray:
    return chunks.spill_to_disk(
        np.flatnonzero(marked(rows.view.subjects(subject), rows.mask(subject), rows.view.size(subject))[:-1])
    )


def sample_subjects(comparison: Comparison, subject: str, tables: list[str]) -> SubjectPoints | None:
    """None where there are too few unseen subjects, or nothing learned to compare them by."""
    sizes = THOROUGH if comparison.settings.full else QUICK
    groups = comparison.training, comparison.unseen, RowSubset(comparison.synthetic, {})
    subjects = [subjects_among(group, subject) for group in groups]
    if min(map(len, subjects[:2])) < FEWEST_SUBJECTS or not len(subjects[2]):
        return None
    if len(tables) == 1 and not private_columns(comparison.schema.tables[tables[0]]):
        return None
    limits = sizes.real_subjects, sizes.real_subjects, sizes.synthetic_subjects
    random = comparison.real.random("closeness", subject)
    blocks = [
        subject_blocks(comparison, group.view, random.permutation(among)[:limit], tables)
        for group, among, limit in zip(groups, subjects, limits, strict=True)
    ]
    training, unseen, synthetic = (np.hstack(list(each.values())) for each in blocks)
    ends = accumulate(block.shape[1] for block in blocks[0].values())
    attributes = {
        label: slice(end - block.shape[1], end) for (label, block), end in zip(blocks[0].items(), ends, strict=True)
    }
    widened = widening(comparison, comparison.unseen, subject, len(unseen))
    return SubjectPoints(subject, training, unseen, synthetic, attributes, len(subjects[1]), widened)


def widening(comparison: Comparison, unseen: RowSubset, subject: str, sampled: int) -> float:
    """Subjects held out in whole families, such as all the customers of a branch, count as one for each family."""
    if unseen.view is not comparison.real:
        return 1
    families = comparison.real.families(subject)
    trained = marked(families, comparison.training.mask(subject), families.max(initial=0) + 1)
    theirs = families[unseen.of(subject)]
    whole = (theirs >= 0) & ~trained[theirs]
    return float(np.sqrt(max(sampled / (len(np.unique(theirs[whole])) + int((~whole).sum())), 1)))


def subject_blocks(
    comparison: Comparison, view: DatabaseView, subjects: np.ndarray, tables: list[str]
) -> dict[str, np.ndarray]:
    """The axes of each attribute: in every table about a subject, the number of its rows and their means."""
    sizes, blocks = THOROUGH if comparison.settings.full else QUICK, {}
    for name in tables:
        owners = positions_in(subjects, view.subjects(name))
        blocks[f"number of {name}"] = np.log1p(group_sizes(owners, len(subjects))[:, None], dtype=np.float32) / 4
        rows = subsample_groups(owners, sizes.rows_per_subject)
        counts = np.maximum(np.bincount(owners[rows], minlength=len(subjects)), 1)[:, None]
        for column in _compared_columns(comparison, name, max(2, MAX_COLUMNS // len(tables))):
            values = comparison.scales.values(view, name, column, rows)
            sums = np.hstack(list(_sums(comparison.scales.of(name)[column], values, owners[rows], len(subjects))))
            blocks[f"{name}.{column}"] = (sums / counts).astype(np.float32)
    return blocks


def row_points(comparison: Comparison, view: DatabaseView, name: str, rows: np.ndarray) -> np.ndarray:
    scales, axes = comparison.scales, list[np.ndarray]()
    for column in _compared_columns(comparison, name, MAX_COLUMNS):
        axes += _sums(scales.of(name)[column], scales.values(view, name, column, rows), np.arange(len(rows)), len(rows))
    return np.hstack(axes, dtype=np.float32)


def _compared_columns(comparison: Comparison, name: str, limit: int) -> list[str]:
    private = private_columns(comparison.schema.tables[name])
    return [column for column in most_correlated_columns(comparison, name, limit) if column in private]


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squared = (-2 * first) @ second.T
    squared += np.square(first).sum(axis=1)[:, None]
    squared += np.square(second).sum(axis=1)
    return squared


def _sums(scale: Scale, values: np.ndarray, owners: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Two rows are at most 1 apart in a column: by their ranks, or by being in different categories."""
    missing = np.isnan(values)
    if isinstance(scale, Quantity):
        yield np.bincount(owners, np.where(missing, 0.5, scale.ranks(values)), size)[:, None]
        yield np.bincount(owners, missing, size)[:, None] / 2
    else:
        axes = min(len(scale.common) + 1, CATEGORY_AXES)
        codes = np.where(missing, axes, values % axes).astype(np.int64)
        yield np.bincount(owners * (axes + 1) + codes, minlength=size * (axes + 1)).reshape(size, -1) / np.sqrt(2)
