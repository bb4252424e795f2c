"""Rare real things that recur in the synthetic data: whole rows, whole subjects and personal values."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.util import hash_array

from tablekin.evaluation.comparison import Comparison, Rows
from tablekin.evaluation.estimates import SURE, share_by_subject
from tablekin.evaluation.scales import count_holders
from tablekin.evaluation.scores import Estimate, Reuse
from tablekin.evaluation.side import CAST_ERRORS, Side, is_quantity, learned_columns, numbers
from tablekin.keys import plain
from tablekin.schema import Kind

NOTHING = np.uint64(0)
FEWEST_UNSEEN = 30
SHORTEST_CODE = 9
SHORTEST_PHRASE = 30
SAMPLED_VALUES = 1_000


def measure_reuse(comparison: Comparison, subject: str, tables: list[str]) -> Iterator[Reuse]:
    learned = {name: columns for name in tables if (columns := learned_columns(comparison.schema.tables[name]))}
    sides = {comparison.real, comparison.synthetic, comparison.unseen.side}
    rows = {side: {name: _hash_rows(side, name, columns) for name, columns in learned.items()} for side in sides}
    for name in learned:
        yield from _reuse(comparison, name, {side: rows[side][name] for side in sides}, kind="rows")
    if set(learned) - {subject} or comparison.schema.tables[subject].entity:
        wholes = {side: _hash_subjects(side, subject, rows[side]) for side in sides}
        yield from _reuse(comparison, subject, wholes, kind="subjects")
    for name in tables:
        for columns in _personal_columns(comparison.schema.tables[name].columns):
            hashes = {side: _hash_rows(side, name, columns) for side in sides}
            by_chance = not any(_is_distinctive(comparison.real, name, column) for column in columns)
            yield from _reuse(comparison, name, hashes, kind="personal", columns=columns, matches_by_chance=by_chance)


def _reuse(comparison: Comparison, name: str, hashes: dict[Side, np.ndarray], **about: Any) -> Iterator[Reuse]:
    """The synthetic share that equals something rare in training, beside the same share of a second real sample."""
    real, synthetic, rare_below = comparison.real, comparison.synthetic, comparison.settings.min_subjects
    # Stand-ins for personal values are not trained, so every real subject's values must stay out of them.
    personal = about["kind"] == "personal"
    seen = _filled(Rows(real, {}) if personal else comparison.training, name, hashes)
    made = _filled(Rows(synthetic, {}), name, hashes)
    if not len(seen) or not len(made):
        return
    known, codes = np.unique(hashes[real][seen], return_inverse=True)
    holders = count_holders(codes, real.subjects(name)[seen], len(known))

    def share(side: Side, rows: np.ndarray) -> Estimate:
        found = np.searchsorted(known, hashes[side][rows]).clip(max=len(known) - 1)
        hits = (known[found] == hashes[side][rows]) & (holders[found] < max(rare_below, 2))
        return share_by_subject(hits, side.subjects(name)[rows])

    # Left out in turn, each real subject is a second sample for the others.
    others = holders[codes] - 1
    reference = share_by_subject((others > 0) & (others < max(rare_below, 2)), real.subjects(name)[seen])
    source = "other real subjects"
    side, unseen = comparison.unseen.side, _filled(comparison.unseen, name, hashes)
    if len(np.unique(side.subjects(name)[unseen])) >= FEWEST_UNSEEN and not (personal and side is real):
        held_out = share(side, unseen)
        # A holdout that matches far more often shares subjects with the real data, and would excuse copying.
        if held_out.value - reference.value < SURE * np.hypot(held_out.error, reference.error):
            reference, source = held_out, "unseen subjects"
    yield Reuse.model_validate(
        {"table": name, "share": share(synthetic, made), "reference": reference, "reference_from": source, **about}
    )


def _filled(rows: Rows, name: str, hashes: dict[Side, np.ndarray]) -> np.ndarray:
    among = rows.of(name)
    return among[hashes[rows.side][among] != NOTHING]


def _personal_columns(kinds: dict[str, Kind]) -> list[tuple[str, ...]]:
    """Each by itself, and all together: a first name tells little, but not so beside the rest of its row."""
    together = tuple(column for column, kind in kinds.items() if kind == "pii")
    alone: list[tuple[str, ...]] = [(column,) for column, kind in kinds.items() if kind in ("pii", "text")]
    return [*alone, together] if len(together) > 1 else alone


def _is_distinctive(real: Side, name: str, column: str) -> bool:
    """Emails, long numbers, addresses and sentences, which unlike names and postcodes are not met with by chance."""
    text = _text(real.column(name, column, real.sample(name, SAMPLED_VALUES))).drop_null()
    length, coded = np.asarray(pc.utf8_length(text)), np.asarray(pc.match_substring_regex(text, "[0-9@]"), bool)
    return bool(len(text)) and bool(np.mean(length >= np.where(coded, SHORTEST_CODE, SHORTEST_PHRASE)) > 0.5)


def _hash_subjects(side: Side, subject: str, rows: dict[str, np.ndarray]) -> np.ndarray:
    """For each row of the subject table, one hash of all that its subject holds, in any order."""
    sums = np.zeros(side.size(subject), np.uint64)
    for name, hashes in rows.items():
        linked = side.subjects(name) < len(sums)
        np.add.at(sums, side.subjects(name)[linked], hashes[linked])
    return sums[side.subjects(subject)]


def _hash_rows(side: Side, name: str, columns: Sequence[str]) -> np.ndarray:
    """`NOTHING` for a row that is missing in all of these columns."""
    hashes, filled = np.zeros(side.size(name), np.uint64), np.zeros(side.size(name), bool)
    for column in columns:
        cells = _hash_cells(plain(side.tables[name][column]), side.schema.tables[name].columns[column])
        hashes, filled = hash_array(hashes + np.uint64(1)) ^ cells, filled | (cells != NOTHING)
    return np.where(filled, hashes, NOTHING)


def _hash_cells(cells: pa.ChunkedArray, kind: Kind) -> np.ndarray:
    if is_quantity(kind, cells.type):
        values = numbers(cells)
        return np.where(np.isnan(values), NOTHING, hash_array(values + 0.0) | np.uint64(1))
    text = pc.utf8_trim_whitespace(pc.utf8_lower(_text(cells)))
    distinct = pc.unique(text).drop_null()
    hashes = hash_array(distinct.to_numpy(zero_copy_only=False), categorize=False) | np.uint64(1)
    return np.append(hashes, NOTHING)[np.asarray(pc.index_in(text, distinct).fill_null(-1), np.int64)]


def _text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return cells.cast(pa.large_string())
    except CAST_ERRORS:  # bytes, lists and structures
        return pa.chunked_array(
            [[None if cell is None else repr(cell) for cell in cells.to_pylist()]], pa.large_string()
        )
