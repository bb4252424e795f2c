"""The nodes of the training stage."""

from graphlib import TopologicalSorter
from pathlib import Path

from tablekin import language, training
from tablekin.tables.keys import Database
from tablekin.tokenization import Parts, TableLayout
from tablekin.training import TrainedNetwork, TrainingMetrics
from tablekin.training.settings import TrainingSettings

Networks = dict[str, TrainedNetwork]
Metrics = dict[str, TrainingMetrics]


def train(
    name: str,
    layout: TableLayout,
    examples: Parts,
    settings: TrainingSettings,
    seed: int,
    checkpoint: Path | None,
    start: TrainedNetwork | None = None,
) -> tuple[TrainedNetwork, TrainingMetrics]:
    """Trains one table's network on real context, so no table waits for another."""
    return training.train(layout, examples, settings, seed, start, checkpoint)


def learn_language(
    lexicon: language.Lexicon, corpus: Database, settings: TrainingSettings, seed: int
) -> language.LanguageModel:
    """Trains the one decoder for all learned text."""
    return language.train(lexicon, corpus, settings, seed)


def collect(networks: Networks, metrics: Metrics) -> tuple[Networks, Metrics]:
    """Leads all tables' results into the views that later stages read. They are stored already, so it saves none."""
    return {}, {}


def train_parents_first(
    layouts: dict[str, TableLayout],
    examples: dict[str, Parts],
    settings: TrainingSettings,
    seed: int,
    checkpoint: Path | None,
    starts: Networks | None = None,
) -> tuple[Networks, Metrics]:
    """Trains the tables one after another, so that each can reuse its parent's network."""
    networks: Networks = {}
    metrics: Metrics = {}
    for name in TopologicalSorter({name: layout.owners for name, layout in layouts.items()}).static_order():
        earlier = {table: (layouts[table], network) for table, network in networks.items()}
        networks[name], metrics[name] = training.train(
            layouts[name], examples[name], settings, seed, starts[name] if starts else None, checkpoint, earlier=earlier
        )
    return networks, metrics
