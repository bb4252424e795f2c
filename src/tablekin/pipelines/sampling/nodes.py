import pyarrow as pa

from tablekin import sampling
from tablekin.keys import Database
from tablekin.parameters import SamplingSettings
from tablekin.pipelines.naming import by_table
from tablekin.planning import Plan
from tablekin.schema import Schema
from tablekin.tokenization import TableCodecs
from tablekin.training import TrainedNetwork

Vocabulary = dict[str, TableCodecs]


def check_sizes(plan: Plan, settings: SamplingSettings) -> None:
    """Refuses sizes that cannot be met. It needs the plan alone, so it runs before training."""
    sampling.check_sizes(plan, settings)


def sample(
    plan: Plan,
    vocabulary: Vocabulary,
    lookup_tables: Database,
    settings: SamplingSettings,
    seed: int,
    names: list[str],
    *trained: TrainedNetwork,
) -> list[pa.Table]:
    """Draws the whole database, parents first."""
    [networks] = by_table(names, *trained)
    sampled = sampling.sample(plan, vocabulary, networks, lookup_tables, settings, seed)
    return [sampled[name] for name in names]


def restore(
    name: str, sampled: pa.Table, plan: Plan, vocabulary: Vocabulary, lookup_tables: Database, seed: int
) -> pa.Table:
    """The inverse transform: gives the table the source's columns and types, with fresh ids and stand-ins."""
    return sampling.restore(name, sampled, plan, vocabulary, lookup_tables, seed)


def export(plan: Plan, names: list[str], *synthetic: pa.Table) -> tuple[Database, Schema]:
    """The database as one piece, which the `output` dataset writes whole or not at all."""
    [tables] = by_table(names, *synthetic)
    return tables, plan.database_schema
