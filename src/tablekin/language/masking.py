"""Takes names, numbers and contacts out of real texts. It costs a pass over the tokens for each column of the row.

A mention of a value of the row becomes a slot. Other personal tokens become marks, for which values are made up.
"""

import calendar
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import FakedColumn, StandIn, pools
from tablekin.columns.fakers.scramble import positions_within
from tablekin.columns.fakers.strings import TEXT, join
from tablekin.columns.kinds import fit_standin
from tablekin.kinds import Kind
from tablekin.language import words
from tablekin.language.context import Rows, Slot, possible_slots
from tablekin.language.model import MARK
from tablekin.language.words import FORMS, HANDLE, Tokens, coded
from tablekin.storage.value_formats.texts import is_text, matches
from tablekin.tables.keys import Database, plain

LONGEST_VALUE = 12  # tokens
ABOVE_CHANCE = 3  # times as often as in the texts of other rows
NOBODYS = MARK  # in the place of what is masked and has no filler
TITLES = ("mr", "mrs", "ms", "miss", "mx", "dr", "prof", "herr", "frau", "mme", "sr", "sra")
CALENDAR = [name.lower() for names in (calendar.month_name, calendar.month_abbr) for name in names]
CAPITALISED = r"\p{Lu}\p{Ll}[\pL'\x{2019}]*"
POSSESSIVE = r"['\x{2019}]s$"
PLAIN_NUMBER = r"\D*(\d\D*){0,3}|(19|20)\d\d"  # such as a size or a year: a word like any other, if it is common
SHORTEST_LABEL = 4  # letters
SAMPLED_NAMES = 200_000

Fillers = list[Slot | StandIn]


class Masker:
    """The masking of one table's texts. It adds to `fillers`."""

    def __init__(self, rows: Rows, subjects: np.ndarray, names: pa.Array, fillers: Fillers) -> None:
        self.rows, self.subjects, self.names, self.fillers = rows, subjects, names, fillers

    def masked(self, tokens: Tokens, row_of: np.ndarray) -> Tokens:
        """`row_of` has the row of each text."""
        tokens = self._with_slots(tokens, row_of)
        subjects, plain_words = self.subjects[row_of[tokens.rows]], tokens.words
        for name, (kind, found) in self._personal(tokens, subjects).items():
            if found.any():
                sign = "@" * (name == HANDLE)
                values = pc.utf8_slice_codeunits(plain_words.filter(found), len(sign))
                real = self.rows.plan.parts[self.rows.table].value_statistics(values, subjects[found])
                column = FakedColumn.of(self.rows.table, pa.field(name, TEXT), real, False, self.rows.plan.locale)
                is_kept = self._has_enough(subjects[found])
                tokens = self._marked(tokens, found, fit_standin(kind, column) if is_kept else None, sign)
        return tokens

    def _with_slots(self, tokens: Tokens, row_of: np.ndarray) -> Tokens:
        known, codes = coded(pc.utf8_lower(tokens.words))
        rows, kept = row_of[tokens.rows], np.ones(len(codes), bool)
        for slot in possible_slots(self.rows):
            value, lengths = _coded_values(self.rows.written(slot), known)
            starts = _mentions(codes, tokens.rows, value, lengths, rows)
            by_chance = _mentions(codes, tokens.rows, value, lengths, (rows + len(value) // 2) % len(value))
            is_slot = len(starts) > ABOVE_CHANCE * len(by_chance) and self._has_enough(self.subjects[rows[starts]])
            if len(starts) and (is_slot or (self.rows.about(slot).kind == Kind.PII and not len(by_chance))):
                spans = lengths[rows[starts]]
                covered = np.repeat(starts, spans) + positions_within(spans)
                codes[covered], kept[covered], kept[starts] = -2, False, True
                tokens = self._marked(tokens, np.isin(np.arange(len(codes)), starts), slot if is_slot else None)
        return tokens.keep(kept)

    def _personal(self, tokens: Tokens, subjects: np.ndarray) -> dict[str, tuple[Kind, np.ndarray]]:
        """The tokens of each sort, by a name that tells the fakers what they are."""
        known, codes = coded(tokens.words)
        is_common = self.rows.statistics(codes, subjects).is_common(len(known))
        is_word, found = matches(known, rf"(?s)\s*|{MARK}.*") | (is_common & matches(known, PLAIN_NUMBER)), {}
        is_label = is_common & self._names_a_label(known)
        for form, pattern in FORMS.items():
            is_personal = form not in ("code", "number")
            is_it = matches(known, pattern) & (is_personal | ~is_word) & ~is_label
            found[form], is_word = (Kind.PII if is_personal else Kind.TEXT, is_it[codes]), is_word | is_it
        # Numbers of one form are more alike than all of them.
        forms, shapes = coded(
            pc.replace_substring_regex(pc.replace_substring_regex(known, r"\d", "9"), "9{6,}", "9" * 6)
        )
        _, numbers = found.pop("number")
        for shape in np.unique(shapes[codes[numbers]]):
            found[f"number {forms[shape]}"] = Kind.TEXT, numbers & (shapes[codes] == shape)
        first, last = self._names(known, codes, is_common)
        return found | {"first name": (Kind.PII, first), "last name": (Kind.PII, last)}

    def _names_a_label(self, known: pa.Array) -> np.ndarray:
        """`@AcmeHelp` is a firm's, if a column has the common label `Acme`."""
        labels: set[str] = set()
        for source in self.rows.sources() if pc.any(pc.starts_with(known, "@")).as_py() else ():
            if self.rows.about(source).kind == Kind.CATEGORICAL and is_text((values := self.rows.values(source)).type):
                texts, codes = coded(pc.utf8_lower(values.combine_chunks().fill_null("")))
                texts = texts.filter(self.rows.statistics(codes, self.subjects).is_common(len(texts)))
                is_name = _among(pc.replace_substring_regex(texts, r"(?s)\PL.*", ""), pools.known_names()[0])
                labels.update(pc.replace_substring_regex(texts.filter(~is_name), "[^a-z]", "").to_pylist())
        beginnings = "|".join(sorted(label for label in labels if len(label) >= SHORTEST_LABEL))
        return matches(known, rf"(?i)@({beginnings})\w*") if beginnings else np.zeros(len(known), bool)

    def _names(self, known: pa.Array, codes: np.ndarray, is_common: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Known names that are seldom in lower case, and capitalised words after a title or a first name."""
        lower, counts = pc.utf8_lower(known), np.bincount(codes)
        stems = pc.replace_substring_regex(lower, POSSESSIVE, "")
        in_lower_case = np.append(counts, 0)[pc.index_in(lower, known).fill_null(-1).to_numpy()]
        is_capitalised = matches(known, CAPITALISED)
        is_proper = is_capitalised & (2 * in_lower_case < counts) & ~_among(stems, CALENDAR)
        firsts, lasts = pools.known_names()
        is_proper &= ~(is_common & _among(stems, pools.words(self.rows.plan.locale)))
        is_first, is_last = (
            is_proper & _among(stems, firsts),
            is_proper & (_among(stems, lasts) | _among(stems, self.names)),
        )

        def before(test: np.ndarray, distance: int = 1) -> np.ndarray:
            return np.append(np.zeros(distance, bool), test[codes])[: len(codes)]

        is_title = _among(lower, TITLES)
        follows = before(is_title) | (before(is_title, 2) & before(_among(known, ["."]))) | before(is_first)
        last = (follows & is_capitalised[codes]) | (is_last & ~is_first)[codes]
        return is_first[codes] & ~last, last

    def _marked(self, tokens: Tokens, found: np.ndarray, filler: Slot | StandIn | None, sign: str = "") -> Tokens:
        mark = NOBODYS if filler is None else f"{sign}{MARK}{len(self.fillers)}"
        self.fillers += [] if filler is None else [filler]
        spaces = pc.if_else(pc.starts_with(tokens.texts.filter(found), " "), " ", "").cast(TEXT)
        return tokens._replace(texts=pc.replace_with_mask(tokens.texts, pa.array(found), join(spaces, mark)))

    def _has_enough(self, subjects: np.ndarray) -> bool:
        return len(subjects) > 0 and self.rows.statistics(subjects, subjects).has_enough_subjects()


def personal_words(tables: Database, kinds: Callable[[str], dict[str, Kind]]) -> pa.Array:
    """The words of the database's own names, in lower case. An employee's name is in many customers' texts."""
    found = [pa.array([], TEXT)]
    for name, table in tables.items():
        for column in (column for column, kind in kinds(name).items() if kind == Kind.PII):
            if is_text((values := plain(table[column][:SAMPLED_NAMES])).type):
                texts = pc.unique(values).drop_null()
                found.append(words.split(texts.filter(matches(texts, r"[\pL.,'-]+( [\pL.,'-]+){0,3}"))).words)
    return pc.unique(pc.utf8_lower(pa.concat_arrays(found)))


def _among(texts: pa.Array, others: object) -> np.ndarray:
    listed = others if isinstance(others, pa.Array) else pa.array(others, TEXT)
    return np.asarray(pc.is_in(texts, listed), bool)


def _coded_values(texts: pa.Array, known: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """[rows, LONGEST_VALUE] the codes of each value's words, and their number; 0 for a value that cannot be found."""
    tokens = words.split(texts.fill_null(""))
    lengths, codes = np.bincount(tokens.rows, minlength=len(texts)), np.full((len(texts), LONGEST_VALUE), -1)
    fits = (places := positions_within(lengths)) < LONGEST_VALUE
    codes[tokens.rows[fits], places[fits]] = pc.index_in(pc.utf8_lower(tokens.words), known).fill_null(-1).filter(fits)
    return codes, np.where(lengths > LONGEST_VALUE, 0, lengths)


def _mentions(
    codes: np.ndarray, texts: np.ndarray, value: np.ndarray, lengths: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Where the value of each token's row begins, within one text."""
    starts = np.flatnonzero((codes == value[rows, 0]) & (lengths[rows] > 0))
    for at in range(1, lengths.max(initial=0)):
        later = np.minimum(starts + at, len(codes) - 1)
        goes_on = (later == starts + at) & (texts[later] == texts[starts]) & (codes[later] == value[rows[starts], at])
        starts = starts[goes_on | (lengths[rows[starts]] <= at)]
    return starts
