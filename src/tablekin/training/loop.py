"""The training loop: a schedule in steps, checked at intervals against held-out families."""

import logging
import math
import os
from typing import Literal

import numpy as np
import pyarrow as pa
import torch

from tablekin.errors import TablekinError
from tablekin.network.batch import Batch
from tablekin.network.compute import choose_device, one_thread
from tablekin.network.rows import RowNetwork, initialise
from tablekin.progress import progress
from tablekin.seeds import derive_seed
from tablekin.tokenization import Parts, TableLayout
from tablekin.tokenization.layout import Layout
from tablekin.training.loader import Loader
from tablekin.training.optimizer import Optimizer
from tablekin.training.results import Measurement, NetworkConfig, PartMetrics, TrainedNetwork, TrainingMetrics
from tablekin.training.settings import TrainingSettings

logger = logging.getLogger(__name__)

STEPS_PER_ROOT_ROW = {"draft": 3, "standard": 12, "best": 48}
LEVELS_OFF_AT = 1_000_000  # rows
MAX_CELLS = 16_000  # in a batch
MIN_BATCH_ROWS = 8
CHECKS = 20
PATIENCE = 3
VALIDATION_ROWS = 4000
WARM_UP = 20
NEGLIGIBLE_LOSS = 0.003
MAX_RESTARTS = 4


def train_table(
    layout: TableLayout, examples: Parts, settings: TrainingSettings, seed: int
) -> tuple[TrainedNetwork, TrainingMetrics]:
    weights, metrics = {}, {}
    with one_thread():
        for label, part in layout.parts.items():
            if part.has_lessons:
                trainer = Trainer(
                    layout.table, part, examples[label], settings, derive_seed(seed, layout.table, "training", label)
                )
                metrics[label] = trainer.run()
                weights |= {
                    f"{label}.{name}": value.cpu().numpy().copy()
                    for name, value in trainer.network.state_dict().items()
                }
    config = NetworkConfig(table=layout.table, vocabulary=layout.vocabulary, width=settings.width)
    return TrainedNetwork(config, weights), TrainingMetrics(parts=metrics)


class Trainer:
    def __init__(self, table: str, layout: Layout, examples: pa.Table, settings: TrainingSettings, seed: int) -> None:
        self.table, self.seed, self.rate = table, seed, settings.learning_rate
        device = choose_device(settings.device)
        rows = Batch.from_examples(layout, examples)
        held_out = examples["held_out"].to_numpy() > 0
        self.held_out = held_out if not held_out.all() else ~held_out
        self.network = RowNetwork(layout, settings.width)
        initialise(self.network, rows[torch.from_numpy(~self.held_out)], torch.Generator().manual_seed(seed))
        self.optimizer = Optimizer(self.network.to(device), weight_decay=float(os.environ.get("WD", 0.05)))
        batch_rows = min(
            settings.batch_rows, max(MAX_CELLS // len(layout.fields), 32), max(layout.rows, MIN_BATCH_ROWS)
        )
        self.loader = Loader(rows.to(device), ~self.held_out, batch_rows, np.random.default_rng(seed))
        self.planned = settings.steps or math.ceil(
            STEPS_PER_ROOT_ROW[settings.effort] * min(layout.rows, LEVELS_OFF_AT) ** 0.5
        )
        self.noise = torch.Generator(device).manual_seed(seed)
        self.dropout = float(os.environ.get("DROP", 0))
        self.best, self.best_loss = self.optimizer.weights.clone(), math.inf
        self.restarts = 0

    def run(self) -> PartMetrics:
        ending: Literal["finished", "plateau", "nothing left to learn"] = "finished"
        interval = max(self.planned // CHECKS, 5)
        curve: list[Measurement] = []
        step, end, stale = 0, self.planned, 0
        with progress(f"Training {self.table}", self.planned) as advance:
            while step < end:
                steps = range(step, step := min(step + interval, end))
                training_loss = np.mean(
                    [self._step(1 - at / self.planned, (end - at) / (2 * interval), ending) for at in steps]
                )
                advance(len(steps))
                if not training_loss < 3 * (curve[0].training_loss if curve else 1e4) + 1:
                    self._restart()
                    step = steps.start
                    continue
                curve.append(Measurement(step=step, training_loss=training_loss, validation_loss=self._validate()))
                stale = 0 if self._keep_if_best(curve[-1]) else stale + 1
                if training_loss < NEGLIGIBLE_LOSS:
                    ending, end = "nothing left to learn", step
                elif stale >= PATIENCE and ending == "finished" and end - step > 2 * interval:
                    # The best weights so far were caught at speed, and gain from a short cool-down.
                    ending, end = "plateau", step + 2 * interval
                    self.optimizer.restart(self.best)
        self.optimizer.weights.copy_(self.best)
        return PartMetrics(
            planned_steps=self.planned,
            batch_rows=self.loader.batch_rows,
            restarts=self.restarts,
            ending=ending,
            curve=curve,
        )

    def _step(self, left: float, left_of_cool_down: float, ending: str) -> float:
        pace = (
            min((self.optimizer.steps + 1) / WARM_UP, 1)
            * left
            * (0.3 * left_of_cool_down if ending == "plateau" else 1)
        )
        while True:
            try:
                batch = self.loader.next_batch()
                loss = self.network(batch, self._noise(len(batch))).sum() / self.loader.batch_rows
                self.optimizer.step(
                    loss, self.rate * pace, averaging=min(float(os.environ.get("AVG", 40)) / self.planned, 1)
                )
                return loss.item()
            except (MemoryError, RuntimeError) as error:
                self._shrink_batches(error)

    def _noise(self, rows: int) -> torch.Tensor | None:
        if not self.dropout:
            return None
        kept = torch.rand(rows, self.network.width, generator=self.noise, device=self.noise.device) >= self.dropout
        return kept / (1 - self.dropout)

    @torch.no_grad()
    def _validate(self) -> float | None:
        """The loss of the averaged weights on the same held-out rows each time."""
        if not self.held_out.any():
            return None
        weights = self.optimizer.weights
        current = weights.clone()
        weights.copy_(self.optimizer.average)
        loader = Loader(self.loader.examples, self.held_out, self.loader.batch_rows, np.random.default_rng(self.seed))
        losses, rows = zip(
            *((self.network(batch), len(batch) - 1) for batch in loader.once(VALIDATION_ROWS)), strict=True
        )
        weights.copy_(current)
        self.by_slot = torch.stack(losses).sum(0) / sum(rows)
        return float(torch.stack(losses).sum()) / sum(rows)

    def _keep_if_best(self, measured: Measurement) -> bool:
        if is_best := measured.validation_loss is None or measured.validation_loss < self.best_loss:
            self.best, self.best_loss = self.optimizer.average.clone(), measured.validation_loss or 0
        return is_best

    def _restart(self) -> None:
        if self.restarts == MAX_RESTARTS:
            raise TablekinError(f"Training on table {self.table!r} keeps diverging. Lower `training.learning_rate`.")
        self.restarts, self.rate = self.restarts + 1, self.rate / 5
        logger.warning(
            "Training on table %r diverged, and goes on from its best weights at a learning rate of %.2g.",
            self.table,
            self.rate,
        )
        self.optimizer.restart(self.best)

    def _shrink_batches(self, error: Exception) -> None:
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "allocate memory" not in str(error):
            raise error
        if self.loader.batch_rows <= MIN_BATCH_ROWS:
            raise TablekinError(f"Table {self.table!r} does not fit in memory. Lower `training.width`.") from error
        self.loader.batch_rows //= 2
        logger.warning(
            "Table %r ran out of memory, and goes on with batches of %d rows.", self.table, self.loader.batch_rows
        )
