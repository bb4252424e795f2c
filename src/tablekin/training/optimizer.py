"""Muon for hidden matrices and AdamW for the rest, on one flat vector.

The network has dozens of tiny tensors, so `torch.optim` would spend its time on calls rather than arithmetic.
"""

import torch
from torch import Tensor

from tablekin.network.rows import HIDDEN, RowNetwork

MUON_RATE = 6.0  # times AdamW's
MOMENTUM, SECOND_MOMENTUM = 0.9, 0.98
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan et al. 2024


class Optimizer:
    def __init__(self, network: RowNetwork, weight_decay: float) -> None:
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
            kind = name.rpartition(".")[2]
            self.decay[span] = weight_decay * (kind in (*HIDDEN, "free", "smooth", "offsets", "shape", "query", "key"))
            self.hidden += [(span, parameter.shape)] if kind in HIDDEN else []
        self.restart(self.weights.clone())

    def restart(self, weights: Tensor) -> None:
        self.weights.copy_(weights)
        self.average = weights.clone()
        self.mean, self.variance = torch.zeros_like(weights), torch.zeros_like(weights)
        self.steps = 0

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
