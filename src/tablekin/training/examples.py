"""A part's examples, shuffled in windows for truncated backpropagation through time. One sort a shuffle.

A long family is cut into windows, so none is dropped.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import torch

from tablekin.tables import chunks
from tablekin.tokenization.layout import Layout
from tablekin.training.networks.compute import free_bytes, is_out_of_memory
from tablekin.training.networks.rows.batch import Batch

WINDOWS = {"rows": 16, "seq2seq": 32}  # short ones put more families into a batch
CPU_MEMORY_MB = 128
GPU_MEMORY_SHARE = 0.1


class Examples:
    """A part's tokenized rows. They stay on the device if they fit, and are otherwise read from their file."""

    def __init__(self, layout: Layout, table: pa.Table, device: torch.device, memory_mb: float | None = None) -> None:
        self.layout, self.table, self.device = layout, table, device
        with chunks.releasing():
            self.follows, self.held_out = table["place"].to_numpy() > 0, table["held_out"].to_numpy()
            self.folds = table["subject"].to_numpy() % 2 if layout.is_distilled else np.zeros(len(table), np.int8)
            learned = chunks.gather(lambda span: _is_learned(table[span]), len(table))
        self.idle = ~learned & ~np.append(learned[1:], False)  # neither learned nor the row before one that is
        fits = table.nbytes <= 2**20 * (_room_mb(device) if memory_mb is None else memory_mb)
        try:
            self._held = Batch.from_examples(layout, table).to(device) if fits else None
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            self._held = None
        chunks.release()

    def active(self, chosen: np.ndarray) -> np.ndarray:
        """The chosen rows that are not idle, unless all are."""
        return active if (active := chosen & ~self.idle).any() else chosen

    def read(self, rows: np.ndarray) -> Batch:
        if self._held is not None:
            return self._held[torch.from_numpy(rows).to(self.device)]
        return Batch.from_examples(self.layout, chunks.take(self.table, rows)).to(self.device)

    def shuffled(self, rows: np.ndarray, rng: np.random.Generator, limit: int | None = None) -> Batch:
        """These rows, or the first so many of them. Other rows appear only as history, and are not learned."""
        begins = ~self.follows[rows] | (np.diff(rows, prepend=-2) != 1)
        run = np.cumsum(begins) - 1
        longest = WINDOWS[self.layout.engine]
        begins |= (np.bincount(run)[run] > longest) & ((rows + rng.integers(longest)) % longest == 0)
        # A window within a family starts one row early, for its history.
        leads = np.flatnonzero(begins & self.follows[rows])
        window = np.insert(np.cumsum(begins) - 1, leads, np.cumsum(begins)[leads] - 1)
        is_lead = np.insert(np.zeros(len(rows), bool), leads, True)
        order = np.argsort(rng.permutation(window[-1] + 1)[window], kind="stable")[:limit]
        # Every batch begins with a row that it does not learn, so the first is there twice.
        order = np.append(order[0], order)
        batch = self.read(np.insert(rows, leads, rows[leads] - 1)[order])
        is_target = torch.from_numpy(~is_lead[order]).to(self.device)
        return replace(batch, learn=batch.learn & is_target[:, None], follows=batch.follows & is_target)


def batch_at(shuffled: Batch, start: int, rows: int) -> Batch:
    """Its first row was the last of the batch before, and is only here as history."""
    batch = shuffled[start : start + rows + 1]
    learn, follows = batch.learn.clone(), batch.follows.clone()
    learn[:1].zero_()
    follows[:1].zero_()
    return replace(batch, learn=learn, follows=follows)


def batches_of(shuffled: Batch, rows: int = 256) -> list[Batch]:
    return [batch_at(shuffled, at, rows) for at in range(0, len(shuffled) - 1, rows)]


def _is_learned(examples: pa.Table) -> np.ndarray:
    learn = examples["learn"].combine_chunks()
    return learn.flatten().to_numpy().reshape(-1, learn.type.list_size).any(1)


def _room_mb(device: torch.device) -> float:
    if device.type == "cuda":
        return GPU_MEMORY_SHARE * free_bytes(device) / 2**20
    return CPU_MEMORY_MB
