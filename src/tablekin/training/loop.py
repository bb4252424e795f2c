"""The training loop: a schedule in steps, checked at intervals against held-out families."""

import logging
import math
from dataclasses import dataclass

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
from tablekin.training.results import Ending, Measurement, NetworkConfig, PartMetrics, TrainedNetwork, TrainingMetrics
from tablekin.training.settings import TrainingSettings

logger = logging.getLogger(__name__)

EFFORTS = {"draft": 0.3, "standard": 1, "best": 4}
STEPS_PER_ROOT_ROW = 4
FEWEST_STEPS = 200  # ...unless that takes more than so many epochs
MOST_EPOCHS = 20
LEVELS_OFF_AT = 1_000_000  # rows
SMALL_TABLE = 12_000  # rows; such a table gains more from steps than from large batches
MAX_CELLS = 16_000  # in a batch
MIN_BATCH_ROWS = 8
WARM_UP = 15
AVERAGED_SHARE = 0.025  # of the steps
CHECKS = 12
PATIENCE = 4
VALIDATION_ROWS = (1000, 5000)  # within these, a quarter of the rows learned between two checks
NOISE = 0.015  # a held-out loss this share above the best is as good, and later weights keep structure better
NEGLIGIBLE_LOSS = 0.003
MAX_RESTARTS = 4


def train_table(
    layout: TableLayout, examples: Parts, settings: TrainingSettings, seed: int
) -> tuple[TrainedNetwork, TrainingMetrics]:
    weights, metrics = {}, {}
    with one_thread():
        for label, part in layout.parts.items():
            if part.has_lessons:
                part_seed = derive_seed(seed, layout.table, "training", label)
                trainer = Trainer(layout.table, part, examples[label], settings, part_seed)
                metrics[label] = trainer.run()
                for name, value in trainer.network.state_dict().items():
                    weights[f"{label}.{name}"] = value.cpu().numpy().copy()
    config = NetworkConfig(
        table=layout.table, vocabulary=layout.vocabulary, width=settings.width, history=settings.history
    )
    return TrainedNetwork(config, weights), TrainingMetrics(parts=metrics)


@dataclass
class Schedule:
    """The learning rate falls in a line to zero at `end`, from `height` at `start`."""

    end: int
    start: int = 0
    height: float = 1

    def __call__(self, step: int) -> float:
        return self.height * (self.end - step) / (self.end - self.start)


class Trainer:
    def __init__(self, table: str, layout: Layout, examples: pa.Table, settings: TrainingSettings, seed: int) -> None:
        self.table, self.seed, self.rate = table, seed, settings.learning_rate
        rows, held_out = Batch.from_examples(layout, examples), examples["held_out"].to_numpy() > 0
        self.held_out = held_out & ~held_out.all()
        self.network = RowNetwork(layout, settings.width, settings.history)
        initialise(self.network, rows[torch.from_numpy(~self.held_out)], torch.Generator().manual_seed(seed))
        device = choose_device(settings.device)
        self.optimizer = Optimizer(
            self.network.to(device),
            layout.rows,
            families=len(rows.context[~rows.follows].unique(dim=0)) if layout.context else layout.rows,
        )
        batch_rows = settings.batch_rows or _batch_rows(layout)
        self.loader = Loader(rows.to(device), ~self.held_out, batch_rows, np.random.default_rng(seed))
        fewest = np.clip(MOST_EPOCHS * layout.rows / batch_rows, 2 * WARM_UP, FEWEST_STEPS)
        standard = max(STEPS_PER_ROOT_ROW * min(layout.rows, LEVELS_OFF_AT) ** 0.5, fewest)
        self.planned = settings.steps or math.ceil(EFFORTS[settings.effort] * standard)
        self.kept = self.optimizer.weights.clone()
        self.restarts = 0

    def run(self) -> PartMetrics:
        ending: Ending = "finished"
        schedule, interval = Schedule(self.planned), max(self.planned // CHECKS, 5)
        curve: list[Measurement] = []
        step, untrained_loss = 0, self._step(pace=0)
        with progress(f"Training {self.table}", self.planned) as advance:
            while step < schedule.end:
                steps = range(step, min(step + interval, schedule.end))
                loss = float(np.mean([self._step(schedule(at)) for at in steps]))
                if not loss < 1.5 * untrained_loss + 1:
                    self._restart()
                    continue
                step = steps.stop
                advance(len(steps))
                curve.append(Measurement(step=step, training_loss=loss, validation_loss=self._validate()))
                checks_since_best = self._keep_if_good([point.validation_loss for point in curve])
                if loss < NEGLIGIBLE_LOSS:
                    ending, schedule.end = "nothing left to learn", step
                elif checks_since_best >= PATIENCE and step + 2 * interval < schedule.end:
                    # Weights caught at speed gain from a short cool-down.
                    ending, schedule = "plateau", Schedule(step + 2 * interval, step, schedule(step))
                    self.optimizer.restart(self.kept)
        self.optimizer.weights.copy_(self.kept)
        return PartMetrics(
            planned_steps=self.planned,
            batch_rows=self.loader.batch_rows,
            restarts=self.restarts,
            ending=ending,
            curve=curve,
        )

    def _step(self, pace: float) -> float:
        rate = self.rate * pace * min((self.optimizer.steps + 1) / WARM_UP, 1)
        while True:
            try:
                loss = self.network(self.loader.next_batch()).sum() / self.loader.batch_rows
                self.optimizer.step(loss, rate, averaging=min(1 / (AVERAGED_SHARE * self.planned), 1))
                return loss.item()
            except (MemoryError, RuntimeError) as error:
                self._shrink_batches(error)

    @torch.no_grad()
    def _validate(self) -> float | None:
        """The loss of the averaged weights, on the same held-out rows each time."""
        if not self.held_out.any():
            return None
        loader = Loader(self.loader.examples, self.held_out, self.loader.batch_rows, np.random.default_rng(self.seed))
        limit = int(np.clip(self.planned * loader.batch_rows / CHECKS / 4, *VALIDATION_ROWS))
        with self.optimizer.averaged():
            losses, rows = np.array(
                [(float(self.network(batch).sum()), len(batch) - 1) for batch in loader.once(limit)]
            ).T
        return float(losses.sum() / rows.sum())

    def _keep_if_good(self, measured: list[float | None]) -> int:
        """Keeps the latest weights unless they are clearly worse than the best. Says how long ago that was."""
        losses = [loss for loss in measured if loss is not None]
        if not losses or losses[-1] <= min(losses) * (1 + NOISE):
            self.kept = self.optimizer.average.clone()
        return len(losses) - 1 - int(np.argmin(losses)) if losses else 0

    def _restart(self) -> None:
        if self.restarts == MAX_RESTARTS:
            raise TablekinError(f"Training on table {self.table!r} keeps diverging. Lower `training.learning_rate`.")
        self.restarts, self.rate = self.restarts + 1, self.rate / 5
        logger.warning("Training on table %r diverged, and goes on at a learning rate of %.2g.", self.table, self.rate)
        self.optimizer.restart(self.kept)

    def _shrink_batches(self, error: Exception) -> None:
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "allocate memory" not in str(error):
            raise error
        if self.loader.batch_rows <= MIN_BATCH_ROWS:
            raise TablekinError(f"Table {self.table!r} does not fit in memory. Lower `training.width`.") from error
        self.loader.batch_rows //= 2
        logger.warning(
            "Table %r ran out of memory, and goes on with batches of %d rows.", self.table, self.loader.batch_rows
        )


def _batch_rows(layout: Layout) -> int:
    usual = 256 if layout.rows >= SMALL_TABLE else 128 if layout.rows >= SMALL_TABLE / 10 else 64
    return min(usual, max(MAX_CELLS // len(layout.fields), 32), max(layout.rows, MIN_BATCH_ROWS))
