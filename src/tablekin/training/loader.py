"""Batches are slices of shuffled windows. A long family is cut into windows, so none is dropped."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from tablekin.network.batch import Batch

WINDOW = 32
FIRST_ROW_SHARE = 0.12
MAX_EXTRA_SERVINGS = 3


class Loader:
    """Serves the `chosen` rows of the examples. Other rows appear only as history, and are not learned."""

    def __init__(self, examples: Batch, chosen: np.ndarray, batch_rows: int, rng: np.random.Generator) -> None:
        self.examples, self.rows, self.batch_rows, self.rng = examples, np.flatnonzero(chosen), batch_rows, rng
        self.follows = examples.follows.cpu().numpy()
        self.left = self.examples[:0]

    def __len__(self) -> int:
        return len(self.rows)

    def next_batch(self) -> Batch:
        while len(self.left) <= self.batch_rows:
            self.left = Batch.merge([self.left, self._epoch(self._with_more_beginnings())])
        batch, self.left = self.left[: self.batch_rows + 1], self.left[self.batch_rows :]
        return _without_first_lesson(batch)

    def once(self, limit: int) -> Iterator[Batch]:
        epoch = Batch.merge([self.examples[:1], self._epoch(self.rows)[:limit]])
        for start in range(0, len(epoch) - 1, self.batch_rows):
            yield _without_first_lesson(epoch[start : start + self.batch_rows + 1])

    def _with_more_beginnings(self) -> np.ndarray:
        """A family's first row sets its course, so long families' first rows are served several times."""
        firsts = self.rows[~self.follows[self.rows] & np.append(self.follows[1:], False)[self.rows]]
        times = min(FIRST_ROW_SHARE * len(self.rows) / max(len(firsts), 1) - 1, MAX_EXTRA_SERVINGS)
        return np.append(self.rows, self.rng.choice(firsts, int(times * len(firsts))) if times > 0 else firsts[:0])

    def _epoch(self, rows: np.ndarray) -> Batch:
        begins = ~self.follows[rows] | (np.diff(rows, prepend=-2) > 1)
        run = np.cumsum(begins) - 1
        is_long = np.bincount(run)[run] > WINDOW
        begins |= is_long & ((rows + self.rng.integers(WINDOW)) % WINDOW == 0)
        # A window within a family starts one row early, for its history.
        leads = np.flatnonzero(begins & self.follows[rows])
        window = np.insert(np.cumsum(begins) - 1, leads, np.cumsum(begins)[leads] - 1)
        is_lead = np.insert(np.zeros(len(rows), bool), leads, True)
        order = np.argsort(self.rng.permutation(window[-1] + 1)[window], kind="stable")
        epoch = self.examples[torch.from_numpy(np.insert(rows, leads, rows[leads] - 1)[order])]
        is_lesson = torch.from_numpy(~is_lead[order]).to(epoch.learn.device)
        return replace(epoch, learn=epoch.learn & is_lesson[:, None], follows=epoch.follows & is_lesson)


def _without_first_lesson(batch: Batch) -> Batch:
    """The first row was the last of the batch before, and is only here as history."""
    learn, follows = batch.learn.clone(), batch.follows.clone()
    learn[0] = follows[0] = False
    return replace(batch, learn=learn, follows=follows)
