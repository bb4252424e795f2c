"""Finding each table's owner, and the individuals whom its rows are about. Both follow from names and keys."""

from tablekin.ingest.detection import words
from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.names import Name
from tablekin.ingest.detection.personal import NAMED_AS_PERSON
from tablekin.ingest.detection.state import DetectionState
from tablekin.ingest.subjects import subject_entity
from tablekin.schema import ForeignKey

FEWEST_SUBJECTS = 100  # for a parent that is not plainly a table of individuals
_NOT_SUBJECTS = words.CODE_LISTS | {"address", "date", "calendar", "time"}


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
    return is_own_name or column.name.has(words.BIRTHS)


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
        return each.parent != table and not _is_role(state, name, each)

    columns, primary_key = state.pick(table, key.columns), state.tables[table].primary_key
    return (
        key.parent != table,
        state.tables[key.parent].synthesize,
        min(column.present for column in columns) >= state.rows(table) / 2,
        not _is_role(state, table, key),
        not clients.isdisjoint(state.schema.ancestors(key.parent, leads_on)),
        set(key.columns) == set(primary_key),
        state.names[table].joined.startswith(state.names[key.parent].joined),
        set(key.columns) == set(primary_key[: len(key.columns)]),
        state.rows(key.parent) if len(columns) > 1 else len(columns[0].distinct),
    )


def _is_role(state: DetectionState, table: str, key: ForeignKey) -> bool:
    return any(column.name.has(words.ROLES) for column in state.pick(table, key.columns))


def find_subjects(state: DetectionState) -> None:
    individuals = {table for table in state.tables if holds_individuals(state, table)}

    def settle(table: str, below: tuple[str, ...]) -> str:
        if not state.tables[table].subject:
            keys = [key for key in state.tables[table].foreign_keys if key.parent not in (*below, table)]
            above = {key: settle(key.parent, (*below, table)) for key in keys}
            state.decide(table, "subject", *_subject(state, table, above, individuals))
        return str(state.tables[table].subject)

    for table in state.tables:
        settle(table, ())


def _subject(state: DetectionState, table: str, above: dict[ForeignKey, str], individuals: set[str]) -> tuple[str, str]:
    """`above` holds the subject of each parent."""
    schema = state.tables[table]
    if not schema.synthesize:
        return table, ""
    above = {key: subject for key, subject in above.items() if _passes_down(state, table, key, subject)}
    if table in individuals:
        return table, "a table of individuals"
    declared = {other.subject for other in state.declared.values()}
    people = [subject for subject in above.values() if subject in individuals | declared or _has_people(state, subject)]
    if clients := [subject for subject in people if not state.names[subject].ends_in(words.STAFF)]:
        return clients[0], "the individuals whom these rows belong to"
    if _has_people(state, table):
        return table, "each entity is an individual"
    if people:
        return people[0], "the individuals whom these rows belong to"
    owners = above.get(schema.foreign_keys[0]) if schema.foreign_keys else None
    if owners and state.rows(owners) >= FEWEST_SUBJECTS and not state.names[owners].ends_in(_NOT_SUBJECTS):
        return owners, "the highest owner with many rows"
    unit = "entity" if subject_entity(schema) else "row"
    return table, f"about nobody higher up, so each {unit} counts as one"


def _has_people(state: DetectionState, table: str) -> bool:
    return any(names_individual(column.name) for column in state.pick(table, state.tables[table].entity))


def names_individual(name: Name) -> bool:
    return name.ends_in(words.CLIENTS)


def _passes_down(state: DetectionState, table: str, key: ForeignKey, subject: str) -> bool:
    """Whether rows are about their parent's subject. Stock is not about the manager of its store."""
    filled = min(column.present for column in state.pick(table, key.columns)) > 0 or not state.rows(table)
    if not filled or not state.tables[subject].synthesize:
        return False
    if _is_role(state, table, key) and state.rows(subject) < FEWEST_SUBJECTS:
        return False
    is_staff = state.names[subject].ends_in(words.STAFF)
    return key.parent == subject or not is_staff or state.rows(key.parent) > state.rows(subject)
