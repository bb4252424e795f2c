"""The sizes and options of the `seq2seq` engine."""

from typing import Literal, NamedTuple

from pydantic import Field

from tablekin.record import Record

Size = Literal["large", "medium", "small"]


class Shape(NamedTuple):
    """The dimensions of a transformer."""

    layers: int
    width: int
    heads: int


SHAPES: dict[Size, Shape] = {"large": Shape(6, 768, 12), "medium": Shape(4, 256, 8), "small": Shape(2, 64, 4)}


class Seq2SeqSettings(Record):
    """The settings of the `seq2seq` engine."""

    size: Size | None = Field(None, description="By default small on a CPU, and medium or large on a GPU.")
    tokens: int = Field(512, ge=8, description="The most that one GPT-2 reads at once.")
    window: int = Field(4, ge=1, description="The most rows of a family that it reads at once.")
    mask_rate: float = Field(0, ge=0, lt=1, description="The share of target tokens that training hides.")
    reuse_parent: bool = Field(False, description="Whether a child's encoder is its parent's network, frozen.")
