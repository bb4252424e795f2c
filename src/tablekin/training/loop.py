"""The one training loop. In each epoch some of the plan's passes learn, and then others score."""

import logging
import math
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

import numpy as np
from torch import Tensor

from tablekin.errors import TablekinError
from tablekin.progress import Advance, progress
from tablekin.seeds import derive_seed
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
from tablekin.training.timetable import Timetable
from tablekin.training.train_state import Course, Schedule, load_checkpoint, save_checkpoint

logger = logging.getLogger(__name__)

EFFORTS = {"draft": 0.3, "standard": 1, "best": 4}
HEAD_START = (1 / 6, 0.25)  # the shares of the steps and of the rate for a network that has learned before
MIN_BATCH_ROWS = 8
WARM_UP = 15
AVERAGED_SHARE = 0.025  # of the steps
PATIENCE = 4
COOL_DOWN = 2  # epochs; weights caught at speed gain from it
SCORED_ROWS = (1000, 5000)  # within these, a quarter of the rows that an epoch learns
NOISE = 0.015  # a held-out loss this share above the best is as good, and later weights keep structure better
NEGLIGIBLE_LOSS = 0.003
MAX_RESTARTS = 4
UNTRAINED_BATCHES = 12  # one batch may hold a single family, which says little about the others
WEIGHTED_READINGS = 10  # a row's weight times how often it is read; with more, rare rows are learned by heart
ALWAYS_WEIGHED = 1.5


class Trainer:
    def __init__(
        self, engine: Engine, examples: Examples, settings: TrainingSettings, seed: int, has_learned: bool = False
    ) -> None:
        share, pace = HEAD_START if has_learned else (1, 1)
        self.engine, self.examples, self.settings, self.seed = engine, examples, settings, seed
        self.table, self.optimizer = engine.config.table, Optimizer(engine)
        batch_rows = settings.batch_rows or engine.batch_rows(examples.device)
        steps = settings.steps or math.ceil(
            share * max(EFFORTS[settings.effort] * engine.steps(batch_rows), 2 * WARM_UP)
        )
        self.timetable = Timetable(settings, steps)
        self.planned = self.timetable.steps_after(0, self.timetable.epochs)
        if not self.planned:
            raise TablekinError(f"No pass learns in the {self.timetable.epochs} epochs of table {self.table!r}.")
        self.course = Course(
            last_epoch=self.timetable.epochs,
            schedule=Schedule(end=self.planned),
            rate=settings.learning_rate or pace * engine.learning_rate,
            batch_rows=batch_rows,
        )

    def run(self, checkpoint: Path | None, watch: Callable[[list[Measurement]], None]) -> PartMetrics:
        """Leaves the network with its best weights."""
        if checkpoint and (saved := load_checkpoint(checkpoint, self.optimizer)):
            self.course = saved
            logger.info("Training on table %r resumes at step %d.", self.table, saved.step)
        course = self.course
        with progress(f"Training {self.table}", self.planned - course.step) as advance:
            while course.epoch < course.last_epoch:
                try:
                    self._run_epochs(checkpoint, watch, advance)
                except (MemoryError, RuntimeError) as error:
                    self._shrink_batches(error)
        self.optimizer.go_back()
        return PartMetrics(
            planned_steps=self.planned,
            **course.model_dump(include={"batch_rows", "restarts", "ending", "measurements"}),
        )

    def _run_epochs(self, checkpoint: Path | None, watch: Callable, advance: Advance) -> None:
        course = self.course
        usual = int(np.clip(self.planned * course.batch_rows / self.timetable.epochs / 4, *SCORED_ROWS))
        scored_rows = None if self.examples.layout.bins else usual
        readings = self.planned * course.batch_rows / self.examples.layout.rows
        heaviest = max(WEIGHTED_READINGS / readings, ALWAYS_WEIGHED)
        tools = (self.engine, self.optimizer, self.examples, self.settings)
        with closing(Passes(*tools, course.batch_rows, scored_rows, heaviest, self.seed)) as passes:
            if course.untrained_loss is None:
                course.untrained_loss = passes.loss_ahead(min(self.planned, UNTRAINED_BATCHES))
            for name, place in course.places.items():
                passes.loaders[name].load, passes.loaders[name].offset = place
            while course.epoch < course.last_epoch:
                self.engine.reseed(derive_seed(self.seed, "epoch", course.epoch, course.restarts))
                if (measured := self._epoch(passes, advance)) is None:
                    self._restart()
                    continue
                course.epoch += 1
                course.measurements += measured
                course.places = {name: (loader.load, loader.offset) for name, loader in passes.loaders.items()}
                self._judge(measured)
                if checkpoint:
                    save_checkpoint(checkpoint, course, self.optimizer)
                watch(measured)

    def _epoch(self, passes: Passes, advance: Advance) -> list[Measurement] | None:
        """None if it diverged."""
        course, epoch, step = self.course, self.course.epoch + 1, self.course.step
        measured: list[Measurement] = []
        totals: list[Tensor] = []
        for name, batches in self.timetable.batches(epoch, course.last_epoch).items():
            recorder, step = self._recorder(name, batches), step + batches
            for at in range(step - batches, step) if name in passes.loaders else ():
                rate = course.rate * course.schedule(at) * min((self.optimizer.steps + 1) / WARM_UP, 1)
                batch, losses = passes.learn(name, rate, averaging=min(1 / (AVERAGED_SHARE * self.planned), 1))
                recorder.take(batch, losses)
                totals.append(loss_and_rows(batch, losses))
                advance(1)
            measured += self._measurements(name, recorder, step)
        if totals:
            loss = mean_loss(totals)
            if not (loss < 1.5 * (course.untrained_loss or 0) + 1 and self.optimizer.average.isfinite().all()):
                advance(-len(totals))
                return None
            if loss < NEGLIGIBLE_LOSS:
                course.ending, course.last_epoch = "nothing left to learn", epoch
        for name in passes.scored:
            if is_due(self.settings.passes[name].epochs, epoch, course.last_epoch):
                measured += self._scores(name, passes.score(name), step)
        course.step = step
        return measured

    def _recorder(self, data_pass: str, batches: int) -> Recorder:
        due = {
            name: metric
            for name, metric in self.settings.metrics.items()
            if data_pass in (metric.passes or self.settings.passes)
            and is_due(metric.epochs, self.course.epoch + 1, self.course.last_epoch)
        }
        return Recorder(due, batches)

    def _scores(self, data_pass: str, scored: list[tuple[Batch, Tensor]], step: int) -> Iterable[Measurement]:
        recorder = self._recorder(data_pass, len(scored))
        for batch, losses in scored:
            recorder.take(batch, losses)
        return self._measurements(data_pass, recorder, step)

    def _measurements(self, data_pass: str, recorder: Recorder, step: int) -> Iterable[Measurement]:
        for metric, label, value in recorder.summaries():
            epoch = self.course.epoch + 1
            yield Measurement(epoch=epoch, step=step, data_pass=data_pass, metric=metric, label=label, value=value)

    def _judge(self, latest: list[Measurement]) -> None:
        """Keeps the latest weights unless they are clearly worse than the best, and cools down on a plateau."""
        course, watched = self.course, self._monitored(self.course.measurements)
        values, is_news = list(watched.values()), bool(self._monitored(latest))
        if not values or values[-1] <= min(values) + NOISE * abs(min(values)):
            self.optimizer.keep()
        is_stuck = is_news and len(values) - 1 - np.argmin(values) >= PATIENCE
        if is_stuck and course.epoch + COOL_DOWN < course.last_epoch:
            course.ending, course.last_epoch = "plateau", course.epoch + COOL_DOWN
            end = course.step + self.timetable.steps_after(course.epoch, course.last_epoch)
            course.schedule = Schedule(end=end, start=course.step, height=course.schedule(course.step))
            self.optimizer.go_back()

    def _monitored(self, measurements: list[Measurement]) -> dict[int, float]:
        """By epoch. The values of a metric with labels count equally."""
        found = [each for each in measurements if f"{each.data_pass}.{each.metric}" == self.settings.monitor]
        return {at.epoch: float(np.mean([each.value for each in found if each.epoch == at.epoch])) for at in found}

    def _restart(self) -> None:
        course = self.course
        if course.restarts == MAX_RESTARTS:
            raise TablekinError(f"Training on table {self.table!r} keeps diverging. Lower `training.learning_rate`.")
        course.restarts, course.rate = course.restarts + 1, course.rate / 5
        logger.warning("Training on table %r diverged, and goes on at a rate of %.2g.", self.table, course.rate)
        self.optimizer.go_back()

    def _shrink_batches(self, error: Exception) -> None:
        course = self.course
        if not is_out_of_memory(error) or course.batch_rows <= MIN_BATCH_ROWS:
            raise error
        course.batch_rows //= 2
        logger.warning(
            "Table %r ran out of memory, and goes on with batches of %d rows.", self.table, course.batch_rows
        )
        self.optimizer.go_back()
