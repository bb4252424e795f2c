"""Cross-fitted distillation, which keeps a network from learning its subjects by heart (SELENA, Tang et al. 2022).

The subjects lie in two folds, and a teacher learns each. The network that is kept, the student, learns for every row
what the *other* fold's teacher predicts, so it fits a member as it would a stranger. That takes up to 1.3 times
the steps.
"""

import copy
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tablekin.seeds import derive_seed, generator
from tablekin.tokenization.layout import Layout
from tablekin.training.examples import Examples, batch_at
from tablekin.training.loop import Stage, Trainer
from tablekin.training.networks.engine import Engine
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.plan import Pass
from tablekin.training.results import Measurement, PartMetrics
from tablekin.training.settings import TrainingSettings

COMPARED_ROWS = 1024
MANY_ROWS, ROWS_PER_LABEL = 20_000, 50
WARM_SHARE = 2  # an update's few steps must carry the new rows through a teacher and then the student

# A network never forgets a small table, so each teacher starts afresh. Of a larger one, a fold drives the other out.
SMALL = (
    Stage(0.5, fold=0, decay=2),
    Stage(0.5, fold=1, decay=2, is_fresh=True),
    Stage(0.3, decay=0.3),
)
LARGE = (
    Stage(0.4, rates=(1, 0.82)),
    Stage(0.25, fold=0, rates=(0.82, 0.71), averaged=0.16),
    Stage(0.25, fold=1, rates=(0.71, 0.6), averaged=0.16),
    Stage(0.3, rates=(0.6, 0), decay=0.3, averaged=0.08),
)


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
    planned = LARGE if _forgets(engine.layout) else SMALL
    *stages, last = (each._replace(share=each.share * (WARM_SHARE if is_warm else 1)) for each in planned)
    initial, teachers = copy.deepcopy(engine.network.state_dict()), []
    unmeasured = _unmeasured(settings, Trainer(engine, examples, settings, seed, is_warm).planned)
    for at, stage in enumerate(stages):
        if stage.is_fresh:
            engine.network.load_state_dict(initial)
        trainer = Trainer(engine, examples, unmeasured, derive_seed(seed, "teacher", at), is_warm, stage)
        trainer.run(checkpoint and checkpoint.with_stem(f"{checkpoint.stem}-teacher-{at}"), lambda measurements: None)
        if stage.fold is not None:
            teachers.append(engine.teacher(_strangers(examples, stage.fold, seed) if planned is SMALL else []))
    engine.network.load_state_dict(teachers[-1].state_dict())
    last = last._replace(share=1) if settings.steps else last
    return Trainer(engine, examples, settings, seed, is_warm, last, teachers).run(checkpoint, watch)


def _forgets(layout: Layout) -> bool:
    """Whether one fold drives the other out well enough. An attack adds up a family's rows, and rare labels linger."""
    is_ample = layout.rows >= ROWS_PER_LABEL * max((each.size for each in layout.fields if not each.ordered), default=0)
    return is_ample and not layout.is_small and (layout.rows >= MANY_ROWS or not layout.owner)


def _unmeasured(settings: TrainingSettings, steps: int) -> TrainingSettings:
    """The teachers learn the rows that the plan's passes do, and score none."""
    passes = {name: Pass(rows=each.rows, learn=True) for name, each in settings.passes.items() if each.learn}
    return settings.model_copy(update={"passes": passes, "metrics": {}, "monitor": None, "epochs": 3, "steps": steps})


def _strangers(examples: Examples, fold: int, seed: int) -> list[Batch]:
    """Some rows of the other fold."""
    rows = np.flatnonzero(examples.active(examples.folds != fold))
    strangers = examples.shuffled(rows, generator(seed, "strangers"), COMPARED_ROWS)
    return [batch_at(strangers, at, 256) for at in range(0, len(strangers) - 1, 256)]
