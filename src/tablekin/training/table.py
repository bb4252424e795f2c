"""Trains the parts of one table, at the largest size of network that fits in memory."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from tablekin.errors import TablekinError
from tablekin.seeds import derive_seed, generator
from tablekin.tokenization import Parts, TableLayout
from tablekin.training.distillation import distil
from tablekin.training.examples import Examples, batches_of
from tablekin.training.loop import Trainer
from tablekin.training.networks.compute import choose_device, is_out_of_memory, one_thread, sole_user
from tablekin.training.networks.engine import Engine, engine_named
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.passes import chosen_rows
from tablekin.training.results import Measurement, NetworkConfig, TrainedNetwork, TrainedTables, TrainingMetrics
from tablekin.training.settings import TrainingSettings

logger = logging.getLogger(__name__)

INITIAL_ROWS = 50_000
FINAL_ROWS, FINAL_CODES = 16_000, 2**24  # the latter in all their fields, whose logits are held at once


@dataclass(frozen=True)
class TableTrainer:
    """The training of one table, with the arguments of `training.train`."""

    layout: TableLayout
    examples: Parts
    settings: TrainingSettings
    seed: int
    start: TrainedNetwork | None
    checkpoint: Path | None
    watch: Callable[[str, list[Measurement]], None] | None
    earlier: TrainedTables

    def run(self) -> tuple[TrainedNetwork, TrainingMetrics]:
        kind, table = engine_named(self.layout.parts["rows"].engine), self.layout.table
        config = kind.configure(self.layout, self.settings, device := choose_device(self.settings.device))
        if self.start:
            config = self.start.config.model_copy(update={"vocabulary": self.layout.vocabulary})
        while True:
            try:
                with sole_user(device):
                    return self._train(config, device)
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error):
                    raise
                if self.start or not (smaller := kind.smaller(config)):
                    raise TablekinError(f"Table {table!r} does not fit in memory. Use a smaller network.") from error
                config = smaller
                logger.warning("Table %r ran out of memory, and starts again at %s.", table, config.size)

    @one_thread()
    def _train(self, config: NetworkConfig, device: torch.device) -> tuple[TrainedNetwork, TrainingMetrics]:
        network, metrics = TrainedNetwork(config, {}), {}
        earlier = {**self.earlier, self.layout.table: (self.layout, network)}
        for label, part in self.layout.parts.items():
            if not part.is_trainable:
                continue
            seed = derive_seed(self.seed, self.layout.table, "training", label)
            examples = Examples(part, self.examples[label], device, self.settings.loader.memory_mb)
            engine = engine_named(config.engine)(part, config)
            learned = self.start.weights_of(label) if self.start else {}
            _initialise(engine, examples, self.settings, learned, earlier, seed)
            file = self.checkpoint and self.checkpoint / f"{label}-{config.width}-{device.type}.safetensors"
            watch = partial(self.watch, label) if self.watch else lambda measurements: None
            tools = (engine, examples, self.settings, seed, bool(learned))
            metrics[label] = distil(*tools, file, watch) if part.is_distilled else Trainer(*tools).run(file, watch)
            engine.finish(_learned_batches(examples, self.settings, seed))
            for name, value in engine.network.state_dict().items():
                network.weights[f"{label}.{name}"] = value.cpu().numpy().copy()
        return network, TrainingMetrics(parts=metrics)


def _learned_batches(examples: Examples, settings: TrainingSettings, seed: int) -> Iterator[Batch]:
    """Some training rows. A family's first row decides much of the rest, so more of those are added."""
    rows, rng = np.flatnonzero(examples.active(chosen_rows(examples, "train", settings))), generator(seed, "final")
    limit = min(FINAL_ROWS, FINAL_CODES // sum(field.size for field in examples.layout.fields) + 1)
    yield from batches_of(examples.shuffled(rows, rng, limit))
    if len(rows) > limit and 0 < len(firsts := rows[~examples.follows[rows]]) < len(rows) / 4:
        yield from batches_of(examples.shuffled(firsts, rng, limit // 4 + 1))


@torch.no_grad()
def _initialise(
    engine: Engine,
    examples: Examples,
    settings: TrainingSettings,
    learned: dict[str, np.ndarray],
    earlier: TrainedTables,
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
