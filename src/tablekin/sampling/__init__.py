"""Draws a synthetic database from a plan, codecs and networks. Torch is imported only when that begins."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tablekin.sampling.cardinality.sizes import check_sizes
from tablekin.sampling.output.inverse import restore
from tablekin.sampling.request import Request, validate_request
from tablekin.sampling.settings import SamplingSettings
from tablekin.tables.keys import Database
from tablekin.tokenization import TableCodecs
from tablekin.training import TrainedNetwork

if TYPE_CHECKING:
    from tablekin.sampling.database import Start

__all__ = [
    "Request",
    "SamplingSettings",
    "check_sizes",
    "class_chances",
    "complete",
    "restore",
    "sample",
    "validate_request",
]

Vocabulary = dict[str, TableCodecs]
Networks = dict[str, TrainedNetwork]


def sample(request: Request, networks: Networks, checkpoint: Path | None = None, spread: Callable = map) -> Database:
    """Every table as numbers, which `restore` turns into the source's types.

    Finished shards are kept in the `checkpoint` folder, and `spread` is the `map` that draws them.
    """
    from tablekin.sampling.database import sample_database

    return sample_database(_start(request, networks), checkpoint, spread)


def complete(request: Request, networks: Networks) -> Database:
    """The given tables with their gaps filled, in the source's types."""
    from tablekin.sampling.conditional import completing

    return {
        name: restore(name, table, request.plan, request.codecs, request.copied, request.seed)
        for name, table in completing.complete(_start(request, networks)).items()
    }


def class_chances(request: Request, networks: Networks, table: str, column: str) -> tuple[pa.Array, np.ndarray]:
    """The classes of a column that the given rows lack, and [rows, classes] their chances."""
    from tablekin.sampling.conditional import completing

    return completing.class_chances(_start(request, networks), table, column)


def _start(request: Request, networks: Networks) -> "Start":
    from tablekin.sampling.database import Start

    order, frames, placed = validate_request(request)
    return Start(order, networks, frames, placed, request.given)
