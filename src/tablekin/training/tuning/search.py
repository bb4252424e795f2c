"""Random search on Ray Tune, with the median stopping rule. Each trial costs at most one training.

Trials run in waves and are compared with earlier waves only, so timing decides nothing.
"""

import logging
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ray import tune

from tablekin.errors import TablekinError
from tablekin.training import TrainingSettings
from tablekin.training.tuning.trial import TrialTable, run_trial

logger = logging.getLogger(__name__)

FIRST_WAVE = 2  # each later wave is as large as all before it
GRACE_EPOCHS = 3
RETRIES = 3  # of a trial whose worker or machine is lost
ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",  # which prints whatever the verbosity
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_AUTO_INIT": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_MAX_PENDING_TRIALS_PG": "64",  # for a searcher that it does not know, Tune starts one at a time
}


@dataclass
class Trial:
    """The scores of one choice of settings, and how its training ended."""

    curve: dict[tuple[str, int], float] = field(default_factory=dict)  # the score by part and epoch
    ending: Literal["finished", "stopped", "failed"] | None = None
    failure: str = ""

    @property
    def score(self) -> float:
        """Lower is better. Only a trial that trained every table has one."""
        return next(reversed(self.curve.values()), math.inf) if self.ending == "finished" else math.inf


def search(
    tables: Sequence[TrialTable],
    settings: Sequence[TrainingSettings],
    seed: int,
    folder: Path,
    *,
    gpus: int,
    workers: int | None,
) -> list[Trial]:
    """One trial for each of the `settings`, on the cluster that Ray is connected to. Tune works in `folder`."""
    waves = _Waves(len(settings), workers)
    trainable = tune.with_parameters(_train, tables=tables, settings=settings, seed=seed)
    tune.Tuner(
        tune.with_resources(trainable, {"cpu": 1, "gpu": gpus}),
        tune_config=tune.TuneConfig(search_alg=waves, num_samples=len(settings), reuse_actors=True),
        run_config=tune.RunConfig(
            name="trials",
            storage_path=str(folder),
            stop=_Stopper(waves),
            verbose=0,
            failure_config=tune.FailureConfig(max_failures=RETRIES),
        ),
    ).fit()
    return waves.trials


def _train(
    config: dict[str, int], tables: Sequence[TrialTable], settings: Sequence[TrainingSettings], seed: int
) -> None:
    try:
        run_trial(tables, settings[config["number"]], seed, tune.report)
    except TablekinError as error:  # such as divergence, which another attempt would only repeat
        tune.report({"failure": str(error)})


class _Waves(tune.search.Searcher):
    def __init__(self, count: int, workers: int | None) -> None:
        super().__init__(metric="training_iteration", mode="max")  # Tune wants one that every result has
        self.trials = [Trial() for _ in range(count)]
        self._workers = workers or count
        self._numbers: dict[str, int] = {}

    def suggest(self, trial_id: str) -> dict[str, int] | None:
        """None makes Tune ask again later."""
        number = len(self._numbers)
        running = sum(not trial.ending for trial in self.trials[:number])
        if running >= self._workers or not all(trial.ending for trial in self._earlier(number)):
            return None
        self._numbers[trial_id] = number
        return {"number": number}

    def should_stop(self, trial_id: str, result: dict[str, Any]) -> bool:
        """Whether the trial is behind the median of the earlier ones that came this far."""
        number = self._numbers[trial_id]
        trial = self.trials[number]
        if "failure" in result:
            trial.ending, trial.failure = "failed", result["failure"]
        elif "score" in result and not trial.ending:
            trial.curve[point := (result["part"], result["epoch"])] = result["score"]
            rivals = [each.curve[point] for each in self._earlier(number) if point in each.curve]
            if rivals and result["epoch"] >= GRACE_EPOCHS and not result["score"] <= statistics.median(rivals):
                trial.ending = "stopped"
        return trial.ending is not None

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        number = self._numbers[trial_id]
        trial = self.trials[number]
        if error:
            trial.ending, trial.failure = "failed", "Its worker kept failing. A cluster needs a shared `--workspace`."
        trial.ending = trial.ending or "finished"
        logger.info("Trial %d of %d %s", number + 1, len(self.trials), trial.ending)

    def _earlier(self, number: int) -> list[Trial]:
        return self.trials[: 1 << (number.bit_length() - 1)] if number >= FIRST_WAVE else []

    def save(self, checkpoint_path: str) -> None:
        """A search is not resumed."""


class _Stopper(tune.Stopper):
    def __init__(self, waves: _Waves) -> None:
        self._waves = waves

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return self._waves.should_stop(trial_id, result)

    def stop_all(self) -> bool:
        return False
