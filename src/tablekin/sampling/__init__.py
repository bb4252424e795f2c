"""Draws a synthetic database from a plan, codecs and networks. Torch is imported only when that begins."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tablekin.keys import Database
from tablekin.planning import Plan
from tablekin.sampling.inverse import restore
from tablekin.sampling.order import take_order
from tablekin.sampling.settings import SamplingSettings
from tablekin.sampling.sizes import check_sizes
from tablekin.steering.given import Given
from tablekin.tokenization import TableCodecs
from tablekin.training import TrainedNetwork

if TYPE_CHECKING:
    from tablekin.sampling.database import Start

__all__ = ["SamplingSettings", "check_sizes", "class_chances", "complete", "restore", "sample", "take_order"]

Vocabulary = dict[str, TableCodecs]
Networks = dict[str, TrainedNetwork]


def sample(
    plan: Plan,
    codecs: Vocabulary,
    networks: Networks,
    copied: Database,
    settings: SamplingSettings,
    seed: int,
    given: Given | None = None,
    checkpoint: Path | None = None,
    spread: Callable = map,
) -> Database:
    """Every table as numbers, which `restore` turns into the source's types.

    Finished shards are kept in the `checkpoint` folder, and `spread` is the `map` that draws them.
    """
    from tablekin.sampling.database import sample_database

    return sample_database(_start(plan, codecs, networks, copied, settings, seed, given or Given()), checkpoint, spread)


def complete(
    plan: Plan,
    codecs: Vocabulary,
    networks: Networks,
    copied: Database,
    settings: SamplingSettings,
    seed: int,
    given: Given,
) -> Database:
    """The given tables with their gaps filled, in the source's types."""
    from tablekin.sampling import completing

    tables = completing.complete(_start(plan, codecs, networks, copied, settings, seed, given))
    return {name: restore(name, table, plan, codecs, copied, seed) for name, table in tables.items()}


def class_chances(
    plan: Plan,
    codecs: Vocabulary,
    networks: Networks,
    copied: Database,
    settings: SamplingSettings,
    seed: int,
    given: Given,
    *,
    table: str,
    column: str,
) -> tuple[pa.Array, np.ndarray]:
    """The classes of a column that the given rows lack, and [rows, classes] their chances."""
    from tablekin.sampling import completing

    return completing.class_chances(_start(plan, codecs, networks, copied, settings, seed, given), table, column)


def _start(
    plan: Plan,
    codecs: Vocabulary,
    networks: Networks,
    copied: Database,
    settings: SamplingSettings,
    seed: int,
    given: Given,
) -> "Start":
    from tablekin.sampling.database import Start

    order, frames, placed = take_order(plan, codecs, copied, settings, given, seed)
    return Start(order, networks, frames, placed, given)
