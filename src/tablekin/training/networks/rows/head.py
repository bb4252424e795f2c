"""Output layers. Fields of about the same size share one, so that a row costs a few large operations."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tablekin.tokenization.layout import Field
from tablekin.training.networks.rows.embedding import REACH, WAVES, ranks, waves

NEVER = -1e4
MAX_PADDING = 200  # codes wasted on padding that cost as much as one more head
CENTRE_SCALE = 0.2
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
    """The output layer of some fields: a linear map, a peak at a predicted rank, and bonuses near references."""

    waves: Tensor
    ranks: Tensor
    ranked: Tensor
    padding: Tensor
    starts: Tensor
    near: Tensor
    bonuses: Tensor
    towards: Tensor

    def __init__(self, fields: Sequence[Field], width: int) -> None:
        super().__init__()
        self.fields, count, size = fields, len(fields), max(field.size for field in fields)
        self.references = max(field.references for field in fields)
        self.has_order = any(field.ordered for field in fields)

        def padded(tensors: list[Tensor], value: float = 0) -> Tensor:
            return torch.stack([F.pad(tensor, (0, size - tensor.shape[-1]), value=value) for tensor in tensors])

        near, bonuses, towards = (torch.cat(each) for each in zip(*map(_surroundings, fields), strict=True))
        buffers = {
            "waves": padded([waves(field).T for field in fields]),
            "ranks": padded([ranks(field) * field.ordered for field in fields])[:, None],
            "ranked": padded([torch.full((field.size - 1,), float(field.ordered)) for field in fields])[:, None],
            "padding": padded([torch.zeros(field.size) for field in fields], NEVER)[:, None],
            "starts": torch.tensor([1, *(field.size + 1 for field in fields[:-1])]).cumsum(0)[:, None, None],
            "near": near,
            "bonuses": bonuses,
            "towards": towards,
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

    def forward(self, states: Tensor, references: Tensor) -> Tensor:
        """[fields, rows, width] states and [fields, rows, references] codes -> [fields, rows, codes]"""
        logits = torch.baddbmm(self.bias + self.padding, states, torch.baddbmm(self.free, self.smooth, self.waves))
        if not self.has_order and not self.references:
            return logits
        shape, index = torch.baddbmm(self.shape_bias, states, self.shape), references + self.starts
        sharpness, centre, pulls, bonuses = shape.split_with_sizes(
            [1, 1, self.references, WINDOW * self.references], -1
        )
        if self.has_order:
            centre = (pulls * self.towards.take(index)).sum(-1, keepdim=True).add_(centre, alpha=CENTRE_SCALE).add_(0.5)
            distance = torch.addcmul(self.ranks, self.ranked, centre, value=-1).abs()
            logits.addcmul_(distance, sharpness.clamp(max=6).exp(), value=-1)
        if self.references:
            near, scales = (torch.embedding(each, index).flatten(2) for each in (self.near, self.bonuses))
            logits.scatter_add_(2, near, bonuses * scales)
        return logits

    @torch.no_grad()
    def shrink(self, means: Tensor, strengths: Tensor, of_codes: Tensor) -> None:
        """From now on it acts as if each field's states lay `strengths` times as far from their `means`.

        The weights that each code has to itself are shrunk by `of_codes`.
        """
        self.bias.add_((1 - of_codes) * (means @ self.free) + (1 - strengths) * means @ self.smooth @ self.waves)
        self.shape_bias.add_((1 - strengths) * means @ self.shape)
        self.free.mul_(of_codes)
        self.smooth.mul_(strengths)
        self.shape.mul_(strengths)

    @torch.no_grad()
    def single(self, place: int) -> "Head":
        """A copy for one field, without what pads it to the others."""
        field, pulls = self.fields[place], 2 + self.references
        head = Head([field], self.free.shape[1]).requires_grad_(False).to(self.free.device)
        shape = [*range(2 + field.references), *range(pulls, pulls + WINDOW * field.references)]
        codes = slice(field.size)
        for name, kept in {
            "free": codes,
            "bias": codes,
            "smooth": slice(None),
            "shape": shape,
            "shape_bias": shape,
        }.items():
            getattr(head, name).copy_(getattr(self, name)[place][:, kept])
        return head


def _surroundings(field: Field) -> tuple[Tensor, Tensor, Tensor]:
    """For no reference and then for each code: the codes around it, the scale of their bonuses, and its rank."""
    references, offsets = torch.arange(-1, field.size)[:, None], torch.arange(-REACH, REACH + 1)
    near = references + offsets
    real = (references >= 0) & (near >= 0) & (near < field.size - 1) & ((offsets == 0) | field.ordered)
    return near * real, 2.0 * real, torch.where(references < 0, 0, (references + 0.5) / max(field.size - 1, 1) - 0.5)
