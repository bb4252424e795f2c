"""The nodes of the tokenization stage."""

import pyarrow as pa

from tablekin import language, tokenization
from tablekin.planning import Plan
from tablekin.planning.validation.coverage import Coverage
from tablekin.planning.weighting.settings import Weighting
from tablekin.tables.keys import Database
from tablekin.tokenization import Parts, TableCodecs, TableLayout


def arrange(
    plan: Plan, tables: Database, coverage: dict[str, Coverage], seed: int
) -> tuple[Database, Database, dict[str, Parts]]:
    """Puts rows in family order, and sets aside the lookup tables and the rows that training must not learn."""
    tables = plan.rewrites.apply(tables)
    arranged = tokenization.arrange(plan, tables, seed, coverage)
    held_out = {
        part.name: pa.table({"held_out": tokenization.held_out_rows(arranged[part.source_table], part.label)})
        for part in map(plan.parts.__getitem__, tables)
    }
    return tokenization.copied_tables(plan, tables), held_out, arranged


def fit_codecs(name: str, plan: Plan, arranged: Parts) -> TableCodecs:
    """Chooses the codes that stand for each column's values."""
    return tokenization.fit_codecs(name, plan, arranged)


def encode(name: str, plan: Plan, codecs: TableCodecs, arranged: Parts) -> Parts:
    """Replaces values by their codes."""
    return tokenization.encode(name, plan, codecs, arranged)


def gather_texts(plan: Plan, tables: Database, held_out: Database, seed: int) -> tuple[language.Lexicon, Database]:
    """Masks the texts that are learned, and writes them in the words that enough subjects use."""
    masks = {name: table["held_out"].to_numpy() for name, table in held_out.items()}
    return language.gather_corpus(plan, plan.rewrites.apply(tables), masks, seed)


def join_context(
    plan: Plan,
    vocabulary: dict[str, TableCodecs],
    tokens: dict[str, Parts],
    weights: dict[str, Weighting],
    coverage: dict[str, Coverage],
) -> tuple[dict[str, TableCodecs], dict[str, TableLayout], dict[str, Parts]]:
    """Puts beside each row the codes of the rows that it depends on."""
    joined = tokenization.join_context(plan, vocabulary, tokens, weights, coverage)
    layouts = {name: layout for name, (layout, _) in joined.items()}
    return tokenization.by_table(vocabulary), layouts, {name: examples for name, (_, examples) in joined.items()}
