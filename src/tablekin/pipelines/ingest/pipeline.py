from collections.abc import Mapping, Sequence

from kedro.pipeline import Pipeline

from tablekin.pipelines.ingest.nodes import detect, read
from tablekin.pipelines.naming import TABLE_NAME, database_node, each, table_node

STAGE = "ingest"


def create_pipeline(tables: Sequence[str], entries: Mapping[str, str]) -> Pipeline:
    reads = [
        table_node(STAGE, read, table, [TABLE_NAME, entries.get(table, "{}__source"), "params:read"], "{}__raw")
        for table in tables
    ]
    inputs = ["declarations", "params:ingest", "params:read", *each(tables, "raw")]
    return Pipeline(
        [*reads, database_node(STAGE, detect, inputs, ["origin", "schema", "profile", *each(tables, "typed")])]
    )
