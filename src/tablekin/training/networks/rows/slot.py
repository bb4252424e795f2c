"""The way from a row's sums to one field's state, rearranged for sampling.

A layer norm takes half as long as the product that follows it. But all that the network adds up is read through one, so
its parts can be centred in advance. What is left of the layer norm is a division by the length.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from tablekin.training.networks.rows.network import RowNetwork

EPSILON = 1e-5  # torch's, in a layer norm


class Slot:
    """One field's share of `RowNetwork.decode`."""

    def __init__(self, network: RowNetwork, slot: int, embeddings: Sequence[Tensor]) -> None:
        self.field, self.partner = int(network.output.fields[slot]), int(network.partners[slot])
        from_partner = embeddings[self.partner] * network.from_partner[slot] * network.has_partner[slot]
        from_previous = embeddings[self.field] * network.from_previous[slot] * bool(network.history)
        self.no_previous = len(from_partner)
        self.direct = torch.cat([from_partner + network.shift[slot], F.pad(from_previous, (0, 0, 1, 0))])
        self.scale, self.up, self.down = network.scale[slot], network.up.unbind(), centred(network.down).unbind()
        self.floor = self.scale.new_tensor(EPSILON)

    def __call__(self, total: Tensor, codes: Tensor, previous: Tensor) -> Tensor:
        """From the centred [rows, width] sums, and the [rows, fields] codes of these rows and of those before."""
        direct = torch.stack([codes[:, self.partner], previous[:, self.field] + (self.no_previous + 1)], 1)
        states = F.embedding_bag(direct, self.direct, mode="sum").addcmul_(self._normed(total), self.scale)
        states -= states.mean(1, keepdim=True)
        for up, down in zip(self.up, self.down, strict=True):
            states.addmm_(self._normed(states).mm(up).relu_(), down)
        return self._normed(states)

    def _normed(self, states: Tensor) -> Tensor:
        lengths = torch.linalg.vector_norm(states, dim=1, keepdim=True)
        return states * self.floor.addcmul(lengths, lengths, value=1 / states.shape[1]).rsqrt_()


def centred(vectors: Tensor) -> Tensor:
    return vectors - vectors.mean(-1, keepdim=True)
