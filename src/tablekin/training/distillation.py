"""Cross-fitted distillation, which keeps a small table from being learned by heart (SELENA, Tang et al. 2022).

The subjects lie in two folds, and a teacher learns each. The network that is kept, the student, learns for every row
what the *other* fold's teacher predicts, so it fits a member as it would a stranger. That takes 1.25 times the
steps.
"""

import copy
from collections.abc import Callable
from pathlib import Path

import numpy as np
from torch import nn

from tablekin.seeds import derive_seed, generator
from tablekin.training.epoch_schedule import EpochSchedule
from tablekin.training.examples import Examples, batches_of
from tablekin.training.loop import Stage, Trainer, planned_steps
from tablekin.training.networks.compute import over_cores
from tablekin.training.networks.engine import Engine
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.plan import Pass
from tablekin.training.results import Measurement, PartMetrics
from tablekin.training.settings import TrainingSettings

COMPARED_ROWS = 1024
WARM_SHARE = 2  # an update's few steps must carry the new rows through a teacher and then the student

TEACHER, STUDENT = Stage(0.5, decay=2), Stage(0.25, decay=0.3)


def distil(
    engine: Engine,
    examples: Examples,
    settings: TrainingSettings,
    seed: int,
    is_warm: bool,
    checkpoint: Path | None,
    watch: Callable[[list[Measurement]], None],
) -> PartMetrics:
    """Leaves the engine with the student, whose training alone is measured. It takes all the steps that are set."""
    share = WARM_SHARE if is_warm else 1
    unmeasured = _unmeasured(settings, planned_steps(engine, settings, examples.device, is_warm))

    def teacher_of(fold: int) -> nn.Module:
        own, stage = copy.deepcopy(engine), TEACHER._replace(share=share * TEACHER.share, fold=fold)
        trainer = Trainer(own, examples, unmeasured, derive_seed(seed, "teacher", fold), is_warm, stage)
        trainer.run(checkpoint and checkpoint.with_stem(f"{checkpoint.stem}-teacher-{fold}"), lambda measurements: None)
        return own.teacher(_strangers(examples, fold, seed))

    teachers = over_cores(examples.device, teacher_of, range(2))
    engine.network.load_state_dict(teachers[-1].state_dict())
    stage = STUDENT._replace(share=1 if settings.steps else share * STUDENT.share)
    return Trainer(engine, examples, settings, seed, is_warm, stage, teachers).run(checkpoint, watch)


def _unmeasured(settings: TrainingSettings, steps: int) -> TrainingSettings:
    """The teachers learn the rows that the plan's passes do, and score none."""
    passes = {name: Pass(rows=each.rows, learn=True) for name, each in settings.passes.items() if each.learn}
    steps = EpochSchedule(settings, steps).total  # passes may set their own
    return settings.model_copy(update={"passes": passes, "metrics": {}, "monitor": None, "epochs": 3, "steps": steps})


def _strangers(examples: Examples, fold: int, seed: int) -> list[Batch]:
    """Some rows of the other fold."""
    rows = np.flatnonzero(examples.active(examples.folds != fold))
    return batches_of(examples.shuffled(rows, generator(seed, "strangers"), COMPARED_ROWS))
