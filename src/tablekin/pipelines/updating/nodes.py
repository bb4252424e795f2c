"""The nodes of an update."""

from tablekin import ingest, sampling
from tablekin.ingest.profile import TableProfile
from tablekin.ingest.settings import IngestSettings
from tablekin.origin import Declarations, Origin
from tablekin.planning import Plan
from tablekin.sampling.output.values import ValueReader
from tablekin.sampling.settings import SamplingSettings
from tablekin.schema import Schema
from tablekin.seeds import derive_seed
from tablekin.storage.read_settings import ReadSettings
from tablekin.tables.keys import Database
from tablekin.tokenization import TableCodecs
from tablekin.training import TrainedNetwork
from tablekin.updating.earlier import Earlier
from tablekin.updating.id_reconciliation import reconcile_ids
from tablekin.updating.joining import joined
from tablekin.updating.new_rows import in_common_types, read_new_rows, updated_schema


def draw_replay(earlier: Earlier, device: str, seed: int) -> Database:
    """A database like the one that the model learned, for want of the real one."""
    model, seed = earlier.model, derive_seed(seed, "replay")
    settings = SamplingSettings.model_validate({"device": device})
    plan, vocabulary, copied = model.plan, model.vocabulary, model.lookup_tables
    sampled = sampling.sample(sampling.Request(plan, vocabulary, copied, settings, seed), model.networks)
    read = ValueReader(plan, vocabulary, seed)
    texts = sampling.write_texts(sampled, model.language, read, copied, device) if model.language else None
    return {
        name: sampling.restore(name, sampled, plan, vocabulary, copied, seed, texts) for name in model.origin.tables
    }


def join(
    earlier: Earlier,
    replay: Database,
    declared: Declarations,
    settings: IngestSettings,
    reading: ReadSettings,
    seed: int,
    raw: Database,
) -> tuple[Origin, Schema, ingest.Profile, Database]:
    """Makes one database of the old rows and the new ones."""
    origin = earlier.model.origin.model_copy(update={"location": declared.origin.location})
    origin = origin.with_sources(declared.origin.sources)
    schema = updated_schema(earlier.schema, declared.by_user, settings, replay)
    new = read_new_rows(raw, replay, schema, settings, reading)
    old = {}
    for name, about in schema.tables.items():
        old[name], new[name] = in_common_types(name, replay[name], new[name], about)
    if not earlier.is_real:
        rewrites = earlier.model.plan.rewrites  # ids may lie within documents
        old = reconcile_ids(rewrites.apply(old), rewrites.apply(new), earlier.model, derive_seed(seed, "replay"))
        old = rewrites.undo(old)
    tables, schema = joined(
        old, new, schema, declared.by_source, is_real=earlier.is_real, drop_invalid=settings.drop_invalid_rows
    )
    profile = ingest.Profile(tables={name: TableProfile(rows=len(table)) for name, table in tables.items()})
    return origin, schema, profile, tables


def carry_over(name: str, earlier: Earlier, plan: Plan, vocabulary: dict[str, TableCodecs]) -> TrainedNetwork:
    """The old weights, by field and code, in the places that the new plan and vocabulary give them."""
    from tablekin.updating import warm_start

    return warm_start.transfer_weights(name, earlier.model, plan, vocabulary)
