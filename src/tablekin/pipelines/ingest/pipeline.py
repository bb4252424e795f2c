"""Ingest: reads each table, and then finds the schema of them all."""

from collections.abc import Callable, Mapping, Sequence

from kedro.pipeline import Node, Pipeline

from tablekin.pipelines.ingest.nodes import detect, detect_in_proxies, measure, read, read_entry, read_entry_strictly
from tablekin.pipelines.naming import ONCE, each, whole
from tablekin.pipelines.wiring import database_node, table_node

STAGE = "ingest"
INPUTS = {"declared": "declarations", "settings": "params:ingest", "reading": "params:read"}
OUTPUTS = ["origin", "schema", "profile", whole("typed")]


def create_pipeline(tables: Sequence[str], entries: Mapping[str, str]) -> Pipeline:
    reads = [read_node(table, entries.get(table)) for table in tables]
    return Pipeline([*reads, database_node(STAGE, detect, {**INPUTS, "raw": each(tables, "raw")}, OUTPUTS)])


def create_private_pipeline(tables: Sequence[str], entries: Mapping[str, str]) -> Pipeline:
    """Real rows go no further than `measure`. It reads no seed, so a new one spends nothing."""
    budget = {name: f"params:privacy.{name}" for name in ("epsilon", "delta", "owners")}
    proxies = {"proxies": "proxies", "said": "proxy_schema"}
    return Pipeline(
        [
            *(read_node(table, entries.get(table), read_entry_strictly) for table in tables),
            database_node(
                STAGE, measure, {**INPUTS, **budget, "raw": each(tables, "raw")}, [*proxies.values()], [ONCE]
            ),
            database_node(
                STAGE, detect_in_proxies, proxies | {"declared": "declarations", "reading": "params:read"}, OUTPUTS
            ),
        ]
    )


def read_node(table: str, entry: str | None, of_entry: Callable = read_entry) -> Node:
    if not entry:
        return table_node(STAGE, read, table, {"source": "source"}, "{}__raw")
    return table_node(STAGE, of_entry, table, {"rows": entry, "settings": "params:read"}, "{}__raw", verb="read")
