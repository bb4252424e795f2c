"""Distance to the closest record (DCR): whether synthetic subjects lie nearer to those that training saw.

An exact nearest-neighbour search, O(real subjects * synthetic subjects * columns) on samples of both.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tablekin.evaluation.comparison import Comparison, RowSubset, most_correlated_columns
from tablekin.evaluation.database_view import DatabaseView
from tablekin.evaluation.estimates import auc, auc_error, estimate, too_close
from tablekin.evaluation.fidelity.distances import rounded
from tablekin.evaluation.groups import group_sizes, positions_in, subsample_groups
from tablekin.evaluation.scales import Quantity, Scale
from tablekin.evaluation.scores import Closeness
from tablekin.tables import chunks
from tablekin.tables.keys import marked

logger = logging.getLogger(__name__)

FEWEST_SUBJECTS = 5
MAX_COLUMNS = 60
CATEGORY_AXES = 12
BLOCK = 1_024


@dataclass(frozen=True)
class SampleSizes:
    """The most subjects, and rows of each, that the search takes."""

    real_subjects: int
    synthetic_subjects: int
    rows_per_subject: int


QUICK = SampleSizes(real_subjects=400, synthetic_subjects=30_000, rows_per_subject=12)
THOROUGH = SampleSizes(real_subjects=1_500, synthetic_subjects=100_000, rows_per_subject=48)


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


def measure_closeness(comparison: Comparison, subject: str, tables: list[str]) -> Closeness | None:
    """None where there are too few unseen subjects, or nothing learned to compare them by."""
    sizes = THOROUGH if comparison.settings.full else QUICK
    groups = comparison.training, comparison.unseen, RowSubset(comparison.synthetic, {})
    subjects = [subjects_among(group, subject) for group in groups]
    if min(map(len, subjects[:2])) < FEWEST_SUBJECTS or not len(subjects[2]):
        return None
    if len(tables) == 1 and not comparison.scales.of(tables[0]):
        return None
    columns = {name: most_correlated_columns(comparison, name, max(2, MAX_COLUMNS // len(tables))) for name in tables}
    limits = sizes.real_subjects, sizes.real_subjects, sizes.synthetic_subjects
    random = comparison.real.random("closeness", subject)
    training, unseen, synthetic = (
        _profiles(comparison, group.view, random.permutation(among)[:limit], columns, sizes)
        for group, among, limit in zip(groups, subjects, limits, strict=True)
    )
    closeness = _compare(subject, len(subjects[1]), training, unseen, synthetic, random)
    widening = np.sqrt(max(len(unseen) / _independent_draws(comparison, subject), 1))
    figures = {"attack_auc": closeness.attack_auc, "closer_to_training": closeness.closer_to_training}
    return closeness.model_copy(
        update={name: estimate(each.value, each.error * widening) for name, each in figures.items()}
    )


def _independent_draws(comparison: Comparison, subject: str) -> int:
    """Subjects held out in whole families, such as all the customers of a branch, count as one for each family."""
    unseen = comparison.unseen.of(subject)
    if comparison.unseen.view is not comparison.real:
        return len(unseen)
    families = comparison.real.families(subject)
    trained = marked(families, comparison.training.mask(subject), families.max(initial=0) + 1)
    whole = (families[unseen] >= 0) & ~trained[families[unseen]]
    return len(np.unique(families[unseen][whole])) + int((~whole).sum())


def warn_of_memorising(closeness: Closeness) -> None:
    if too_close(closeness):
        logger.warning(
            "Table %r: synthetic subjects sit closer to the training subjects than to unseen ones (membership attack "
            "AUC %.2f, where 0.50 is safe), so real records may have been memorised. Read the report before sharing.",
            closeness.subject,
            closeness.attack_auc.value,
        )


def _compare(
    subject: str,
    count: int,
    training: np.ndarray,
    unseen: np.ndarray,
    synthetic: np.ndarray,
    random: np.random.Generator,
) -> Closeness:
    # The equal groups come first, and mixed, so that a tie goes to either with the same chance.
    size = min(len(training), len(unseen))
    labels = np.r_[
        random.permutation(2 * size) < size, np.arange(len(training) + len(unseen) - 2 * size) < len(training) - size
    ]
    real = np.empty((len(labels), training.shape[1]), np.float32)
    real[labels], real[~labels] = training, unseen
    to_synthetic, nearest = _nearest(real, 2 * size, synthetic)
    attracted = np.bincount(nearest, minlength=2 * size) / len(synthetic)
    some = synthetic[:BLOCK]
    to_training, to_unseen = (np.median(_squared(some, group[:size]).min(axis=1)) for group in (training, unseen))
    return Closeness(
        subject=subject,
        unseen_subjects=count,
        attack_auc=estimate(auc(to_synthetic[~labels], to_synthetic[labels]), auc_error(len(training), len(unseen))),
        # Were the two groups alike, any half of these subjects could have been the training half.
        closer_to_training=estimate(attracted[labels[: 2 * size]].sum(), attracted.std(ddof=1) * np.sqrt(size / 2)),
        distance_to_training=rounded(np.sqrt(max(to_training, 0))),
        distance_to_unseen=rounded(np.sqrt(max(to_unseen, 0))),
    )


def _nearest(real: np.ndarray, candidates: int, synthetic: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each real subject's distance to the nearest synthetic one, and each synthetic one's nearest candidate."""
    to_synthetic, nearest = np.full(len(real), np.inf, np.float32), []
    for start in range(0, len(synthetic), BLOCK):
        squared = _squared(synthetic[start : start + BLOCK], real)
        np.minimum(to_synthetic, squared.min(axis=0), out=to_synthetic)
        nearest.append(squared[:, :candidates].argmin(axis=1))
    return to_synthetic.round(5), np.concatenate(nearest)


def _squared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squared = (-2 * first) @ second.T
    squared += np.square(first).sum(axis=1)[:, None]
    squared += np.square(second).sum(axis=1)
    return squared


def _profiles(
    comparison: Comparison, view: DatabaseView, subjects: np.ndarray, columns: dict[str, list[str]], sizes: SampleSizes
) -> np.ndarray:
    """One point for each subject: in every table about it, the number of its rows and their mean."""
    axes = []
    for name in columns:
        owners = positions_in(subjects, view.subjects(name))
        axes.append(np.log1p(group_sizes(owners, len(subjects))[:, None], dtype=np.float32) / 4)
        rows = subsample_groups(owners, sizes.rows_per_subject)
        counts = np.maximum(np.bincount(owners[rows], minlength=len(subjects)), 1)[:, None]
        for column in columns[name]:
            values = comparison.scales.values(view, name, column, rows)
            sums = _sums(comparison.scales.of(name)[column], values, owners[rows], len(subjects))
            axes += [(each / counts).astype(np.float32) for each in sums]
    return np.hstack(axes)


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
