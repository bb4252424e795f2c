"""Ingest: reads each table, and then finds the schema of them all."""

from collections.abc import Mapping, Sequence

from kedro.pipeline import Node, Pipeline

from tablekin.pipelines.ingest.nodes import detect, read, read_entry
from tablekin.pipelines.naming import each, whole
from tablekin.pipelines.wiring import database_node, table_node

STAGE = "ingest"
INPUTS = {"declared": "declarations", "settings": "params:ingest", "reading": "params:read"}
OUTPUTS = ["origin", "schema", "profile", whole("typed")]


def create_pipeline(tables: Sequence[str], entries: Mapping[str, str]) -> Pipeline:
    reads = [read_node(table, entries.get(table)) for table in tables]
    return Pipeline([*reads, database_node(STAGE, detect, {**INPUTS, "raw": each(tables, "raw")}, OUTPUTS)])


def read_node(table: str, entry: str | None) -> Node:
    if not entry:
        return table_node(STAGE, read, table, {"source": "source"}, "{}__raw")
    return table_node(STAGE, read_entry, table, {"rows": entry, "settings": "params:read"}, "{}__raw", verb="read")
