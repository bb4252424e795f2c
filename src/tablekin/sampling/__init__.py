"""Draws a synthetic database from a plan, codecs and networks. Torch is imported only when that begins."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tablekin.keys import Database
from tablekin.sampling.inverse import restore
from tablekin.sampling.order import Request, take_order
from tablekin.sampling.settings import SamplingSettings
from tablekin.sampling.sizes import check_sizes
from tablekin.tokenization import TableCodecs
from tablekin.training import TrainedNetwork

if TYPE_CHECKING:
    from tablekin.sampling.database import Start

__all__ = ["Request", "SamplingSettings", "check_sizes", "class_chances", "complete", "restore", "sample", "take_order"]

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
    from tablekin.sampling import completing

    return {
        name: restore(name, table, request.plan, request.codecs, request.copied, request.seed)
        for name, table in completing.complete(_start(request, networks)).items()
    }


def class_chances(request: Request, networks: Networks, table: str, column: str) -> tuple[pa.Array, np.ndarray]:
    """The classes of a column that the given rows lack, and [rows, classes] their chances."""
    from tablekin.sampling import completing

    return completing.class_chances(_start(request, networks), table, column)


def _start(request: Request, networks: Networks) -> "Start":
    from tablekin.sampling.database import Start

    order, frames, placed = take_order(request)
    return Start(order, networks, frames, placed, request.given)
