"""Finding the small code lists that are copied instead of synthesized. A copy is real data, so doubt means no."""

import logging

from tablekin.ingest.detection import words
from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.owners import holds_individuals
from tablekin.ingest.detection.state import DetectionState
from tablekin.kinds import Kind
from tablekin.storage.sql.migration_tables import is_migration_table

logger = logging.getLogger(__name__)

MOST_ROWS = 100
MOST_PUBLIC_ROWS = 1_000  # for places, currencies and languages
MOST_LABELS = 4
FEWEST_USES_PER_ROW = 5


def find_lookups(state: DetectionState) -> None:
    candidates = [
        table
        for table in state.tables
        if state.is_open(table, "synthesize")
        and not state.is_described(table)
        and (_is_impersonal_migration_table(state, table) or _is_code_list(state, table))
    ]
    copied = {table for table, schema in state.tables.items() if not schema.synthesize} | set(candidates)
    while dependent := [
        table
        for table in candidates
        if table in copied and any(key.parent not in copied for key in state.tables[table].foreign_keys)
    ]:
        copied -= set(dependent)
    for table in copied.intersection(candidates):
        what = "a migration tool's notes" if is_migration_table(table) else "a small list of codes and labels"
        state.decide(table, "synthesize", False, f"{what}, without personal data")
    if guessed := [table for table in candidates if table in copied]:
        logger.warning(
            "These tables look like public code lists, so a database that tablekin writes has their real rows: %s. "
            "To prevent that, give them `synthesize: true` in the schema.",
            ", ".join(map(repr, guessed)),
        )
    for table in state.tables:
        if is_migration_table(table) and table not in copied and state.is_open(table, "synthesize"):
            logger.warning(
                "Table %r notes a database's migrations, but it is made up, as it may describe people. The application "
                "may then run its migrations again. Give it `synthesize: false` in the schema to keep its rows.",
                table,
            )
    for table in copied:
        keys = state.tables[table].foreign_keys
        kept = [key for key in keys if key.parent in copied or not state.is_guess(table, "foreign_keys", key)]
        state.update(table, foreign_keys=tuple(kept))


def _is_impersonal_migration_table(state: DetectionState, table: str) -> bool:
    return is_migration_table(table) and Kind.PII not in state.tables[table].columns.values()


def _is_code_list(state: DetectionState, table: str) -> bool:
    name, schema, rows = state.names[table], state.tables[table], state.rows(table)
    children = [child for child, _ in state.schema.references_to(table) if child != table]
    named = name.ends_in(words.CODE_LISTS - {"group"})
    if not children or not 0 < rows <= (MOST_PUBLIC_ROWS if name.ends_in(words.PUBLIC) else MOST_ROWS):
        return False
    if holds_individuals(state, table) or Kind.PII in schema.columns.values() or name.ends_in(words.CONFIDENTIAL):
        return False
    if any(other.subject == table for other in state.declared.values()) or state.in_file(table, "protect"):
        return False
    if not named and not _has_letter_codes(state, table, uses=sum(map(state.rows, children))):
        return False
    keys = {*schema.primary_key, *state.linked(table)}
    content = [
        column for column in state.columns[table].values() if column.header not in keys and not _is_housekeeping(column)
    ]
    return len(content) <= MOST_LABELS and all(column.form == "text" and _is_brief(column) for column in content)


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
