"""The network: a row's context and history, plus its earlier fields, give each field's logits."""

import itertools
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tablekin.network.batch import Batch
from tablekin.network.embedding import OFFSET_CLASSES, Embedding, offset_classes, take
from tablekin.network.head import NEVER, Head, group_fields
from tablekin.network.history import History, shifted
from tablekin.tokenization.layout import Layout

if TYPE_CHECKING:
    from tablekin.network.gpt2 import AttendedHistory

BLOCKS = 2
KEY_WIDTH = 32

_importing = threading.Lock()


class Pointing(nn.Module):
    """A parent's logit is the product of the row's query and the parent's key."""

    def __init__(self, embedding: Embedding, width: int) -> None:
        super().__init__()
        self.embedding = embedding
        self.read = nn.Parameter(torch.empty(width, width))
        self.key = nn.Parameter(torch.empty(width, KEY_WIDTH))
        self.query = nn.Parameter(torch.zeros(width, KEY_WIDTH))

    def keys(self, parents: Tensor) -> Tensor:
        return (parents + F.gelu(parents @ self.read)) @ self.key

    def loss(self, states: Tensor, parents: Tensor, batch: Batch, index: int) -> Tensor:
        """[1, rows]. A row tells its own parent from other families', which stand for parents drawn by quota."""
        rivals, family = batch.rivals[:, index], (~batch.follows).cumsum(0)
        own = torch.eye(len(batch), dtype=torch.bool, device=states.device)
        compared = own | ((rivals == rivals[:, None]) & (family != family[:, None]))
        logits = ((states @ self.query) @ self.keys(parents).T).float().masked_fill(~compared, NEVER)
        learn = batch.learn[:, batch.layout.pointers[index].field] & (rivals >= 0)
        return -(logits.log_softmax(1).diagonal() * learn)[None]


class RowNetwork(nn.Module):
    """States are [slots, rows, width], with a slot for each learned field, head by head, then for each pointer."""

    slots: Tensor
    partners: Tensor
    has_partner: Tensor
    reference_fields: Tensor
    reference_ordered: Tensor
    head_references: Tensor

    def __init__(self, layout: Layout, width: int, history: str = "scan") -> None:
        super().__init__()
        self.layout, self.width = layout, width
        fields = layout.fields
        self.groups = group_fields(fields)
        self.learned = list(itertools.chain(*self.groups))
        self.reference_starts = [0, *itertools.accumulate(field.references for field in fields)]
        slots = [*self.learned, *(pointer.field for pointer in layout.pointers)]
        referring = [index for index, field in enumerate(fields) for _ in range(field.references)]
        # A pointer's query reads the scope that was just chosen, as other slots read their partner.
        partners = [fields[index].partner for index in self.learned] + slots[len(self.learned) :]
        # Each head's fields have as many references as the one with most; the row past the last one is all -1.
        head_references = [
            self.reference_starts[index] + at if at < fields[index].references else len(referring)
            for group in self.groups
            for index in group
            for at in range(max(fields[each].references for each in group))
        ]
        buffers = {
            "head_references": torch.tensor(head_references, dtype=torch.long),
            "slots": torch.tensor(slots, dtype=torch.long),
            "partners": torch.tensor([partner or 0 for partner in partners], dtype=torch.long),
            "has_partner": torch.tensor([float(partner is not None) for partner in partners])[:, None, None],
            "reference_fields": torch.tensor(referring, dtype=torch.long),
            "reference_ordered": torch.tensor([fields[index].ordered for index in referring], dtype=torch.bool)[
                :, None
            ],
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

        self.own, self.context = Embedding(fields, width), Embedding(layout.context, width)
        self.offsets = nn.Parameter(torch.empty(len(referring) * OFFSET_CLASSES, width))
        self.start = nn.Parameter(torch.empty(width))
        self.history = _history(history, width) if layout.history else None
        self.scale = nn.Parameter(torch.ones(len(slots), 1, width))
        self.shift = nn.Parameter(torch.empty(len(slots), 1, width))
        self.from_partner = nn.Parameter(torch.ones(len(slots), 1, width))
        self.from_previous = nn.Parameter(torch.ones(len(slots), 1, width))
        self.up = nn.Parameter(torch.empty(BLOCKS, width, 2 * width))
        self.down = nn.Parameter(torch.empty(BLOCKS, 2 * width, width))
        heads = [Head([fields[index] for index in group], width) for group in self.groups]
        pointers = [Pointing(Embedding(each.describe, width), width) for each in layout.pointers]
        self.heads = cast(Sequence[Head], nn.ModuleList(heads))
        self.pointers = cast(Sequence[Pointing], nn.ModuleList(pointers))

    def forward(self, batch: Batch) -> Tensor:
        """[fields, rows] losses. A pointer's is added to its field's."""
        codes, references = batch.codes.long(), batch.references.long().T
        plain = self.own(codes)
        classes = offset_classes(codes.T[self.reference_fields], references, self.reference_ordered)
        classes += OFFSET_CLASSES * torch.arange(len(classes), device=classes.device)[:, None]
        added = plain.index_add(0, self.reference_fields, take(self.offsets, classes))
        described = batch.parents.long().split([len(pointer.describe) for pointer in self.layout.pointers] or [0], 1)
        parents = [pointing.embedding.summed(each) for pointing, each in zip(self.pointers, described, strict=False)]
        for pointer, parent in zip(self.layout.pointers, parents, strict=True):
            if not pointer.deferred:
                added[pointer.field] += parent

        base = self.start + self.context.summed(batch.context.long())
        direct = self.from_partner * self.has_partner * plain.index_select(0, self.partners)
        if self.history:
            base = base + self.history(base + added.sum(0), batch.follows)
            direct = direct + self.from_previous * shifted(plain.index_select(0, self.slots)) * batch.follows[:, None]
        states = self.decode(self._sums_before(added) + base, direct, self.scale, self.shift)

        sizes = [*map(len, self.groups), *[1] * len(parents)]
        by_head = iter(states.split(sizes))
        targets = torch.where(batch.learn, codes, -1).T.index_select(0, self.slots).split(sizes)
        padded = F.pad(references, (0, 0, 0, 1), value=-1).index_select(0, self.head_references)
        near = padded.split([len(group) * head.references for head, group in zip(self.heads, self.groups, strict=True)])
        losses = [head_losses(head, next(by_head), near[at], targets[at]) for at, head in enumerate(self.heads)]
        losses += [self.pointers[at].loss(next(by_head)[0], parent, batch, at) for at, parent in enumerate(parents)]
        return torch.zeros(codes.T.shape, device=codes.device).index_add(0, self.slots, torch.cat(losses).float())

    def decode(self, sums: Tensor, direct: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        states = torch.addcmul(direct + shift, F.layer_norm(sums, (self.width,)), scale)
        flat = states.flatten(0, -2)
        for up, down in zip(self.up, self.down, strict=True):
            flat = torch.addmm(flat, F.relu(F.layer_norm(flat, (self.width,)) @ up, inplace=True), down)
        return F.layer_norm(flat, (self.width,)).view(states.shape)

    def _sums_before(self, added: Tensor) -> Tensor:
        if len(added) > 4 * self.width:
            return (added.cumsum(0) - added).index_select(0, self.slots)
        # For few fields, a product with a triangle is much faster than a running sum.
        earlier = torch.arange(len(added), device=added.device) < self.slots[:, None]
        return (earlier.to(added.dtype) @ added.flatten(1)).view(len(self.slots), *added.shape[1:])


def head_losses(head: Head, states: Tensor, references: Tensor, targets: Tensor) -> Tensor:
    """In full precision on any device, as bf16 cannot tell neighbouring ranks apart."""
    near = references.view(len(states), head.references, states.shape[1]).transpose(1, 2)
    with torch.autocast("cuda" if states.is_cuda else "cpu", enabled=False):
        logits = head(states.float(), near).flatten(0, 1)
    return F.cross_entropy(logits, targets.flatten(), ignore_index=-1, reduction="none").view(targets.shape)


def _history(kind: str, width: int) -> "History | AttendedHistory":
    if kind == "scan":
        return History(width)
    with _importing:  # transformers loads its models lazily, which is not safe in threads
        from tablekin.network.gpt2 import AttendedHistory

    return AttendedHistory(width)
