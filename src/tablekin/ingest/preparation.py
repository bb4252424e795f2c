"""From tables as they were read to typed tables with a complete, verified schema."""

import logging
from collections.abc import Callable

from tablekin import spelling
from tablekin.ingest import consistency
from tablekin.ingest.declarations import combine
from tablekin.ingest.draft import Draft
from tablekin.ingest.foreign_keys import find_foreign_keys
from tablekin.ingest.individuals import choose_owners, find_subjects
from tablekin.ingest.kinds import guess_kinds, inherit_kinds, mark_key_kinds
from tablekin.ingest.lookups import find_lookups
from tablekin.ingest.profile import Profile, describe
from tablekin.ingest.sequences import find_entity, find_sort_order
from tablekin.ingest.settings import IngestSettings
from tablekin.ingest.unique_keys import find_distinct_pairs, find_primary_key, find_unique_keys
from tablekin.ingest.verification import verify_keys, without_invalid_rows
from tablekin.keys import Database
from tablekin.schema import Schema
from tablekin.storage.settings import ReadSettings

log = logging.getLogger(__name__)

MOST_DROPPED_UNASKED = 0.1
_FORMS_OF_KIND = {
    "numerical": ("integer", "fraction", "span"),
    "datetime": ("moment", "span"),
    "boolean": ("boolean",),
}


def prepare(
    raw: Database, declared: Schema, from_source: Schema, settings: IngestSettings, read: ReadSettings
) -> tuple[Database, Schema, Profile]:
    """Typed tables and their schema, in which every column has a kind, the owner comes first and every key holds.

    `declared` is the user's schema and `from_source` a database's own constraints; detection fills in the rest.
    """
    raw = {name: table for name, table in raw.items() if settings.wants(name)}
    said = combine(raw, declared, from_source, settings)
    typed = {name: spelling.parse(name, table, said[name].columns, read) for name, table in raw.items()}
    draft = Draft(typed, said, declared, from_source)
    _detect(draft)
    draft.replace_data(_parsed_again(draft, raw, read))
    _each_table(draft, consistency.check_table)
    _verify(draft, settings.drop_invalid_rows)
    return draft.data, draft.schema, describe(draft)


def _detect(draft: Draft) -> None:
    _each_table(draft, consistency.check_keys_can_compare, guess_kinds, find_primary_key)
    _each_table(draft, consistency.resolve_foreign_keys)
    find_foreign_keys(draft)
    _each_table(draft, consistency.resolve_foreign_keys, mark_key_kinds)
    inherit_kinds(draft)
    find_lookups(draft)
    choose_owners(draft)
    _each_table(draft, find_unique_keys, find_distinct_pairs, find_entity, find_sort_order)
    find_subjects(draft)


def _verify(draft: Draft, drop: bool) -> None:
    """Nobody asked for a guessed key, so the few rows that break one are dropped and do not stop the run."""
    kept, faults = without_invalid_rows(draft.data, draft.schema)
    if faults and not drop:
        few = all(len(table) >= (1 - MOST_DROPPED_UNASKED) * draft.rows(name) for name, table in kept.items())
        verify_keys(draft.data, draft.declared_keys() if few else draft.schema)
    for fault in faults:
        log.warning("Dropped from %s.", fault)
    draft.replace_data(kept)


def _each_table(draft: Draft, *steps: Callable[[Draft, str], None]) -> None:
    for step in steps:
        for table in draft.tables:
            step(draft, table)


def _parsed_again(draft: Draft, raw: Database, read: ReadSettings) -> Database:
    """The tables, read anew where a key gave a column a kind that its first reading does not suit."""
    tables = dict(draft.data)
    for name, schema in draft.tables.items():
        unsuited = {
            label: kind
            for label, kind in schema.columns.items()
            if draft.columns[name][label].form not in _FORMS_OF_KIND.get(kind, ("integer", "text", "uuid", "opaque"))
            and label not in draft.declared[name].columns
        }
        if unsuited:
            tables[name] = spelling.parse(name, raw[name], draft.declared[name].columns | unsuited, read)
    return tables
