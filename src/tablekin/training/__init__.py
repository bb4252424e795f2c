"""Trains one table's network. Torch is imported only when that begins."""

from tablekin.tokenization import Parts, TableLayout
from tablekin.training.results import NetworkConfig, TrainedNetwork, TrainingMetrics
from tablekin.training.settings import TrainingSettings

__all__ = ["NetworkConfig", "TrainedNetwork", "TrainingMetrics", "TrainingSettings", "train"]


def train(
    layout: TableLayout, examples: Parts, settings: TrainingSettings, seed: int
) -> tuple[TrainedNetwork, TrainingMetrics]:
    from tablekin.training.loop import train_table

    return train_table(layout, examples, settings, seed)
