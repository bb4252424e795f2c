"""Corrections to a trained network: where an input lies in a range, a range of a field's codes gets a bonus.

A field's inputs are the context, the earlier fields and its own references, in that order. An absent
reference has the missing code. Applying its corrections costs rows * (corrections + codes).
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

ABSOLUTE = -1  # as an anchor


class Correction(NamedTuple):
    """One of them. Both ranges include their ends."""

    field: int
    input: int
    low: int
    high: int
    anchor: int  # the reference that `first` and `last` count from
    first: int
    last: int
    bonus: float


class Corrections(nn.Module):
    """All of one network's. It has none while it trains."""

    table: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("table", torch.empty(0, len(Correction._fields)))
        self.spans: dict[int, slice] = {}  # of the table, by field

    def keep(self, table: Tensor) -> None:
        """A row for each `Correction`, sorted by field."""
        self.table = table.to(self.table).view(-1, len(Correction._fields))
        fields, counts = self.table[:, 0].long().unique_consecutive(return_counts=True)
        ends = counts.cumsum(0)
        self.spans = dict(zip(fields.tolist(), map(slice, (ends - counts).tolist(), ends.tolist()), strict=True))

    def forward(self, field: int, size: int, context: Tensor, codes: Tensor, references: Tensor) -> Tensor:
        """[rows, size] logits for a field of `spans`."""
        table = self.table[self.spans[field]]
        (inputs, low, high), ranges = table[:, 1:4].long().T, table[:, 4:7].long()
        values = torch.cat([context, codes[:, :field], references % size], 1).index_select(1, inputs)
        bonuses = table[:, -1] * ((values >= low) & (values <= high))
        starts, ends = code_ranges(ranges, references, size)
        steps = bonuses.new_zeros(len(codes), size + 1).scatter_add_(1, starts, bonuses)
        return steps.scatter_add_(1, ends, -bonuses).cumsum(1)[:, :-1]

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any) -> None:
        self.keep(state_dict.setdefault(f"{prefix}table", self.table[:0]))  # format 1 has none
        super()._load_from_state_dict(state_dict, prefix, *arguments)


def code_ranges(ranges: Tensor, references: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """[rows, ranges] starts and exclusive ends. A range around a reference never holds the missing code.

    Each of the `ranges` is an anchor, a first and a last code.
    """
    anchor, first, last = ranges.T
    bases = F.pad(references, (1, 0)).index_select(1, anchor - ABSOLUTE)
    limits = torch.where(anchor == ABSOLUTE, size, size - 1) * (bases >= 0)
    starts, ends = ((bases + each).clamp_(min=0).minimum(limits) for each in (first, last + 1))
    return starts, ends
