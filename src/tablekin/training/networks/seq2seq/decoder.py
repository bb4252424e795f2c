"""Incremental decoding with a key-value cache, on NumPy arrays. A token costs O(layers * width * (width + tokens))."""

import copy
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import DynamicCache, EncoderDecoderCache

from tablekin.tokenization.encoder import FAMILY_FIELDS
from tablekin.training.networks.compute import free_bytes
from tablekin.training.networks.seq2seq.network import Rows, TokenNetwork
from tablekin.training.networks.seq2seq.stacks import causal

CACHE_BYTES = {"cpu": 2**26, "cuda": 2**32}
FREE_SHARE = 0.1  # of a GPU's memory, as each shard has a cache of its own


@dataclass
class TokenState:
    """A batch of rows that are partly drawn. Tokens are read only when a state is needed, and then all at once."""

    decoder: "TokenDecoder"
    rows: Rows
    marker: Tensor  # [rows, width]
    sees: Tensor  # [rows, earlier rows] in the window
    source: Tensor | None  # [rows, tokens, width]: the encoded context, and the states of the earlier groups
    states: Tensor  # [rows, tokens read in this group, width]; only the last, if there are no further groups
    cache: DynamicCache
    source_cache: DynamicCache
    read: int = 0
    known: int = 1  # how many tokens could be read

    def take(self, index: np.ndarray) -> "TokenState":
        self.decoder.catch_up(self, self.known)  # or else every branch would read the same tokens again
        is_all = np.array_equal(index, np.arange(len(self.marker)))
        at = slice(None) if is_all else torch.from_numpy(index).to(self.marker.device)
        return replace(
            self,
            rows=Rows(*(codes[at].clone() for codes in self.rows)),
            marker=self.marker[at],
            sees=self.sees[at],
            source=None if self.source is None else self.source[at],
            states=self.states[at],
            cache=_branch(self.cache, at),
            source_cache=_branch(self.source_cache, at),
        )


class TokenDecoder:
    """The `Decoding` of a `TokenNetwork`. A family's memory is its latest rows' codes, read again before each row."""

    def __init__(self, network: TokenNetwork) -> None:
        self.network, self.device = network.requires_grad_(False), network.start.device
        layout, self.sequence = network.layout, network.sequence
        self.fields, self.cache_bytes = layout.fields, CACHE_BYTES[self.device.type]
        if self.device.type == "cuda":
            self.cache_bytes = min(self.cache_bytes, int(FREE_SHARE * free_bytes(self.device)))
        self.tables = network.own.table().split(network.own.sizes)
        self.described = np.cumsum([0, *(len(pointer.describe) for pointer in layout.pointers)])
        self.widths = [len(layout.fields), len(layout.context), int(self.described[-1])]

    @property
    def memory_size(self) -> int:
        """Each remembered row has a flag that it is there."""
        return (self.sequence.window - 1) * (1 + sum(self.widths))

    @property
    def most_rows(self) -> int:
        """That should be drawn at once, for the cache to fit in memory."""
        layers, width, _ = self.network.shape
        tokens = self.sequence.window * (len(self.sequence) + len(self.network.layout.context))
        return max(self.cache_bytes // (tokens * layers * 2 * width * 4), 16)

    def begin(self, context: np.ndarray, memory: np.ndarray, previous: np.ndarray) -> TokenState:
        network, count = self.network, len(context)
        window = self._long(memory).view(count, self.sequence.window - 1, 1 + sum(self.widths))
        window = window[:, window[:, :, 0].any(0)]
        sees, earlier = window[:, :, 0] > 0, Rows(*window[:, :, 1:].flatten(0, 1).split(self.widths, 1))
        codes, parents = (window.new_zeros(count, self.widths[at]) for at in (0, 2))
        rows, cache = Rows(codes, self._long(context), parents), DynamicCache()
        encoded = self._encode(torch.cat([rows.context, earlier.context]))
        if sees.numel():
            network.read(
                network.inputs(earlier).unflatten(0, sees.shape),
                None if encoded is None else encoded[count:].unflatten(0, sees.shape),
                F.pad(sees, (1, -1)),
                EncoderDecoderCache(cache, DynamicCache()),
            )
        marker, source = network.markers(rows.context), None if encoded is None else encoded[:count].clone()
        return TokenState(self, rows, marker, sees, source, marker[:, None][:, :0], cache, DynamicCache())

    def logits(self, state: TokenState, field: int, references: np.ndarray) -> Tensor:
        self.catch_up(state, self.sequence.place(field))
        return self.network.output.logits(state.states[:, -1], field, self._long(references))

    def advance(self, state: TokenState, field: int, codes: np.ndarray, references: np.ndarray) -> None:
        state.rows.codes[:, field] = self._long(codes)
        state.known = self.sequence.place(field) + 1

    def queries(self, state: TokenState, pointer: int, scopes: np.ndarray) -> np.ndarray:
        """The scope is only on trial: the parent that is found may lie in another."""
        trial = state.take(np.arange(len(scopes)))
        self.advance(trial, self.network.layout.pointers[pointer].field, scopes, np.empty(0))
        self.catch_up(trial, trial.known)
        return (trial.states[:, -1] @ self.network.output.pointers[pointer].query).cpu().numpy()

    def keys(self, pointer: int, parents: np.ndarray) -> np.ndarray:
        return self.network.output.pointers[pointer].keys_of(self._long(parents)).cpu().numpy()

    def join(self, state: TokenState, pointer: int, parents: np.ndarray) -> None:
        state.rows.parents[:, self.described[pointer] : self.described[pointer + 1]] = self._long(parents)
        state.known = self.sequence.place(len(self.fields) + pointer) + 1

    def codes(self, state: TokenState) -> np.ndarray:
        return state.rows.codes.cpu().numpy()

    def remember(self, state: TokenState, memory: np.ndarray) -> np.ndarray:
        latest = F.pad(torch.cat(state.rows, 1), (1, 0), value=1).cpu().numpy().astype(memory.dtype)
        return np.hstack([memory, latest])[:, latest.shape[1] :]

    def catch_up(self, state: TokenState, end: int) -> None:
        """Reads the tokens before `end`."""
        assert state.read <= end, "fields are drawn in their order"
        for group in self.sequence.groups:
            if state.read < end and group.start <= state.read < group.stop:
                if state.read == group.start > 0:
                    state.source = state.states if state.source is None else torch.cat([state.source, state.states], 1)
                    state.states, state.cache, state.source_cache = state.states[:, :0], DynamicCache(), DynamicCache()
                self._read(state, range(state.read, min(end, group.stop)))

    def _read(self, state: TokenState, places: range) -> None:
        inputs = torch.stack([self._embed(state, self.sequence.tokens[place]) for place in places], 1)
        mask = causal(len(places), state.cache.get_seq_length() + len(places), self.device)
        if state.sees.numel():
            earlier = state.sees.repeat_interleave(len(self.sequence), 1)
            mask = mask & F.pad(earlier, (0, places.stop), value=True)[:, None, None]
        states = self.network.decode(
            inputs + self.network.depth[state.sees.sum(1), None],
            torch.arange(places.start, places.stop, device=self.device),
            mask,
            state.source,
            None,
            EncoderDecoderCache(state.cache, state.source_cache),
        )
        state.states = torch.cat([state.states, states], 1) if len(self.sequence.groups) > 1 else states[:, -1:]
        state.read = places.stop

    def _embed(self, state: TokenState, token: int) -> Tensor:
        if token < len(self.fields):
            return self.tables[token][state.rows.codes[:, token]]
        if (pointer := token - len(self.fields)) < len(self.network.output.pointers):
            return self.network.output.parents(state.rows.parents)[pointer]
        return state.marker

    def _encode(self, context: Tensor) -> Tensor | None:
        """Once for all the rows that share it, as those of a family mostly do."""
        if not self.network.encoder:
            return None
        distinct, which = context[:, len(FAMILY_FIELDS) :].unique(dim=0, return_inverse=True)
        return self.network.encoder(distinct)[which]

    def _long(self, codes: np.ndarray) -> Tensor:
        return torch.from_numpy(codes.astype(np.int64)).to(self.device)


def _branch(cache: DynamicCache, rows: Tensor | slice) -> DynamicCache:
    """A cache grows into new tensors, so branches can share the old ones."""
    branch = copy.copy(cache)
    branch.layers = [copy.copy(layer) for layer in cache.layers]
    branch.batch_select_indices(rows)  # type: ignore[arg-type]
    return branch
