"""An encoder-decoder transformer, as in REaLTabFormer. Attention costs O(tokens²) in a window of a family's rows."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import Cache

from tablekin.tokenization.encoder import FAMILY_FIELDS
from tablekin.tokenization.layout import Layout
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.networks.rows.embedding import Embedding, take
from tablekin.training.networks.rows.output import Output
from tablekin.training.networks.seq2seq.encoder import ContextEncoder
from tablekin.training.networks.seq2seq.sequence import Sequence
from tablekin.training.networks.seq2seq.settings import Seq2SeqSettings, Shape
from tablekin.training.networks.seq2seq.stacks import causal, gpt2

PRIME = 2**31 - 1  # products of numbers below it fit in 64 bits


class Rows(NamedTuple):
    """The codes of some rows, shaped [rows, ...] as in a `Batch`."""

    codes: Tensor
    context: Tensor
    parents: Tensor


class TokenNetwork(nn.Module):
    """A GPT-2 that writes a family's rows token by token, and cross-attends to each row's encoded context."""

    order: Tensor
    slots: Tensor
    draws: Tensor

    def __init__(self, layout: Layout, shape: Shape, settings: Seq2SeqSettings) -> None:
        super().__init__()
        self.layout, self.shape, self.mask_rate = layout, shape, settings.mask_rate
        self.sequence = sequence = Sequence.of(layout, settings)
        self.own = Embedding(layout.fields, shape.width)
        self.start = nn.Parameter(torch.empty(shape.width))
        self.masked = nn.Parameter(torch.empty(shape.width))
        self.depth = nn.Parameter(torch.empty(sequence.window, shape.width))
        # A row's place in its family is part of its marker, which leaves the encoder what a family has in common.
        self.place = Embedding(layout.context[: len(FAMILY_FIELDS)], shape.width)
        outside = layout.context[len(FAMILY_FIELDS) :]
        self.encoder = ContextEncoder(outside, shape, settings.tokens) if outside else None
        self.gpt2 = gpt2(shape, len(sequence), cross_attention=bool(outside) or len(sequence.groups) > 1)
        self.output = Output(layout, shape.width)
        slots = [sequence.place(field) - 1 for field in self.output.learned]
        slots += [sequence.place(pointer.field) for pointer in layout.pointers]
        buffers = {"order": sequence.tokens, "slots": slots, "draws": 0}
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.long), persistent=False)

    def forward(self, batch: Batch) -> Tensor:
        """[fields, rows] losses. A window begins every so many rows, wherever in a family that is."""
        rows = Rows(batch.codes.long(), batch.context.long(), batch.parents.long())
        hidden = self._draw_masks(rows.codes) if self.training and self.mask_rate and torch.is_grad_enabled() else None
        inputs, encoded = self._windows(self.inputs(rows, hidden)), self.encode(rows.context)
        states = self.read(inputs, None if encoded is None else self._windows(encoded), self._windows(batch.follows))
        states = states.flatten(0, 1)[: len(batch)].transpose(0, 1).index_select(0, self.slots)
        losses = self.output.losses(self.output(states, self.output.parents(rows.parents), batch), batch)
        return losses if hidden is None else losses * ~hidden

    def markers(self, context: Tensor) -> Tensor:
        return self.start + self.place.summed(context[:, : len(FAMILY_FIELDS)])

    def inputs(self, rows: Rows, hidden: Tensor | None = None) -> Tensor:
        """[rows, tokens, width]"""
        own = self.own(rows.codes)
        if hidden is not None:
            own = torch.where(hidden[..., None], self.masked, own)
        others = torch.stack([*self.output.parents(rows.parents), self.markers(rows.context)])
        return torch.cat([own, others]).index_select(0, self.order).transpose(0, 1)

    def encode(self, context: Tensor) -> Tensor | None:
        return self.encoder(context[:, len(FAMILY_FIELDS) :]) if self.encoder else None

    def read(self, inputs: Tensor, encoded: Tensor | None, follows: Tensor, cache: Cache | None = None) -> Tensor:
        """The states after all the inputs. Both are [windows, rows, tokens, width], as is the encoded context."""
        family, rows = (~follows).cumsum(1), follows.shape[1]
        sees = (family[:, :, None] == family[:, None, :]).tril()
        inputs = inputs + take(self.depth, sees.sum(2) - 1)[:, :, None]
        own_row = torch.eye(rows, dtype=torch.bool, device=inputs.device)[None]
        earlier, states = [] if encoded is None else [encoded], []
        for group in self.sequence.groups:
            length, source = group.stop - group.start, torch.cat(earlier, 2) if earlier else None
            mask = causal(rows * length, rows * length, inputs.device)
            state = self.decode(
                inputs[:, :, group].flatten(1, 2),
                torch.arange(group.start, group.stop, device=inputs.device).repeat(rows),
                mask & _by_token(sees, length, length) if rows > 1 else mask,
                None if source is None else source.flatten(1, 2),
                _by_token(own_row, length, source.shape[2]) if source is not None and rows > 1 else None,
                cache,
            ).unflatten(1, (rows, length))
            earlier.append(state)
            states.append(state)
        return torch.cat(states, 2)

    def decode(
        self,
        inputs: Tensor,
        positions: Tensor,
        mask: Tensor,
        source: Tensor | None,
        source_mask: Tensor | None,
        cache: Cache | None,
    ) -> Tensor:
        return self.gpt2(
            None,
            cache,  # by position, as transformers has renamed it
            inputs_embeds=inputs,
            position_ids=positions[None],
            attention_mask=mask,
            encoder_hidden_states=source,
            encoder_attention_mask=source_mask,
        ).last_hidden_state

    def _windows(self, rows: Tensor) -> Tensor:
        padding = (0, 0) * (rows.dim() - 1) + (0, -len(rows) % self.sequence.window)
        return F.pad(rows, padding).unflatten(0, (-1, self.sequence.window))

    def _draw_masks(self, codes: Tensor) -> Tensor:
        """[fields, rows]. A hash of a counter on the device is random enough, and a CUDA graph can replay it."""
        mixed = (torch.arange(codes.numel(), device=codes.device) + self.draws.add_(codes.numel())) % PRIME
        for _ in range(3):
            mixed = (mixed ^ (mixed >> 13)) * 1_583_458_089 % PRIME
        return (mixed < self.mask_rate * PRIME).view(codes.T.shape)


def _by_token(rows: Tensor, queries: int, keys: int) -> Tensor:
    """A [windows, rows, rows] mask as [windows, 1, rows * queries, rows * keys]."""
    return rows[:, None, :, None, :, None].expand(-1, -1, -1, queries, -1, keys).flatten(4).flatten(2, 3)
