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


class RowNetwork(nn.Module):
    """States are [slots, rows, width], with a slot for each learned field, head by head, then for each pointer."""

    slots: Tensor
    partners: Tensor
    has_partner: Tensor
    reference_fields: Tensor
    reference_ordered: Tensor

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
        buffers = {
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
        """The loss of each slot, summed over the rows."""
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
        losses = [
            self._field_losses(head, group, next(by_head), batch, references)
            for head, group in zip(self.heads, self.groups, strict=True)
        ]
        losses += [self._pointer_loss(index, next(by_head)[0], parent, batch) for index, parent in enumerate(parents)]
        return torch.cat(losses)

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

    def _field_losses(self, head: Head, group: list[int], states: Tensor, batch: Batch, references: Tensor) -> Tensor:
        counts = [self.layout.fields[index].references for index in group]
        rows = [
            [self.reference_starts[index] + at if at < count else -1 for at in range(head.references)]
            for index, count in zip(group, counts, strict=True)
        ]
        padded = F.pad(references, (0, 0, 0, 1), value=-1)[torch.tensor(rows, dtype=torch.long)].transpose(1, 2)
        targets = torch.where(batch.learn[:, group], batch.codes[:, group], -1).T.long()
        losses = F.cross_entropy(
            head(states, padded).flatten(0, 1), targets.flatten(), ignore_index=-1, reduction="none"
        )
        return losses.view(len(group), -1).sum(1)

    def _pointer_loss(self, index: int, states: Tensor, parents: Tensor, batch: Batch) -> Tensor:
        """Each row tells its own parent from those of other families, which stand for parents drawn by quota."""
        pointing, rivals = self.pointers[index], batch.rivals[:, index]
        family = (~batch.follows).cumsum(0)
        own = torch.eye(len(batch), dtype=torch.bool, device=states.device)
        compared = own | ((rivals == rivals[:, None]) & (family != family[:, None]))
        logits = ((states @ pointing.query) @ pointing.keys(parents).T).masked_fill(~compared, NEVER)
        learn = batch.learn[:, self.layout.pointers[index].field] & (rivals >= 0)
        return -(logits.log_softmax(1).diagonal() * learn).sum(0, keepdim=True)


def _history(kind: str, width: int) -> "History | AttendedHistory":
    if kind == "scan":
        return History(width)
    with _importing:  # transformers loads its models lazily, which is not safe in threads
        from tablekin.network.gpt2 import AttendedHistory

    return AttendedHistory(width)


def is_hidden(parameter: str) -> bool:
    """Whether it is a matrix between two states."""
    return parameter.endswith(("up", "down", "read", "write", "out", "c_attn.weight", "c_proj.weight", "c_fc.weight"))


SPREADS = {"free": 0.1, "smooth": 0.15, "offsets": 0.1, "start": 0.3, "shift": 0.5}


@torch.no_grad()
def initialise(network: RowNetwork, examples: Batch, generator: torch.Generator) -> None:
    """Random weights, and output biases that start at each field's marginal."""
    for name, parameter in network.named_parameters():
        kind = name.rpartition(".")[2]
        if is_hidden(name) or kind == "key":
            parameter.normal_(0, parameter.shape[-2] ** -0.5, generator=generator)
        elif name.endswith(("wte.weight", "wpe.weight")):
            parameter.zero_()
        elif kind in SPREADS and not name.startswith("heads"):
            parameter.normal_(0, SPREADS[kind], generator=generator)
    for head, group in zip(network.heads, network.groups, strict=True):
        for place, index in enumerate(group):
            seen = examples.codes[examples.learn[:, index], index].long()
            counts = torch.bincount(seen, minlength=head.bias.shape[-1]) + 0.2
            head.bias[place, 0] = (counts / counts.mean()).log() + (head.ranks[place, 0] - 0.5).abs() * head.ranked[
                place, 0
            ]
