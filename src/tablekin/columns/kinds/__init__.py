"""One module for each row of `kinds.py`, with a function `fit_codec(statistics, options)`."""

from importlib import import_module
from typing import NamedTuple

import pyarrow as pa

from tablekin.columns.codecs import AnyCodec, DigitSettings
from tablekin.kinds import Kind
from tablekin.privacy import Statistics


class CodecOptions(NamedTuple):
    """What decides a column's codec, besides its kind and its values."""

    type: pa.DataType | None = None  # of the source's column
    digits: DigitSettings | None = None  # set if the network reads numbers as they are written


def fit_codec(kind: Kind, statistics: Statistics, options: CodecOptions | None = None) -> AnyCodec:
    return import_module(f"{__name__}.{kind.module}").fit_codec(statistics, options or CodecOptions())
