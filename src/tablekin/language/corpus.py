"""The real texts as the decoder's examples: masked, in common tokens, and weighted so that no rare phrase is learned.

Of the tokens that end a rare run of four, every fourth is never a target, wherever that run occurs (after the goldfish
loss of Hans et al. 2024), and the others count once for each subject. It all costs a few sorts of the tokens.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.strings import TEXT, join
from tablekin.ingest import subject_rows
from tablekin.kinds import Kind
from tablekin.language import words
from tablekin.language.context import Condition, Rows, Source, fit_conditions
from tablekin.language.masking import NOBODYS, Fillers, Masker, personal_words
from tablekin.language.model import END, RARE, WINDOW, Lexicon, TextColumn, TextTable, progress_steps
from tablekin.language.words import Tokens, coded
from tablekin.planning.plan import Plan
from tablekin.privacy import FEW
from tablekin.seeds import generator
from tablekin.storage.value_formats.texts import lengths
from tablekin.tables import chunks
from tablekin.tables.frames import SUBJECT, fingerprints
from tablekin.tables.keys import Database, plain

logger = logging.getLogger(__name__)

MOST_TOKENS = 6000
MOST_CHARACTERS = 20_000_000  # of the database; beyond them, a sample of the rows is learned
LONGEST_TEXT = 20_000  # characters
FEWEST_TEXTS = 50
LEAST_KNOWN = 0.6  # the share of a column's tokens that must be common
PHRASE = 4
EXAMPLES = "examples"


@dataclass(frozen=True)
class _Texts:
    """One table's masked texts, row by row and within a row column by column."""

    rows: Rows
    subjects: np.ndarray
    columns: list[TextColumn]
    row_of: np.ndarray  # each text
    column_of: np.ndarray
    tokens: Tokens  # a rare one is missing


def language_columns(plan: Plan, table: str) -> list[str]:
    """Those that are no copies of others."""
    part = plan.parts[table]
    own = [
        name
        for name, about in part.columns.items()
        if plan.parts[about.origin[0]].table == table and about.origin[1] == name
    ]
    return [] if part.copied else [name for name in own if part.columns[name].kind == Kind.LANGUAGE]


def gather_corpus(
    plan: Plan, tables: Database, held_out: Mapping[str, np.ndarray], seed: int
) -> tuple[Lexicon, Database]:
    """Of the rewritten tables."""
    wanted = {name: columns for name in plan.database_schema.tables if (columns := language_columns(plan, name))}
    size = sum(plain(tables[name][column]).nbytes for name, columns in wanted.items() for column in columns)
    names, fillers = personal_words(tables, lambda name: plan.database_schema.tables[name].columns), Fillers()
    found = []
    for name, columns in wanted.items():
        rows, subjects = _chosen_rows(plan, tables, name, columns, MOST_CHARACTERS / max(size, 1), seed)
        found.append(_read(Masker(rows, subjects, names, fillers), columns))
    if not (found := [each for each in found if each.columns]):
        return Lexicon(), {}
    counts = pc.value_counts(pa.concat_arrays([each.tokens.texts for each in found]).drop_null())
    order = np.argsort(-counts.field("counts").to_numpy(), kind="stable")[:MOST_TOKENS]
    tokens = pa.array(["", "", *counts.field("values").take(order).to_pylist()], TEXT)
    ids = [pc.index_in(each.tokens.texts, tokens).fill_null(RARE).to_numpy() for each in found]
    described = [_described(each, its_ids) for each, its_ids in zip(found, ids, strict=True)]
    lexicon = Lexicon(tokens=tokens.to_pylist(), fillers=fillers, tables=described)
    examples = [
        _examples(each, its_ids, table.conditions, lexicon, held_out[table.name])
        for each, its_ids, table in zip(found, ids, described, strict=True)
    ]
    return lexicon, {EXAMPLES: pa.concat_tables(examples)}


def _chosen_rows(
    plan: Plan, tables: Database, name: str, columns: list[str], share: float, seed: int
) -> tuple[Rows, np.ndarray]:
    table, subjects = tables[name], subject_rows(plan.database_schema, tables, name)
    has_text = np.any([table[column].is_valid().to_numpy() for column in columns], axis=0)
    rows = np.flatnonzero(has_text & plan.parts[name].statistics({SUBJECT: subjects}).counted_rows)
    most = min(max(int(share * len(rows)), 20 * FEWEST_TEXTS), chunks.ROWS, len(rows))
    rows = np.sort(generator(seed, name, "texts").choice(rows, most, replace=False))
    return Rows(plan, tables, name, rows), subjects[rows].astype(np.int64)


def _read(masker: Masker, names: list[str]) -> _Texts:
    """Without the columns that have too little to learn from."""
    rows, subjects = masker.rows, masker.subjects
    columns = [pc.utf8_slice_codeunits(rows.values(Source(column=name)).cast(TEXT), 0, LONGEST_TEXT) for name in names]
    row_of, column_of = np.nonzero(np.column_stack([each.is_valid().to_numpy() for each in columns]))
    texts = pa.concat_arrays([each.combine_chunks() for each in columns]).take(column_of * len(subjects) + row_of)
    tokens = words.split(texts)
    if len(tokens.rows):
        tokens = masker.masked(tokens, row_of)
        tokens = tokens._replace(texts=_common(tokens, subjects[row_of[tokens.rows]], rows))
    is_known, kept = np.asarray(tokens.texts.is_valid(), bool), dict[int, TextColumn]()
    for at, name in enumerate(names):
        sizes, known = (
            rows.statistics(lengths(texts)[column_of == at], subjects[row_of[column_of == at]]),
            is_known[column_of[tokens.rows] == at],
        )
        if sizes.rows >= FEWEST_TEXTS and sizes.has_enough_subjects(FEW) and len(known) and known.mean() >= LEAST_KNOWN:
            kept[at] = TextColumn(name=name, longest=sizes.whole_range()[1])
        elif sizes.rows:
            logger.warning(
                "Column %r of table %r is made up and not learned: it has too few texts, or too many rare words.",
                name,
                rows.table,
            )
    stays = np.isin(column_of, list(kept))
    tokens = tokens.keep(stays[tokens.rows])
    tokens = tokens._replace(rows=(stays.cumsum() - 1)[tokens.rows])
    places = np.searchsorted(list(kept), column_of[stays])
    return _Texts(rows, subjects, list(kept.values()), row_of[stays], places, tokens)


def _common(tokens: Tokens, subjects: np.ndarray, rows: Rows) -> pa.Array:
    """A rare spelling of a common word gives way to the commonest, and a rare word is missing."""
    spellings, spelt = coded(tokens.words)
    folded, word_of = coded(pc.utf8_lower(spellings))
    is_common = rows.statistics(word_of[spelt], subjects).is_common(len(folded))
    is_common &= np.asarray(pc.not_equal(folded, NOBODYS), bool)
    usual, order = np.zeros(len(folded), np.int64), np.argsort(np.bincount(spelt), kind="stable")
    usual[word_of[order]] = order
    has_space = np.asarray(pc.starts_with(tokens.texts, " "), bool)
    is_kept = rows.statistics(2 * spelt + has_space, subjects).is_common(2 * len(spellings))
    chosen = np.where(is_kept[2 * spelt + has_space], spelt, usual[word_of[spelt]])
    spaces = pa.array(["", " "], TEXT).take(has_space.astype(int))
    return join(spaces, spellings.take(pa.array(chosen, mask=~is_common[word_of[spelt]])))


def _described(texts: _Texts, ids: np.ndarray) -> TextTable:
    conditions = fit_conditions(texts.rows, texts.subjects)
    tokens = np.union1d(ids[ids != RARE], [END]).tolist()
    return TextTable(name=texts.rows.table, columns=texts.columns, conditions=conditions, tokens=tokens)


def _examples(
    texts: _Texts, ids: np.ndarray, conditions: tuple[Condition, ...], lexicon: Lexicon, held_out: np.ndarray
) -> pa.Table:
    """One for each row, or several if its texts are longer than the window."""
    table, counts = texts.rows.table, np.bincount(texts.tokens.rows, minlength=len(texts.row_of))
    targets, text_of = np.insert(ids, counts.cumsum(), END), np.repeat(np.arange(len(counts)), counts + 1)
    row_of, before = texts.row_of[text_of], np.append(0, lexicon.sizes[targets].cumsum())[:-1]
    within_row = np.arange(len(row_of)) - np.searchsorted(row_of, row_of)
    offsets = np.append(np.flatnonzero(within_row % WINDOW == 0), len(row_of))
    is_held_out = held_out[texts.rows.rows][row_of]
    weights = _weights(targets, texts.subjects[row_of], texts.rows)
    previous = np.append(END, targets[:-1])
    distinct, pairs = np.unique(previous * len(lexicon.tokens) + targets, return_inverse=True)
    lists = {
        "previous": previous.astype(np.int16),
        "is_common_pair": texts.rows.statistics(pairs, texts.subjects[row_of]).is_common(len(distinct))[pairs],
        "columns": (lexicon.columns.index((table, texts.columns[0].name)) + texts.column_of[text_of]).astype(np.int16),
        "progress": progress_steps(before - before[np.searchsorted(text_of, text_of)]).astype(np.int16),
        "targets": targets.astype(np.int16),
        "weights": (weights * (targets != RARE)).astype(np.float32),
    }
    codes = texts.rows.codes(conditions, lexicon.first_code(table))[row_of[offsets[:-1]]]
    columns = {name: pa.ListArray.from_arrays(offsets, values) for name, values in lists.items()}
    columns["conditions"] = pa.FixedSizeListArray.from_arrays(codes.ravel(), codes.shape[1])
    return pa.table(columns | {"held_out": is_held_out[offsets[:-1]]})


def _weights(targets: np.ndarray, subjects: np.ndarray, rows: Rows) -> np.ndarray:
    """The tokens of rare phrases that are learned make up for those that are not, so that words keep their shares."""
    run, within = [targets.astype(float)], np.ones(len(targets), bool)
    for back in range(1, PHRASE):
        earlier = np.append(np.full(back, END), targets)[: len(targets)]
        run.append(np.where(within := within & (earlier != END), earlier, END).astype(float))
    _, firsts, phrases = np.unique(fingerprints(run, len(targets)), return_index=True, return_inverse=True)
    is_common = rows.statistics(phrases, subjects).is_common(len(firsts))
    _, uses, repeats = np.unique(phrases * (subjects.max() + 1) + subjects, return_inverse=True, return_counts=True)
    rare = (firsts % PHRASE > 0)[phrases] * PHRASE / (PHRASE - 1) / repeats[uses]
    return np.where(is_common[phrases], 1, rare)
