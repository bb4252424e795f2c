"""Finds a network's corrections by forward stagewise boosting, regularised by a cluster-robust score test.

Weight decay and teachers blur everything alike, even what hundreds of subjects agree on. A correction restores one such
fact. Its test statistic is at most the root of the subjects that it concerns, so no few subjects can cause one. A round
costs rows * inputs * ranges of codes for each field.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from scipy.special import expit, logit
from torch import Tensor

from tablekin.tokenization.layout import Field
from tablekin.training.networks.compute import over_cores
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.networks.rows.corrections import ABSOLUTE, Correction, code_ranges
from tablekin.training.networks.rows.network import RowNetwork

EVIDENCE = 3.5  # standard errors
ROUNDS, TESTED = 4, 96  # candidates in each
MAX_INPUTS = 48  # half are the first, and half the latest
CUTS = np.array([0.03, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 0.97])  # the quantiles at which ranges end
MAX_CODES, FEWEST_ROWS = 128, 3  # of the codes that are a range by themselves
CPU = torch.device("cpu")
FAR = 2**15
PIECE = 1024  # rows whose [rows, ranges] arrays are held at full width
OFFSETS = ((0, 0), (1, 1), (-1, -1), (-1, 1), (-3, 3), (1, FAR), (-FAR, -1), (4, FAR), (-FAR, -4))


class _Input(NamedTuple):
    """One input's codes in all rows, and the ranges of them that a correction may ask for."""

    place: int
    size: int
    codes: np.ndarray
    ranges: np.ndarray

    @classmethod
    def of(cls, place: int, field: Field, codes: np.ndarray) -> "_Input":
        return cls(place, field.size, codes, _ranges(field, np.bincount(codes, minlength=field.size)))


@torch.no_grad()
def correct(network: RowNetwork, batches: Sequence[Batch]) -> None:
    """Gives it the corrections that these rows bear out."""
    rows, layout = Batch.merge(batches).to(CPU), network.layout
    columns = torch.cat([rows.context, rows.codes], 1).T.contiguous().numpy()
    known = list(map(_Input.of, itertools.count(), (*layout.context, *layout.fields), columns))
    heads = len(network.output.heads)
    logits = over_cores(
        network.start.device, lambda batch: [each.cpu() for each in network.logits(batch)[:heads]], batches
    )
    by_slot = [[field for head in each for field in head] for each in logits]

    def corrections_of(slot: int) -> list[Correction]:
        index = network.output.learned[slot]
        field, learned, before = layout.fields[index], rows.learn[:, index], len(layout.context) + index
        references = rows.references[:, slice(*network.reference_starts[index : index + 2])].long()
        codes = (references % field.size).T.numpy()
        inputs = [*known[:before], *(_Input.of(at, field, each) for at, each in enumerate(codes, before))]
        del inputs[MAX_INPUTS // 2 : -MAX_INPUTS // 2]
        if not inputs or learned.sum() <= EVIDENCE**2:
            return []
        chances = torch.cat([each[slot][:, : field.size] for each in by_slot])[learned].softmax(1)
        inputs = [each._replace(codes=each.codes[learned.numpy()]) for each in inputs]
        return list(_Search(index, rows, inputs, references[learned], chances).run())

    found = itertools.chain(*over_cores(CPU, corrections_of, range(len(network.output.learned))))
    network.output.corrections.keep(torch.tensor(sorted(found, key=lambda each: each.field)))


class _Search:
    """The search for one field's corrections, each of which pairs a condition on an input with a range of codes."""

    def __init__(self, field: int, rows: Batch, inputs: list[_Input], references: Tensor, chances: Tensor) -> None:
        """All but `rows` are of the rows that learn the field."""
        own, learned = rows.layout.fields[field], rows.learn[:, field]
        codes, subjects = rows.codes[:, field, None][learned], rows.subjects[learned]
        self.field, self.subjects = field, subjects.unique(return_inverse=True)[1].numpy()
        self.below = F.pad(chances, (1, 0)).cumsum_(1)  # with the corrections so far

        counts = np.maximum(np.bincount(codes[:, 0], minlength=own.size), chances.sum(0).numpy())
        self.ranges = [(ABSOLUTE, *each) for each in _ranges(own, counts).tolist()]
        self.ranges += [(at, *each) for at in range(own.references) for each in OFFSETS[: None if own.ordered else 1]]
        ranges = torch.tensor(self.ranges).long().view(-1, 3)
        pieces = [torch.stack(code_ranges(ranges, each, own.size)).short() for each in references.split(PIECE)]
        self.starts, self.ends = torch.cat(pieces, 1)
        self.hits = (self.starts <= codes) & (codes < self.ends)

        self.conditions = [(each, low, high) for each in inputs for low, high in each.ranges.tolist()]
        firsts = np.cumsum([0, *(each.size for each in inputs)])
        self.spans = np.vstack([each.ranges + first for each, first in zip(inputs, firsts, strict=False)])
        cells = (np.column_stack([each.codes for each in inputs]) + firsts[:-1]).ravel()
        ones, by_row = np.ones(len(cells), np.float32), np.arange(0, len(cells) + 1, len(inputs))
        by_code = sparse.csc_array((ones, cells, by_row), (firsts[-1], len(codes)))
        self.pieces = [(slice(at, at + PIECE), by_code[:, at : at + PIECE]) for at in range(0, len(codes), PIECE)]

    def run(self) -> Iterator[Correction]:
        for _ in range(ROUNDS):
            tested = [self._test(*each) for each in self._candidates()]
            yield from filter(None, tested)
            if not any(tested):
                return

    def _candidates(self) -> list[tuple[int, int]]:
        """The pairs of a condition and a range that would pass if rows were independent, the clearest first."""
        by_code = sum(indicators @ self._errors(rows) for rows, indicators in self.pieces)
        sums = F.pad(torch.from_numpy(by_code), (0, 0, 1, 0)).cumsum(0, dtype=torch.float64).numpy()
        excess, variances = np.split(sums[self.spans[:, 1] + 1] - sums[self.spans[:, 0]], 2, 1)
        scores = excess**2 / (variances + (abs(excess) + 1) / 2)  # the latter tames a rare count's long tail
        pairs = np.argwhere(scores > EVIDENCE**2)
        pairs = pairs[np.argsort(-scores[*pairs.T], kind="stable")]
        # Overlapping ranges say the same, so a pair must be the best of its condition or of its range.
        return pairs[np.union1d(*(np.unique(each, return_index=True)[1] for each in pairs.T))[:TESTED]].tolist()

    def _errors(self, rows: slice) -> np.ndarray:
        """[rows, 2 * ranges]: each range's hit less its chance, and then the variances of those."""
        start, end = (self.below[rows].gather(1, each[rows].long()) for each in (self.starts, self.ends))
        expected = end.sub_(start)
        return torch.cat([self.hits[rows].float() - expected, expected * (1 - expected)], 1).numpy()

    def _test(self, condition: int, at: int) -> Correction | None:
        """If the subjects agree that the range's chances are wrong under the condition, it corrects those."""
        (seen, low, high), below = self.conditions[condition], self.below.numpy()
        rows = np.flatnonzero((seen.codes >= low) & (seen.codes <= high))
        start, end = (below[rows, each.numpy()[rows, at]] for each in (self.starts, self.ends))
        expected, hits = (end - start).clip(0, 1), self.hits.numpy()[rows, at]
        errors = np.bincount(self.subjects[rows], hits - expected)
        excess, variance = errors.sum(), max(errors @ errors, expected @ (1 - expected))
        if excess**2 <= EVIDENCE**2 * variance:
            return None
        bonus = _shift(expected, hits.sum() - variance / excess)  # James-Stein shrinkage
        tilted = below[rows]
        tilted += math.expm1(bonus) * (tilted.clip(start[:, None], end[:, None]) - start[:, None])
        below[rows] = tilted / tilted[:, -1:]
        anchor, first, last = self.ranges[at]
        return Correction(self.field, seen.place, low, high, anchor, first, last, bonus)


def _ranges(field: Field, counts: np.ndarray) -> np.ndarray:
    """[ranges, 2] first and last codes: the common codes, and for ordered ones all that lie between two quantiles."""
    common = np.argsort(-counts, kind="stable")[:MAX_CODES]
    common = common[counts[common] >= FEWEST_ROWS]
    below = counts[:-1].cumsum() if field.ordered else np.zeros(1)
    borders = np.unique(np.r_[0, np.searchsorted(below, CUTS * below[-1]) + 1, len(below)])
    first, last = np.triu_indices(len(borders) * field.ordered, 1)
    return np.unique(np.r_[np.c_[common, common], np.c_[borders[first], borders[last] - 1]], axis=0)


def _shift(chances: np.ndarray, total: float) -> float:
    """What to add to the chances' logits so that they sum to `total`, by damped Newton steps."""
    logits, shift = logit(chances.clip(1e-7, 1 - 1e-7)), 0.0
    for _ in range(6):
        shifted = expit(logits + shift)
        shift += float(np.clip((total - shifted.sum()) / (shifted @ (1 - shifted) + 1e-3), -1.5, 1.5))
    return shift
