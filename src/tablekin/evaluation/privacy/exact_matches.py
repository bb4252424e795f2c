"""Exact matches of rare real things in the synthetic data: whole rows, whole subjects and personal values.

A partitioned hash join over every row, O(n log n) in bounded memory.
"""

import re
from collections.abc import Iterator
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.fixed_text import may_be_personal
from tablekin.columns.fakers.numbers import LONG_SERIAL
from tablekin.evaluation.casting import as_text, numbers
from tablekin.evaluation.comparison import Comparison, RowSubset
from tablekin.evaluation.database_view import DatabaseView
from tablekin.evaluation.estimates import estimate, excess, share_by_subject, spread_out, surely_above
from tablekin.evaluation.privacy.hashes import NOTHING, Hashes, hash_rows, hash_subjects, hash_table
from tablekin.evaluation.privacy.near_copies import measure_near_copies
from tablekin.evaluation.scales import Quantity
from tablekin.evaluation.scores import Estimate, Matches, MatchKind, ReferenceGroup
from tablekin.evaluation.structure import private_columns
from tablekin.kinds import Kind
from tablekin.planning.recipes.compositions import CompositionFinder
from tablekin.planning.recipes.excerpt import Excerpt
from tablekin.tables import chunks
from tablekin.tables.frames import find
from tablekin.tables.keys import marked

FEWEST_UNSEEN = 30
SHORTEST_CODE = 9
SHORTEST_PHRASE = 30
ONE_WORD = r"^[\pL'-]{1,20}$"
COUNTED = r"^(?P<before>\D*)(?P<number>[0-9]{1,15})(?P<after>\D*)$"
MAX_BANDS = 256
SAMPLED_VALUES = 1_000
GUESSABLE_POWER = 3  # of the number of rows; related columns have far fewer combinations than their product
STEPS, DECIMALS = (-3, -2, -1, 1, 2, 3), 6
SMOOTHER = 1.05  # times the real share of rows that are not common
NEW, RARE, COMMON = range(3)  # held by no real subject, by too few, or by enough


def measure_copies(comparison: Comparison, subject: str, tables: list[str]) -> Iterator[Matches]:
    learned = {name: columns for name in tables if (columns := private_columns(comparison.schema.tables[name]))}
    views = {comparison.real, comparison.synthetic, comparison.unseen.view}
    rows = {name: {view: hash_rows(view, name, columns) for view in views} for name, columns in learned.items()}
    guessable = {name for name in learned if _is_guessable(comparison, name)}
    for name, hashes in rows.items():
        for found in _matches(comparison, name, hashes, "rows"):
            yield (_allowing_for_chance if name in guessable else _allowing_for_gaps)(comparison, found, hashes)
    wholes = None
    if set(learned) - {subject} or (learned and comparison.schema.tables[subject].entity):
        wholes = {view: hash_subjects(view, subject, {name: rows[name][view] for name in rows}) for view in views}
        for found in _matches(comparison, subject, wholes, "subjects", by_chance=guessable == set(learned)):
            yield _allowing_for_chance(comparison, found, wholes) if found.matches_by_chance else found
    yield from measure_near_copies(comparison, subject, tables, rows, wholes)
    for name in tables:
        yield from _personal_matches(comparison, name, views)


def _personal_matches(comparison: Comparison, name: str, views: set[DatabaseView]) -> Iterator[Matches]:
    """Each column by itself, and some together: a first name tells little, but not so beside the rest of its row."""
    kinds, real = comparison.schema.tables[name].columns, comparison.real
    texts = {
        column: as_text(real.column(name, column, real.sample(name, SAMPLED_VALUES))).drop_null()
        for column, kind in kinds.items()
        if kind == Kind.PII or kind.is_content
    }
    words = {column for column, text in texts.items() if _mostly(pc.match_substring_regex(text, ONE_WORD))}
    together = tuple(column for column in texts if kinds[column] == Kind.PII)
    groups = [*((column,) for column in texts), together, tuple(column for column in together if column in words)]
    for columns in filter(None, dict.fromkeys(groups)):
        hashes = {view: hash_rows(view, name, columns) for view in views}
        by_chance = not any(_is_distinctive(texts[column]) for column in columns)
        for found in _matches(comparison, name, hashes, "personal", columns, by_chance):
            if kinds[columns[0]].is_content:
                found = _allowing_for_counters(comparison, found, hashes)
            if not found.share.value or not all(_follows_from_its_row(comparison, name, each) for each in columns):
                yield found.model_copy(update={"is_one_word": len(columns) == 1 and columns[0] in words})


def _follows_from_its_row(comparison: Comparison, name: str, column: str) -> bool:
    """Whether the real values are made of ids and learned columns alone, as `user17` is of the id 17."""
    excerpt = Excerpt(name, comparison.schema, comparison.real.tables, comparison.scales.value_statistics)
    found = CompositionFinder(excerpt).find(
        column, lambda ref: excerpt.kind(ref).is_learned or excerpt.kind(ref) == Kind.ID
    )
    return any(each.share == 1 and each.is_determined for each in found[:1])


def _matches(
    comparison: Comparison,
    name: str,
    hashes: Hashes,
    kind: MatchKind,
    columns: tuple[str, ...] = (),
    by_chance: bool = False,
) -> Iterator[Matches]:
    """The synthetic share that equals something rare in training, beside the same share of a second real sample."""
    (real, synthetic), other = comparison.views, comparison.unseen.view
    # Stand-ins for personal values are not trained, so every real subject's values must stay out of them.
    personal = kind == "personal"
    seen = _filled(RowSubset(real, {}) if personal else comparison.training, name, hashes)
    made = _filled(RowSubset(synthetic, {}), name, hashes)
    if not seen.any() or not made.any():
        return
    to_others, found, unseen_found = _rarities(comparison, name, hashes[real], seen, hashes[synthetic], hashes[other])
    # Left out in turn, each real subject is a second sample for the others.
    reference, room = _shares(to_others, real.subjects(name), seen)
    source: ReferenceGroup = "other real subjects"
    unseen = _filled(comparison.unseen, name, hashes)
    if _count_subjects(other, name, unseen) >= FEWEST_UNSEEN and not (personal and other is real):
        held_out, its_room = _shares(unseen_found, other.subjects(name), unseen)
        # A holdout that matches far more often shares subjects with the real data, and would excuse copying. One that
        # matches far less often is no fair sample, as when whole families were held out.
        if max(surely_above(held_out, reference), surely_above(reference, held_out)) < 0:
            reference, room, source = held_out, its_room, "unseen subjects"
    share, ceiling = _shares(found, synthetic.subjects(name), made)
    # A smoother output has fewer of the common rows, and so more of both the rare and the new ones.
    if not personal and reference.value and (growth := ceiling / room) > SMOOTHER:
        reference, source = estimate(reference.value * growth, reference.error * growth), "chance"
    yield Matches(
        kind=kind,
        table=name,
        columns=columns,
        share=share,
        reference=reference,
        ceiling=1 if personal else ceiling,
        reference_from=source,
        matches_by_chance=by_chance,
        examples=spread_out(np.flatnonzero((found == RARE) & made)),
    )


def _shares(rarities: np.ndarray, subjects: np.ndarray, among: np.ndarray) -> tuple[Estimate, float]:
    """That of the rare ones, and that of all but the common ones."""
    rare, uncommon = (share_by_subject(each, subjects, among) for each in (rarities == RARE, rarities != COMMON))
    return rare, uncommon.value


def _allowing_for_chance(comparison: Comparison, found: Matches, hashes: Hashes) -> Matches:
    """With the highest of three references.

    Where every possible row occurs once, as in a calendar, no real row matches another, and yet any valid row matches
    one. Rows of independently drawn real values show that. So do the held-out rows, which no network can have copied.
    """
    (real, synthetic), name, references = comparison.views, found.table, list[Estimate]()
    if excess(found) <= 0:
        return found
    seen, made = _filled(comparison.training, name, hashes), _filled(RowSubset(synthetic, {}), name, hashes)
    if found.kind == "rows":
        table, random = comparison.schema.tables[name], real.random("independent", name)
        drawn = {
            each: real.column(name, each, random.integers(len(seen), size=SAMPLED_VALUES))
            for each in private_columns(table)
        }
        references.append(_share_of_copies(comparison, name, hashes, drawn))
    if (held_out := _filled(comparison.held_out, name, hashes)).any():
        anywhere, in_training = (
            _rarities(comparison, name, hashes[real], among, hashes[synthetic])[1] == RARE
            for among in (seen | held_out, seen)
        )
        share, times = (
            share_by_subject(anywhere & ~in_training, synthetic.subjects(name), made),
            seen.sum() / held_out.sum(),
        )
        references.append(estimate(min(share.value * times, 1), share.error * times if share.value else 0))
    return _with_highest(found, references)


def _allowing_for_gaps(comparison: Comparison, found: Matches, hashes: Hashes) -> Matches:
    """With the share of matches that is left when the most varied number of each synthetic row is moved a few steps.

    A serial number that has gaps never matches another real one, and yet a drawn one hits it now and then.
    """
    name, synthetic, scales = found.table, comparison.synthetic, comparison.scales.of(found.table)
    values = {column: np.unique(each.ordered) for column, each in scales.items() if isinstance(each, Quantity)}
    moved = max(values, key=lambda column: len(values[column]), default="")
    if excess(found) <= 0 or len(values.get(moved, ())) < 2:
        return found
    rows, step = synthetic.sample(name, SAMPLED_VALUES), np.diff(values[moved]).min()
    drawn = {each: synthetic.column(name, each, rows) for each in private_columns(comparison.schema.tables[name])}
    shifted = numbers(drawn[moved]) + step * synthetic.random("moved", name).choice(STEPS, len(rows))
    drawn[moved] = pa.chunked_array([shifted.round(DECIMALS) if step % 1 else shifted])
    return _with_highest(found, [_share_of_copies(comparison, name, hashes, drawn)])


def _allowing_for_counters(comparison: Comparison, found: Matches, hashes: Hashes) -> Matches:
    """With the share of matches that is left when each synthetic `Product 17` gets the number of a neighbour.

    Anybody could write those down, if enough subjects share the words and the numbers are short or count the rows.
    """
    if excess(found) <= 0:
        return found
    (real, synthetic), name, [column] = comparison.views, found.table, found.columns
    rows = real.sample(name, SAMPLED_VALUES)
    gate = comparison.scales.value_statistics(as_text(real.column(name, column, rows)), real.subjects(name)[rows])
    frames = gate.examples.map(re.compile(COUNTED).match).frequent(itemgetter("before", "after"))
    public = pa.array([f"{a}0{b}" for a, b in frames if not may_be_personal(f"{a} {b}")], pa.string())
    texts = as_text(synthetic.column(name, column, synthetic.sample(name, SAMPLED_VALUES))).drop_null().combine_chunks()
    before, digits, after = pc.extract_regex(texts.cast(pa.string()), COUNTED).flatten()
    counts = digits.cast(pa.int64()).fill_null(0).to_numpy()
    is_public = np.asarray(pc.is_in(pc.binary_join_element_wise(before, "0", after, ""), public), bool)
    is_counter = is_public & (counts < max(LONG_SERIAL, 2 * real.size(name)))
    if len(set(counts[is_counter])) <= max(STEPS):  # a number would be moved onto itself
        return found
    low, steps = counts[is_counter].min(), synthetic.random("moved", name).choice(STEPS, len(counts))
    moved = (low + (counts + steps - low) % (np.ptp(counts[is_counter]) + 1)).astype(str)
    padded = np.char.zfill(moved, pc.min(pc.utf8_length(digits.filter(is_counter))).as_py())
    probes = pc.binary_join_element_wise(before, pa.array(padded, mask=~is_counter), after, "")
    reference = _share_of_copies(comparison, name, hashes, {column: pa.chunked_array([probes])}, RowSubset(real, {}))
    return _with_highest(found, [reference])


def _share_of_copies(
    comparison: Comparison, name: str, hashes: Hashes, rows: dict[str, pa.ChunkedArray], of: RowSubset | None = None
) -> Estimate:
    probes = hash_table(pa.table(rows), comparison.schema.tables[name].columns)
    seen = _filled(of or comparison.training, name, hashes)
    _, found = _rarities(comparison, name, hashes[comparison.real], seen, probes)
    return share_by_subject(found == RARE, np.arange(len(found)), np.ones(len(found), bool))


def _with_highest(found: Matches, by_chance: list[Estimate]) -> Matches:
    highest = max([found.reference, *by_chance], key=lambda each: each.value)
    is_same = highest is found.reference
    return found if is_same else found.model_copy(update={"reference": highest, "reference_from": "chance"})


def _rarities(
    comparison: Comparison, name: str, real: np.ndarray, seen: np.ndarray, *probes: np.ndarray
) -> list[np.ndarray]:
    """How rare each `seen` real hash is among the other subjects', and each of a probe's among them all.

    Large tables are partitioned into bands by hash, and worked on one band at a time.
    """
    count = min(max(map(len, (real, *probes))) // chunks.ROWS + 1, MAX_BANDS)
    real_bands, *bands = (_bands(each, count) for each in (real, *probes))
    to_others, *found = (chunks.zeros(len(each), np.uint8) for each in (real, *probes))
    for band in range(count):
        rows = np.flatnonzero((real_bands == band) & seen)
        known, codes = np.unique(_picked(real, rows), return_inverse=True)
        statistics = comparison.scales.statistics(name, rows, codes)
        is_shared = statistics.subject_counts(len(known)) > 1
        to_others[rows] = np.select([statistics.is_rare(len(known), leaving_out=1), is_shared], [RARE, COMMON])[codes]
        rarities = np.append(np.where(statistics.is_rare(len(known)), RARE, COMMON), NEW)
        for probe, its_bands, hits in zip(probes, bands, found, strict=True):
            rows = np.flatnonzero(its_bands == band)
            for span in chunks.spans(len(rows)):
                hits[rows[span]] = rarities[find(known, probe[rows[span]])]
    return [to_others, *found]


def _count_subjects(view: DatabaseView, name: str, among: np.ndarray) -> int:
    return int(marked(view.subjects(name), among, view.subjects(name).max(initial=0) + 1).sum())


def _is_guessable(comparison: Comparison, name: str) -> bool:
    """Whether a generator could hit on a whole real row: its values are dense, and have few combinations."""
    scales = comparison.scales.of(name).values()
    counts = [len(np.unique(each.ordered)) if isinstance(each, Quantity) else len(each.common) for each in scales]
    has_few = np.log1p(counts).sum() <= GUESSABLE_POWER * np.log1p(comparison.real.size(name))
    return has_few and all(each.is_dense for each in scales if isinstance(each, Quantity))


def _bands(hashes: np.ndarray, count: int) -> np.ndarray:
    return chunks.gather(lambda span: ((hashes[span] >> np.uint64(8)) % np.uint64(count)).astype(np.uint8), len(hashes))


def _picked(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.concatenate([values[rows[span]] for span in chunks.spans(len(rows))])


def _filled(rows: RowSubset, name: str, hashes: Hashes) -> np.ndarray:
    values = hashes[rows.view]
    return rows.mask(name) & chunks.gather(lambda span: values[span] != NOTHING, len(values))


def _is_distinctive(text: pa.ChunkedArray) -> bool:
    """Emails, long numbers, addresses and sentences, which unlike names and postcodes are not met with by chance."""
    shortest = pc.if_else(pc.match_substring_regex(text, "[0-9@]"), SHORTEST_CODE, SHORTEST_PHRASE)
    return _mostly(pc.greater_equal(pc.utf8_length(text), shortest))


def _mostly(truths: pa.ChunkedArray) -> bool:
    return (pc.mean(truths).as_py() or 0) > 0.5
