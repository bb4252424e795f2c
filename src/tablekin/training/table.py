"""Trains the parts of one table, at the largest size of network that fits in memory."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

from tablekin.errors import TablekinError
from tablekin.seeds import derive_seed, generator
from tablekin.tokenization import Parts, TableLayout
from tablekin.training.examples import Examples
from tablekin.training.loop import Trainer
from tablekin.training.networks.compute import choose_device, is_out_of_memory, one_thread
from tablekin.training.networks.engine import Engine, engine_named
from tablekin.training.passes import chosen_rows
from tablekin.training.results import Earlier, Measurement, NetworkConfig, TrainedNetwork, TrainingMetrics
from tablekin.training.settings import TrainingSettings

logger = logging.getLogger(__name__)

INITIAL_ROWS = 50_000

Watch = Callable[[str, list[Measurement]], None]


def train_table(
    layout: TableLayout,
    examples: Parts,
    settings: TrainingSettings,
    seed: int,
    start: TrainedNetwork | None,
    checkpoint: Path | None,
    watch: Watch | None,
    earlier: Earlier,
) -> tuple[TrainedNetwork, TrainingMetrics]:
    kind, device = engine_named(layout.parts["rows"].engine), choose_device(settings.device)
    config = kind.configure(layout, settings, device)
    if start:
        config = start.config.model_copy(update={"vocabulary": layout.vocabulary})
    while True:
        try:
            with one_thread():
                return _train(layout, examples, config, settings, seed, start, checkpoint, watch or _ignore, earlier)
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            if start or not (smaller := kind.smaller(config)):
                raise TablekinError(f"Table {layout.table!r} does not fit in memory. Use a smaller network.") from error
            config = smaller
            logger.warning("Table %r ran out of memory, and starts again at %s.", layout.table, config.size)


def _train(
    layout: TableLayout,
    tables: Parts,
    config: NetworkConfig,
    settings: TrainingSettings,
    seed: int,
    start: TrainedNetwork | None,
    checkpoint: Path | None,
    watch: Watch,
    earlier: Earlier,
) -> tuple[TrainedNetwork, TrainingMetrics]:
    weights: dict[str, np.ndarray] = {}
    metrics = {}
    for label, part in layout.parts.items():
        if not part.is_trainable:
            continue
        part_seed = derive_seed(seed, layout.table, "training", label)
        examples = Examples(part, tables[label], choose_device(settings.device), settings.loader.memory_mb)
        engine, learned = engine_named(config.engine)(part, config), start.weights_of(label) if start else {}
        before = {**earlier, layout.table: (layout, TrainedNetwork(config, weights))}
        _initialise(engine, examples, settings, learned, before, part_seed)
        trainer = Trainer(engine, examples, settings, part_seed, has_learned=bool(learned))
        file = checkpoint / f"{label}-{config.width}-{examples.device.type}.safetensors" if checkpoint else None
        metrics[label] = trainer.run(file, partial(watch, label))
        for name, value in engine.network.state_dict().items():
            weights[f"{label}.{name}"] = value.cpu().numpy().copy()
    return TrainedNetwork(config, weights), TrainingMetrics(parts=metrics)


@torch.no_grad()
def _initialise(
    engine: Engine,
    examples: Examples,
    settings: TrainingSettings,
    learned: dict[str, np.ndarray],
    earlier: Earlier,
    seed: int,
) -> None:
    rows = np.flatnonzero(chosen_rows(examples, "train", settings))
    if len(rows) > INITIAL_ROWS:
        rows = np.sort(generator(seed, "initial").choice(rows, INITIAL_ROWS, replace=False))
    engine.initialise(examples.read(rows).to(torch.device("cpu")), torch.Generator().manual_seed(seed))
    if not learned:
        engine.inherit(earlier)
    for name, fresh in engine.network.state_dict().items():
        if name in learned and learned[name].shape == fresh.shape:
            old = torch.tensor(learned[name])
            fresh.copy_(torch.where(old.isnan(), fresh, old))
    engine.network.train().to(examples.device)


def _ignore(part: str, measurements: list[Measurement]) -> None:
    pass
