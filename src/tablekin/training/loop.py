"""The training loop: minibatch descent with warm-up, linear decay, Polyak averaging and early stopping.

A falling rate fits the data more closely, and each subject too. At a constant rate the average of the weights predicts
held-out rows as well, and favours the training rows half as much. So the rate falls only if many subjects, or
teachers, hide each one.

In each epoch some of the plan's passes learn, and then others score. The steps grow with the root of the rows.
"""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tablekin.errors import TablekinError
from tablekin.progress import Advance, progress
from tablekin.seeds import derive_seed
from tablekin.training.epoch_schedule import EpochSchedule
from tablekin.training.examples import Examples
from tablekin.training.networks.compute import is_out_of_memory
from tablekin.training.networks.engine import Engine
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.optimizer import Optimizer
from tablekin.training.passes import Passes, loss_and_rows, mean_loss
from tablekin.training.plan import is_due
from tablekin.training.recorder import Recorder
from tablekin.training.results import Measurement, PartMetrics
from tablekin.training.settings import TrainingSettings
from tablekin.training.train_state import TrainState, load_checkpoint, save_checkpoint

logger = logging.getLogger(__name__)

EFFORTS = {"draft": 0.3, "standard": 1, "best": 4}
WARM_STEPS, WARM_RATE = 1 / 6, 0.25  # shares, for a network that has learned before
MIN_BATCH_ROWS = 8
WARM_UP = 15
FALL, MANY_SUBJECTS = 0.85, 8000  # the share of the rate that is gone at the end; with fewer, less in proportion
AVERAGED = 0.1  # the share of the steps that the weights are averaged over
PATIENCE, LEAST_GAIN = 4, 1e-4  # epochs, and the share of the loss that they must gain
SCORED_ROWS = (1000, 5000)  # within these, a quarter of the rows that an epoch learns
NOISE = 0.015  # a held-out loss this share above the best is as good, and later weights keep structure better
NEGLIGIBLE_LOSS = 0.003
MAX_RESTARTS = 4
UNTRAINED_BATCHES = 6  # one batch may hold only a few families, which says little about the others
MAX_WEIGHTED_READS = 10  # a row's weight times how often it is read; with more, rare rows are learned by heart
LEAST_WEIGHT_CAP = 1.5


class Stage(NamedTuple):
    """One run of the loop, as a part of a network's whole training."""

    share: float = 1  # of the steps
    fold: int | None = None  # the only one that it learns
    decay: float = 1  # times the engine's


WHOLE = Stage()


def planned_steps(engine: Engine, settings: TrainingSettings, device: torch.device, is_warm: bool) -> int:
    usual = EFFORTS[settings.effort] * engine.steps(settings.batch_rows or engine.batch_rows(device))
    return settings.steps or math.ceil((WARM_STEPS if is_warm else 1) * max(usual, 2 * WARM_UP))


class Trainer:
    """The training of one part's network, which recovers from divergence and from lack of memory."""

    def __init__(
        self,
        engine: Engine,
        examples: Examples,
        settings: TrainingSettings,
        seed: int,
        is_warm: bool = False,
        stage: Stage = WHOLE,
        teachers: Sequence[nn.Module] = (),
    ) -> None:
        self.engine, self.examples, self.settings, self.seed = engine, examples, settings, seed
        self.table, self.optimizer = engine.config.table, Optimizer(engine, stage.decay)
        self.stage, self.learner = stage, engine.student(teachers) if teachers else engine.network
        steps = planned_steps(engine, settings, examples.device, is_warm)
        self.epoch_schedule = EpochSchedule(settings, math.ceil(stage.share * steps))
        self.planned = self.epoch_schedule.total
        subjects = None if examples.layout.is_distilled else examples.layout.subjects
        self.fall = FALL * min((subjects or MANY_SUBJECTS) / MANY_SUBJECTS, 1)
        if not self.planned:
            raise TablekinError(f"No pass learns in the {self.epoch_schedule.epochs} epochs of table {self.table!r}.")
        self.state = TrainState(
            last_epoch=self.epoch_schedule.epochs,
            rate=settings.learning_rate or (WARM_RATE if is_warm else 1) * engine.learning_rate,
            batch_rows=settings.batch_rows or engine.batch_rows(examples.device),
        )

    def run(self, checkpoint: Path | None, watch: Callable[[list[Measurement]], None]) -> PartMetrics:
        """Leaves the network with its best weights."""
        if checkpoint and (saved := load_checkpoint(checkpoint, self.optimizer)):
            self.state = saved
            logger.info("Training on table %r resumes at step %d.", self.table, saved.step)
        state = self.state
        with progress(f"Training {self.table}", self.planned - state.step) as advance:
            while state.epoch < state.last_epoch:
                try:
                    self._run_epochs(checkpoint, watch, advance)
                except (MemoryError, RuntimeError) as error:
                    self._shrink_batches(error)
        self.optimizer.restore_best()
        return PartMetrics(
            planned_steps=self.planned,
            **state.model_dump(include={"batch_rows", "restarts", "ending", "measurements"}),
        )

    def _run_epochs(self, checkpoint: Path | None, watch: Callable, advance: Advance) -> None:
        state = self.state
        usual = int(np.clip(self.planned * state.batch_rows / self.epoch_schedule.epochs / 4, *SCORED_ROWS))
        scored_rows = None if self.examples.layout.bins else usual
        reads = self.planned * state.batch_rows / self.examples.layout.rows
        max_weight = max(MAX_WEIGHTED_READS / reads, LEAST_WEIGHT_CAP)
        tools = (self.engine, self.learner, self.optimizer, self.examples, self.settings)
        with closing(Passes(*tools, state.batch_rows, scored_rows, max_weight, self.stage.fold, self.seed)) as passes:
            if state.untrained_loss is None:
                state.untrained_loss = passes.loss_ahead(min(self.planned, UNTRAINED_BATCHES))
            for name, place in state.places.items():
                passes.loaders[name].load, passes.loaders[name].offset = place
            while state.epoch < state.last_epoch:
                self.engine.reseed(derive_seed(self.seed, "epoch", state.epoch, state.restarts))
                if (measured := self._epoch(passes, advance)) is None:
                    self._restart()
                    continue
                state.epoch += 1
                state.measurements += measured
                state.places = {name: (loader.load, loader.offset) for name, loader in passes.loaders.items()}
                self._stop_early(measured)
                if checkpoint:
                    save_checkpoint(checkpoint, state, self.optimizer)
                watch(measured)

    def _epoch(self, passes: Passes, advance: Advance) -> list[Measurement] | None:
        """None if it diverged."""
        state, epoch, step = self.state, self.state.epoch + 1, self.state.step
        measured: list[Measurement] = []
        totals: list[Tensor] = []
        for name, batches in self.epoch_schedule.batches(epoch, state.last_epoch).items():
            recorder, step = self._recorder(name, batches), step + batches
            for at in range(step - batches, step) if name in passes.loaders else ():
                rate = state.rate * (1 - self.fall * at / self.planned) * min((self.optimizer.steps + 1) / WARM_UP, 1)
                batch, losses = passes.learn(name, rate, averaging=min(1 / (AVERAGED * self.planned), 1))
                recorder.take(batch, losses)
                totals.append(loss_and_rows(batch, losses))
                advance(1)
            measured += self._measurements(name, recorder, step)
        if totals:
            loss = mean_loss(totals)
            if not (loss < 1.5 * (state.untrained_loss or 0) + 1 and self.optimizer.average.isfinite().all()):
                advance(-len(totals))
                return None
            if loss < NEGLIGIBLE_LOSS:
                state.ending, state.last_epoch = "nothing left to learn", epoch
        for name in passes.scored:
            if is_due(self.settings.passes[name].epochs, epoch, state.last_epoch):
                measured += self._scores(name, passes.score(name), step)
        state.step = step
        return measured

    def _recorder(self, data_pass: str, batches: int) -> Recorder:
        due = {
            name: metric
            for name, metric in self.settings.metrics.items()
            if data_pass in (metric.passes or self.settings.passes)
            and is_due(metric.epochs, self.state.epoch + 1, self.state.last_epoch)
        }
        return Recorder(due, batches)

    def _scores(self, data_pass: str, scored: list[tuple[Batch, Tensor]], step: int) -> Iterable[Measurement]:
        recorder = self._recorder(data_pass, len(scored))
        for batch, losses in scored:
            recorder.take(batch, losses)
        return self._measurements(data_pass, recorder, step)

    def _measurements(self, data_pass: str, recorder: Recorder, step: int) -> Iterable[Measurement]:
        for metric, label, value in recorder.summaries():
            epoch = self.state.epoch + 1
            yield Measurement(epoch=epoch, step=step, data_pass=data_pass, metric=metric, label=label, value=value)

    def _stop_early(self, latest: list[Measurement]) -> None:
        """Keeps the latest weights unless they are clearly worse than the best, and ends on a plateau."""
        state, watched = self.state, self._monitored(self.state.measurements)
        values, is_news = list(watched.values()), bool(self._monitored(latest))
        if not values or values[-1] <= min(values) + NOISE * abs(min(values)):
            self.optimizer.save_best()
        is_stuck = is_news and min(values[:-PATIENCE], default=np.inf) <= min(values) + LEAST_GAIN * abs(min(values))
        if is_stuck and state.epoch + 1 < state.last_epoch:
            state.ending, state.last_epoch = "plateau", state.epoch + 1  # passes and metrics may be due in the last

    def _monitored(self, measurements: list[Measurement]) -> dict[int, float]:
        """By epoch. The values of a metric with labels count equally."""
        found = [each for each in measurements if f"{each.data_pass}.{each.metric}" == self.settings.monitor]
        return {at.epoch: float(np.mean([each.value for each in found if each.epoch == at.epoch])) for at in found}

    def _restart(self) -> None:
        state = self.state
        if state.restarts == MAX_RESTARTS:
            raise TablekinError(f"Training on table {self.table!r} keeps diverging. Lower `training.learning_rate`.")
        state.restarts, state.rate = state.restarts + 1, state.rate / 5
        logger.warning("Training on table %r diverged, and goes on at a rate of %.2g.", self.table, state.rate)
        self.optimizer.restore_best()

    def _shrink_batches(self, error: Exception) -> None:
        state = self.state
        if not is_out_of_memory(error) or state.batch_rows <= MIN_BATCH_ROWS:
            raise error
        state.batch_rows //= 2
        logger.warning("Table %r ran out of memory, and goes on with batches of %d rows.", self.table, state.batch_rows)
        self.optimizer.restore_best()
