from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from tablekin import sampling
from tablekin.pipelines.grouping import by_table
from tablekin.planning import Plan
from tablekin.sampling import Request, Vocabulary
from tablekin.sampling.conditional.given import read_given
from tablekin.sampling.output.preview import preview
from tablekin.sampling.settings import SamplingSettings
from tablekin.schema import Schema
from tablekin.storage.destination import Destination, refuse
from tablekin.storage.read_settings import ReadSettings
from tablekin.tables.keys import Database
from tablekin.training import TrainedNetwork


def check_request(
    plan: Plan,
    vocabulary: Vocabulary,
    lookup_tables: Database,
    given: Database,
    settings: SamplingSettings,
    reading: ReadSettings,
    seed: int,
    destination: Destination | None,
) -> None:
    """Refuses a request that cannot be met, or an output that cannot be written. It runs before any training."""
    rows = read_given(given, plan, vocabulary, lookup_tables, reading)
    order, _, _ = sampling.validate_request(Request(plan, vocabulary, lookup_tables, settings, seed, rows))
    if destination:
        refuse(
            destination.problems(preview(order, lookup_tables), order.sizes.rows, plan.database_schema.constraints())
        )


def sample(
    plan: Plan,
    vocabulary: Vocabulary,
    lookup_tables: Database,
    given: Database,
    settings: SamplingSettings,
    reading: ReadSettings,
    seed: int,
    checkpoint: Path | None,
    spread: Callable,
    names: list[str],
    *trained: TrainedNetwork,
) -> list[pa.Table]:
    """Draws the whole database, parents first."""
    [networks], rows = by_table(names, *trained), read_given(given, plan, vocabulary, lookup_tables, reading)
    sampled = sampling.sample(
        Request(plan, vocabulary, lookup_tables, settings, seed, rows), networks, checkpoint, spread
    )
    return [sampled[name] for name in names]


def restore(
    name: str, sampled: pa.Table, plan: Plan, vocabulary: Vocabulary, lookup_tables: Database, seed: int
) -> pa.Table:
    """The inverse transform: gives the table the source's columns and types, with fresh ids and stand-ins."""
    return sampling.restore(name, sampled, plan, vocabulary, lookup_tables, seed)


def export(plan: Plan, names: list[str], *synthetic: pa.Table) -> tuple[Database, Schema]:
    """The database as one piece, which the `output` dataset writes whole or not at all."""
    [tables] = by_table(names, *synthetic)
    return tables, plan.database_schema.constraints()
