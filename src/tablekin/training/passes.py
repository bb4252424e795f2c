"""Runs the plan's passes over one part's examples."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from tablekin.seeds import derive_seed, generator
from tablekin.tables.frames import HOLDOUT, TRAINING, VALIDATION
from tablekin.training.examples import Examples, batches_of
from tablekin.training.loader import Loader
from tablekin.training.networks.compute import over_cores, second_core
from tablekin.training.networks.engine import Engine, Losses
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.optimizer import Optimizer
from tablekin.training.plan import Rows
from tablekin.training.settings import TrainingSettings
from tablekin.training.step import GraphedStep, learn, learn_in_halves, losses_of


class Passes:
    """The loaders of the passes that learn, and the batches of those that score. A pass with no rows is left out."""

    def __init__(
        self,
        engine: Engine,
        learner: Losses,
        optimizer: Optimizer,
        examples: Examples,
        settings: TrainingSettings,
        batch_rows: int,
        scored_rows: int | None,
        max_weight: float,
        fold: int | None,
        seed: int,
    ) -> None:
        """Passes learn by the `learner`'s losses, and from one `fold` if that is given."""
        self.network, self.optimizer, self.device = engine.network, optimizer, examples.device
        self._beside = second_core()
        self._learn: Callable[[Batch], Tensor] = partial(learn, learner, optimizer, max_weight=max_weight)
        if examples.device.type == "cuda":
            self._learn = GraphedStep(self._learn, self._wait_for_loaders)
        elif fold is None and engine.learns_in_halves(batch_rows):  # the other fold has the second core
            self._learn = partial(learn_in_halves, learner, optimizer, self._beside, max_weight=max_weight)
        self.loaders: dict[str, Loader] = {}
        self.scored: dict[str, list[Batch]] = {}  # the same each time
        for name, each in settings.passes.items():
            chosen = chosen_rows(examples, each.rows, settings)
            if each.learn and chosen.any():
                in_fold = chosen & (examples.folds == fold)
                chosen = examples.active(in_fold if in_fold.any() else chosen)
                self.loaders[name] = Loader(examples, chosen, batch_rows, settings.loader, derive_seed(seed, name))
            elif chosen.any():
                limit = each.batches * batch_rows if each.batches else scored_rows
                rows = examples.shuffled(np.flatnonzero(chosen), generator(seed, name), limit)
                self.scored[name] = batches_of(rows, batch_rows)

    def learn(self, name: str, rate: float, averaging: float) -> tuple[Batch, Tensor]:
        batch = self.loaders[name].next_batch()
        self.optimizer.prepare(rate, averaging)
        return batch, self._learn(batch)

    @torch.no_grad()
    def loss_ahead(self, batches: int) -> float:
        """The mean loss on the first batches of the learning passes, which then start again."""
        totals = []
        for loader in self.loaders.values():
            for batch in (loader.next_batch() for _ in range(batches)):
                totals.append(loss_and_rows(batch, losses_of(self.network, batch)))
            loader.load, loader.offset = 0, 0
        return mean_loss(totals) if totals else 0

    @torch.no_grad()
    def score(self, name: str) -> list[tuple[Batch, Tensor]]:
        """With the averaged weights."""
        self.network.eval()
        with self.optimizer.averaged():
            losses = over_cores(self.device, partial(losses_of, self.network), self.scored[name])
        self.network.train()
        return list(zip(self.scored[name], losses, strict=True))

    def _wait_for_loaders(self) -> None:
        for loader in self.loaders.values():
            loader.wait()

    def close(self) -> None:
        self._beside.shutdown()
        for loader in self.loaders.values():
            loader.close()


def loss_and_rows(batch: Batch, losses: Tensor) -> Tensor:
    """The batch's total loss, and how many of its rows are learned: the others are only history, and cost nothing."""
    return torch.stack([losses.sum(), batch.learn.any(1).sum()])


def mean_loss(totals: list[Tensor]) -> float:
    loss, rows = torch.stack(totals).sum(0).tolist()
    return loss / max(rows, 1)


def chosen_rows(examples: Examples, rows: Rows, settings: TrainingSettings) -> np.ndarray:
    """The holdout is half of the held-out families, and validates too unless a pass asks for it."""
    held_out = examples.held_out * (not examples.held_out.all())
    if rows == "validation" and all(each.rows != "holdout" for each in settings.passes.values()):
        return held_out != TRAINING
    return held_out == {"train": TRAINING, "validation": VALIDATION, "holdout": HOLDOUT}[rows]
