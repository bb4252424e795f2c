"""One module for each row of `kinds.py`.

A kind that is learned has `fit_codec(statistics, options)`. Of the others only the presence is learned, and they have
`fit_standin(column)`. A learned kind has that too if some of its values are invented.
"""

from importlib import import_module
from types import ModuleType
from typing import NamedTuple

import pyarrow as pa

from tablekin.columns.codecs import AnyCodec, DigitSettings, Presence
from tablekin.columns.fakers import FakedColumn, StandIn
from tablekin.kinds import Kind
from tablekin.privacy import Statistics


class CodecOptions(NamedTuple):
    """What decides a column's codec, besides its kind and its values."""

    type: pa.DataType | None = None  # of the source's column
    digits: DigitSettings | None = None  # set if the network reads numbers as they are written


def fit_codec(kind: Kind, statistics: Statistics, options: CodecOptions | None = None) -> AnyCodec:
    if not kind.is_learned:
        return Presence.fit(statistics.capped())
    return _module(kind).fit_codec(statistics, options or CodecOptions())


def has_standin(kind: Kind) -> bool:
    return hasattr(_module(kind), "fit_standin")


def fit_standin(kind: Kind, column: FakedColumn) -> StandIn:
    return _module(kind).fit_standin(column)


def _module(kind: Kind) -> ModuleType:
    return import_module(f"{__name__}.{kind.module}")
