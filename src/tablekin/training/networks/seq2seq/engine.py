"""The `seq2seq` engine: how its network is sized, begun, regularised and scheduled."""

import logging
import math
from typing import cast

import numpy as np
import torch

from tablekin.tokenization.layout import Layout, TableLayout
from tablekin.training.networks.engine import Engine, UpdateRule, load_engine
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.networks.seq2seq.decoder import TokenDecoder
from tablekin.training.networks.seq2seq.network import PRIME, TokenNetwork
from tablekin.training.networks.seq2seq.reuse import obstacle, reuse
from tablekin.training.networks.seq2seq.settings import SHAPES, Shape, Size
from tablekin.training.results import NetworkConfig, TrainedTables
from tablekin.training.settings import TrainingSettings

logger = logging.getLogger(__name__)

LARGE_GPU = 20 * 2**30  # bytes
RATE = 0.01  # at the smallest width
STEPS_PER_ROOT_ROW = 6
FEWEST_STEPS = (30, 300)  # within these, what reads a table so many times
MOST_READS = 20
LEVELS_OFF_AT = 1_000_000  # rows
BATCH_ROWS = {"cpu": 128, "cuda": 512}
BATCH_TOKENS = {"cpu": 6_000, "cuda": 50_000}
FEWEST_BATCHES = 16  # that a table is cut into
SPREADS = {"free": 0.3, "smooth": 0.3, "start": 0.3, "masked": 0.3, "depth": 0.3, "wpe": 0.3, "embed_positions": 0.3}
FULL_DECAY_ROWS = 2000
DECAY = {"free": 3.0, "smooth": 3.0, "query": 8.0, "key": 8.0, "shape": 1.0}
HIDDEN_DECAY = 0.1


class Seq2SeqEngine(Engine):
    """The `Engine` of a `TokenNetwork`."""

    network: TokenNetwork

    def __init__(self, layout: Layout, config: NetworkConfig) -> None:
        super().__init__(layout, config)
        assert config.seq2seq and config.seq2seq.size
        layers, _, heads = SHAPES[config.seq2seq.size]
        self.network = TokenNetwork(layout, Shape(layers, config.width, math.gcd(heads, config.width)), config.seq2seq)
        self.learning_rate = RATE * min(SHAPES["small"].width / config.width, 1) ** 0.5

    @staticmethod
    def configure(layout: TableLayout, settings: TrainingSettings, device: torch.device) -> NetworkConfig:
        if settings.history != "scan":
            logger.warning("`training.history` does not apply to table %r, whose engine is seq2seq.", layout.table)
        size = settings.seq2seq.size or _size_for(device)
        return NetworkConfig(
            engine="seq2seq",
            table=layout.table,
            vocabulary=layout.vocabulary,
            width=settings.width or SHAPES[size].width,
            seq2seq=settings.seq2seq.model_copy(update={"size": size}),
        )

    @staticmethod
    def smaller(config: NetworkConfig) -> NetworkConfig | None:
        assert config.seq2seq and config.seq2seq.size
        for size, shape in SHAPES.items():
            if shape.width < config.width and shape.layers <= SHAPES[config.seq2seq.size].layers:
                settings = config.seq2seq.model_copy(update={"size": size})
                return config.model_copy(update={"width": shape.width, "seq2seq": settings})
        return None

    @torch.no_grad()
    def initialise(self, examples: Batch, generator: torch.Generator) -> None:
        """Every block starts out adding nothing, and every field at its marginal."""
        for name, parameter in self.network.named_parameters():
            kind = _kind(name)
            if kind == "c_proj":
                parameter.zero_()
            elif self._is_hidden(name) or kind == "key":
                parameter.normal_(0, min(parameter.shape) ** -0.5, generator=generator)
            elif kind in SPREADS and ".heads." not in name:
                parameter.normal_(0, SPREADS[kind], generator=generator)
        self.network.output.start_at_marginals(examples)

    def inherit(self, earlier: TrainedTables) -> None:
        assert self.config.seq2seq
        if not (self.config.seq2seq.reuse_parent and self.layout.owner):
            return
        table, label = self.layout.owner
        if table not in earlier or not (layout := earlier[table][0].parts[label]).is_trainable:
            reason: str | None = "the parent has no trained network here"
        elif not (reason := obstacle(self.network, parent := load_engine(layout, label, earlier[table][1]).network)):
            reuse(self.network, cast(TokenNetwork, parent))
        if reason:
            logger.warning("Table %r trains an encoder of its own, as %s.", self.config.table, reason)

    def reseed(self, seed: int) -> None:
        self.network.draws.fill_(seed % PRIME)

    def update_rule(self, parameter: str) -> UpdateRule:
        if self._is_hidden(parameter):
            return UpdateRule(HIDDEN_DECAY, orthogonal=True)
        return UpdateRule(DECAY.get(_kind(parameter), 0) * min(FULL_DECAY_ROWS / self.layout.rows, 1))

    def batch_rows(self, device: torch.device) -> int:
        fitting = BATCH_TOKENS[device.type] // len(self.network.sequence)
        return max(min(BATCH_ROWS[device.type], fitting, max(self.layout.rows // FEWEST_BATCHES, 32)), 8)

    def steps(self, batch_rows: int) -> float:
        fewest = np.clip(MOST_READS * self.layout.rows / batch_rows, *FEWEST_STEPS)
        return max(STEPS_PER_ROOT_ROW * min(self.layout.rows, LEVELS_OFF_AT) ** 0.5, fewest)

    def decoder(self, device: torch.device) -> TokenDecoder:
        return TokenDecoder(self.network)

    def _is_hidden(self, name: str) -> bool:
        """Whether it is a matrix between two states."""
        in_block = ".h." in name or ".layers." in name
        return name.endswith(".read") or (in_block and self.network.get_parameter(name).dim() == 2)


def _kind(parameter: str) -> str:
    return parameter.removesuffix(".weight").rpartition(".")[2]


def _size_for(device: torch.device) -> Size:
    if device.type == "cpu":
        return "small"
    return "large" if torch.cuda.get_device_properties(device).total_memory >= LARGE_GPU else "medium"
