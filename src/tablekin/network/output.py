"""From states to choices: each field's own softmax, and each pointer's choice of a parent."""

import itertools
from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tablekin.network.batch import Batch
from tablekin.network.embedding import Embedding
from tablekin.network.head import Head, group_fields
from tablekin.network.rows import Pointing, head_losses
from tablekin.tokenization.layout import Layout


class Output(nn.Module):
    """States are [slots, rows, width], with a slot for each learned field, head by head, then for each pointer."""

    fields: Tensor
    references: Tensor

    def __init__(self, layout: Layout, width: int) -> None:
        super().__init__()
        self.layout, self.groups = layout, group_fields(layout.fields)
        self.learned = list(itertools.chain(*self.groups))
        heads = [Head([layout.fields[index] for index in group], width) for group in self.groups]
        pointers = [Pointing(Embedding(each.describe, width), width) for each in layout.pointers]
        self.heads = cast(Sequence[Head], nn.ModuleList(heads))
        self.pointers = cast(Sequence[Pointing], nn.ModuleList(pointers))
        counts = np.array([field.references for field in layout.fields], int)
        at = np.arange(counts.max(initial=0))
        # Where a field has fewer references than others, it reads a column of -1 past the last one.
        references = np.where(at < counts[:, None], (counts.cumsum() - counts)[:, None] + at, counts.sum())
        buffers = {"fields": [*self.learned, *(each.field for each in layout.pointers)], "references": references}
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.long), persistent=False)

    def parents(self, described: Tensor) -> list[Tensor]:
        """[rows, width] for each pointer."""
        each = described.split([len(pointer.describe) for pointer in self.layout.pointers] or [0], 1)
        return [pointing.embedding.summed(codes) for pointing, codes in zip(self.pointers, each, strict=False)]

    def forward(self, states: Tensor, parents: list[Tensor], batch: Batch) -> Tensor:
        """[fields, rows] losses. A pointer's is added to its field's."""
        sizes = [*map(len, self.groups), *[1] * len(parents)]
        targets = torch.where(batch.learn, batch.codes.long(), -1).T[self.fields].split(sizes)
        near = F.pad(batch.references.long(), (0, 1), value=-1).T[self.references[self.fields]].split(sizes)
        by_head = iter(states.split(sizes))
        losses = [
            head_losses(head, next(by_head), near[at][:, : head.references], targets[at])
            for at, head in enumerate(self.heads)
        ]
        losses += [each.loss(next(by_head)[0], parents[at], batch, at) for at, each in enumerate(self.pointers)]
        return states.new_zeros(batch.codes.T.shape, dtype=torch.float).index_add(0, self.fields, torch.cat(losses))

    def logits(self, states: Tensor, field: int, references: Tensor) -> Tensor:
        """[rows, width] states -> [rows, codes]"""
        head, group = next(each for each in zip(self.heads, self.groups, strict=True) if field in each[1])
        place, described = group.index(field), self.layout.fields[field]
        near = references[:, : described.references].expand(len(states), -1)
        near = F.pad(near, (0, head.references - described.references), value=-1)
        return head(states[None], near[None], slice(place, place + 1))[0, :, : described.size]

    @torch.no_grad()
    def start_at_marginals(self, examples: Batch) -> None:
        for head, group in zip(self.heads, self.groups, strict=True):
            for place, index in enumerate(group):
                seen = examples.codes[examples.learn[:, index], index].long()
                counts = torch.bincount(seen, minlength=head.bias.shape[-1]) + 0.2
                against_peak = (head.ranks[place, 0] - 0.5).abs() * head.ranked[place, 0]
                head.bias[place, 0] = (counts / counts.mean()).log() + against_peak
