"""Rows of examples as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import pyarrow as pa
import torch
from torch import Tensor

from tablekin.tokenization.layout import Layout


@dataclass(frozen=True)
class Batch:
    """Some examples. Every tensor is [rows, ...], with the rows of a family next to each other."""

    layout: Layout
    codes: Tensor  # [rows, fields]
    learn: Tensor  # [rows, fields]
    references: Tensor  # [rows, all fields' references]
    recalled: Tensor  # [rows, all fields' recalls * LOOK_BACK]
    priors: Tensor  # [rows, the codes of all fields that have one]
    context: Tensor  # [rows, context fields]
    parents: Tensor  # [rows, all pointers' fields]
    rivals: Tensor  # [rows, pointers]
    follows: Tensor  # [rows]: the row above is this one's history
    weights: Tensor  # [rows]
    bins: Tensor  # [rows]: the validation bin, or -1
    subjects: Tensor  # [rows]: their numbers, in a random order. The odd and the even ones are the two folds

    @classmethod
    def from_examples(cls, layout: Layout, examples: pa.Table) -> "Batch":
        def matrix(name: str) -> Tensor:
            if name not in examples.column_names:
                return torch.empty(len(examples), 0, dtype=torch.int16)
            return torch.tensor(examples[name].combine_chunks().flatten().to_numpy()).view(len(examples), -1)

        def column(name: str, default: float) -> Tensor:
            if name not in examples.column_names:
                return torch.full((len(examples),), default)
            return torch.tensor(examples[name].to_numpy())

        names = ("codes", "references", "recalled", "priors", "context", "parents", "rivals")
        matrices = {name: matrix(name) for name in names}
        columns = {"follows": column("place", 0) > 0, "weights": column("weight", 1.0), "bins": column("bin", -1)}
        columns["subjects"] = column("subject", 0)
        return cls(layout, learn=matrix("learn").bool(), **columns, **matrices)

    @classmethod
    def merge(cls, batches: Sequence["Batch"]) -> "Batch":
        if any(batch.layout != batches[0].layout for batch in batches):
            raise TypeError("Batches with different layouts cannot be merged: their codes mean different things.")
        joined = {name: torch.cat([getattr(batch, name) for batch in batches]) for name in batches[0].tensors}
        return cls(batches[0].layout, **joined)

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "layout"}

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Tensor | slice) -> "Batch":
        return Batch(self.layout, **{name: tensor[rows] for name, tensor in self.tensors.items()})

    def to(self, device: torch.device) -> "Batch":
        return Batch(self.layout, **{name: tensor.to(device) for name, tensor in self.tensors.items()})
