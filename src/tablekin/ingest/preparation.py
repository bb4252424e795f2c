"""From tables as they were read to typed tables with a complete, verified schema."""

from collections.abc import Callable, Iterator

import pyarrow as pa

from tablekin.ingest.detection.catalogues import find_key_labels, find_named_things
from tablekin.ingest.detection.copies import find_coded_labels, find_copied_labels
from tablekin.ingest.detection.foreign_keys import find_foreign_keys
from tablekin.ingest.detection.kinds import FORMS_OF_KIND, guess_kinds, inherit_kinds, mark_key_kinds
from tablekin.ingest.detection.lookups import find_lookups
from tablekin.ingest.detection.owners import choose_owners
from tablekin.ingest.detection.polymorphic import find_polymorphic_keys, find_subtypes
from tablekin.ingest.detection.postal_codes import find_districts
from tablekin.ingest.detection.prescribed import apply_prescribed, check_prescribed
from tablekin.ingest.detection.prose import find_languages
from tablekin.ingest.detection.reference_data import find_constants, is_application
from tablekin.ingest.detection.sequences import find_entity, find_sort_order
from tablekin.ingest.detection.state import DetectionState
from tablekin.ingest.detection.subjects import find_subjects
from tablekin.ingest.detection.trees import find_tree
from tablekin.ingest.detection.unique_keys import find_distinct_pairs, find_primary_key, find_unique_keys
from tablekin.ingest.integrity import consistency
from tablekin.ingest.integrity.invalid_rows import settle_invalid_rows
from tablekin.ingest.profile import Profile, describe
from tablekin.ingest.schema_file.declarations import combine, with_settings
from tablekin.ingest.scrubbing import scrubbed
from tablekin.ingest.selection.deriving import declare_derived
from tablekin.ingest.selection.dropping import needed_columns, without, without_dropped
from tablekin.ingest.selection.fractions import with_fraction
from tablekin.ingest.selection.rows import finish_columns, select_rows
from tablekin.ingest.settings import UNNAMED, IngestSettings
from tablekin.kinds import Kind
from tablekin.schema import Schema, TableSchema
from tablekin.storage import value_formats
from tablekin.storage.read_settings import ReadSettings
from tablekin.tables import chunks
from tablekin.tables.keys import Database, Masks


def prepare(
    raw: Database, declared: Schema, from_source: Schema, settings: IngestSettings, read: ReadSettings
) -> tuple[Database, Schema, Profile]:
    """Typed tables and their schema, in which every column has a kind, the owner comes first and the keys hold.

    `declared` is the user's schema and `from_source` a database's own constraints; detection fills in the rest.
    """
    raw = {name: table for name, table in raw.items() if settings.wants(name)}
    declared = with_settings(declared, settings, raw)
    said = without_dropped(combine(raw, declared, from_source, settings), raw)
    dropped = {name: table.select(list(said[name].drop)) for name, table in raw.items()}
    raw = {name: needed_columns(name, table, said) for name, table in raw.items()}
    with chunks.releasing():
        typed = {name: _parsed(name, table, said[name], {}, read) for name, table in raw.items()}
        kept = {name: without(typed[name], said[name].drop) for name in typed}
        state = DetectionState(kept, dropped, said, declared, from_source)
        _detect(state)
        # A key may have given a column a kind that its first reading does not suit.
        again = {name: _parsed(name, raw[name], said[name], kinds, read) for name, kinds in _unsuited_kinds(state)}
        state.replace_data(state.data | {name: without(again[name], said[name].drop) for name in again})
        _each_table(state, consistency.check_table)
        state.tables = with_fraction(state.schema, state.data, settings.fraction.get(UNNAMED)).tables
        typed = {name: _with_subject_keys(state, name, table) for name, table in (typed | again).items()}
        tables = _verified(*select_rows(typed, state.schema), state, settings.drop_invalid_rows)
        state.replace_data(finish_columns(tables, state.schema))
        find_languages(state, settings.learn_text)
        _each_table(state, find_districts, declare_derived)
        state.replace_data(scrubbed(state))
        return state.data, state.schema, describe(state)


def _with_subject_keys(state: DetectionState, name: str, table: pa.Table) -> pa.Table:
    """The table with the dropped columns that have turned out to be subject keys."""
    for header, column in state.dropped[name].items():
        if header not in table.column_names and any(header in key for key in state.tables[name].subject_keys):
            table = table.append_column(header, column.values)
    return table


def _parsed(name: str, table: pa.Table, said: TableSchema, kinds: dict[str, Kind], read: ReadSettings) -> pa.Table:
    return value_formats.parse(name, table, said.dropped_kinds | said.columns | kinds, read)


def _detect(state: DetectionState) -> None:
    _each_table(state, consistency.check_keys_can_compare, guess_kinds, apply_prescribed, find_primary_key)
    _each_table(state, consistency.resolve_foreign_keys)
    find_foreign_keys(state)
    _each_table(
        state, consistency.resolve_foreign_keys, find_polymorphic_keys, mark_key_kinds, find_subtypes, find_tree
    )
    find_lookups(state)
    _each_table(state, find_named_things)
    inherit_kinds(state)
    if is_application(state):
        _each_table(state, find_constants)
    choose_owners(state)
    _each_table(state, find_unique_keys, check_prescribed, find_distinct_pairs, find_entity)
    find_subjects(state)
    _each_table(state, find_sort_order, find_copied_labels, find_coded_labels, find_key_labels)


def _verified(tables: Database, selected: Masks, state: DetectionState, drop: bool) -> Database:
    for name, table in state.tables.items():
        guessed = [key for key, item in table.named_keys().items() if state.is_guess(name, key[0], item)]
        state.update(name, guessed=tuple(guessed))
    tables, schema = settle_invalid_rows(tables, state.schema, state.source_keys(), selected, drop)
    for name, table in schema.tables.items():
        before, reasons = state.tables[name], state.reasons[name]
        for old, new in zip(before.foreign_keys, table.foreign_keys, strict=True):
            reasons["foreign_keys", new] = reasons.get(("foreign_keys", old), "")
        for key in ("drop_invalid_rows", "keep_invalid_rows"):
            if getattr(table, key) != getattr(before, key):
                reasons[key, True] = "some rows break the keys above"
    state.tables = schema.tables
    return tables


def _each_table(state: DetectionState, *steps: Callable[[DetectionState, str], None]) -> None:
    for step in steps:
        for table in state.tables:
            step(state, table)


def _unsuited_kinds(state: DetectionState) -> Iterator[tuple[str, dict[str, Kind]]]:
    for name, schema in state.tables.items():
        if unsuited := {
            header: kind
            for header, kind in schema.columns.items()
            if state.columns[name][header].form not in FORMS_OF_KIND.get(kind, ("integer", "text", "uuid", "opaque"))
            and header not in state.declared[name].columns
        }:
            yield name, unsuited
