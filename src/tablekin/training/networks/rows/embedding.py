"""Embeddings in which ordered codes know their order: a free vector, plus smooth functions of the code's rank."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tablekin.tokenization.layout import Field

WAVES = 16
REACH = 3  # codes this close to a reference get logits of their own


def ranks(field: Field) -> Tensor:
    """Each code's place in [0, 1]. The missing code has none."""
    return (torch.arange(field.size - 1) + 0.5) / (field.size - 1)


def waves(field: Field) -> Tensor:
    """[codes, WAVES] cosines of the rank, the slow ones strongest; zero for what has no order."""
    features = torch.zeros(field.size, WAVES)
    if field.ordered:
        frequency = torch.arange(1, WAVES + 1)
        features[:-1] = (
            torch.cos(torch.pi * ranks(field)[:, None] * frequency) * (frequency < field.size) / frequency**0.5
        )
    return features


class Embedding(nn.Module):
    """The input vectors of some fields."""

    starts: Tensor
    waves: Tensor

    def __init__(self, fields: Sequence[Field], width: int) -> None:
        super().__init__()
        self.sizes = [field.size for field in fields]
        starts = [0, *itertools.accumulate(self.sizes)]
        self.register_buffer("starts", torch.tensor(starts[:-1], dtype=torch.long), persistent=False)
        self.register_buffer("waves", torch.cat([torch.empty(0, WAVES), *map(waves, fields)]), persistent=False)
        self.free = nn.Parameter(torch.empty(starts[-1], width))
        self.smooth = nn.Parameter(torch.empty(len(fields), WAVES, width))

    @property
    def ordered_codes(self) -> Tensor:
        return self.waves.any(1, keepdim=True)

    def forward(self, codes: Tensor) -> Tensor:
        """[rows, fields] codes -> [fields, rows, width]"""
        index = (codes + self.starts).T
        return torch.baddbmm(take(self.free, index), take(self.waves, index), self.smooth).float()

    def summed(self, codes: Tensor) -> Tensor:
        """[rows, fields] codes -> [rows, width]"""
        index = codes + self.starts
        total = torch.addmm(
            take(self.free, index.T).sum(0), take(self.waves, index).flatten(1), self.smooth.flatten(0, 1)
        )
        return total.float() / max(len(self.starts), 1) ** 0.5

    def table(self) -> Tensor:
        """[all fields' codes, width]"""
        smooth = [each @ matrix for each, matrix in zip(self.waves.split(self.sizes), self.smooth, strict=True)]
        return self.free + torch.cat([self.free[:0], *smooth])


def take(table: Tensor, index: Tensor) -> Tensor:
    # Several times faster than `embedding` in the backward pass on a CPU.
    return table.index_select(0, index.reshape(-1)).view(*index.shape, table.shape[1])


def offset_classes(codes: Tensor, references: Tensor, ordered: Tensor) -> Tensor:
    """How a code lies to its reference: so many below or above, or only whether it is equal. 0 with no reference."""
    offset = codes - references
    offset = torch.where(ordered, offset.clamp(-REACH - 1, REACH + 1), offset != 0)
    return offset.add_(REACH + 2).mul_(references >= 0)


OFFSET_CLASSES = 2 * REACH + 4
