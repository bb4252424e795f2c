"""Finding each table's owner among its foreign keys, by names and keys."""

from tablekin.ingest.detection import words
from tablekin.ingest.detection.individuals import holds_individuals, names_individual
from tablekin.ingest.detection.state import DetectionState
from tablekin.ingest.detection.unique_keys import is_running_number, is_time
from tablekin.schema import ForeignKey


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
    rest = state.pick(table, [header for header in primary_key if header not in key.columns])
    orders_rest = all(is_time(state, column) or is_running_number(state, column) for column in rest)
    return (
        key.parent != table,
        state.tables[key.parent].synthesize,
        min(column.present for column in columns) >= state.rows(table) / 2,
        not is_role(state, table, key),
        bool(reached),
        any(names_individual(state.names[name]) for name in reached),
        set(key.columns) <= set(primary_key) and orders_rest,
        state.names[table].joined.startswith(state.names[key.parent].joined),
        set(key.columns) == set(primary_key[: len(key.columns)]),
        state.rows(key.parent) if len(columns) > 1 else len(columns[0].distinct),
    )


def is_role(state: DetectionState, table: str, key: ForeignKey) -> bool:
    return any(column.name.has(words.ROLES) for column in state.pick(table, key.columns))
