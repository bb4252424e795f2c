"""What training leaves behind."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tablekin.planning.settings import EngineName
from tablekin.record import Record
from tablekin.tokenization import TableLayout
from tablekin.training.networks.seq2seq.settings import Seq2SeqSettings

Ending = Literal["finished", "plateau", "nothing left to learn"]


class NetworkConfig(Record):
    """The engine and size of a table's network, and the hash of the vocabulary that it was trained on."""

    engine: EngineName = "rows"
    table: str
    vocabulary: str
    width: int
    history: Literal["scan", "gpt2"] = "scan"
    seq2seq: Seq2SeqSettings | None = None

    @property
    def size(self) -> str:
        return f"size {self.seq2seq.size}" if self.seq2seq else f"width {self.width}"


@dataclass(frozen=True)
class TrainedNetwork:
    """The weights of all the parts of one table."""

    config: NetworkConfig
    weights: dict[str, np.ndarray]  # named <part>.<parameter>

    def weights_of(self, part: str) -> dict[str, np.ndarray]:
        prefix = f"{part}."
        return {name.removeprefix(prefix): value for name, value in self.weights.items() if name.startswith(prefix)}


TrainedTables = Mapping[str, tuple[TableLayout, TrainedNetwork]]  # by table


class Measurement(Record):
    """The value of one metric in one pass of one epoch. A metric with several values labels them."""

    epoch: int
    step: int
    data_pass: str
    metric: str
    label: str = ""
    value: float


class PartMetrics(Record):
    """The record of one part's training."""

    planned_steps: int
    batch_rows: int
    restarts: int
    ending: Ending
    measurements: tuple[Measurement, ...]

    def curve(self, data_pass: str, metric: str = "loss", label: str = "") -> dict[int, float]:
        """The values by step."""
        wanted = (data_pass, metric, label)
        return {at.step: at.value for at in self.measurements if (at.data_pass, at.metric, at.label) == wanted}


class TrainingMetrics(Record):
    """The record of one table's training, by part."""

    parts: dict[str, PartMetrics]
