"""`tablekin tune`: the stages before training, a search over training, and the best settings as a file."""

import math
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from tablekin import parameters
from tablekin.atomic_write import staged, temporary_folder
from tablekin.errors import TablekinError, unknown_name
from tablekin.orchestration.execution import cluster
from tablekin.orchestration.jobs import tasks
from tablekin.orchestration.jobs.job import Job
from tablekin.pipelines.naming import dataset_of
from tablekin.storage.destination import check_writable
from tablekin.training import TrainingSettings
from tablekin.training.tuning.space import Choice, candidates, nested
from tablekin.training.tuning.trial import TrialTable

if TYPE_CHECKING:
    from tablekin.training.tuning.search import Trial


def tune(job: Job, file: Path) -> str:
    """Writes the parameters file, and gives a table of the trials."""
    _check(job, file)
    given = job.parameters
    trial_tables = _trial_tables(job)
    choices = candidates(given.tuning, {each.layout.parts["rows"].engine for each in trial_tables}, given.seed)
    settings = [_with(given.training, choice) for choice in choices]
    with cluster.connected(given.runner), temporary_folder(job.workspace) as folder:
        import ray

        from tablekin.training.tuning.search import ENVIRONMENT, search

        gpus = int(given.training.device != "cpu" and "GPU" in ray.cluster_resources())
        with cluster.environment(ENVIRONMENT):
            trials = search(trial_tables, settings, given.seed, folder, gpus=gpus, workers=given.runner.workers)
    best = min(range(len(trials)), key=lambda number: trials[number].score)
    if math.isinf(trials[best].score):
        raise TablekinError(trials[0].failure or f"No table has enough rows to measure {given.training.monitor} on.")
    note = f"# Trial {best + 1} of {len(trials)} had the lowest {given.training.monitor}: {trials[best].score:.6g}.\n"
    with staged(file) as draft:
        draft.write_text(note + yaml.safe_dump({"training": _values(settings[best], choices)}), encoding="utf-8")
    return "\n".join([*_table(choices, trials, best), f"Parameters: {file}"])


def _check(job: Job, file: Path) -> None:
    if job.parameters.privacy.epsilon:
        raise TablekinError("Tuning is not covered by differential privacy. Leave out the epsilon, or do not tune.")
    cluster.require_ray()
    if file.suffix not in (".yml", ".yaml"):
        raise TablekinError(f"The parameters are written as YAML, so name the file {file.stem or 'parameters'}.yml.")
    if file.is_dir() or (file.exists() and not job.parameters.overwrite):
        raise TablekinError(f"{file} exists. Name another file, or replace a file with --overwrite.")
    if file.exists():
        job.delivery.keep_apart(str(file))
    check_writable(file.parent)
    if not job.parameters.training.monitor:
        raise TablekinError("Trials are compared by `training.monitor`, so it cannot be null.")
    for table in set(job.parameters.tuning.tables) - set(job.origin.tables):
        raise unknown_name("table", table, job.origin.tables)


def _trial_tables(job: Job) -> list[TrialTable]:
    catalog = tasks.encode(job).catalog
    trial_tables = [
        TrialTable(catalog.load(dataset_of(table, "layout")), catalog[dataset_of(table, "examples")].load)
        for table in job.parameters.tuning.tables or job.origin.tables
    ]
    if not (
        trial_tables := [each for each in trial_tables if any(part.is_trainable for part in each.layout.parts.values())]
    ):
        raise TablekinError("There is nothing to tune: these tables are copied, empty or hold only keys.")
    return trial_tables


def _with(settings: TrainingSettings, choice: Choice) -> TrainingSettings:
    base = {"training": settings.model_dump(exclude_unset=True)}
    return parameters.resolve(base, {f"training.{name}": value for name, value in choice.items()}).training


def _values(settings: TrainingSettings, choices: list[Choice]) -> dict:
    """Of the settings that were searched, also where the given ones won."""
    everything = settings.model_dump(mode="json")
    return nested({name: reduce(getitem, name.split("."), everything) for name in choices[-1]})


def _table(choices: list[Choice], trials: "list[Trial]", best: int) -> list[str]:
    lines = []
    for number, (choice, trial) in enumerate(zip(choices, trials, strict=True)):
        tried = ", ".join(f"{name}={value}" for name, value in choice.items()) or "the given settings"
        if trial.ending == "finished":
            result = f"{trial.score:.4f}{' (best)' * (number == best)}"
        else:
            result = trial.failure or "stopped in epoch {1} of {0}".format(*next(reversed(trial.curve)))
        lines.append(f"{number + 1:>3}  {tried:<36} {result}")
    return lines
