"""Random bytes, and UUIDs stored as bytes."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.lengths import Lengths
from tablekin.columns.fakers.scramble import noise, permute, positions_within
from tablekin.record import Record

COUNTED = 7  # the last bytes count through a shuffle, which keeps values apart
LONGEST = 1024  # a stand-in for a picture need not be as large as one
UUID_BYTES = 16


class Bytes(Record):
    """A maker of random bytes."""

    form: Literal["bytes"] = "bytes"
    lengths: Lengths

    @property
    def capacity(self) -> int:
        return 256 ** min(self.lengths.quantiles[0], COUNTED)

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        lengths = self.lengths.draw(ordinals, seed)
        blocks = -(-lengths // 4)
        bits = noise(np.repeat(noise(ordinals, seed), blocks) + positions_within(blocks), seed)
        data = bits.astype("<u4").view(np.uint8)[positions_within(4 * blocks) < np.repeat(lengths, 4 * blocks)]
        ends, counter = lengths.cumsum(), permute(ordinals, self.capacity, seed)
        for place in range(min(self.lengths.quantiles[0], COUNTED)):
            data[ends - 1 - place] = counter >> 8 * place & 255
        if set(self.lengths.quantiles) == {UUID_BYTES}:  # version 4, variant 1
            data[6::UUID_BYTES] = data[6::UUID_BYTES] & 0x0F | 0x40
            data[8::UUID_BYTES] = data[8::UUID_BYTES] & 0x3F | 0x80
        buffers = [None, pa.py_buffer(np.append(0, ends)), pa.py_buffer(data)]
        return pa.Array.from_buffers(pa.large_binary(), len(ordinals), buffers)


def fit_bytes(column: FakedColumn) -> Bytes:
    if pa.types.is_fixed_size_binary(column.type):
        return Bytes(lengths=Lengths.of(column.type.byte_width))
    lengths = Lengths.fit(column.real.numbers(pc.binary_length), default=UUID_BYTES)
    return Bytes(lengths=lengths.within(4 if column.unique else 1, min(column.max_length or LONGEST, LONGEST)))
