"""Near copies, by the nearest-neighbour distance ratio (NNDR). It needs no unseen subjects.

A synthetic row or subject is a near copy if it is far nearer to one real one than to the next. Real ones, each against
those of other subjects, say how often that happens by chance. O(probes * real points * columns) on samples of both.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tablekin.evaluation.comparison import Comparison, RowSubset
from tablekin.evaluation.database_view import DatabaseView
from tablekin.evaluation.estimates import estimate, share_by_subject, spread_out
from tablekin.evaluation.privacy.hashes import Hashes
from tablekin.evaluation.privacy.points import row_points, squared_distances, subject_blocks, subjects_among
from tablekin.evaluation.scores import Matches, MatchKind

RATIO = 0.5
PROBES = {False: 200, True: 600}  # by whether the evaluation is a full one
REAL_POINTS = {False: 20_000, True: 60_000}
FEWEST_POINTS = 20
FAR_NEIGHBOUR = 8  # whose distance, against the second's, gives the points' dimension
TIE = 1e-4  # a squared distance that may be rounding
BLOCK = 128


def measure_near_copies(
    comparison: Comparison, subject: str, tables: list[str], rows: dict[str, Hashes], wholes: Hashes | None
) -> Iterator[Matches]:
    """`rows` and `wholes` are the hashes of the tables' rows and of whole subjects. Exact copies do not count here."""
    for name, hashes in rows.items():
        among = comparison.training.of(name), np.arange(comparison.synthetic.size(name))
        yield from _near(comparison, name, "near rows", among, hashes, partial(row_points, comparison, name=name))
    if wholes:

        def points(view: DatabaseView, rows: np.ndarray) -> np.ndarray:
            return np.hstack(list(subject_blocks(comparison, view, rows, tables).values()))

        among = (
            subjects_among(comparison.training, subject),
            subjects_among(RowSubset(comparison.synthetic, {}), subject),
        )
        yield from _near(comparison, subject, "near subjects", among, wholes, points)


def _near(
    comparison: Comparison,
    name: str,
    kind: MatchKind,
    among: tuple[np.ndarray, np.ndarray],
    hashes: Hashes,
    points: Callable[..., np.ndarray],
) -> Iterator[Matches]:
    (real, synthetic), full = comparison.views, comparison.settings.full
    ours, theirs = real.sample(name, REAL_POINTS[full], among[0]), synthetic.sample(name, PROBES[full], among[1])
    subjects = real.subjects(name)[ours]
    if len(np.unique(subjects)) < FEWEST_POINTS or not len(theirs):
        return
    known, own = points(view=real, rows=ours), real.sample(name, PROBES[full], np.arange(len(ours)))
    nearest, distances = _neighbours(points(view=synthetic, rows=theirs), known, np.full(len(theirs), -1), subjects)
    hits = _is_near(distances) & (hashes[synthetic][theirs] != hashes[real][ours[nearest]])
    nearest, distances = _neighbours(known[own], known, subjects[own], subjects)
    real_hits = _is_near(distances) & (hashes[real][ours[own]] != hashes[real][ours[nearest]])
    reference = share_by_subject(real_hits, subjects[own], np.ones(len(own), bool))
    # Evenly spaced real points are never near each other, though any point between them is near one.
    chance = _chance(distances)
    yield Matches(
        kind=kind,
        table=name,
        share=share_by_subject(hits, synthetic.subjects(name)[theirs], np.ones(len(theirs), bool)),
        reference=estimate(max(reference.value, chance), reference.error),
        reference_from="chance" if chance > reference.value else "other real subjects",
        examples=spread_out(theirs[hits]),
    )


def _neighbours(
    probes: np.ndarray, known: np.ndarray, probe_subjects: np.ndarray, subjects: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each probe, the nearest known point of another subject, and the squared distances to the nearest few."""
    nearest, distances = [], []
    for start in range(0, len(probes), BLOCK):
        squared = squared_distances(probes[start : start + BLOCK], known)
        squared[probe_subjects[start : start + BLOCK, None] == subjects] = np.inf
        nearest.append(squared.argmin(axis=1))
        squared.partition(FAR_NEIGHBOUR - 1, axis=1)
        distances.append(np.sort(squared[:, :FAR_NEIGHBOUR], axis=1))
    return np.concatenate(nearest), np.concatenate(distances)


def _is_near(squared: np.ndarray) -> np.ndarray:
    return (squared[:, 1] > TIE) & (squared[:, 0] < RATIO**2 * squared[:, 1])


def _chance(squared: np.ndarray) -> float:
    """Among random points in d dimensions, the ratio is below r with a chance of r to the power of d."""
    apart = squared[squared[:, 1] > TIE]
    if not len(apart) or (growth := np.median(np.log(apart[:, -1] / apart[:, 1])) / 2) <= 0:
        return 0
    return float(len(apart) / len(squared) * RATIO ** (np.log(FAR_NEIGHBOUR / 2) / growth))
