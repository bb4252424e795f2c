"""The nodes of the sampling stage."""

from pathlib import Path

import pyarrow as pa

from tablekin import sampling
from tablekin.language import LanguageModel
from tablekin.pipelines.shards import shard_map
from tablekin.planning import Plan
from tablekin.sampling import Request, Sampled, Vocabulary
from tablekin.sampling.conditional.added import read_added
from tablekin.sampling.conditional.given import read_given
from tablekin.sampling.output.preview import preview
from tablekin.sampling.output.values import ValueReader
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
    added: Database,
    settings: SamplingSettings,
    reading: ReadSettings,
    seed: int,
    destination: Destination | None,
) -> None:
    """Refuses a request that cannot be met, or an output that cannot be written. It runs before any training."""
    rows = read_given(given, plan, vocabulary, lookup_tables, reading)
    added = read_added(added, ValueReader(plan, vocabulary, seed), reading)
    order, _, _ = sampling.validate_request(Request(plan, vocabulary, lookup_tables, settings, seed, rows, added))
    if destination:
        refuse(destination.problems(preview(order, lookup_tables), order.sizes.rows, plan.source_schema.constraints()))


def sample(
    plan: Plan,
    vocabulary: Vocabulary,
    lookup_tables: Database,
    given: Database,
    added: Database,
    settings: SamplingSettings,
    reading: ReadSettings,
    seed: int,
    checkpoint: Path | None,
    networks: dict[str, TrainedNetwork],
) -> dict[str, Sampled]:
    """Draws the whole database, parents first."""
    rows = read_given(given, plan, vocabulary, lookup_tables, reading)
    added = read_added(added, ValueReader(plan, vocabulary, seed), reading)
    request = Request(plan, vocabulary, lookup_tables, settings, seed, rows, added)
    sampled = sampling.sample(request, networks, checkpoint, shard_map.get())
    return {name: sampled[name] for name in networks}


def write_texts(
    sampled: dict[str, Sampled],
    model: LanguageModel,
    plan: Plan,
    vocabulary: Vocabulary,
    lookup_tables: Database,
    device: str,
    seed: int,
) -> Database:
    """Writes the learned texts, each for its row."""
    return sampling.write_texts(sampled, model, ValueReader(plan, vocabulary, seed), lookup_tables, device)


def restore(
    name: str,
    sampled: dict[str, Sampled],
    plan: Plan,
    vocabulary: Vocabulary,
    lookup_tables: Database,
    seed: int,
    texts: Database | None = None,
) -> pa.Table:
    """The inverse transform: gives the table the source's columns and types, with fresh ids and stand-ins."""
    return sampling.restore(name, sampled, plan, vocabulary, lookup_tables, seed, texts)


def export(plan: Plan, tables: Database) -> tuple[tuple[Database, Schema], Database]:
    """Gives the database to `output`, which writes it whole or not at all. The view `synthetic` has nothing to save."""
    return (tables, plan.source_schema.constraints()), {}
