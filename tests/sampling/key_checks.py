"""Fits a small model through the library, and checks what it draws with pandas alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from tablekin import ingest, planning, sampling, tokenization, training
from tablekin.ingest.settings import IngestSettings
from tablekin.planning import column_order
from tablekin.planning.planner import make_plan
from tablekin.planning.settings import PlanningSettings
from tablekin.privacy import PrivacySettings
from tablekin.storage.read_settings import ReadSettings


@dataclass
class Fitted:
    real: dict
    plan: planning.Plan
    codecs: dict
    networks: dict
    copied: dict

    def sample(self, seed=0, **settings):
        settings = sampling.SamplingSettings(**settings)
        sampled = sampling.sample(sampling.Request(self.plan, self.codecs, self.copied, settings, seed), self.networks)
        return {
            name: as_frame(sampling.restore(name, sampled, self.plan, self.codecs, self.copied, seed))
            for name, table in sampled.items()
        }

    def faults(self, made):
        tables = self.plan.database_schema.tables
        return [f"{name}: {fault}" for name in tables for fault in _faults(name, tables, self.real, made)]


def fit(tables, schema, steps=1, width=16, from_source=None):
    raw = {name: as_arrow(table) for name, table in tables.items()}
    tables, schema, _ = ingest.prepare(
        raw, *map(ingest.read_schema, (schema, from_source)), IngestSettings(), ReadSettings()
    )
    order = column_order.OrderingSettings()
    associations = {
        name: column_order.measure_associations(tables[name], schema.tables[name], order, 0) for name in tables
    }
    plan = make_plan(schema, tables, associations, order, PlanningSettings(), PrivacySettings(), 0)
    arranged = tokenization.arrange(plan, tables, 0)
    codecs = {name: tokenization.fit_codecs(name, plan, arranged[name]) for name in tables}
    tokens = {name: tokenization.encode(name, plan, codecs[name], arranged[name]) for name in tables}
    settings = training.TrainingSettings(steps=steps, width=width, device="cpu")
    networks = {
        name: training.train(*examples, settings, 0)[0]
        for name, examples in tokenization.join_context(plan, codecs, tokens).items()
    }
    real = {name: as_frame(table) for name, table in tables.items()}
    return Fitted(real, plan, codecs, networks, tokenization.copied_tables(plan, tables))


def valid_sample(model, **settings):
    made = model.sample(**settings)
    assert model.faults(made) == []
    return made


def link(columns, parent):
    return {"columns": [columns] if isinstance(columns, str) else columns, "parent": parent}


def as_arrow(table):
    if isinstance(table, pa.Table):
        return table
    return pa.Table.from_pandas(pd.DataFrame(table), preserve_index=False).replace_schema_metadata()


def as_frame(table):
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def parent_positions(child, parent, columns, parent_columns):
    """Each child's row in the parent, or -1."""
    keys = parent[list(parent_columns)].reset_index(drop=True).dropna()
    known = dict(zip(keys.itertuples(index=False, name=None), keys.index, strict=True))
    return np.array([known.get(key, -1) for key in child[list(columns)].itertuples(index=False, name=None)], int)


def child_counts(child, parent, columns, parent_columns):
    rows = parent_positions(child, parent, columns, parent_columns)
    return np.bincount(rows[rows >= 0], minlength=len(parent))


def depths(parents):
    """How far each row is from its root, or None if some rows form a loop. A root may point at itself."""
    parents = np.where(parents == np.arange(len(parents)), -1, parents)
    depth, at = np.zeros(len(parents), int), parents
    for _ in range(len(parents) + 1):
        if (at < 0).all():
            return depth
        depth, at = depth + (at >= 0), np.where(at < 0, -1, parents[at])
    return None


def _faults(name, tables, real, made):
    schema, rows = tables[name], made[name]
    if len(real[name]) and not len(rows):
        yield "empty"
    if not rows.dtypes.equals(real[name].dtypes):
        yield "other columns or types"
    yield from (f"new nulls in {column}" for column in rows if rows[column].hasnans > real[name][column].hasnans)
    yield from (f"repeated {key}" for key in schema.unique_keys if rows[list(key)].dropna().duplicated().any())
    yield from (f"equal {a} and {b}" for a, b in schema.distinct if (rows[a] == rows[b]).any())
    for key in schema.foreign_keys:
        found, source = (
            parent_positions(it[name], it[key.parent], key.columns, key.parent_columns) for it in (made, real)
        )
        if key.enforced and ((found < 0) & rows[list(key.columns)].notna().all(axis=1)).any():
            yield f"orphans in {key.columns}"
        if key.parent == name and depths(source) is not None and depths(found) is None:
            yield f"a loop in {key.columns}"
        if tables[key.parent].synthesize and len(rows):
            yield from _bound_faults(name, key, real, made)


def _bound_faults(name, key, real, made):
    source, counts = (child_counts(it[name], it[key.parent], key.columns, key.parent_columns) for it in (real, made))
    if not len(source) or not len(counts):
        return
    exact = source.min() == source.max() and len(source) >= 5
    if counts.min() < (source.min() if exact else min(source.min(), 1)):
        yield f"too few rows under {key.parent} by {key.columns}"
    if counts.max() > source.max() and (exact or (source.max() <= 2 and (source > 0).sum() >= 20)):
        yield f"too many rows under {key.parent} by {key.columns}"
