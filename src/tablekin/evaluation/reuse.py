"""Rare real things that recur in the synthetic data: whole rows, whole subjects and personal values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from tablekin import privacy
from tablekin.evaluation.comparison import Comparison, Rows
from tablekin.evaluation.estimates import share_by_subject, surely_above
from tablekin.evaluation.hashes import NOTHING, as_text, hash_rows, hash_subjects
from tablekin.evaluation.scores import Estimate, Reuse
from tablekin.evaluation.side import Side, learned_columns
from tablekin.schema import Kind

FEWEST_UNSEEN = 30
SHORTEST_CODE = 9
SHORTEST_PHRASE = 30
SAMPLED_VALUES = 1_000


def measure_reuse(comparison: Comparison, subject: str, tables: list[str]) -> Iterator[Reuse]:
    learned = {name: columns for name in tables if (columns := learned_columns(comparison.schema.tables[name]))}
    sides = {comparison.real, comparison.synthetic, comparison.unseen.side}
    rows = {side: {name: hash_rows(side, name, columns) for name, columns in learned.items()} for side in sides}
    for name in learned:
        yield from _reuse(comparison, name, {side: rows[side][name] for side in sides}, kind="rows")
    if set(learned) - {subject} or comparison.schema.tables[subject].entity:
        wholes = {side: hash_subjects(side, subject, rows[side]) for side in sides}
        yield from _reuse(comparison, subject, wholes, kind="subjects")
    for name in tables:
        for personal in _personal_columns(comparison.schema.tables[name].columns):
            hashes = {side: hash_rows(side, name, personal) for side in sides}
            by_chance = not any(_is_distinctive(comparison.real, name, column) for column in personal)
            yield from _reuse(comparison, name, hashes, kind="personal", columns=personal, matches_by_chance=by_chance)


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
    holders = privacy.holders(codes, real.subjects(name)[seen], len(known))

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
        if surely_above(held_out, reference) < 0:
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
    text = as_text(real.column(name, column, real.sample(name, SAMPLED_VALUES))).drop_null()
    length, coded = np.asarray(pc.utf8_length(text)), np.asarray(pc.match_substring_regex(text, "[0-9@]"), bool)
    return bool(len(text)) and bool(np.mean(length >= np.where(coded, SHORTEST_CODE, SHORTEST_PHRASE)) > 0.5)
