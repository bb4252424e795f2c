"""The nodes of the ordering stage."""

import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.planning import Plan, column_order, planner
from tablekin.planning.column_order.settings import OrderingSettings
from tablekin.planning.settings import PlanningSettings
from tablekin.planning.weighting.settings import Weighting
from tablekin.privacy import PrivacySettings
from tablekin.schema import Schema
from tablekin.tables.keys import Database
from tablekin.tokenization.weighting import weighted_columns
from tablekin.updating.earlier import Earlier


def associate(
    name: str, table: pa.Table, schema: Schema, order: OrderingSettings, seed: int
) -> column_order.Associations:
    """How strongly each pair of columns goes together."""
    return column_order.measure_associations(table, schema.tables[name], order, seed)


def make_plan(
    schema: Schema,
    tables: Database,
    associations: dict[str, column_order.Associations],
    order: OrderingSettings,
    settings: PlanningSettings,
    privacy: PrivacySettings,
    seed: int,
    weights: dict[str, Weighting],
    earlier: Earlier | None = None,
) -> Plan:
    """Decides each table's fields, their order, their context and their constraints."""
    if (schema.ledger and schema.ledger.epsilon) != privacy.epsilon:
        raise TablekinError("The source was ingested with another `privacy.epsilon`, or with none. Run `ingest` too.")
    weighted = {name: (*order.first.get(name, ()), *weighted_columns(each)) for name, each in weights.items()}
    order = order.model_copy(update={"first": order.first | weighted})
    plan = planner.make_plan(
        schema, tables, associations, order, settings, privacy, seed, earlier.model.plan if earlier else None
    )
    return plan.model_copy(update={"ledger": schema.ledger})
