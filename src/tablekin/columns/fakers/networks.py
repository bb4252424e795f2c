"""Network addresses in the notations of SQL's types."""

import re
from typing import Literal

import numpy as np
import pyarrow as pa

from tablekin.columns.fakers.scramble import permute
from tablekin.columns.fakers.strings import join
from tablekin.record import Record

PRIVATE, RESERVED = 10, 240  # the first bytes of two blocks that the internet does not route


class Networks(Record):
    """A maker of IPv4 networks of one size: the private ones first, then the reserved ones, then all others."""

    form: Literal["networks"] = "networks"
    prefix: int
    unique: bool

    @property
    def capacity(self) -> int:
        return 2**self.prefix

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        size = 2 ** (self.prefix - 8)
        blocks = np.array(list(dict.fromkeys([PRIVATE, *range(RESERVED, 256), *range(RESERVED)])))
        starts = (blocks[ordinals // size * self.unique] << 24) + (permute(ordinals, size, seed) << 32 - self.prefix)
        quads = (starts >> 24, ".", starts >> 16 & 255, ".", starts >> 8 & 255, ".", starts & 255)
        return join(*quads, f"/{self.prefix}")


def layout(address: str) -> tuple[bool, str]:
    """Whether it is of version 6, and its prefix length as written."""
    return ":" in address, "".join(re.findall(r"/\d+$", address))
