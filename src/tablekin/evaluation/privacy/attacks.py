"""The three attacks of Anonymeter (Giomi et al. 2023): singling out, linking and inference.

Each is made on training subjects and on unseen ones. What succeeds against both is knowledge of the population, and
only the excess is a risk. Nearest-neighbour searches cost O(targets * synthetic subjects * attributes) on samples.
"""

from collections.abc import Iterator

import numpy as np

from tablekin.evaluation.estimates import at_least, estimate, share_by_subject
from tablekin.evaluation.privacy.points import SubjectPoints, squared_distances
from tablekin.evaluation.scores import Attack, AttackKind

MAX_TARGETS = 600  # of each group
MAX_SYNTHETIC = 20_000
MAX_PREDICATE_ATTRIBUTES = 12
STEPS = 25  # into which a predicate cuts an attribute
MAX_SECRETS = 10
TOLERANCE = 0.05  # of an inferred rank
BLOCK = 256


def run_attacks(points: SubjectPoints, random: np.random.Generator) -> Iterator[Attack]:
    """Of the inferences, only that of the most exposed attribute."""
    members = min(len(points.training), MAX_TARGETS)
    targets, synthetic = np.r_[points.training[:members], points.unseen[:MAX_TARGETS]], points.synthetic[:MAX_SYNTHETIC]
    axes = {
        label: np.arange(targets.shape[1])[at]
        for label, at in points.attributes.items()
        if np.ptp(targets[:, at], axis=0).any()
    }
    labels = [list(axes)[at] for at in random.permutation(len(axes))]

    def attack(kind: AttackKind, successes: np.ndarray, secret: str = "") -> Attack:
        subjects = np.arange(len(targets))
        training, unseen = (
            share_by_subject(successes, subjects, among) for among in (subjects < members, subjects >= members)
        )
        room = max(1 - unseen.value, unseen.error)
        error = np.hypot(training.error, unseen.error * points.widening)
        risk = estimate(max((training.value - unseen.value) / room, -1), error / room)
        return Attack(kind=kind, subject=points.subject, secret=secret, training=training, unseen=unseen, risk=risk)

    if labels:
        yield attack("singling out", _single_out(targets, synthetic, list(axes.values()), random))
    if len(labels) > 1:
        halves = [np.concatenate([axes[label] for label in labels[half::2]]) for half in (0, 1)]
        linked, guesses = _link_and_infer(targets, synthetic, halves, [axes[label] for label in labels[:MAX_SECRETS]])
        yield attack("linking", linked)
        inferences = (attack("inference", right, label) for label, right in zip(labels, guesses, strict=False))
        yield max(inferences, key=lambda each: at_least(each.risk))


def _single_out(
    targets: np.ndarray, synthetic: np.ndarray, attributes: list[np.ndarray], random: np.random.Generator
) -> np.ndarray:
    """The targets that alone meet a predicate which exactly one synthetic subject meets.

    A predicate fixes some attributes of a synthetic subject, and each try adds one more attribute.
    """
    cut = np.rint(np.r_[targets, synthetic] * STEPS).astype(np.int64)
    keys, found = np.zeros(len(cut), np.int64), np.zeros(len(targets), bool)
    for at in random.permutation(len(attributes))[:MAX_PREDICATE_ATTRIBUTES]:
        keys += cut[:, attributes[at]] @ random.integers(2**62, size=len(attributes[at]))
        cells = np.unique(keys, return_inverse=True)[1]
        ours, theirs = (np.bincount(each, minlength=len(cut)) for each in np.split(cells, [len(targets)]))
        found |= ((ours == 1) & (theirs == 1))[cells[: len(targets)]]
    return found


def _link_and_infer(
    targets: np.ndarray, synthetic: np.ndarray, halves: list[np.ndarray], secrets: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Whose two halves are nearest to one synthetic subject, and whose secrets the nearest by the rest gives away."""
    linked, inferred = [], []
    for start in range(0, len(targets), BLOCK):
        some = targets[start : start + BLOCK]
        first, second = (squared_distances(some[:, axes], synthetic[:, axes]) for axes in halves)
        linked.append(first.argmin(axis=1) == second.argmin(axis=1))
        whole, right = first + second, []
        for axes in secrets:
            nearest = (whole - squared_distances(some[:, axes], synthetic[:, axes])).argmin(axis=1)
            right.append(np.linalg.norm(some[:, axes] - synthetic[nearest][:, axes], axis=1) <= TOLERANCE)
        inferred.append(right)
    return np.concatenate(linked), np.hstack(inferred)
