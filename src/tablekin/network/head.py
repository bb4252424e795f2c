"""Output layers. Fields of about the same size share one, so that a row costs a few large operations."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tablekin.network.embedding import REACH, WAVES, ranks, waves
from tablekin.tokenization.layout import Field

NEVER = -1e4
MAX_PADDING = 200  # codes wasted on padding that cost as much as one more head
WINDOW = 2 * REACH + 1


def group_fields(fields: Sequence[Field]) -> list[list[int]]:
    groups: list[list[int]] = []
    wasted = 0
    for index in sorted((i for i, field in enumerate(fields) if field.learned), key=lambda i: -fields[i].size):
        wasted += fields[groups[-1][0]].size - fields[index].size if groups else MAX_PADDING
        if wasted >= MAX_PADDING:
            groups.append([])
            wasted = 0
        groups[-1].append(index)
    return groups


class Head(nn.Module):
    """Logits are a linear map, a peak at a predicted rank, and a bonus for each code near a reference."""

    waves: Tensor
    ranks: Tensor
    ranked: Tensor
    padding: Tensor
    sizes: Tensor
    window: Tensor

    def __init__(self, fields: Sequence[Field], width: int) -> None:
        super().__init__()
        count, size = len(fields), max(field.size for field in fields)
        self.references = max(field.references for field in fields)
        self.has_order = any(field.ordered for field in fields)

        def padded(tensors: list[Tensor], value: float = 0) -> Tensor:
            return torch.stack([F.pad(tensor, (0, size - tensor.shape[-1]), value=value) for tensor in tensors])

        buffers = {
            "waves": padded([waves(field).T for field in fields]),
            "ranks": padded([ranks(field) for field in fields])[:, None],
            "ranked": padded([torch.full((field.size - 1,), float(field.ordered)) for field in fields])[:, None],
            "padding": padded([torch.zeros(field.size) for field in fields], NEVER)[:, None],
            "sizes": torch.tensor([field.size - 1 for field in fields])[:, None, None],
            "window": torch.tensor([[field.ordered or at == REACH for at in range(WINDOW)] for field in fields])[
                :, None, None
            ],
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)
        self.free = nn.Parameter(torch.zeros(count, width, size))
        self.smooth = nn.Parameter(torch.zeros(count, width, WAVES))
        self.bias = nn.Parameter(torch.zeros(count, 1, size))
        self.shape = nn.Parameter(torch.zeros(count, width, 2 + (WINDOW + 1) * self.references))
        self.shape_bias = nn.Parameter(torch.zeros(count, 1, self.shape.shape[-1]))

    @property
    def ordered_codes(self) -> Tensor:
        return self.ranked > 0

    def forward(self, states: Tensor, references: Tensor, only: slice | None = None) -> Tensor:
        """[fields, rows, width] states and [fields, rows, references] codes -> [fields, rows, codes]"""

        def of(tensor: Tensor) -> Tensor:
            return tensor if only is None else tensor[only]

        weights = torch.baddbmm(of(self.free), of(self.smooth), of(self.waves))
        logits = torch.baddbmm(of(self.bias) + of(self.padding), states, weights)
        shape = torch.baddbmm(of(self.shape_bias), states, of(self.shape))
        sharpness, centre, pulls, bonuses = shape.split([1, 1, self.references, WINDOW * self.references], -1)
        sizes = of(self.sizes)
        if self.has_order:
            towards = torch.where(references < 0, 0, (references + 0.5) / sizes - 0.5)
            centre = 0.5 + 0.2 * centre + (pulls * towards).sum(-1, keepdim=True)
            distance = (of(self.ranks) - centre).abs() * of(self.ranked)
            logits = torch.addcmul(logits, distance, -sharpness.clamp(max=6).exp())
        if self.references:
            near = references[..., None] + torch.arange(-REACH, REACH + 1, device=states.device)
            real = ((references[..., None] >= 0) & (near >= 0) & (near < sizes[..., None]) & of(self.window)).flatten(2)
            logits = logits.scatter_add_(2, near.flatten(2) * real, 2 * bonuses * real)
        return logits
