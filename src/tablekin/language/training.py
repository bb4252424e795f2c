"""Trains the decoder: minibatch descent with warm-up, linear decay, weight averaging and early stopping.

The effort sets how many tokens are read, so the time does not grow with a large corpus. Two cores share each batch.
"""

import logging
import math
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from tablekin.language.calibration import Targets, calibrate, pair_shares
from tablekin.language.corpus import EXAMPLES
from tablekin.language.model import LanguageConfig, LanguageModel, Lexicon
from tablekin.language.network import Network
from tablekin.progress import progress
from tablekin.seeds import derive_seed, generator
from tablekin.tables.keys import Database
from tablekin.training.networks.compute import choose_device, one_thread, second_core, sole_user
from tablekin.training.networks.engine import UpdateRule
from tablekin.training.optimizer import Optimizer
from tablekin.training.settings import TrainingSettings

logger = logging.getLogger(__name__)

TOKENS = {"draft": 500_000, "standard": 2_500_000, "best": 12_000_000}
EPOCHS = {"draft": 2, "standard": 4, "best": 8}  # the most, unless that gives too few steps
FEWEST_STEPS = {"draft": 80, "standard": 200, "best": 400}
PRETRAINED_SHARE = 0.1  # of those
HALF_BATCH, SMALLEST_HALF_BATCH = 1024, 256  # tokens
POOL = 16  # halves of a batch whose examples are sorted by length together
RATE, PRETRAINED_RATE = 0.006, 3e-4
WARM_UP, AVERAGED_SHARE, DECAY = 15, 0.03, 0.3
CHECKS, PATIENCE, CHECKED_HALVES = 10, 3, 12
NOISE = 0.003  # a held-out loss this share above the best is as good
SEQUENCES = ("previous", "columns", "progress", "targets")


class _Examples:
    """The corpus as flat arrays, from which padded batches are cut."""

    def __init__(self, examples: pa.Table, device: torch.device) -> None:
        lists = {name: examples[name].combine_chunks() for name in examples.column_names if name != "held_out"}
        self.flat = {name: each.flatten().to_numpy(zero_copy_only=False) for name, each in lists.items()}
        self.conditions = self.flat["conditions"].reshape(len(examples), -1)
        self.lengths, self.device = lists["targets"].value_lengths().to_numpy(), device
        self.starts, self.held_out = self.lengths.cumsum() - self.lengths, examples["held_out"].to_numpy()

    def targets(self, lexicon: Lexicon) -> Targets:
        """Of the training examples."""
        flat, shape = self.flat, (len(lexicon.columns), len(lexicon.tokens))
        weights = flat["weights"] * ~self.held_out.repeat(self.lengths)
        counts = np.bincount(np.ravel_multi_index((flat["columns"], flat["targets"]), shape), weights, math.prod(shape))
        tables = np.array([name for name, _ in lexicon.columns])[flat["columns"][self.starts]]
        return Targets(
            {each.name: self.conditions[tables == each.name] for each in lexicon.tables},
            counts.reshape(shape),
            pair_shares(flat["previous"], flat["targets"], weights, flat["is_common_pair"], len(lexicon.tokens)),
        )

    def halves(self, rows: np.ndarray, tokens: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """One epoch. Each has examples of like length, and is followed by one from the other end of its pool."""
        rows = rng.permutation(rows)
        for pool in _cut(rows, self.lengths[rows], POOL * tokens):
            pool = pool[np.argsort(self.lengths[pool], kind="stable")]
            parts = _cut(pool, self.lengths[pool], tokens)
            for at in rng.permutation(math.ceil(len(parts) / 2)):
                yield from (parts[each] for each in dict.fromkeys((at, len(parts) - 1 - at)))

    def loss(self, network: Network, rows: np.ndarray, most: float = math.inf) -> tuple[Tensor, float]:
        """The weighted sum of at `most` so much for each token, and the sum of the weights."""
        places = np.arange(self.lengths[rows].max())
        tokens = self.starts[rows, None] + np.minimum(places, self.lengths[rows, None] - 1)
        weights = self.flat["weights"][tokens] * (places < self.lengths[rows, None])
        previous, columns, steps, targets = (self._tensor(self.flat[name][tokens]).long() for name in SEQUENCES)
        conditions = self._tensor(self.conditions[rows]).long()
        states, learned = network.states(previous, columns, steps, conditions), self._tensor(weights > 0)
        losses = network.losses(states[learned], columns[learned], targets[learned])
        return losses.clamp(max=most) @ self._tensor(weights[weights > 0]), float(weights.sum())

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=self.device)


@dataclass(frozen=True)
class _Learner:
    """A network with the optimizer's rule for each of its parameters."""

    network: Network

    def update_rule(self, parameter: str) -> UpdateRule:
        is_hidden = ".layers." in parameter and "norm" not in parameter and not self.network.is_pretrained
        return UpdateRule(decay=0.0 if "norm" in parameter or parameter == "bias" else DECAY, orthogonal=is_hidden)


def train(lexicon: Lexicon, corpus: Database, settings: TrainingSettings, seed: int) -> LanguageModel:
    if not lexicon.tables:
        return LanguageModel(LanguageConfig(lexicon=lexicon), {})
    device, name = choose_device(settings.device), settings.text_model
    with sole_user(device), one_thread(), second_core() as helper:
        examples = _Examples(corpus[EXAMPLES], device)
        real = examples.targets(lexicon)
        network = (
            Network.pretrained(lexicon, name)
            if name
            else Network.fresh(lexicon, real.tokens, derive_seed(seed, "language"))
        )
        losses = _descend(network.to(examples.device), examples, settings, helper, seed)
        calibrate(network, real, helper, seed)
        return network.save(losses)


def _schedule(tokens: int, settings: TrainingSettings, is_pretrained: bool) -> tuple[int, int]:
    """The steps, and the tokens in half a batch."""
    effort, share = settings.effort, PRETRAINED_SHARE if is_pretrained else 1
    read, fewest = share * min(TOKENS[effort], EPOCHS[effort] * tokens), math.ceil(share**0.5 * FEWEST_STEPS[effort])
    half = int(np.clip(read / fewest / 2, SMALLEST_HALF_BATCH, HALF_BATCH))
    return settings.text_steps or settings.steps or max(math.ceil(read / half / 2), fewest), half


def _descend(
    network: Network, examples: _Examples, settings: TrainingSettings, helper: Executor, seed: int
) -> dict[int, float]:
    """Leaves the network with its best weights, and gives the held-out losses."""
    optimizer, rng = Optimizer(_Learner(network)), generator(seed, "language", "batches")
    learned, unseen = np.flatnonzero(~examples.held_out), np.flatnonzero(examples.held_out)
    steps, half = _schedule(examples.lengths[learned].sum(), settings, network.is_pretrained)
    checked = list(islice(examples.halves(unseen, HALF_BATCH, rng), CHECKED_HALVES))
    halves = (rows for _ in range(2 * steps) for rows in examples.halves(learned, half, rng))
    rate, losses = PRETRAINED_RATE if network.is_pretrained else RATE, dict[int, float]()

    def gradient(rows: np.ndarray) -> Tensor:
        return optimizer.gradient(examples.loss(network, rows)[0] / (2 * half))

    with progress("Training on text", steps) as advance:
        for step in range(1, steps + 1):
            theirs = helper.submit(gradient, next(halves))
            summed = gradient(next(halves)).add_(theirs.result())
            optimizer.prepare(
                rate * min(step / WARM_UP, 1, 1.5 * (1 - (step - 1) / steps)), min(1 / (AVERAGED_SHARE * steps), 1)
            )
            optimizer.step(summed)
            advance(1)
            if step * CHECKS // steps > (step - 1) * CHECKS // steps:
                with optimizer.averaged():
                    losses[step] = _held_out_loss(network, examples, checked)
                if losses[step] <= (as_good := (1 + NOISE) * min(losses.values())):
                    optimizer.save_best()
                elif min(list(losses.values())[-PATIENCE:]) > as_good:
                    break
    optimizer.restore_best()
    return losses if checked else {}


@torch.no_grad()
def _held_out_loss(network: Network, examples: _Examples, halves: list[np.ndarray]) -> float:
    """No token counts as worse than a blind guess, or one subject's odd texts would end the training."""
    sums = [examples.loss(network, rows, math.log(len(network.lexicon.tokens))) for rows in halves]
    return sum(float(loss) for loss, _ in sums) / max(sum(weight for _, weight in sums), 1)


def _cut(rows: np.ndarray, lengths: np.ndarray, tokens: int) -> list[np.ndarray]:
    """Into runs of about so many tokens."""
    runs = (lengths.cumsum() - lengths) * max(round(lengths.sum() / tokens), 1) // max(lengths.sum(), 1)
    return np.split(rows, np.flatnonzero(np.diff(runs)) + 1) if len(rows) else []
