"""Muon for hidden matrices and AdamW for the rest. A step is O(weights), plus three Newton-Schulz rounds a matrix.

A network has dozens of tiny tensors, so `torch.optim` would spend its time on calls rather than arithmetic. All state
changes in place, and rates are tensors, so that a GPU can replay a step.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import torch
from torch import Tensor, nn

from tablekin.training.networks.engine import UpdateRule

MUON_RATE = 2.5  # times AdamW's
MOMENTUM, SECOND_MOMENTUM = 0.9, 0.98
# Each round's minimax polynomial for singular values from 0.03 to 1, as in Polar Express (Amsel et al. 2025).
NEWTON_SCHULZ = ((7.2374, -19.6197, 13.7868), (2.9234, -2.168, 0.4667), (2.0499, -1.4252, 0.3877))


class Learner(Protocol):
    """A network with a rule for each of its parameters, as an `Engine` is."""

    @property
    def network(self) -> nn.Module: ...

    def update_rule(self, parameter: str) -> UpdateRule: ...


class Optimizer:
    """A network's weights as one flat vector, with their moments, their moving average and the best average so far."""

    def __init__(self, engine: Learner, decay: float = 1) -> None:
        named = {name: each for name, each in engine.network.named_parameters() if each.requires_grad}
        self.parameters = list(named.values())
        self.weights = torch.cat([parameter.detach().flatten() for parameter in self.parameters])
        self.average, self.best = self.weights.clone(), self.weights.clone()
        self.mean, self.variance, self.decay, self.factors = (torch.zeros_like(self.weights) for _ in range(4))
        self.rate, self.correction, self.averaging = self.weights.new_zeros(3)
        self._update = torch.zeros_like(self.weights)
        self.hidden: dict[tuple[int, ...], list[tuple[slice, torch.Size]]] = {}  # by shape, or its transpose
        self.steps = start = 0
        for name, parameter in named.items():
            span, update_rule = slice(start, start := start + parameter.numel()), engine.update_rule(name)
            parameter.data = self.weights[span].view(parameter.shape)
            self.decay[span].view(parameter.shape).add_(update_rule.decay * decay * update_rule.rate)
            self.factors[span] = update_rule.rate
            if update_rule.orthogonal:
                self.hidden.setdefault(tuple(sorted(parameter.shape[-2:])), []).append((span, parameter.shape))

    @property
    def tensors(self) -> dict[str, Tensor]:
        """With `steps`, the whole state."""
        return {name: getattr(self, name) for name in ("weights", "average", "best", "mean", "variance")}

    def save_best(self) -> None:
        self.best.copy_(self.average)

    def restore_best(self) -> None:
        """To the weights that were saved as the best, with no momentum."""
        self.weights.copy_(self.best)
        self.average.copy_(self.best)
        self.mean.zero_()
        self.variance.zero_()
        self.steps = 0

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """For a while, the network has the moving average of its weights."""
        current = self.weights.clone()
        self.weights.copy_(self.average)
        try:
            yield
        finally:
            self.weights.copy_(current)

    def prepare(self, rate: float, averaging: float) -> None:
        """The part of a step that the host does."""
        self.steps += 1
        self.rate.fill_(rate)
        self.correction.fill_((1 - SECOND_MOMENTUM**self.steps) ** 0.5 / (1 - MOMENTUM**self.steps))
        self.averaging.fill_(max(averaging, 1 / self.steps))

    def gradient(self, loss: Tensor) -> Tensor:
        parts = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        return torch.cat([part.flatten() for part in parts])

    def step(self, gradient: Tensor) -> None:
        self.mean.lerp_(gradient, 1 - MOMENTUM)
        self.variance.mul_(SECOND_MOMENTUM).addcmul_(gradient, gradient, value=1 - SECOND_MOMENTUM)
        # The epsilon is under the root, as the root of zero takes six times as long.
        update = torch.add(self.variance, 1e-16, out=self._update).rsqrt_().mul_(self.mean).mul_(self.correction)
        for alike in self.hidden.values():
            ahead = [_wide(gradient[span].lerp(self.mean[span], MOMENTUM), shape) for span, shape in alike]
            found = _orthogonal(torch.cat(ahead)).mul_(MUON_RATE).split([*map(len, ahead)])
            for (span, shape), matrices in zip(alike, found, strict=True):
                _wide(update[span], shape).copy_(matrices)
        self.weights.addcmul_(update.mul_(self.factors), self.rate, value=-1)
        # Dividing cannot overshoot zero, however strong the decay.
        self.weights.div_(torch.mul(self.decay, self.rate, out=update).add_(1))
        self.average.lerp_(self.weights, self.averaging)


def _wide(flat: Tensor, shape: torch.Size) -> Tensor:
    """A view as [matrices, rows, columns], transposed if there would be more rows than columns."""
    matrices = flat.view(-1, *shape[-2:])
    return matrices.mT if shape[-2] > shape[-1] else matrices


def _orthogonal(matrices: Tensor) -> Tensor:
    """The nearest wide matrices with all singular values about 1."""
    matrices = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + 1e-12)
    for round, (a, b, c) in enumerate(NEWTON_SCHULZ):
        gram = matrices @ matrices.mT
        if not round:  # the Gram matrix bounds the largest singular value more closely, which saves a round
            bound = torch.linalg.vector_norm(gram, dim=(1, 2), keepdim=True) + 1e-12
            gram, matrices = gram / bound, matrices * bound.rsqrt()
        matrices = torch.baddbmm(matrices, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices
