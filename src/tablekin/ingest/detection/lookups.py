"""Finding the code lists and reference data that are copied, and their columns that are made up even so.

A copy is real data, so doubt means no.
"""

import logging
import re

import numpy as np

from tablekin.columns.fakers.pools import english_words, known_names
from tablekin.errors import TablekinError
from tablekin.frameworks import CATALOG, MIGRATIONS
from tablekin.ingest.detection import words
from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.individuals import holds_individuals
from tablekin.ingest.detection.names import Name, vocabulary
from tablekin.ingest.detection.personal import (
    CAPITALISED_WORDS,
    POSTAL_CODE,
    may_be_personal,
    may_hold_names,
    personal_data,
)
from tablekin.ingest.detection.reference_data import (
    IN_USE,
    NEVER,
    framework_reason,
    is_application,
    is_host,
    is_named_as_reference,
    lists_known_places,
    may_point_anew,
    reference_reason,
    setting_names,
)
from tablekin.ingest.detection.secrets import holds_random_text, holds_secrets, is_named_as_secret
from tablekin.ingest.detection.state import DetectionState
from tablekin.kinds import Kind
from tablekin.storage.value_formats.texts import is_text
from tablekin.tables.name_words import split_words

logger = logging.getLogger(__name__)

MOST_ROWS = 100
MOST_PUBLIC_ROWS = 1_000  # for places, currencies and languages
MOST_LABELS = 4
FEWEST_USES_PER_ROW = 5
_LABELS = words.FREE_TEXT | vocabulary("name label text nom nombre nome naam nazwa libelle bezeichnung value")
FEWEST_DAYS = 28
_LISTED = words.CODE_LISTS - {"group"}
_CALENDARS = vocabulary("date calendar day time")
_OF_DATES = (words.TIMES | _CALENDARS) - vocabulary("visit step wave cycle") | vocabulary("""
    id key sk d dd mm mmm yy yyyy no num number name of in is full short long iso fiscal first last start end type flag
    weekday weekend workday working business holiday dow qtr dayofweek dayofmonth dayofyear weekofyear
""")
_CHECKSUMS = vocabulary("checksum md hash")
_COORDINATES = vocabulary("lat latitude lon lng longitude")
_USED_AS_LABELS = "a few labels that many rows use"
_LOGS = vocabulary("log error message output")


def find_lookups(state: DetectionState) -> None:
    in_application = is_application(state)
    candidates = {
        table: reason
        for table in state.tables
        if state.is_open(table, "synthesize")
        and not state.is_described(table)
        and (reason := _reason_to_copy(state, table, in_application))
        and _personal_columns(state, table).keys().isdisjoint(_key_columns(state, table))
    }
    copied = {table for table, schema in state.tables.items() if not schema.synthesize} | set(candidates)
    while dependent := [
        table
        for table in candidates
        if table in copied
        and any(
            key.parent not in copied and not may_point_anew(state, table, key)
            for key in state.tables[table].foreign_keys
        )
    ]:
        copied -= set(dependent)
    for table in copied.intersection(candidates):
        state.decide(table, "synthesize", False, candidates[table])
        if candidates[table] == _USED_AS_LABELS:
            labels = tuple(each.header for each in _content(state, table))
            state.decide(table, "keep_common", labels, "a label that few subjects refer to is made up")
    if guessed := [table for table in candidates if table in copied and candidates[table] != _USED_AS_LABELS]:
        logger.warning(
            "These tables look like public code lists or reference data, so a database that tablekin writes has their "
            "real rows: %s. To prevent that, give them `synthesize: true` in the schema.",
            ", ".join(map(repr, guessed)),
        )
    for table in state.tables:
        if _notes_migrations(state, table) and table not in copied and state.is_open(table, "synthesize"):
            logger.warning(
                "Table %r notes a database's migrations, but it is made up, as it may describe people. The application "
                "may then run its migrations again. Give it `synthesize: false` in the schema to keep its rows.",
                table,
            )
    for table in (table for table in state.tables if table in copied):
        keys = state.tables[table].foreign_keys
        kept = [
            key
            for key in keys
            if key.parent in copied
            or not state.is_guess(table, "foreign_keys", key)
            or may_point_anew(state, table, key)
        ]
        state.update(table, foreign_keys=tuple(kept))
        _mark_personal_columns(state, table)


def _reason_to_copy(state: DetectionState, table: str, in_application: bool) -> str | None:
    if reason := framework_reason(state, table):
        return reason if reason == MIGRATIONS or state.rows(table) else None
    if lists_known_places(state, table) and all(map(_is_public_detail, state.columns[table].values())):
        return "a list of known places"
    if _is_calendar(state, table):
        return "a calendar"
    if _is_code_list(state, table):
        return "a small list of codes and labels"
    reason = reference_reason(state, table, in_application)
    is_about_them = (
        reason and not is_named_as_reference(state, table, in_application) and _personal_columns(state, table)
    )
    if reason == IN_USE and not state.names[table].ends_in(words.IMPERSONAL):
        reason = None if any(map(_may_be_surnames, _content(state, table))) else reason
    if not reason and not in_application and _is_used_as_labels(state, table):
        return _USED_AS_LABELS
    return None if is_about_them else reason


def _notes_migrations(state: DetectionState, table: str) -> bool:
    return framework_reason(state, table) == MIGRATIONS


def _is_kept(state: DetectionState, column: SourceColumn) -> bool:
    """The text of settings and of a framework, and a site's host. `scrubbed` goes through their cells."""
    table = column.table
    if is_named_as_secret(column) or state.declared_kind(column) or not is_text(column.values.type):
        return False
    if setting_names(state, table) or framework_reason(state, table) == CATALOG:
        return state.kind(column) != Kind.PII or state.reasons[table]["columns", column.header].endswith("its values")
    is_plain = (
        state.kind(column) == Kind.JSON
        or is_host(column)
        or (state.kind(column) != Kind.PII and not may_be_personal(column) and not may_hold_names(column))
    )
    return is_plain and is_named_as_reference(state, table, is_application(state))


def _mark_personal_columns(state: DetectionState, table: str) -> None:
    """They become `pii`, which is the one kind that a copy does not keep."""
    if holds_individuals(state, table) and state.tables[table].protect and not framework_reason(state, table):
        raise TablekinError(
            f"Table {table!r} describes people, so `synthesize: false` would publish their real rows. Remove that "
            "setting, or add `protect: false` if the rows are public."
        )
    for column in state.columns[table].values():
        if state.kind(column) in (Kind.PII, Kind.JSON) and _is_kept(state, column):
            state.set_kind(column, Kind.TEXT, "reference data, in which only secret and personal values are made up")
    for header, reason in (personal := _personal_columns(state, table)).items():
        if header in _key_columns(state, table):
            raise TablekinError(
                f"Table {table!r} is copied, but its key {header!r} is personal data, which a copy does not keep. "
                "Synthesize the table, or declare the column as id if it is public."
            )
        state.set_kind(state.columns[table][header], Kind.PII, reason)
    for column in state.pick(table, state.tables[table].keep_common):
        state.set_kind(column, Kind.PII, "kept only where it is common")
    for column in state.pick(table, _key_columns(state, table)):
        if state.kind(column) == Kind.PII:
            state.set_kind(column, Kind.ID, "a key")
    if personal:
        logger.warning(
            "Table %r is copied, but its columns %s are made up: they may be personal or secret.", table, [*personal]
        )


def _key_columns(state: DetectionState, table: str) -> set[str]:
    return state.schema.identifying_columns(table) | state.linked(table)


def _personal_columns(state: DetectionState, table: str) -> dict[str, str]:
    """Those that are personal or secret, or may be, each with the reason. A declared kind stands."""
    keys, found = _key_columns(state, table), {}
    for header, column in state.columns[table].items():
        if _is_kept(state, column) or header in state.tables[table].keep_common:
            continue
        if state.kind(column) == Kind.PII and header in keys and personal_data(state, column).what == POSTAL_CODE:
            continue  # a list of postal codes is about places
        if state.kind(column) == Kind.PII:
            found[header] = state.reasons[table].get(("columns", header), "")
        elif not state.declared_kind(column) and (
            holds_secrets(column) or (header not in keys and _is_doubtful(state, column))
        ):
            found[header] = "may be personal or secret, and the table is copied"
    return found


def _is_doubtful(state: DetectionState, column: SourceColumn) -> bool:
    if column.form == "opaque":  # a document or a file may hold anything, but a migration tool checks its checksums
        return column.present > 0 and not column.name.has(_CHECKSUMS)
    if _notes_migrations(state, column.table):
        return may_be_personal(column) or (column.name.has(_LOGS) and column.present > 0)
    if may_be_personal(column) or holds_random_text(column):
        return True
    if state.names[column.table].ends_in(words.PUBLIC) or column.name.ends_in(words.CODE_LISTS | words.THINGS):
        return False  # many places and brands are named for people
    if column.name.has(_LABELS) or column.name.mentions(state.names[column.table]):
        return not state.names[column.table].ends_in(words.CODE_LISTS) and may_hold_names(column)
    return may_hold_names(column) or (
        state.is_open(column.table, "synthesize") and column.share(CAPITALISED_WORDS) > 0.6
    )


def _is_code_list(state: DetectionState, table: str) -> bool:
    name, rows = state.names[table], state.rows(table)
    children = [child for child, _ in state.schema.references_to(table) if child != table]
    uses = sum(map(state.rows, children))
    named = name.ends_in(_LISTED) or _spells_out_classes(state, table, uses) or _is_keyed_by_class(state, table, uses)
    if not children or not 0 < rows <= (MOST_PUBLIC_ROWS if name.ends_in(words.PUBLIC) else MOST_ROWS):
        return False
    if _is_about_somebody(state, table) or name.ends_in(words.CONFIDENTIAL):
        return False
    is_impersonal = name.ends_in(words.IMPERSONAL | words.THINGS)
    if not named and not (is_impersonal and _has_letter_codes(state, table, uses)):
        return False
    content = _content(state, table)
    if len(content) > MOST_LABELS or (not named and any(column.name.has(words.TRAITS) for column in content)):
        return False
    personal = _personal_columns(state, table)
    labels = [column for column in content if column.header not in personal]
    is_about_them = bool(personal) and not (named and labels)
    return not is_about_them and all(column.form == "text" and _is_brief(column) for column in labels)


def _spells_out_classes(state: DetectionState, table: str, uses: int) -> bool:
    """`rooms` lists classes of room if it has nothing but a `room_class`, which never repeats."""
    content = _content(state, table)
    if len(content) != 1 or content[0].repeats or uses < FEWEST_USES_PER_ROW * state.rows(table):
        return False
    return content[0].name.ends_in(_LISTED & words.CLASSES) and content[0].name.mentions(state.names[table])


def _is_keyed_by_class(state: DetectionState, table: str, uses: int) -> bool:
    """`translations` lists categories if other tables refer to it by the text in its `category_name`."""
    keys = state.pick(table, {header for _, key in state.schema.references_to(table) for header in key.parent_columns})
    if len(keys) != 1 or keys[0].form != "text" or uses < FEWEST_USES_PER_ROW * state.rows(table):
        return False
    return Name(tuple(word for word in keys[0].name.words if word != "name")).ends_in(_LISTED & words.CLASSES)


def _is_calendar(state: DetectionState, table: str) -> bool:
    """Named so, with a row for every day, and with only such columns as a date has: no measure and no free text."""
    columns = state.columns[table].values()
    if not state.names[table].ends_in(_CALENDARS) or state.linked(table) or _is_about_somebody(state, table):
        return False
    days = (each for each in columns if each.form == "moment" and each.complete and not each.repeats)
    spans = (np.ptp(each.values.to_numpy()) / np.timedelta64(1, "D") + 1 for each in days)
    has_every_day = state.rows(table) >= FEWEST_DAYS and state.rows(table) in spans
    return has_every_day and all(
        each.form != "fraction" and set(each.name.words) <= _OF_DATES and (each.form != "text" or _is_brief(each))
        for each in columns
    )


def _is_used_as_labels(state: DetectionState, table: str) -> bool:
    """Whether the table only spells out what a categorical column of its children could hold.

    Its labels then get that column's protection, so nothing but its numbers is copied unchecked.
    """
    key, content = state.pick(table, state.tables[table].primary_key), _content(state, table)
    if not 0 < state.rows(table) < MOST_ROWS or [each.form for each in key] != ["integer"] or state.linked(table):
        return False
    if _is_about_somebody(state, table) or state.names[table].ends_in(NEVER) or _personal_columns(state, table):
        return False
    if not state.names[table].ends_in(words.IMPERSONAL):  # a lone surname looks like any other label
        return False
    uses = sum(
        state.rows(child)
        for child, link in state.schema.references_to(table)
        if set(link.columns).isdisjoint(state.tables[child].primary_key)
    )
    are_labels = all(_names_nobody(each) and _is_brief(each) and not state.declared_kind(each) for each in content)
    is_bare = len(content) + 1 == len(state.columns[table]) and 0 < len(content) <= MOST_LABELS
    return is_bare and are_labels and uses >= FEWEST_USES_PER_ROW * state.rows(table)


def _names_nobody(column: SourceColumn) -> bool:
    """Only some names in Latin letters are known, so whatever has a name's look may be one."""
    names = frozenset.union(*known_names())
    is_known = sum(text.casefold() in names for text in column.sample) >= 0.3 * len(column.sample)
    return column.form == "text" and not is_known and column.share(rf"{CAPITALISED_WORDS}|.*[^\x00-\x7f].*") < 0.5


def _may_be_surnames(column: SourceColumn) -> bool:
    """Words in any case, of which few are English ones. Up to three letters are a code, if they are no name."""
    texts, surnames = column.sample, known_names()[1]
    known = sum(not english_words().isdisjoint(split_words(text)) for text in texts)
    codes = sum(bool(re.fullmatch("[A-Z]{1,3}|[a-z]{1,3}", text)) and text.lower() not in surnames for text in texts)
    return column.share(r"\pL\D*") > 0.6 and known < 0.3 * len(texts) and codes < 0.8 * len(texts)


def _is_about_somebody(state: DetectionState, table: str) -> bool:
    is_subject = any(other.subject == table for other in state.declared.values()) or state.in_file(table, "protect")
    return is_subject or holds_individuals(state, table)


def _content(state: DetectionState, table: str) -> list[SourceColumn]:
    keys = {*state.tables[table].primary_key, *state.linked(table)}
    return [each for each in state.columns[table].values() if each.header not in keys and not _is_housekeeping(each)]


def _is_public_detail(column: SourceColumn) -> bool:
    """A label, a key, a flag or a coordinate. Any other number or a date may be the business's own."""
    is_flag = column.integers is not None and set(column.integers[[0, -1]]) <= {0, 1}
    is_key = bool(column.name.marker) or column.is_uuid or column.name.has(_COORDINATES)
    return is_flag or is_key or _is_housekeeping(column) or (column.form == "text" and _is_brief(column))


def _has_letter_codes(state: DetectionState, table: str, uses: int) -> bool:
    """Whether the key is a much used abbreviation, such as an airline's."""
    key = state.pick(table, state.tables[table].primary_key)
    lettered = len(key) == 1 and key[0].form == "text" and key[0].share(r"[A-Z_]{1,12}|[A-Z]\d|\d[A-Z]") == 1
    return lettered and uses >= FEWEST_USES_PER_ROW * state.rows(table)


def _is_housekeeping(column: SourceColumn) -> bool:
    about_the_record = column.name.has(words.HOUSEKEEPING | {"created"}) and column.form in ("moment", "integer")
    return about_the_record or column.form == "boolean" or not column.present


def _is_brief(column: SourceColumn) -> bool:
    """A label or a line of description, with no address or long number in it."""
    return column.share(r"(?s).{200,}|.*(@|://|\d{6}).*") == 0
