from collections.abc import Mapping, Sequence

from kedro.pipeline import Node, Pipeline

from tablekin.pipelines.ingest.nodes import detect, read
from tablekin.pipelines.naming import TABLE_NAME, database_node, each, table_node

STAGE = "ingest"


def create_pipeline(tables: Sequence[str], entries: Mapping[str, str]) -> Pipeline:
    reads = [read_node(table, entries.get(table, "{}__source")) for table in tables]
    inputs = ["declarations", "params:ingest", "params:read", *each(tables, "raw")]
    return Pipeline([*reads, database_node(STAGE, detect, inputs, outputs(tables))])


def read_node(table: str, source: str) -> Node:
    return table_node(STAGE, read, table, [TABLE_NAME, source, "params:read"], "{}__raw")


def outputs(tables: Sequence[str]) -> list[str]:
    return ["origin", "schema", "profile", *each(tables, "typed")]
