"""Tokenization: turns each table's rows into the examples that its network learns from."""

from collections.abc import Sequence

from kedro.pipeline import Pipeline

from tablekin.pipelines.naming import each, whole
from tablekin.pipelines.tokenization.nodes import arrange, encode, fit_codecs, gather_texts, join_context
from tablekin.pipelines.wiring import database_node, table_node

STAGE = "tokenization"


def create_pipeline(tables: Sequence[str], with_text: bool = False) -> Pipeline:
    shared = {"plan": "plan", "coverage": "params:training.validation"}
    own = {"plan": "plan", "arranged": "arranged@{}"}
    encoded = {"vocabulary": each(tables, "codecs"), "tokens": each(tables, "tokens")}
    texts = {"plan": "plan", "tables": whole("typed"), "held_out": "held_out", "seed": "params:seed"}
    return Pipeline(
        [
            *[database_node(STAGE, gather_texts, texts, ["lexicon", "corpus"])] * with_text,
            database_node(
                STAGE,
                arrange,
                shared | {"tables": whole("typed"), "seed": "params:seed"},
                ["lookup_tables", "held_out", whole("arranged")],
            ),
            *(table_node(STAGE, fit_codecs, table, own, "{}__codecs") for table in tables),
            *(table_node(STAGE, encode, table, own | {"codecs": "{}__codecs"}, "{}__tokens") for table in tables),
            database_node(
                STAGE,
                join_context,
                {**shared, **encoded, "weights": "params:training.weights"},
                ["vocabulary", whole("layout"), whole("examples")],
            ),
        ]
    )
