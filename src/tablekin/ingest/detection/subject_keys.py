"""Finding the columns that put several rows of a table into one subject: a patient's email, a household's number.

Personal data and ids are taken on their word. Any other column must show groups: its equal values lie together, or
another column is functionally dependent on it. That is tested on the first `SAMPLED_ROWS` rows, for a bounded number
of columns. Keys are then accepted greedily, each at the cost of one grouping of the whole table.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.detection import personal, words
from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.individuals import lists_individuals
from tablekin.ingest.detection.kinds import guess_kind
from tablekin.ingest.detection.names import CODE_WORDS
from tablekin.ingest.detection.state import DetectionState
from tablekin.ingest.detection.unique_keys import LEADING
from tablekin.ingest.subjects import connected_rows, key_groups
from tablekin.kinds import Kind
from tablekin.tables.keys import key_numbers

SAMPLED_ROWS = 20_000
MOST_TESTED, MOST_DEPENDENTS = 12, 60
FEWEST_PEOPLE, FEWEST_GROUPS = 10, 20  # fewer values are those of a shop's branches or of its staff
MEAN_HOUSEHOLD, LARGEST_HOUSEHOLD = 10, 50  # individuals; a larger group is an office or a town
EVIDENCE = 15  # rows that agree with their group, where chance would have had them differ
NEARLY_ALWAYS = 0.98
_IDENTIFYING = (personal.EMAIL, personal.PHONE, personal.OFFICIAL, personal.ACCOUNT, personal.LOGIN, personal.HOST)
_NO_SUBJECT = words.CODE_LISTS | words.THINGS | words.TIMES | words.TRAITS | words.RUNNING_NUMBERS | words.MEASURES


class Candidate(NamedTuple):
    """Columns whose equal values may mark the rows of one subject."""

    columns: tuple[SourceColumn, ...]
    reason: str
    is_id: bool = False  # its values only tell the groups apart, so it can be the table's entity

    @property
    def headers(self) -> tuple[str, ...]:
        return tuple(column.header for column in self.columns)


def personal_keys(state: DetectionState, table: str) -> list[Candidate]:
    """The personal data and ids of the people whom the rows are about, the most detailed first."""
    found = []
    for column in _recurring(state, table):
        what = _personal(state, column)
        is_detail = what in _IDENTIFYING and len(column.distinct) >= FEWEST_PEOPLE and column.share(r".{5,}") > 0.5
        if is_detail or _names_a_person(state, column):
            found.append(Candidate((column,), what or "an individual's id", is_id=True))
    return sorted(found, key=lambda each: -len(each.columns[0].distinct))


def group_keys(state: DetectionState, table: str) -> list[Candidate]:
    """Names, addresses and ids that recur, and other columns whose values show groups."""
    columns = [each for each in _recurring(state, table) if _has_many_small_groups(each) and not _is_coded(state, each)]
    names = tuple(column for column in _open(state, table) if _personal(state, column) == personal.PERSON_NAME)
    found = [Candidate(names, personal.PERSON_NAME, is_id=len(names) == 1)] if _are_full_names(names) else []
    has_traits = any(column.name.has(words.TRAITS) for column in state.columns[table].values())
    tested = [each for each in columns if not _personal(state, each) and _is_worth_testing(state, each, has_traits)]
    shown = {column: _evidence(state, column) for column in islice(tested, MOST_TESTED)}
    for column in columns:
        if _personal(state, column) == personal.ADDRESS:
            found.append(Candidate((column,), personal.ADDRESS))
        elif shown.get(column):
            found.append(Candidate((column,), shown[column], is_id=_looks_like_id(column)))
        elif _kind(state, column) == Kind.ID or (column.name.ends_in(words.GROUPS) and _looks_like_id(column)):
            found.append(Candidate((column,), "an identifier that recurs"))
    return sorted(found, key=lambda each: (not each.is_id, len(each.columns[0].distinct)))


def compatible_keys(
    state: DetectionState, table: str, certain: list[Candidate], candidates: list[Candidate]
) -> list[Candidate]:
    """The certain ones, and each further one that joins more rows without chaining the subjects into crowds."""
    accepted, rows = list(certain), state.rows(table)
    if not (candidates := [each for each in candidates if each not in certain]):
        return accepted
    before = connected_rows([_groups(each.columns) for each in certain], rows)
    rows_are_people = lists_individuals(state, table) and len(state.tables[table].primary_key) == 1
    for candidate in candidates:
        alone = connected_rows([_groups(candidate.columns)], rows)
        after = connected_rows([before, alone], rows) if accepted else alone
        joined = _sizes(after[before == np.arange(rows)])  # how many earlier subjects each new one has
        parts = _sizes(before), _sizes(alone)
        is_chain = len(joined) < min(map(len, parts)) / 2 or _sizes(after).max() > 3 * max(map(np.max, parts))
        is_crowd = joined.mean() > MEAN_HOUSEHOLD or joined.max() > LARGEST_HOUSEHOLD
        if joined.max() > 1 and not is_chain and not (is_crowd and (accepted or rows_are_people)):
            accepted, before = [*accepted, candidate], after
    return accepted


def entity_among(state: DetectionState, keys: list[Candidate]) -> Candidate | None:
    """The one with the largest groups, of those that are ids, stay in the table, and put most rows into a family."""

    def makes_families(column: SourceColumn) -> bool:
        referred_to = [key.parent_columns for _, key in state.schema.references_to(column.table)]
        return (
            column.header in state.columns[column.table]
            and not any(column.header in key for key in referred_to)
            and column.distinct_ratio <= 0.8
            and (_groups([column]) >= 0).sum() == column.present >= len(column.values) / 2
        )

    fitting = [each for each in keys if each.is_id and makes_families(each.columns[0])]
    return min(fitting, key=lambda each: len(each.columns[0].distinct), default=None)


def _open(state: DetectionState, table: str) -> Iterator[SourceColumn]:
    """The columns, dropped ones too, that have no other role and are not named for whoever handled the row."""
    schema, declared = state.tables[table], state.declared[table]
    taken = set(schema.entity)
    for key in schema.foreign_keys + schema.dropped_foreign_keys:  # (household, mother) stays within its household
        taken |= set(key.columns) - set(key.parent_columns if key.parent == table else ())
    for column in (state.columns[table] | state.dropped[table]).values():
        kind = (declared.columns | declared.dropped_kinds).get(column.header)
        fits = column.form in ("integer", "text", "uuid", "fraction") and (not kind or kind.identifies)
        if fits and column.header not in taken and not column.name.has(words.STAFF | words.ROLES | words.THINGS):
            yield column


def _recurring(state: DetectionState, table: str) -> Iterator[SourceColumn]:
    """A few values that occur twice are an accident, and could not pass for enough subjects anyway."""
    return (each for each in _open(state, table) if each.counts.max(initial=0) > 2 or 0 < each.distinct_ratio < 0.9)


def _kind(state: DetectionState, column: SourceColumn) -> Kind:
    return state.kind(column) or guess_kind(state, column)[0]


def _personal(state: DetectionState, column: SourceColumn) -> str:
    return personal.personal_data(state, column).what if _kind(state, column) == Kind.PII else ""


def _names_a_person(state: DetectionState, column: SourceColumn) -> bool:
    if column.name.ends_in(words.STUDIED):
        return len(column.distinct) >= FEWEST_PEOPLE and _looks_like_id(column)
    is_named = column.name.ends_in(words.CLIENTS) and not column.name.plural
    return is_named and bool(column.name.marker or _kind(state, column).identifies)


def _are_full_names(names: tuple[SourceColumn, ...]) -> bool:
    """A first name alone is that of many strangers, and so is a full one that seldom recurs."""
    if not names or (len(names) == 1 and names[0].share(r"\S+ .*") < 0.8):
        return False
    sizes = _sizes((groups := _groups(names))[groups >= 0])
    return len(sizes) >= FEWEST_PEOPLE and sizes.mean() >= 1.25


def _has_many_small_groups(column: SourceColumn) -> bool:
    """There are more groups than a group has rows. Otherwise they are categories."""
    enough = len(column.distinct) >= FEWEST_GROUPS and len(column.distinct) ** 2 >= column.present
    return enough and not column.name.ends_in(_NO_SUBJECT)


def _is_coded(state: DetectionState, code: SourceColumn) -> bool:
    """Whether crowds of rows share it together with a label that names nobody, as `ward_code` has `ward_name`."""
    may_be_somebody = code.name.has(words.INDIVIDUALS | words.GROUPS | words.CONFIDENTIAL | words.IDENTIFIERS)
    if code.name.marker not in CODE_WORDS or may_be_somebody or code.distinct_ratio * MEAN_HOUSEHOLD >= 1:
        return False
    return any(
        label is not code
        and (label.form, state.kind(label), len(label.distinct)) == ("text", Kind.CATEGORICAL, len(code.distinct))
        and label.name.has(frozenset(code.name.stem))
        and not personal.may_hold_names(label)
        for label in state.columns[code.table].values()
    )


def _looks_like_id(column: SourceColumn) -> bool:
    """Running numbers, long numbers of one length, or codes with digits."""
    if column.name.marker not in (None, *CODE_WORDS) or column.is_uuid:
        return True
    if (integers := column.integers) is None:
        return column.form == "text" and column.share(r"[A-Za-z]+[-_]?\d[\w-]*|\d+([-_]\d+)*[A-Za-z]?") > 0.9
    first, last = int(integers[0]), int(integers[-1])
    if column.name.plural or first < 0 or 1800 <= first <= last <= 2100:
        return False
    return last - first < 2 * len(integers) or (first >= 10_000 and len(str(first)) == len(str(last)))


def _is_worth_testing(state: DetectionState, column: SourceColumn, has_traits: bool) -> bool:
    """A quantity that a household shares, such as its income, stands in for an id only among people."""
    if _looks_like_id(column):
        return True
    return has_traits and _kind(state, column) == Kind.NUMERICAL and _lies_together(column)


def _evidence(state: DetectionState, column: SourceColumn) -> str:
    others = [other for other in state.columns[column.table].values() if other is not column and other.repeats]
    groups, rows = _ranks(column), np.flatnonzero(column.values[:SAMPLED_ROWS].is_valid())
    for other in others[:MOST_DEPENDENTS]:
        if other.form != "opaque" and len(rows) and _depends(_ranks(other)[rows], groups[rows]):
            return f"the rows that share it also share {other.header}"
    # The rows of a table that is sorted by a quantity lie together too. An id leads its table, or counts from 1.
    counts_up = column.integers is None or column.integers[0] <= 1
    is_id = _looks_like_id(column) and (column.name.marker or column.position < LEADING or counts_up)
    return "an identifier whose rows lie together" if is_id and _lies_together(column) else ""


def _lies_together(column: SourceColumn) -> bool:
    groups = key_numbers([column.values[:SAMPLED_ROWS]])
    groups = groups[groups >= 0]
    repeats = len(groups) - groups.max(initial=-1) - 1
    return bool(repeats >= EVIDENCE and (np.diff(groups) == 0).sum() >= NEARLY_ALWAYS * repeats)


def _depends(values: np.ndarray, groups: np.ndarray) -> bool:
    """Whether the values are constant within groups, beyond chance, and go up and down from group to group.

    What only rises or falls with the column, as a band does with an age, is computed from it.
    """
    _, firsts, inverse = np.unique(groups, return_index=True, return_inverse=True)
    repeats, differing = len(groups) - len(firsts), (values != values[firsts][inverse]).sum()
    by_chance = repeats * (1 - ((np.bincount(values) / len(values)) ** 2).sum())
    steps = np.diff(values[firsts])
    turns = np.count_nonzero(np.diff(np.sign(steps[steps != 0])))
    return bool(by_chance >= EVIDENCE and differing <= (1 - NEARLY_ALWAYS) * by_chance and turns >= len(firsts) / 10)


def _ranks(column: SourceColumn) -> np.ndarray:
    values = column.values[:SAMPLED_ROWS]
    values = values.cast(pa.int64()) if column.integers is not None else values
    return pc.rank(values, tiebreaker="dense").to_numpy().astype(np.int64)


def _groups(columns: Sequence[SourceColumn]) -> np.ndarray:
    return key_groups([column.values for column in columns])


def _sizes(groups: np.ndarray) -> np.ndarray:
    return (counts := np.bincount(groups))[counts > 0]
