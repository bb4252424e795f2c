from typing import Any

import pyarrow as pa

from tablekin.pipelines.grouping import by_table
from tablekin.planning import Plan, column_order, planner
from tablekin.planning.column_order.settings import OrderingSettings
from tablekin.planning.settings import PlanningSettings
from tablekin.planning.weighting.settings import Weighting
from tablekin.privacy import PrivacySettings
from tablekin.schema import Schema
from tablekin.tokenization.weighting import weighted_columns


def associate(
    name: str, table: pa.Table, schema: Schema, settings: OrderingSettings, seed: int
) -> column_order.Associations:
    """How strongly each pair of columns goes together."""
    return column_order.measure_associations(table, schema.tables[name], settings, seed)


def make_plan(
    schema: Schema,
    order: OrderingSettings,
    settings: PlanningSettings,
    privacy: PrivacySettings,
    seed: int,
    earlier: Plan | None,
    weights: dict[str, Weighting],
    names: list[str],
    *per_table: Any,
) -> Plan:
    """Decides each table's fields, their order, their context and their constraints."""
    tables, associations = by_table(names, *per_table)
    weighted = {name: (*order.first.get(name, ()), *weighted_columns(each)) for name, each in weights.items()}
    order = order.model_copy(update={"first": order.first | weighted})
    return planner.make_plan(schema, tables, associations, order, settings, privacy, seed, earlier)
