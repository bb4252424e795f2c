"""Finding each table's owner, and the individuals whom its rows are about."""

from tablekin.ingest.detection import words
from tablekin.ingest.detection.columns import Column
from tablekin.ingest.detection.draft import Draft
from tablekin.ingest.detection.names import Name
from tablekin.ingest.detection.personal import NAMED_AS_PERSON
from tablekin.ingest.subjects import ancestors, subject_entity
from tablekin.schema import ForeignKey

FEWEST_SUBJECTS = 100  # for a parent that is not plainly a table of individuals
_NOT_SUBJECTS = words.CODE_LISTS | {"address", "date", "calendar", "time"}


def holds_individuals(draft: Draft, table: str) -> bool:
    """By the table's name, or by people's names or birth dates in a table that others refer to or that stands alone."""
    schema = draft.tables[table]
    if draft.names[table].ends_in(words.INDIVIDUALS):
        return not _lists_parties_of_parent(draft, table)
    if any(draft.names[key.parent].ends_in(words.CLIENTS) for key in schema.foreign_keys):
        return False
    return any(_describes_person(draft, column) for column in draft.columns[table].values())


def _lists_parties_of_parent(draft: Draft, table: str) -> bool:
    """`film_actor` and `team_members` link to individuals who have a table of their own."""
    parents = [key.parent for key in draft.tables[table].foreign_keys if key.parent != table]
    linked = any(draft.names[parent].ends_in(words.INDIVIDUALS) for parent in parents)
    return linked and (len(draft.names[table].stem) > 1 or len(draft.tables[table].primary_key) != 1)


def _describes_person(draft: Draft, column: Column) -> bool:
    reason = draft.reasons[column.table].get(("columns", column.label), "")
    is_own_name = reason == NAMED_AS_PERSON and not column.name.has(words.INDIVIDUALS)
    return is_own_name or column.name.has(words.BIRTHS)


def choose_owners(draft: Draft) -> None:
    """Put the likeliest owner first, except where a schema file has given the order."""
    individuals = {table for table in draft.tables if holds_individuals(draft, table)}
    clients = {table for table in individuals if not draft.names[table].ends_in(words.STAFF)}
    for table, schema in draft.tables.items():
        if len(schema.foreign_keys) > 1 and not draft.in_file(table, "foreign_keys"):
            ranks = {key: _owner_rank(draft, table, key, clients) for key in schema.foreign_keys}
            draft.update(table, foreign_keys=tuple(sorted(ranks, key=ranks.__getitem__, reverse=True)))


def _owner_rank(draft: Draft, table: str, key: ForeignKey, clients: set[str]) -> tuple[float, ...]:
    def onward(name: str) -> list[ForeignKey]:
        return [
            each for each in draft.tables[name].foreign_keys if each.parent != table and not _is_role(draft, name, each)
        ]

    columns, primary_key = draft.pick(table, key.columns), draft.tables[table].primary_key
    return (
        key.parent != table,
        draft.tables[key.parent].synthesize,
        min(column.present for column in columns) >= draft.rows(table) / 2,
        not _is_role(draft, table, key),
        not clients.isdisjoint(ancestors(key.parent, onward)),
        set(key.columns) == set(primary_key),
        draft.names[table].joined.startswith(draft.names[key.parent].joined),
        set(key.columns) == set(primary_key[: len(key.columns)]),
        draft.rows(key.parent) if len(columns) > 1 else len(columns[0].distinct),
    )


def _is_role(draft: Draft, table: str, key: ForeignKey) -> bool:
    return any(column.name.has(words.ROLES) for column in draft.pick(table, key.columns))


def find_subjects(draft: Draft) -> None:
    individuals = {table for table in draft.tables if holds_individuals(draft, table)}

    def settle(table: str, below: tuple[str, ...]) -> str:
        if not draft.tables[table].subject:
            keys = [key for key in draft.tables[table].foreign_keys if key.parent not in (*below, table)]
            above = {key: settle(key.parent, (*below, table)) for key in keys}
            draft.decide(table, "subject", *_subject(draft, table, above, individuals))
        return str(draft.tables[table].subject)

    for table in draft.tables:
        settle(table, ())


def _subject(draft: Draft, table: str, above: dict[ForeignKey, str], individuals: set[str]) -> tuple[str, str]:
    """`above` holds the subject of each parent."""
    schema = draft.tables[table]
    if not schema.synthesize:
        return table, ""
    above = {key: subject for key, subject in above.items() if _passes_down(draft, table, key, subject)}
    if table in individuals:
        return table, "a table of individuals"
    declared = {other.subject for other in draft.declared.values()}
    people = [subject for subject in above.values() if subject in individuals | declared or _has_people(draft, subject)]
    if clients := [subject for subject in people if not draft.names[subject].ends_in(words.STAFF)]:
        return clients[0], "the individuals whom these rows belong to"
    if _has_people(draft, table):
        return table, "each entity is an individual"
    if people:
        return people[0], "the individuals whom these rows belong to"
    owners = above.get(schema.foreign_keys[0]) if schema.foreign_keys else None
    if owners and draft.rows(owners) >= FEWEST_SUBJECTS and not draft.names[owners].ends_in(_NOT_SUBJECTS):
        return owners, "the highest owner with many rows"
    unit = "entity" if subject_entity(schema) else "row"
    return table, f"about nobody higher up, so each {unit} counts as one"


def _has_people(draft: Draft, table: str) -> bool:
    return any(names_individual(column.name) for column in draft.pick(table, draft.tables[table].entity))


def names_individual(name: Name) -> bool:
    return name.ends_in(words.CLIENTS)


def _passes_down(draft: Draft, table: str, key: ForeignKey, subject: str) -> bool:
    """Whether rows are about their parent's subject. Stock is not about the manager of its store."""
    filled = min(column.present for column in draft.pick(table, key.columns)) > 0 or not draft.rows(table)
    if not filled or not draft.tables[subject].synthesize:
        return False
    if _is_role(draft, table, key) and draft.rows(subject) < FEWEST_SUBJECTS:
        return False
    is_staff = draft.names[subject].ends_in(words.STAFF)
    return key.parent == subject or not is_staff or draft.rows(key.parent) > draft.rows(subject)
