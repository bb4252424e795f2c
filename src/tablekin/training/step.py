"""One optimizer step: a forward and a backward pass. On a GPU it runs in bf16, as a CUDA graph."""

import logging
from collections.abc import Callable
from concurrent.futures import Executor

import torch
from torch import Tensor

from tablekin.training.examples import batch_at
from tablekin.training.networks.compute import is_out_of_memory
from tablekin.training.networks.engine import Losses
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.optimizer import Optimizer

logger = logging.getLogger(__name__)

EAGER_STEPS = 3  # libraries set themselves up in the first steps, which a graph cannot hold


def losses_of(network: Losses, batch: Batch) -> Tensor:
    """[fields, rows]"""
    in_bf16 = batch.codes.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
    with torch.autocast("cuda" if in_bf16 else "cpu", torch.bfloat16, enabled=in_bf16, cache_enabled=False):
        return network(batch).float()


def learn(network: Losses, optimizer: Optimizer, batch: Batch, max_weight: float = 1) -> Tensor:
    """Gives the losses without the rows' weights. It never waits for the device."""
    losses, gradient = _backward(network, optimizer, batch, max_weight)
    optimizer.step(gradient.div_(len(batch) - 1))
    return losses


def learn_in_halves(
    network: Losses, optimizer: Optimizer, beside: Executor, batch: Batch, max_weight: float = 1
) -> Tensor:
    """The same on two cores, one of them `beside`. The operations are too small for torch's own threads to gain."""
    rows = len(batch) - 1
    second = beside.submit(_backward, network, optimizer, batch_at(batch, rows // 2, rows), max_weight)
    (ours, gradient), (theirs, rest) = (
        _backward(network, optimizer, batch[: rows // 2 + 1], max_weight),
        second.result(),
    )
    optimizer.step(gradient.add_(rest).div_(rows))
    return torch.cat([ours, theirs[:, 1:]], 1)


def _backward(network: Losses, optimizer: Optimizer, batch: Batch, max_weight: float) -> tuple[Tensor, Tensor]:
    """The losses, and the gradient of their weighted sum."""
    losses, first = losses_of(network, batch), batch.layout.weighted_from
    total = losses[:first].sum()
    if first is not None:
        total = total + (losses[first:] * batch.weights.clamp(1 / max_weight, max_weight)).sum()
    return losses.detach(), optimizer.gradient(total)


class GraphedStep:
    """A step that is recorded once as a CUDA graph and then replayed. It serves one size of batch."""

    def __init__(self, step: Callable[[Batch], Tensor], settle: Callable[[], None]) -> None:
        """`settle` waits for the other threads that use the GPU."""
        self._step, self._settle, self._calls = step, settle, 0
        self._stream = torch.cuda.Stream()
        self._replay: Callable[[], Tensor] | None = None

    def __call__(self, batch: Batch) -> Tensor:
        self._calls += 1
        if self._calls <= EAGER_STEPS:
            return self._warm_up(batch)
        if self._calls == EAGER_STEPS + 1:
            self._record(batch)
        if not self._replay:
            return self._step(batch)
        for name, tensor in self._batch.tensors.items():
            tensor.copy_(getattr(batch, name))
        return self._replay().clone()

    def _warm_up(self, batch: Batch) -> Tensor:
        """On the stream that will record, for which the libraries then have their workspaces."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            losses = self._step(batch)
        torch.cuda.current_stream().wait_stream(self._stream)
        return losses

    def _record(self, batch: Batch) -> None:
        self._batch = Batch.merge([batch])
        self._settle()
        try:
            self._replay = record(lambda: self._step(self._batch), self._stream)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            logger.warning("A training step cannot be recorded as a CUDA graph, so it runs more slowly: %s", error)


def record(work: Callable[[], Tensor], stream: torch.cuda.Stream) -> Callable[[], Tensor]:
    """Recording runs nothing. Each replay overwrites the same result."""
    graph, before = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
    try:
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            result = work()
    finally:
        torch.cuda.set_stream(before)  # a capture that fails leaves the thread on its stream

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay
