from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from tablekin import training
from tablekin.pipelines.grouping import by_table
from tablekin.tokenization import Parts, TableLayout
from tablekin.training import TrainedNetwork, TrainingMetrics
from tablekin.training.settings import TrainingSettings


def train(
    settings: TrainingSettings,
    seed: int,
    layout: TableLayout,
    examples: Parts,
    start: TrainedNetwork | None,
    checkpoint: Path | None,
) -> tuple[TrainedNetwork, TrainingMetrics]:
    """Trains one table's network on real context, so no table waits for another."""
    return training.train(layout, examples, settings, seed, start, checkpoint)


def train_parents_first(settings: TrainingSettings, seed: int, names: list[str], *per_table: Any) -> list[Any]:
    """Trains the tables one after another, so that each can reuse its parent's network."""
    layouts, examples, starts, checkpoints = by_table(names, *per_table)
    earlier: dict[str, tuple[TableLayout, TrainedNetwork]] = {}
    metrics = {}
    for name in TopologicalSorter({name: layout.owners for name, layout in layouts.items()}).static_order():
        network, metrics[name] = training.train(
            layouts[name], examples[name], settings, seed, starts[name], checkpoints[name], earlier=earlier
        )
        earlier[name] = layouts[name], network
    return [*(earlier[name][1] for name in names), *(metrics[name] for name in names)]
