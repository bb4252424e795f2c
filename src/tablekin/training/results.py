"""What training leaves behind."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tablekin.record import Record

Ending = Literal["finished", "plateau", "nothing left to learn"]


class NetworkConfig(Record):
    engine: Literal["rows"] = "rows"
    table: str
    vocabulary: str
    width: int
    history: Literal["scan", "gpt2"]


@dataclass(frozen=True)
class TrainedNetwork:
    config: NetworkConfig
    weights: dict[str, np.ndarray]  # named <part>.<parameter>


class Measurement(Record):
    """Losses are in nats a row."""

    step: int
    training_loss: float
    validation_loss: float | None


class PartMetrics(Record):
    planned_steps: int
    batch_rows: int
    restarts: int
    ending: Ending
    curve: tuple[Measurement, ...]


class TrainingMetrics(Record):
    parts: dict[str, PartMetrics]
