from pathlib import Path

from tablekin import training
from tablekin.parameters import TrainingSettings
from tablekin.tokenization import Parts, TableLayout
from tablekin.training import TrainedNetwork, TrainingMetrics


def train(
    layout: TableLayout,
    examples: Parts,
    settings: TrainingSettings,
    seed: int,
    start: TrainedNetwork | None,
    checkpoint: Path | None,
) -> tuple[TrainedNetwork, TrainingMetrics]:
    """Trains one table's network on real context, so no table waits for another."""
    return training.train(layout, examples, settings, seed, start, checkpoint)
