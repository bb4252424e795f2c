"""Trains one table's network. Torch is imported only when that begins."""

from collections.abc import Callable
from pathlib import Path

from tablekin.tokenization import Parts, TableLayout
from tablekin.training.results import Measurement, NetworkConfig, TrainedNetwork, TrainedTables, TrainingMetrics
from tablekin.training.settings import TrainingSettings

__all__ = ["Measurement", "NetworkConfig", "TrainedNetwork", "TrainingMetrics", "TrainingSettings", "train"]


def train(
    layout: TableLayout,
    examples: Parts,
    settings: TrainingSettings,
    seed: int,
    start: TrainedNetwork | None = None,
    checkpoint: Path | None = None,
    watch: Callable[[str, list[Measurement]], None] | None = None,
    earlier: TrainedTables | None = None,
) -> tuple[TrainedNetwork, TrainingMetrics]:
    """`start` has weights to train on from, for fewer steps; those that it lacks, or holds as NaN, begin afresh.

    After each epoch the state is saved in the folder `checkpoint`, and `watch` gets the part and its new measurements.
    """
    from tablekin.training.table import TableTrainer

    return TableTrainer(layout, examples, settings, seed, start, checkpoint, watch, earlier or {}).run()
