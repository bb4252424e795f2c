"""All that the training loop and the sampler know of a kind of network."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn

from tablekin.planning.settings import EngineName
from tablekin.tokenization.layout import Layout, TableLayout
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.results import NetworkConfig, TrainedNetwork, TrainedTables
from tablekin.training.settings import TrainingSettings

ENGINES = {
    "rows": "tablekin.training.networks.rows.engine:RowsEngine",
    "seq2seq": "tablekin.training.networks.seq2seq.engine:Seq2SeqEngine",
}

Losses = Callable[[Batch], Tensor]  # [fields, rows], 0 where masked


class State(Protocol):
    """A batch of rows that are partly drawn."""

    def take(self, index: np.ndarray) -> Self:
        """A copy of some of them."""


class Decoding(Protocol):
    """A network that is run a field at a time, on NumPy arrays. A family's `memory` is all that its rows pass on."""

    device: torch.device

    @property
    def most_rows(self) -> int:
        """To draw side by side."""

    @property
    def memory_size(self) -> int: ...

    def begin(self, context: np.ndarray, memory: np.ndarray, previous: np.ndarray) -> Any:
        """A `State`. `previous` has the codes of each family's last row, or -1."""

    def logits(self, state: Any, field: int, references: np.ndarray) -> Tensor:
        """[rows, codes]. They stay on the device, where most draws are made."""

    def advance(self, state: Any, field: int, codes: np.ndarray, references: np.ndarray) -> None: ...

    def queries(self, state: Any, pointer: int, scopes: np.ndarray) -> np.ndarray: ...

    def keys(self, pointer: int, parents: np.ndarray) -> np.ndarray: ...

    def join(self, state: Any, pointer: int, parents: np.ndarray) -> None: ...

    def codes(self, state: Any) -> np.ndarray:
        """[rows, fields] of finished rows."""

    def remember(self, state: Any, memory: np.ndarray) -> np.ndarray: ...


class UpdateRule(NamedTuple):
    """The optimizer's settings for one parameter."""

    decay: Tensor | float
    orthogonal: bool = False  # Muon, for a matrix between two states; otherwise AdamW
    rate: float = 1  # times the learning rate


class Engine(ABC):
    """A part's network and how to train it. The network gives `Losses`."""

    network: nn.Module
    learning_rate: float

    def __init__(self, layout: Layout, config: NetworkConfig) -> None:
        self.layout, self.config = layout, config

    @staticmethod
    @abstractmethod
    def configure(layout: TableLayout, settings: TrainingSettings, device: torch.device) -> NetworkConfig: ...

    @staticmethod
    def smaller(config: NetworkConfig) -> NetworkConfig | None:
        """The next size down, for when even the smallest batch runs out of memory."""
        return None

    @abstractmethod
    def initialise(self, examples: Batch, generator: torch.Generator) -> None:
        """Runs on the CPU. Parameters that need no gradient afterwards are frozen."""

    def inherit(self, earlier: TrainedTables) -> None:  # noqa: B027 - few networks do
        """After `initialise`, it may take weights from the parts that were trained before it."""

    def teacher(self, strangers: list[Batch]) -> nn.Module:
        """For a layout that is distilled: the network, frozen and corrected by rows that it did not learn."""
        raise NotImplementedError

    def student(self, teachers: Sequence[nn.Module]) -> Losses:
        """The network's losses, with the gradient that leads to what each row's other fold's teacher predicts."""
        raise NotImplementedError

    def finish(self, learned: Iterable[Batch]) -> None:  # noqa: B027 - few networks do
        """After training, it may correct the network by these rows."""

    def reseed(self, seed: int) -> None:  # noqa: B027 - only a network that is random in training needs it
        """Called before each epoch, so that a checkpoint needs no other random state."""

    @abstractmethod
    def update_rule(self, parameter: str) -> UpdateRule: ...

    @abstractmethod
    def batch_rows(self, device: torch.device) -> int: ...

    def learns_in_halves(self, batch_rows: int) -> bool:
        """Whether two cores share each batch. Never for a network that is random in training."""
        return False

    @abstractmethod
    def steps(self, batch_rows: int) -> float:
        """At standard effort."""

    @abstractmethod
    def decoder(self, device: torch.device) -> Decoding: ...


def engine_named(name: EngineName) -> type[Engine]:
    return pkgutil.resolve_name(ENGINES[name])


def load_engine(layout: Layout, label: str, trained: TrainedNetwork) -> Engine:
    """For the part with this label. Weights are stored for no device, so any can read them."""
    engine = engine_named(trained.config.engine)(layout, trained.config)
    if layout.is_trainable:
        engine.network.load_state_dict({name: torch.tensor(value) for name, value in trained.weights_of(label).items()})
    return engine


def load_decoder(layout: Layout, label: str, trained: TrainedNetwork, device: torch.device) -> Decoding:
    engine = load_engine(layout, label, trained)
    engine.network.requires_grad_(False).eval().to(device)
    return engine.decoder(device)
