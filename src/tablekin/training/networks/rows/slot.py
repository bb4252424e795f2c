"""The way from a row's sums to one field's state, rearranged for sampling.

All that the network adds up is read through a layer norm, so its parts can be centred in advance. What is left of the
layer norm is a division by the length, and a factor that the next weights take.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from tablekin.training.networks.rows.network import RowNetwork


class Slot:
    """One field's share of the network's residual blocks."""

    def __init__(self, network: RowNetwork, slot: int, embeddings: Sequence[Tensor]) -> None:
        self.field, self.partner = int(network.output.fields[slot]), int(network.partners[slot])
        from_partner = embeddings[self.partner] * network.from_partner[slot] * network.has_partner[slot]
        from_previous = F.pad(embeddings[self.field] * network.from_previous[slot], (0, 0, 1, 0))
        self.from_partner = from_partner + network.shift[slot]
        self.from_previous = from_previous if network.history else None
        self.root = network.scale.new_tensor(network.width**0.5)
        self.scale = self.root * network.scale[slot]
        self.blocks = list(zip(self.root * network.up, centred(network.down), strict=True))

    def __call__(self, total: Tensor, codes: Tensor, previous: Tensor) -> Tensor:
        """From the centred [rows, width] sums, and the [rows, fields] codes of these rows and, plus 1, those before."""
        states = self.from_partner.index_select(0, codes.select(1, self.partner))
        if self.from_previous is not None:
            states += self.from_previous.index_select(0, previous.select(1, self.field))
        states.addcmul_(total / _lengths(total), self.scale)
        states -= states.mean(1, keepdim=True)
        for up, down in self.blocks:
            states.addmm_((states / _lengths(states)).mm(up).relu_(), down)
        return states.mul_(self.root / _lengths(states))


def _lengths(states: Tensor) -> Tensor:
    return torch.linalg.vector_norm(states, dim=1, keepdim=True)


def centred(vectors: Tensor) -> Tensor:
    return vectors - vectors.mean(-1, keepdim=True)
