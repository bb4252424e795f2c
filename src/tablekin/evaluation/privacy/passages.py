"""Passages of real texts in the synthetic ones: runs of eight words that few subjects have written.

It hashes every run and sorts the hashes, on as many texts as have `MAX_CHARACTERS`.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.evaluation.comparison import Comparison
from tablekin.evaluation.database_view import DatabaseView
from tablekin.evaluation.estimates import share_by_subject, spread_out
from tablekin.evaluation.scores import Matches
from tablekin.kinds import Kind
from tablekin.storage.value_formats.texts import is_text
from tablekin.tables.float_encoding import FloatEncoding
from tablekin.tables.frames import find, fingerprints

WORDS = 8
MAX_CHARACTERS = {Kind.LANGUAGE: 20_000_000, Kind.TEXT: 2_000_000}  # of each side


def measure_passages(comparison: Comparison, name: str) -> Iterator[Matches]:
    """Beside each share stands that of the real texts, each against the other subjects'."""
    for column, kind in comparison.schema.tables[name].columns.items():
        is_wanted = kind == Kind.LANGUAGE or (kind == Kind.TEXT and comparison.settings.full)
        if not is_wanted or not is_text(comparison.real.column(name, column, np.arange(0)).type):
            continue
        (real_rows, real, holders), (rows, made, makers) = (
            _passages(view, name, column, MAX_CHARACTERS[kind]) for view in comparison.views
        )
        if not len(real) or not len(rows):
            continue
        known, codes = np.unique(real, return_inverse=True)
        statistics = comparison.scales.statistics(name, real_rows[holders], codes)
        shared = holders[statistics.is_rare(len(known), leaving_out=1)[codes]]
        copied = makers[np.append(statistics.is_rare(len(known)), False)[find(known, made)]]
        share, reference = (
            share_by_subject(np.isin(np.arange(len(some)), hits), view.subjects(name)[some], np.ones(len(some), bool))
            for view, some, hits in ((comparison.synthetic, rows, copied), (comparison.real, real_rows, shared))
        )
        yield Matches(
            kind="passages",
            table=name,
            columns=(column,),
            share=share,
            reference=reference,
            reference_from="other real subjects",
            examples=spread_out(rows[np.unique(copied)]),
        )


def _passages(view: DatabaseView, name: str, column: str, characters: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some rows that have a text, the hashes of their passages, and each one's place among those rows."""
    size = view.tables[name][column].nbytes / max(view.size(name), 1)
    rows = view.sample(name, int(characters / max(size, 1)) + 1)
    texts = view.column(name, column, rows).cast(pa.large_string()).combine_chunks()
    rows, texts = rows[np.asarray(texts.is_valid(), bool)], texts.drop_null()
    lists = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(pc.utf8_lower(texts)))
    words, of = (
        FloatEncoding(hashed=True).numbers(pa.chunked_array([lists.flatten()])),
        pc.list_parent_indices(lists).to_numpy(),
    )
    count = max(len(words) - WORDS + 1, 0)
    within = of[:count] == of[WORDS - 1 :]
    return rows, fingerprints([words[at : at + count] for at in range(WORDS)], count)[within], of[:count][within]
