from collections.abc import Sequence

from kedro.pipeline import Pipeline

from tablekin.pipelines.naming import COVERAGE, TABLE_NAME, TABLE_NAMES, WEIGHTS, database_node, each, table_node
from tablekin.pipelines.tokenization.nodes import arrange, encode, fit_codecs, join_context

STAGE = "tokenization"


def create_pipeline(tables: Sequence[str]) -> Pipeline:
    fit_inputs = [TABLE_NAME, "plan", "{}__arranged"]
    encode_inputs = [TABLE_NAME, "plan", "{}__codecs", "{}__arranged"]
    return Pipeline(
        [
            database_node(
                STAGE,
                arrange,
                ["plan", COVERAGE, "params:seed", TABLE_NAMES, *each(tables, "typed")],
                ["lookup_tables", "held_out", *each(tables, "arranged")],
            ),
            *(table_node(STAGE, fit_codecs, table, fit_inputs, "{}__codecs") for table in tables),
            *(table_node(STAGE, encode, table, encode_inputs, "{}__tokens") for table in tables),
            database_node(
                STAGE,
                join_context,
                ["plan", WEIGHTS, COVERAGE, TABLE_NAMES, *each(tables, "codecs"), *each(tables, "tokens")],
                ["vocabulary", *each(tables, "layout"), *each(tables, "examples")],
            ),
        ]
    )
