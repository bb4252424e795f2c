from typing import Any

import pyarrow as pa

from tablekin import tokenization
from tablekin.pipelines.grouping import by_table
from tablekin.planning import Plan
from tablekin.planning.validation.coverage import Coverage
from tablekin.planning.weighting.settings import Weighting
from tablekin.tokenization import Parts, TableCodecs


def arrange(plan: Plan, coverage: dict[str, Coverage], seed: int, names: list[str], *typed: pa.Table) -> list[Any]:
    """Puts rows in family order, and sets aside the lookup tables and the rows that training must not learn."""
    [tables] = by_table(names, *typed)
    arranged = tokenization.arrange(plan, tables, seed, coverage)
    held_out = {name: pa.table({"held_out": tokenization.held_out_rows(parts)}) for name, parts in arranged.items()}
    return [tokenization.copied_tables(plan, tables), held_out, *(arranged[name] for name in names)]


def fit_codecs(name: str, plan: Plan, arranged: Parts) -> TableCodecs:
    """Chooses the codes that stand for each column's values."""
    return tokenization.fit_codecs(name, plan, arranged)


def encode(name: str, plan: Plan, codecs: TableCodecs, arranged: Parts) -> Parts:
    """Replaces values by their codes."""
    return tokenization.encode(name, plan, codecs, arranged)


def join_context(
    plan: Plan, weights: dict[str, Weighting], coverage: dict[str, Coverage], names: list[str], *per_table: Any
) -> list[Any]:
    """Puts beside each row the codes of the rows that it depends on."""
    vocabulary, tokens = by_table(names, *per_table)
    joined = tokenization.join_context(plan, vocabulary, tokens, weights, coverage)
    layouts, examples = zip(*(joined[name] for name in names), strict=True)
    return [vocabulary, *layouts, *examples]
