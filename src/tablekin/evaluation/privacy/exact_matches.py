"""Exact matches of rare real things in the synthetic data: whole rows, whole subjects and personal values.

A partitioned hash join over every row, O(n log n) in bounded memory.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from tablekin.evaluation.casting import as_text
from tablekin.evaluation.comparison import Comparison, RowSubset
from tablekin.evaluation.database_view import DatabaseView
from tablekin.evaluation.estimates import share_by_subject, surely_above
from tablekin.evaluation.privacy.hashes import NOTHING, hash_rows, hash_subjects
from tablekin.evaluation.scores import Estimate, ExactMatches, MatchKind, ReferenceGroup
from tablekin.evaluation.structure import learned_columns
from tablekin.kinds import Kind
from tablekin.tables import chunks
from tablekin.tables.frames import find
from tablekin.tables.keys import marked

FEWEST_UNSEEN = 30
SHORTEST_CODE = 9
SHORTEST_PHRASE = 30
MAX_BANDS = 256
SAMPLED_VALUES = 1_000


def measure_exact_matches(comparison: Comparison, subject: str, tables: list[str]) -> Iterator[ExactMatches]:
    learned = {name: columns for name in tables if (columns := learned_columns(comparison.schema.tables[name]))}
    views = {comparison.real, comparison.synthetic, comparison.unseen.view}
    rows = {view: {name: hash_rows(view, name, columns) for name, columns in learned.items()} for view in views}
    for name in learned:
        yield from _matches(comparison, name, {view: rows[view][name] for view in views}, kind="rows")
    if set(learned) - {subject} or comparison.schema.tables[subject].entity:
        wholes = {view: hash_subjects(view, subject, rows[view]) for view in views}
        yield from _matches(comparison, subject, wholes, kind="subjects")
    for name in tables:
        for personal in _personal_columns(comparison.schema.tables[name].columns):
            hashes = {view: hash_rows(view, name, personal) for view in views}
            yield from _matches(comparison, name, hashes, kind="personal", columns=personal)


def _matches(
    comparison: Comparison,
    name: str,
    hashes: dict[DatabaseView, np.ndarray],
    kind: MatchKind,
    columns: tuple[str, ...] = (),
) -> Iterator[ExactMatches]:
    """The synthetic share that equals something rare in training, beside the same share of a second real sample."""
    real, synthetic = comparison.views
    # Stand-ins for personal values are not trained, so every real subject's values must stay out of them.
    personal = kind == "personal"
    seen = _filled(RowSubset(real, {}) if personal else comparison.training, name, hashes)
    made = _filled(RowSubset(synthetic, {}), name, hashes)
    if not seen.any() or not made.any():
        return
    rare, rare_to_others = _rare_matches(comparison, name, hashes, seen)

    def share(view: DatabaseView, among: np.ndarray) -> Estimate:
        return share_by_subject(rare[view], view.subjects(name), among)

    # Left out in turn, each real subject is a second sample for the others.
    reference = share_by_subject(rare_to_others, real.subjects(name), seen)
    source: ReferenceGroup = "other real subjects"
    view, unseen = comparison.unseen.view, _filled(comparison.unseen, name, hashes)
    unseen_subjects = marked(view.subjects(name), unseen, view.subjects(name).max(initial=0) + 1).sum()
    if unseen_subjects >= FEWEST_UNSEEN and not (personal and view is real):
        held_out = share(view, unseen)
        # A holdout that matches far more often shares subjects with the real data, and would excuse copying.
        if surely_above(held_out, reference) < 0:
            reference, source = held_out, "unseen subjects"
    yield ExactMatches(
        kind=kind,
        table=name,
        columns=columns,
        share=share(synthetic, made),
        reference=reference,
        reference_from=source,
        matches_by_chance=personal and not any(_is_distinctive(real, name, column) for column in columns),
    )


def _rare_matches(
    comparison: Comparison, name: str, hashes: dict[DatabaseView, np.ndarray], seen: np.ndarray
) -> tuple[dict[DatabaseView, np.ndarray], np.ndarray]:
    """Which rows of each view equal something rare in the `seen` real rows, and which of those do in other subjects'.

    Large tables are partitioned into bands by hash, and worked on one band at a time.
    """
    real, count = comparison.real, min(max(map(len, hashes.values())) // chunks.ROWS + 1, MAX_BANDS)
    bands = {view: _bands(values, count) for view, values in hashes.items()}
    rare = {view: chunks.zeros(len(values), np.bool_) for view, values in hashes.items()}
    rare_to_others = chunks.zeros(len(seen), np.bool_)
    for band in range(count):
        rows = np.flatnonzero((bands[real] == band) & seen)
        known, codes = np.unique(_picked(hashes[real], rows), return_inverse=True)
        statistics = comparison.scales.statistics(name, rows, codes)
        rare_to_others[rows] = statistics.is_rare(len(known), leaving_out=1)[codes]
        is_rare = np.append(statistics.is_rare(len(known)), False)
        for view, values in hashes.items():
            rows = np.flatnonzero(bands[view] == band)
            for span in chunks.spans(len(rows)):
                rare[view][rows[span]] = is_rare[find(known, values[rows[span]])]
    return rare, rare_to_others


def _bands(hashes: np.ndarray, count: int) -> np.ndarray:
    return chunks.gather(lambda span: ((hashes[span] >> np.uint64(8)) % np.uint64(count)).astype(np.uint8), len(hashes))


def _picked(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.concatenate([values[rows[span]] for span in chunks.spans(len(rows))])


def _filled(rows: RowSubset, name: str, hashes: dict[DatabaseView, np.ndarray]) -> np.ndarray:
    values = hashes[rows.view]
    return rows.mask(name) & chunks.gather(lambda span: values[span] != NOTHING, len(values))


def _personal_columns(kinds: dict[str, Kind]) -> list[tuple[str, ...]]:
    """Each by itself, and all together: a first name tells little, but not so beside the rest of its row."""
    together = tuple(column for column, kind in kinds.items() if kind == Kind.PII)
    alone: list[tuple[str, ...]] = [(column,) for column, kind in kinds.items() if kind in (Kind.PII, Kind.TEXT)]
    return [*alone, together] if len(together) > 1 else alone


def _is_distinctive(real: DatabaseView, name: str, column: str) -> bool:
    """Emails, long numbers, addresses and sentences, which unlike names and postcodes are not met with by chance."""
    text = as_text(real.column(name, column, real.sample(name, SAMPLED_VALUES))).drop_null()
    length, coded = np.asarray(pc.utf8_length(text)), np.asarray(pc.match_substring_regex(text, "[0-9@]"), bool)
    return bool(len(text)) and bool(np.mean(length >= np.where(coded, SHORTEST_CODE, SHORTEST_PHRASE)) > 0.5)
