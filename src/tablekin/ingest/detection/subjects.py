"""Finding whom each table's rows are about, from the top of the foreign keys down. Each table is visited once."""

from tablekin.ingest.detection import words
from tablekin.ingest.detection.individuals import holds_individuals, names_individual
from tablekin.ingest.detection.owners import is_role
from tablekin.ingest.detection.state import DetectionState
from tablekin.ingest.detection.subject_keys import (
    FEWEST_GROUPS,
    MEAN_HOUSEHOLD,
    Candidate,
    compatible_keys,
    entity_among,
    group_keys,
    personal_keys,
)
from tablekin.ingest.subjects import subject_entity
from tablekin.kinds import Kind
from tablekin.schema import ForeignKey

FEWEST_SUBJECTS = 100  # for a parent that is not plainly a table of individuals
_NOT_SUBJECTS = words.CODE_LISTS | {"address", "date", "calendar", "time"}


def find_subjects(state: DetectionState) -> None:
    finder = _SubjectFinder(state)
    for table in state.tables:
        finder.subject_of(table, ())
    for table, schema in state.tables.items():
        is_open = schema.subject == table and schema.protect and state.is_open(table, "subject_keys")
        for key in (
            schema.polymorphic_keys if is_open and not schema.subject_keys and not subject_entity(schema) else ()
        ):
            if any(state.tables[parent].subject in finder.individuals for parent in key.parents.values()):
                state.add(table, "subject_keys", (key.by, key.column), "the row that they are about")


class _SubjectFinder:
    """A depth-first walk up the foreign keys, which decides a table's subject once it has its parents'."""

    def __init__(self, state: DetectionState) -> None:
        self.state, self.visited = state, set[str]()
        self.individuals = {table for table in state.tables if holds_individuals(state, table)}
        # The tables whose subjects are known to be people, or households of them.
        self.people = self.individuals | {table.subject for table in state.declared.values() if table.subject}

    def subject_of(self, table: str, below: tuple[str, ...]) -> str:
        if not self.state.tables[table].synthesize:
            self.state.update(table, subject=self.state.tables[table].subject or table)
        elif table not in self.visited:
            self.visited.add(table)
            _find_dropped_foreign_keys(self.state, table)
            schema = self.state.tables[table]
            keys = [
                key for key in schema.foreign_keys + schema.dropped_foreign_keys if key.parent not in (*below, table)
            ]
            above = {key: self.subject_of(key.parent, (*below, table)) for key in keys}
            self._decide(table, {key: top for key, top in above.items() if _passes_down(self.state, table, key, top)})
        return str(self.state.tables[table].subject)

    def _decide(self, table: str, above: dict[ForeignKey, str]) -> None:
        """`above` holds the subject of each parent."""
        state, schema = self.state, self.state.tables[table]
        is_open = schema.protect and state.is_open(table, "subject_keys") and state.rows(table) > 0
        entity = [Candidate(tuple(state.pick(table, key)), "the entity") for key in [subject_entity(schema)] if key]
        is_person = any(names_individual(column.name) for column in state.pick(table, schema.entity))
        certain = entity if is_person or not state.is_open(table, "entity") else []
        keys = compatible_keys(state, table, certain, personal_keys(state, table) if is_open else [])
        has_people = is_person or keys != certain or bool(schema.subject_keys)
        link, reason = self._way_up(table, above, has_people)
        subject = schema.subject or (above[link] if link and link in schema.foreign_keys else table)
        if is_open and subject == table:
            if link and link in schema.dropped_foreign_keys:
                lost = Candidate(tuple(state.pick(table, link.columns)), f"the dropped link to {link.parent}")
                keys = compatible_keys(state, table, [lost], keys)
            keys = compatible_keys(state, table, keys or entity, entity + group_keys(state, table))
            _use_as_entity(state, table, keys)
        if is_open and [key.headers for key in keys] != [subject_entity(state.tables[table])]:
            for key in keys:
                state.add(table, "subject_keys", key.headers, key.reason)
        if has_people or table in self.individuals or (link and above[link] in self.people):
            self.people.add(subject)
        if not schema.subject:
            is_grouped = subject == table and (keys or schema.subject_keys)
            state.decide(table, "subject", subject, "each group of its rows counts as one" if is_grouped else reason)

    def _way_up(self, table: str, above: dict[ForeignKey, str], has_people: bool) -> tuple[ForeignKey | None, str]:
        """The foreign key that leads to the subject, or None if that is the table itself."""
        state = self.state
        if table in self.individuals:
            home = next((key for key in above if _is_household(state, table, key)), None)
            return home, "the households that these individuals form" if home else "a table of individuals"
        people = [key for key, subject in above.items() if subject in self.people]
        clients = [key for key in people if not state.names[above[key]].ends_in(words.STAFF)]
        clients.sort(key=lambda key: not state.names[above[key]].ends_in(words.CLIENTS))  # a person before a provider
        if has_people:  # rows about people of their own are not about whoever entered them
            people = clients = [key for key in clients if not is_role(state, table, key)]
        if people:
            return (clients or people)[0], "the individuals whom these rows belong to"
        schema = state.tables[table]
        for key in () if has_people else (*schema.foreign_keys[:1], *schema.dropped_foreign_keys):
            is_large = key in above and state.rows(above[key]) >= FEWEST_SUBJECTS
            if is_large and not state.names[above[key]].ends_in(_NOT_SUBJECTS):
                return key, "the highest owner with many rows"
        return None, "about nobody higher up, so each row counts as one"


def _find_dropped_foreign_keys(state: DetectionState, table: str) -> None:
    """Those that were declared, and the dropped columns that are named for a table with a key."""
    keys = {key.columns: key for key in state.tables[table].dropped_foreign_keys}
    for header, column in state.dropped[table].items():
        parents = sorted(state.tables_named(column.name) - {table}) if column.name.marker else []
        if parents and len(state.tables[parents[0]].primary_key) == 1 and not any(header in key for key in keys):
            keys[header,] = ForeignKey(columns=(header,), parent=parents[0])
    resolved = [
        key.model_copy(
            update={"parent_columns": key.parent_columns or state.tables[key.parent].primary_key or key.columns}
        )
        for key in keys.values()
    ]
    if resolved:
        state.update(table, dropped_foreign_keys=tuple(resolved))


def _is_household(state: DetectionState, table: str, key: ForeignKey) -> bool:
    """Whether the parent is named for households, or gathers the individuals into many groups of a few."""
    parent, column = state.names[key.parent], state.pick(table, key.columns)[-1]
    if is_role(state, table, key) or parent.ends_in(words.STAFF | words.CODE_LISTS | words.THINGS | words.TIMES):
        return False
    is_small = len(column.distinct) >= FEWEST_GROUPS and 1 / MEAN_HOUSEHOLD <= column.distinct_ratio <= 0.9
    return parent.ends_in(words.GROUPS) or (is_small and len(key.columns) == 1)


def _use_as_entity(state: DetectionState, table: str, keys: list[Candidate]) -> None:
    """Where rows have no families yet, those of a subject become one, and are learned together."""
    schema = state.tables[table]
    has_families = schema.entity or any(state.tables[key.parent].synthesize for key in schema.foreign_keys[:1])
    if has_families or not state.is_open(table, "entity") or state.is_described(table):
        return
    if found := entity_among(state, keys):
        [column] = found.columns
        state.decide(table, "entity", (column.header,), found.reason)
        if not schema.columns[column.header].identifies:
            state.set_kind(column, Kind.ID, "the entity")


def _passes_down(state: DetectionState, table: str, key: ForeignKey, subject: str) -> bool:
    """Whether rows are about their parent's subject. Stock is not about the manager of its store."""
    filled = min(column.present for column in state.pick(table, key.columns)) > 0 or not state.rows(table)
    if not filled or not state.tables[subject].synthesize:
        return False
    if is_role(state, table, key) and state.rows(subject) < FEWEST_SUBJECTS:
        return False
    is_staff = state.names[subject].ends_in(words.STAFF)
    return key.parent == subject or not is_staff or state.rows(key.parent) > state.rows(subject)
