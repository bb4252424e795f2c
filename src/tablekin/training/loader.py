"""A block-shuffling data loader that reads ahead. It holds one load of rows for each worker, and one more.

A load is about a shard's worth of rows, and batches are its slices. It depends only on its number and the seed, so a
run can resume anywhere, and streaming changes no result.
"""

from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np

from tablekin.seeds import generator
from tablekin.tables.frames import occurrence
from tablekin.training.examples import Examples, batch_at
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.settings import LoaderSettings

BLOCK = 256  # rows that are read together
MIN_BATCHES = 16  # in a load, which repeats its rows to that end: what is left over after the last batch is dropped
FIRST_ROW_SHARE = 0.12
MAX_EXTRA_REPEATS = 3


class Loader:
    """An endless source of batches from the chosen rows."""

    def __init__(
        self, examples: Examples, chosen: np.ndarray, batch_rows: int, settings: LoaderSettings, seed: int
    ) -> None:
        self.examples, self.chosen, self.batch_rows = examples, chosen, batch_rows
        self.settings, self.seed = settings, seed
        self.shards = np.array([*examples.layout.shards, len(chosen)])
        self.load, self.offset = 0, 0
        self._readers = [ThreadPoolExecutor(1, "tablekin-loader") for _ in range(settings.workers)]
        self._loads: dict[int, Future[Batch | None]] = {}

    def next_batch(self) -> Batch:
        while (load := self._current()) is None or self.offset + self.batch_rows >= len(load):
            del self._loads[self.load]
            self.load, self.offset = self.load + 1, 0
        self.offset += self.batch_rows
        return batch_at(load, self.offset - self.batch_rows, self.batch_rows)

    def wait(self) -> None:
        """For the loads that are being read ahead. No other starts before the next batch is asked for."""
        wait(self._loads.values())

    def close(self) -> None:
        for reader in self._readers:
            reader.shutdown(cancel_futures=True)

    def worker_of(self, load: int) -> int:
        return load % (len(self.shards) - 1) % self.settings.workers

    def rows_of(self, load: int) -> np.ndarray:
        """A round has as many loads as there are shards, and holds each row once. Worker w has shards w, w + n, ..."""
        count, workers = len(self.shards) - 1, self.settings.workers
        round, place = divmod(load, count)
        rng = generator(self.seed, "round", round, self.worker_of(load))
        own = rng.permutation(np.arange(self.worker_of(load), count, workers))
        starts = rng.permutation(np.concatenate([np.arange(self.shards[at], self.shards[at + 1], BLOCK) for at in own]))
        shard = np.searchsorted(self.shards, starts, side="right") - 1
        if self.settings.shards == "whole":
            taken = shard == own[place // workers]
        else:
            taken = (occurrence(shard) + rng.integers(len(own), size=count)[shard]) % len(own) == place // workers
        rows = starts[taken, None] + np.arange(BLOCK)
        rows = np.sort(rows[rows < self.shards[shard[taken] + 1, None]])
        return rows[self.chosen[rows]]

    def _current(self) -> Batch | None:
        for load in range(self.load, self.load + self.settings.workers + 1):
            if load not in self._loads:
                self._loads[load] = self._readers[self.worker_of(load)].submit(self._read, load)
        return self._loads[self.load].result()

    def _read(self, load: int) -> Batch | None:
        if not len(rows := self.rows_of(load)):
            return None
        rng, reads = generator(self.seed, "load", load), -(-MIN_BATCHES * self.batch_rows // len(rows))
        first, *more = (self.examples.shuffled(self._oversample_first_rows(rows, rng), rng) for _ in range(reads))
        return Batch.merge([first, *(each[1:] for each in more)]) if more else first

    def _oversample_first_rows(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A family's first row decides much of the rest, so the first rows of long families are repeated."""
        follows = self.examples.follows
        firsts = rows[~follows[rows] & follows[(rows + 1) % len(follows)]]
        times = min(FIRST_ROW_SHARE * len(rows) / max(len(firsts), 1) - 1, MAX_EXTRA_REPEATS)
        return np.append(rows, rng.choice(firsts, int(times * len(firsts))) if times > 0 else firsts[:0])
