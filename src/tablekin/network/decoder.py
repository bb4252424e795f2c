"""The network one field at a time, on NumPy arrays: all that the sampler needs of it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tablekin.network.embedding import OFFSET_CLASSES, offset_classes
from tablekin.network.rows import RowNetwork


@dataclass
class RowState:
    """Rows that are partly drawn."""

    recalled: Tensor  # [rows, width] from the history
    total: Tensor  # [rows, width] the context and the fields so far
    codes: Tensor  # [rows, fields]
    previous: Tensor  # [rows, fields] of the row before, or -1

    def take(self, index: np.ndarray) -> "RowState":
        at = torch.from_numpy(index).to(self.total.device)
        return RowState(
            *(tensor.index_select(0, at) for tensor in (self.recalled, self.total, self.codes, self.previous))
        )


class Decoder:
    def __init__(self, network: RowNetwork) -> None:
        self.network, self.device = network.requires_grad_(False), network.start.device
        self.fields = network.layout.fields
        # With a last row of zeros, for code -1.
        self.tables = [
            torch.cat([network.own.table(index, field.size), network.start.new_zeros(1, network.width)])
            for index, field in enumerate(self.fields)
        ]
        self.slots = {field: slot for slot, field in enumerate(network.learned)}
        self.heads = {
            field: (head, slice(place, place + 1))
            for head, group in zip(network.heads, network.groups, strict=True)
            for place, field in enumerate(group)
        }

    @property
    def memory_size(self) -> int:
        return self.network.history.size if self.network.history else 0

    def begin(self, context: np.ndarray, memory: np.ndarray, previous: np.ndarray) -> RowState:
        network = self.network
        total = network.start + network.context.summed(self._long(context))
        recalled = network.history.recall(self._float(memory)) if network.history else torch.zeros_like(total)
        return RowState(recalled, total, torch.zeros_like(before := self._long(previous)), before)

    def logits(self, state: RowState, field: int, references: np.ndarray) -> np.ndarray:
        head, only = self.heads[field]
        padded = np.full((1, len(state.total), head.references), -1)
        padded[0, :, : self.fields[field].references] = references[:, : self.fields[field].references]
        states = self._state(state, self.slots[field], field, self.fields[field].partner)
        return head(states[None], self._long(padded), only)[0, :, : self.fields[field].size].cpu().numpy()

    def advance(self, state: RowState, field: int, codes: np.ndarray, references: np.ndarray) -> None:
        state.codes[:, field] = drawn = self._long(codes)
        state.total += self.tables[field].index_select(0, drawn)
        for at in range(self.fields[field].references):
            place = self.network.reference_starts[field] + at
            classes = offset_classes(drawn, self._long(references[:, at]), self.network.reference_ordered[place])
            state.total += self.network.offsets.index_select(0, classes + place * OFFSET_CLASSES)

    def queries(self, state: RowState, pointer: int, scopes: np.ndarray) -> np.ndarray:
        field = self.network.layout.pointers[pointer].field
        state.codes[:, field] = self._long(scopes)
        states = self._state(state, len(self.slots) + pointer, field, field)
        return (states @ self.network.pointers[pointer].query).cpu().numpy()

    def keys(self, pointer: int, parents: np.ndarray) -> np.ndarray:
        pointing = self.network.pointers[pointer]
        keys = [pointing.keys(pointing.embedding.summed(each)) for each in self._long(parents).split(4096)]
        return torch.cat(keys).cpu().numpy()

    def join(self, state: RowState, pointer: int, parents: np.ndarray) -> None:
        state.total += self.network.pointers[pointer].embedding.summed(self._long(parents))

    def codes(self, state: RowState) -> np.ndarray:
        return state.codes.cpu().numpy()

    def remember(self, state: RowState, memory: np.ndarray) -> np.ndarray:
        history = self.network.history
        return history.step(state.total, self._float(memory)).cpu().numpy() if history else memory

    def _state(self, state: RowState, slot: int, field: int, partner: int | None) -> Tensor:
        network = self.network
        direct = network.start.new_zeros(1, network.width)
        if partner is not None:
            direct = network.from_partner[slot] * self.tables[partner][state.codes[:, partner]]
        if network.history:
            direct = direct + network.from_previous[slot] * self.tables[field][state.previous[:, field]]
        return network.decode(state.total + state.recalled, direct, network.scale[slot], network.shift[slot])

    def _long(self, codes: np.ndarray) -> Tensor:
        return torch.from_numpy(codes.astype(np.int64)).to(self.device)

    def _float(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)
