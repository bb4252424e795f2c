"""The `rows` engine: how its network is sized, begun, regularised and scheduled."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from tablekin.tokenization.layout import Layout, TableLayout
from tablekin.training.networks.engine import Engine, Losses, UpdateRule
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.networks.rows.boosting import correct
from tablekin.training.networks.rows.decoder import Decoder
from tablekin.training.networks.rows.embedding import Embedding
from tablekin.training.networks.rows.head import Head
from tablekin.training.networks.rows.network import RowNetwork
from tablekin.training.networks.rows.shrinkage import shrink
from tablekin.training.results import NetworkConfig
from tablekin.training.settings import TrainingSettings

STEPS, STEPS_WITH_HISTORY = 1.8, 2.2  # times the square root of the rows
FEWEST_STEPS = (30, 100)  # within these, what reads a table so many times
MOST_READINGS = 10
UNPROTECTED_STEPS = 2.5  # times the fewest, as such a table has no teachers and may be learned closely
LEVELS_OFF_AT = 1_000_000  # rows
LINEAR_ROWS = 2000  # that the linear path is fitted to
SMALL_TABLE = 12_000  # rows; such a table gains more from steps than from large batches
LARGE_TABLE = 100_000  # rows; a GPU gives such a table a wider network and larger batches
MAX_CELLS = 16_000  # in a batch on a CPU
CELLS_FOR_TWO_CORES = 2000  # in a batch; with fewer, the threads mostly wait for the interpreter
SPREADS = {"free": 0.1, "smooth": 0.15, "offsets": 0.1, "start": 0.3, "shift": 0.5}
DECAY = {"free ordered": 30.0, "free": 3.0, "smooth": 8.0, "offsets": 8.0, "query": 8.0, "key": 8.0, "shape": 1.0}
DECAY |= {"hidden": 0.4, "affinity": 0.3}
FULL_DECAY_ROWS = 2000
MAX_STRENGTH, MAX_DISTILLED_STRENGTH = 2, 30  # a table that needs no protection may be learned by heart
CONTEXT_DECAY = {"free": 0.4, "smooth": 1.2}  # with more, a family's rows follow their owner too loosely
SMALL_DECAY = {"free": 0.5}  # what a label says of other columns is shared by many subjects
LEAST_HIDDEN_DECAY = 0.1
INPUT_RATE, SHAPE_RATE = 0.4, 0.25  # a row adds up many inputs, and one weight of a shape moves many logits


class RowsEngine(Engine):
    """The default engine: one small autoregressive network for all fields of a row."""

    network: RowNetwork
    learning_rate = 0.015

    def __init__(self, layout: Layout, config: NetworkConfig) -> None:
        super().__init__(layout, config)
        self.network = RowNetwork(layout, config.width, config.history)
        self.distinct: dict[str, int] = {}  # how many different inputs a module sees, if fewer than the rows

    @staticmethod
    def configure(layout: TableLayout, settings: TrainingSettings, device: torch.device) -> NetworkConfig:
        is_wide = device.type == "cuda" and layout.parts["rows"].rows >= LARGE_TABLE
        width = settings.width or (128 if is_wide else 64)
        return NetworkConfig(table=layout.table, vocabulary=layout.vocabulary, width=width, history=settings.history)

    @torch.no_grad()
    def initialise(self, examples: Batch, generator: torch.Generator) -> None:
        """Random weights, output biases at each field's marginal, and the linear path if there is one."""
        described = examples.parents.split([len(pointer.describe) for pointer in self.layout.pointers] or [0], 1)
        inputs = {f"output.pointers.{at}.embedding": codes for at, codes in enumerate(described)}
        inputs["context"] = examples.context[~examples.follows]
        self.distinct = {name: len(np.unique(codes.numpy(), axis=0)) for name, codes in inputs.items() if codes.numel()}
        for name, parameter in self.network.named_parameters():
            kind = name.rpartition(".")[2]
            if _is_hidden(name) or kind == "key":
                parameter.normal_(0, parameter.shape[-2] ** -0.5, generator=generator)
            elif name.endswith(("wte.weight", "wpe.weight")):
                parameter.zero_()
            elif kind in SPREADS and ".heads." not in name:
                parameter.normal_(0, SPREADS[kind], generator=generator)
        self.network.output.start_at_marginals(examples)
        if self.network.output.linear:
            chosen = torch.randperm(len(examples), generator=generator)[:LINEAR_ROWS]
            self.network.output.fit_linear_path(examples[chosen])

    def teacher(self, strangers: list[Batch]) -> RowNetwork:
        network = self.network.requires_grad_(False).eval()
        shrink(network, strangers)
        return network

    def student(self, teachers: Sequence[nn.Module]) -> Losses:
        first, second = cast(Sequence[RowNetwork], teachers)
        return partial(_taught, self.network, first, second)

    def finish(self, learned: Iterable[Batch]) -> None:
        correct(self.network.eval(), list(learned))

    def update_rule(self, parameter: str) -> UpdateRule:
        """Weight decay is a prior, so it weakens as examples grow. What can single out one ordered code decays most."""
        module, _, kind = parameter.rpartition(".")
        rows, inputs = self.layout.rows, self.distinct.get(module, np.inf)
        decay = DECAY | (SMALL_DECAY if self.layout.is_small else {})
        decay |= CONTEXT_DECAY if module == "context" else {}
        scarcity = FULL_DECAY_ROWS / rows
        strength = min(
            max(scarcity, scarcity**1.5), MAX_DISTILLED_STRENGTH if self.layout.is_distilled else MAX_STRENGTH
        )
        strength = max(strength, min(FULL_DECAY_ROWS / inputs, 1))
        if _is_hidden(parameter):
            return UpdateRule(max(decay["hidden"] * strength, LEAST_HIDDEN_DECAY), orthogonal=True)
        owner = self.network.get_submodule(module)
        is_input = module in ("own", "context") or kind == "offsets"
        rate = INPUT_RATE if is_input else SHAPE_RATE if isinstance(owner, Head) and "shape" in kind else 1
        if kind == "free":
            ordered = cast(Embedding | Head, owner).ordered_codes
            return UpdateRule(torch.where(ordered, decay["free ordered"], decay["free"]) * strength, rate=rate)
        return UpdateRule(decay.get(kind, 0) * strength, rate=rate)

    def batch_rows(self, device: torch.device) -> int:
        rows = self.layout.rows
        usual = 256 if rows >= SMALL_TABLE else 128 if rows >= SMALL_TABLE / 10 else 64
        on_cpu = min(usual, max(MAX_CELLS // len(self.layout.fields), 32), max(rows, 8))
        if device.type == "cpu" or rows < LARGE_TABLE:
            return on_cpu
        return on_cpu * (16 if rows >= LEVELS_OFF_AT else 4)

    def learns_in_halves(self, batch_rows: int) -> bool:
        return batch_rows * len(self.layout.fields) >= CELLS_FOR_TWO_CORES

    def steps(self, batch_rows: int) -> float:
        fewest = np.clip(MOST_READINGS * self.layout.rows / batch_rows, *FEWEST_STEPS)
        fewest *= 1 if self.layout.subjects else UNPROTECTED_STEPS
        pace = STEPS_WITH_HISTORY if self.layout.history else STEPS
        return max(pace * min(self.layout.rows, LEVELS_OFF_AT) ** 0.5, fewest)

    def decoder(self, device: torch.device) -> Decoder:
        return Decoder(self.network)


def _taught(network: RowNetwork, first: RowNetwork, second: RowNetwork, batch: Batch) -> Tensor:
    is_second = batch.subjects[:, None] % 2 > 0
    pairs = zip(
        first.logits(replace(batch, learn=batch.learn & is_second)),
        second.logits(replace(batch, learn=batch.learn & ~is_second)),
        strict=True,
    )
    chances = [torch.where(is_second, *pair).softmax(-1) for pair in pairs]
    return network.output.losses(network.logits(batch), batch, chances)


def _is_hidden(parameter: str) -> bool:
    """Whether it is a matrix between two states."""
    return parameter.endswith(("up", "down", "read", "write", "out", "c_attn.weight", "c_proj.weight", "c_fc.weight"))
