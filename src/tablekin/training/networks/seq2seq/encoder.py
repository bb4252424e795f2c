"""Reads a row's context: its owner's tokens, and then those of further ancestors and siblings."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tablekin.tokenization.layout import Field
from tablekin.training.networks.rows.embedding import Embedding
from tablekin.training.networks.seq2seq.settings import Shape
from tablekin.training.networks.seq2seq.stacks import LongReader, ShortReader


class ContextEncoder(nn.Module):
    """A transformer over the context. The owner's tokens come first, in the order of the owner's own network."""

    order: Tensor

    def __init__(self, fields: Sequence[Field], shape: Shape, most_tokens: int) -> None:
        super().__init__()
        inherited = sorted((field.inherits, at) for at, field in enumerate(fields) if field.inherits is not None)
        further = [at for at, field in enumerate(fields) if field.inherits is None]
        self.owner_fields = [field for field, _ in inherited]
        self.register_buffer("order", torch.tensor([*(at for _, at in inherited), *further]), persistent=False)
        self.owner = Embedding([fields[at] for _, at in inherited], shape.width)
        self.further = Embedding([fields[at] for at in further], shape.width)
        self.start = nn.Parameter(torch.empty(shape.width))
        self.length = len(fields) + 1
        is_long = self.length > most_tokens
        self.reader = LongReader(shape, self.length, most_tokens) if is_long else ShortReader(shape, self.length)

    def forward(self, context: Tensor) -> Tensor:
        """[rows, fields] codes -> [rows, length, width]"""
        owner, further = context.index_select(1, self.order).tensor_split([len(self.owner_fields)], 1)
        tokens = [self.start.expand(1, len(context), -1), self.owner(owner), self.further(further)]
        return self.reader(torch.cat(tokens).transpose(0, 1))
