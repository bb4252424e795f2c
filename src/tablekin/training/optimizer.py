"""Muon for hidden matrices and AdamW for the rest, on one flat vector.

The network has dozens of tiny tensors, so `torch.optim` would spend its time on calls rather than arithmetic.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import torch
from torch import Tensor

from tablekin.network.embedding import Embedding
from tablekin.network.head import Head
from tablekin.network.rows import RowNetwork, is_hidden

MUON_RATE = 2.5  # times AdamW's
MOMENTUM, SECOND_MOMENTUM = 0.9, 0.98
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan et al. 2024
FULL_DECAY_ROWS = 2000
DECAY = {"free ordered": 30.0, "free": 3.0, "smooth": 8.0, "offsets": 8.0, "query": 8.0, "key": 8.0, "shape": 1.0}
HIDDEN_DECAY = 0.1


class Optimizer:
    def __init__(self, network: RowNetwork, rows: int, families: int) -> None:
        named = dict(network.named_parameters())
        self.parameters = list(named.values())
        self.weights = torch.cat([parameter.detach().flatten() for parameter in self.parameters])
        self.update = torch.zeros_like(self.weights)
        self.decay = torch.zeros_like(self.weights)
        self.hidden: list[tuple[slice, torch.Size]] = []
        start = 0
        for name, parameter in named.items():
            span = slice(start, start := start + parameter.numel())
            parameter.data = self.weights[span].view(parameter.shape)
            self.decay[span] = (
                _decay(network, name, families if name.startswith("context") else rows)
                .expand(parameter.shape)
                .flatten()
            )
            self.hidden += [(span, parameter.shape)] if is_hidden(name) else []
        self.restart(self.weights.clone())

    def restart(self, weights: Tensor) -> None:
        self.weights.copy_(weights)
        self.average = weights.clone()
        self.mean, self.variance = torch.zeros_like(weights), torch.zeros_like(weights)
        self.steps = 0

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """For a while, the network has the moving average of its weights."""
        current = self.weights.clone()
        self.weights.copy_(self.average)
        yield
        self.weights.copy_(current)

    def step(self, loss: Tensor, rate: float, averaging: float) -> None:
        parts = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        gradient = torch.cat([part.flatten() for part in parts])
        self.steps += 1
        self.mean.lerp_(gradient, 1 - MOMENTUM)
        self.variance.lerp_(gradient.square(), 1 - SECOND_MOMENTUM)
        correction = (1 - SECOND_MOMENTUM**self.steps) ** 0.5 / (1 - MOMENTUM**self.steps)
        torch.div(self.mean, self.variance.sqrt().add_(1e-8), out=self.update).mul_(correction)
        for span, shape in self.hidden:
            ahead = gradient[span].lerp(self.mean[span], MOMENTUM).view(-1, *shape[-2:])
            self.update[span] = MUON_RATE * _orthogonal(ahead).flatten()
        self.weights.sub_(self.update.addcmul_(self.decay, self.weights), alpha=rate)
        self.average.lerp_(self.weights, max(averaging, 1 / self.steps))


def _decay(network: RowNetwork, name: str, examples: int) -> Tensor:
    """Weight decay is a prior, so it weakens as examples grow. What can single out one ordered code decays most."""
    module, _, kind = name.rpartition(".")
    strength = min(FULL_DECAY_ROWS / examples, 1)
    if kind == "free":
        ordered = cast(Embedding | Head, network.get_submodule(module)).ordered_codes
        return torch.where(ordered, DECAY["free ordered"], DECAY["free"]) * strength
    return torch.tensor(HIDDEN_DECAY if is_hidden(name) else DECAY.get(kind, 0) * strength)


def _orthogonal(matrices: Tensor) -> Tensor:
    """The nearest matrices with all singular values about 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(matrices, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices
