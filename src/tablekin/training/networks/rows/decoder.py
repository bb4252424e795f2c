"""The network one field at a time, from NumPy arrays: all that the sampler needs of it."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tablekin.training.networks.rows.embedding import OFFSET_CLASSES, offset_classes
from tablekin.training.networks.rows.network import RowNetwork
from tablekin.training.networks.rows.slot import Slot, centred

MOST_ROWS = {"cpu": 8192, "cuda": 65_536}  # side by side


@dataclass
class RowState:
    """Rows that are partly drawn."""

    recalled: Tensor  # [rows, width] from the history
    total: Tensor  # [rows, width] that, the context and the fields so far, centred
    codes: Tensor  # [rows, fields]
    previous: Tensor  # [rows, fields] of the row before plus 1, or 0
    context: Tensor  # [rows, context fields]

    def take(self, index: np.ndarray) -> "RowState":
        at = torch.from_numpy(index).to(self.total.device)
        return RowState(*(tensor.index_select(0, at) for tensor in vars(self).values()))


class Decoder:
    """A trained network as the sampler uses it, with its tables of embeddings worked out once."""

    def __init__(self, network: RowNetwork) -> None:
        self.network, self.device = network.requires_grad_(False), network.start.device
        self.fields, self.most_rows = network.layout.fields, MOST_ROWS[self.device.type]
        self.context = centred(network.context.table()) / max(len(network.layout.context), 1) ** 0.5
        own = network.own.table().split(network.own.sizes)
        offsets = network.offsets.split([field.references * OFFSET_CLASSES for field in self.fields])
        self.additions = [centred(torch.cat(tables)) for tables in zip(offsets, own, strict=True)]
        self.classes = [  # by a code's distance from its reference, plus the field's size
            offset_classes(torch.arange(2 * each.size + 1), *map(torch.tensor, (each.size, each.ordered))).numpy()
            for each in self.fields
        ]
        slots = [Slot(network, at, own) for at in range(len(network.output.fields))]
        self.slots = dict(zip(network.output.learned, slots, strict=False))
        self.pointer_slots = slots[len(self.slots) :]

    @property
    def memory_size(self) -> int:
        return self.network.history.size if self.network.history else 0

    def begin(self, context: np.ndarray, memory: np.ndarray, previous: np.ndarray) -> RowState:
        network, before, known = self.network, self._long(previous + 1), self._long(context)
        total = centred(network.start).repeat(len(before), 1)
        if context.shape[1]:
            total += F.embedding_bag(known + network.context.starts, self.context, mode="sum")
        recalled = total.new_zeros(len(total), 1)
        if network.history:
            recalled = centred(network.history.recall(self._float(memory)))
        return RowState(recalled, total.add_(recalled), torch.zeros_like(before), before, known)

    def logits(self, state: RowState, field: int, references: np.ndarray) -> Tensor:
        states = self.slots[field](state.total, state.codes, state.previous)
        logits = self.network.output.logits(states, field, near := self._long(references))
        if linear := self.network.output.linear:
            logits += linear.logits(field, state.context, state.codes, near)
        if field in (corrections := self.network.output.corrections).spans:
            near = near[:, : self.fields[field].references].expand(len(logits), -1)
            logits += corrections(field, self.fields[field].size, state.context, state.codes, near)
        return logits

    def advance(self, state: RowState, field: int, codes: np.ndarray, references: np.ndarray) -> None:
        state.codes[:, field] = drawn = self._long(codes)
        if not (count := self.fields[field].references):
            state.total += self.additions[field].index_select(0, drawn)
            return
        near, size = references[:, :count], self.fields[field].size
        added = np.column_stack([self.classes[field][codes[:, None] - near + size] * (near >= 0), codes])
        added += OFFSET_CLASSES * np.arange(count + 1)
        state.total += F.embedding_bag(self._long(added), self.additions[field], mode="sum")

    def queries(self, state: RowState, pointer: int, scopes: np.ndarray) -> np.ndarray:
        state.codes[:, self.network.layout.pointers[pointer].field] = self._long(scopes)
        states = self.pointer_slots[pointer](state.total, state.codes, state.previous)
        return (states @ self.network.output.pointers[pointer].query).cpu().numpy()

    def keys(self, pointer: int, parents: np.ndarray) -> np.ndarray:
        return self.network.output.pointers[pointer].keys_of(self._long(parents)).cpu().numpy()

    def join(self, state: RowState, pointer: int, parents: np.ndarray) -> None:
        state.total += centred(self.network.output.pointers[pointer].embedding.summed(self._long(parents)))

    def codes(self, state: RowState) -> np.ndarray:
        return state.codes.cpu().numpy()

    def remember(self, state: RowState, memory: np.ndarray) -> np.ndarray:
        history = self.network.history
        return history.step(state.total - state.recalled, self._float(memory)).cpu().numpy() if history else memory

    def _long(self, codes: np.ndarray) -> Tensor:
        return torch.from_numpy(codes.copy()).to(self.device).long()

    def _float(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)
