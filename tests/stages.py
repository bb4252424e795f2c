"""The library's stages up to training, for tests that look between them."""

import pyarrow as pa

from tablekin import ingest, tokenization
from tablekin.parameters import IngestSettings, OrderingSettings, PlanningSettings, PrivacySettings, ReadSettings
from tablekin.planning import column_order
from tablekin.planning.planner import make_plan
from tablekin.schema import Schema


def planned(frames, schema=None):
    raw = {name: pa.Table.from_pandas(frame, preserve_index=False) for name, frame in frames.items()}
    declared = ingest.read_schema({"tables": schema or {}})
    tables, schema, _ = ingest.prepare(raw, declared, Schema(), IngestSettings(), ReadSettings())
    order = OrderingSettings()
    associations = {
        name: column_order.measure_associations(tables[name], schema.tables[name], order, 0) for name in tables
    }
    return make_plan(schema, tables, associations, order, PlanningSettings(), PrivacySettings(), 0), tables


def examples_of(frames, schema=None):
    plan, tables = planned(frames, schema)
    arranged = tokenization.arrange(plan, tables, 0)
    codecs = {name: tokenization.fit_codecs(name, plan, arranged[name]) for name in tables}
    tokens = {name: tokenization.encode(name, plan, codecs[name], arranged[name]) for name in tables}
    return tokenization.join_context(plan, codecs, tokens)


def child_of(parent, column, **more):
    return {"foreign_keys": [{"columns": [column], "parent": parent}], **more}
