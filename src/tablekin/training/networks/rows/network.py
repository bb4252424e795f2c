"""An autoregressive density estimator in the manner of NADE: running sums of embeddings feed a shared MLP.

A row's context and history, plus its earlier fields, give each field's logits. All fields train in one pass, at a cost
of rows * fields * width².
"""

import itertools
import threading
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tablekin.tokenization.layout import Layout
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.networks.rows.embedding import OFFSET_CLASSES, Embedding, offset_classes, take
from tablekin.training.networks.rows.history import History, shifted
from tablekin.training.networks.rows.output import Output

if TYPE_CHECKING:
    from tablekin.training.networks.rows.gpt2 import AttendedHistory

BLOCKS = 2
NOISE, NOISIEST_ROWS = 0.14, 2000  # in training; it fades in larger tables
LOTS = 1021
NEARLY_ALL = 0.85  # of the states; picking out more costs what it saves

_importing = threading.Lock()


class RowNetwork(nn.Module):
    """The network of one part. Its states are [slots, rows, width], in the order of `Output`."""

    partners: Tensor
    has_partner: Tensor
    reference_fields: Tensor
    reference_ordered: Tensor
    noises: Tensor

    def __init__(self, layout: Layout, width: int, history: str = "scan") -> None:
        super().__init__()
        self.layout, self.width, self.output = layout, width, Output(layout, width)
        fields, slots = layout.fields, len(self.output.fields)
        self.reference_starts = [0, *itertools.accumulate(field.references for field in fields)]
        referring = [index for index, field in enumerate(fields) for _ in range(field.references)]
        # A pointer's query reads the scope that was just chosen, as other slots read their partner.
        partners = [
            *(fields[index].partner for index in self.output.learned),
            *(each.field for each in layout.pointers),
        ]
        buffers = {
            "partners": torch.tensor([partner or 0 for partner in partners], dtype=torch.long),
            "has_partner": torch.tensor([float(partner is not None) for partner in partners])[:, None, None],
            "reference_fields": torch.tensor(referring, dtype=torch.long),
            "reference_ordered": torch.tensor([fields[at].ordered for at in referring], dtype=torch.bool)[:, None],
            "noises": torch.randn(LOTS, width, generator=torch.Generator().manual_seed(0)),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

        self.own, self.context = Embedding(fields, width), Embedding(layout.context, width)
        self.offsets = nn.Parameter(torch.empty(len(referring) * OFFSET_CLASSES, width))
        self.start = nn.Parameter(torch.empty(width))
        self.history = _history(history, width) if layout.history else None
        self.scale = nn.Parameter(torch.ones(slots, 1, width))
        self.shift = nn.Parameter(torch.empty(slots, 1, width))
        self.from_partner = nn.Parameter(torch.ones(slots, 1, width))
        self.from_previous = nn.Parameter(torch.ones(slots, 1, width))
        self.up = nn.Parameter(torch.empty(BLOCKS, width, 2 * width))
        self.down = nn.Parameter(torch.empty(BLOCKS, 2 * width, width))

    def forward(self, batch: Batch) -> Tensor:
        """[fields, rows] losses."""
        return self.output.losses(self.logits(batch), batch)

    def logits(self, batch: Batch) -> list[Tensor]:
        return self.output(*self.states(batch), batch)

    def states(self, batch: Batch) -> tuple[Tensor, list[Tensor]]:
        """Also the [rows, width] vectors of each pointer's parents."""
        codes, references = batch.codes.long(), batch.references.long().T
        plain, parents = self.own(codes), self.output.parents(batch.parents.long())
        classes = offset_classes(codes.T[self.reference_fields], references, self.reference_ordered)
        classes += OFFSET_CLASSES * torch.arange(len(classes), device=classes.device)[:, None]
        added = plain.index_add(0, self.reference_fields, take(self.offsets, classes))
        for pointer, parent in zip(self.layout.pointers, parents, strict=True):
            if not pointer.deferred:
                added[pointer.field] += parent

        base = self.start + self.context.summed(batch.context.long())
        base = base + self._noise(batch) if self.training else base
        direct = torch.addcmul(self.shift, self.from_partner * self.has_partner, plain.index_select(0, self.partners))
        if self.history:
            base = base + self.history(base + added.sum(0), batch.follows)
            previous = shifted(plain.index_select(0, self.output.fields))
            direct = torch.addcmul(direct, self.from_previous, previous * batch.follows[:, None])
        states = torch.addcmul(direct, _normed(self._sums_before(added) + base), self.scale)
        return self._decode(states.flatten(0, 1), batch).view(states.shape), parents

    def _decode(self, states: Tensor, batch: Batch) -> Tensor:
        """A CPU skips the states that no loss reads, which are then zero. A CUDA graph needs fixed shapes."""
        learned = batch.learn.T[self.output.fields].flatten()
        if not states.is_cpu or learned.sum() > NEARLY_ALL * len(learned):
            return self._blocks(states)
        decoded = self._blocks(states.index_select(0, at := learned.nonzero()[:, 0]))
        return decoded.new_zeros(states.shape).index_copy_(0, at, decoded)

    def _blocks(self, states: Tensor) -> Tensor:
        for up, down in zip(self.up, self.down, strict=True):
            states = torch.addmm(states, F.relu(_normed(states) @ up, inplace=True), down)
        return _normed(states)

    def _noise(self, batch: Batch) -> Tensor:
        """Drowns the faint cues by which a small table is learned by heart. Layer norms would undo decay alone.

        The batch's own codes draw the lots, so threads, checkpoints and CUDA graphs need no random state.
        """
        lots = (batch.codes.sum() + (~batch.follows).cumsum(0)) % LOTS
        return take(self.noises, lots) * (NOISE * min(NOISIEST_ROWS / max(self.layout.rows, 1), 1) ** 0.5)

    def _sums_before(self, added: Tensor) -> Tensor:
        if len(added) > 4 * self.width:
            return (added.cumsum(0) - added).index_select(0, self.output.fields)
        # For few fields, a product with a triangle is much faster than a running sum.
        earlier = torch.arange(len(added), device=added.device) < self.output.fields[:, None]
        return (earlier.to(added.dtype) @ added.flatten(1)).view(len(self.output.fields), *added.shape[1:])


def _normed(states: Tensor) -> Tensor:
    # With no weight and bias, torch's layer norm is not vectorised, and takes twice as long.
    ones = states.new_ones(states.shape[-1])
    return F.layer_norm(states, ones.shape, ones, ones - 1)


def _history(kind: str, width: int) -> "History | AttendedHistory":
    if kind == "scan":
        return History(width)
    with _importing:  # transformers loads its models lazily, which is not safe in threads
        from tablekin.training.networks.rows.gpt2 import AttendedHistory

    return AttendedHistory(width)
