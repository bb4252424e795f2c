"""Finding the tables of individuals, and each table's owner. Both follow from names and keys."""

from tablekin.ingest.detection import words
from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.names import Name
from tablekin.ingest.detection.personal import NAMED_AS_PERSON
from tablekin.ingest.detection.state import DetectionState
from tablekin.schema import ForeignKey


def holds_individuals(state: DetectionState, table: str) -> bool:
    """By the table's name, or by people's names or birth dates in a table that others refer to or that stands alone."""
    schema = state.tables[table]
    if state.names[table].ends_in(words.INDIVIDUALS):
        return not _lists_parties_of_parent(state, table)
    if any(state.names[key.parent].ends_in(words.CLIENTS) for key in schema.foreign_keys):
        return False
    return any(_describes_person(state, column) for column in state.columns[table].values())


def _lists_parties_of_parent(state: DetectionState, table: str) -> bool:
    """`film_actor` and `team_members` link to individuals who have a table of their own."""
    parents = [key.parent for key in state.tables[table].foreign_keys if key.parent != table]
    linked = any(state.names[parent].ends_in(words.INDIVIDUALS) for parent in parents)
    return linked and (len(state.names[table].stem) > 1 or len(state.tables[table].primary_key) != 1)


def _describes_person(state: DetectionState, column: SourceColumn) -> bool:
    reason = state.reasons[column.table].get(("columns", column.header), "")
    is_own_name = reason == NAMED_AS_PERSON and not column.name.has(words.INDIVIDUALS)
    # The `infant_birth_date` that a few rows have is somebody else's.
    is_anothers = not set(column.name.words) <= words.BIRTHS | words.TIMES | {"of"}
    is_seldom = column.present < len(column.values) / 2 and state.linked(column.table)
    return is_own_name or (column.name.has(words.BIRTHS) and not (is_anothers and is_seldom))


def choose_owners(state: DetectionState) -> None:
    """Put the likeliest owner first, except where a schema file has given the order."""
    individuals = {table for table in state.tables if holds_individuals(state, table)}
    clients = {table for table in individuals if not state.names[table].ends_in(words.STAFF)}
    for table, schema in state.tables.items():
        if len(schema.foreign_keys) > 1 and not state.in_file(table, "foreign_keys"):
            ranks = {key: _owner_rank(state, table, key, clients) for key in schema.foreign_keys}
            state.update(table, foreign_keys=tuple(sorted(ranks, key=ranks.__getitem__, reverse=True)))


def _owner_rank(state: DetectionState, table: str, key: ForeignKey, clients: set[str]) -> tuple[float, ...]:
    def leads_on(name: str, each: ForeignKey) -> bool:
        return each.parent != table and not is_role(state, name, each)

    reached = clients.intersection(state.schema.ancestors(key.parent, leads_on))
    columns, primary_key = state.pick(table, key.columns), state.tables[table].primary_key
    return (
        key.parent != table,
        state.tables[key.parent].synthesize,
        min(column.present for column in columns) >= state.rows(table) / 2,
        not is_role(state, table, key),
        bool(reached),
        any(names_individual(state.names[name]) for name in reached),
        set(key.columns) == set(primary_key),
        state.names[table].joined.startswith(state.names[key.parent].joined),
        set(key.columns) == set(primary_key[: len(key.columns)]),
        state.rows(key.parent) if len(columns) > 1 else len(columns[0].distinct),
    )


def is_role(state: DetectionState, table: str, key: ForeignKey) -> bool:
    return any(column.name.has(words.ROLES) for column in state.pick(table, key.columns))


def names_individual(name: Name) -> bool:
    return name.ends_in(words.CLIENTS)
