"""Finding the tables of individuals, by their names, keys and columns."""

from tablekin.ingest.detection import words
from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.names import Name
from tablekin.ingest.detection.personal import NAMED_AS_PERSON
from tablekin.ingest.detection.state import DetectionState


def holds_individuals(state: DetectionState, table: str) -> bool:
    """By its name or its key's, or by people's names or birth dates in a table that is no client's child."""
    schema = state.tables[table]
    if state.names[table].ends_in(words.INDIVIDUALS):
        return not _lists_parties_of_parent(state, table)
    if any(state.names[key.parent].ends_in(words.CLIENTS) for key in schema.foreign_keys):
        return False
    return _is_keyed_by_people(state, table) or any(
        _describes_person(state, column) for column in state.columns[table].values()
    )


def lists_individuals(state: DetectionState, table: str) -> bool:
    """Whether its name or its key says that each row is one."""
    return state.names[table].ends_in(words.INDIVIDUALS) or _is_keyed_by_people(state, table)


def _is_keyed_by_people(state: DetectionState, table: str) -> bool:
    """`demographics` is about households if `household_id` is its own key, by which other tables refer to it."""
    key = state.tables[table].primary_key
    if len(key) != 1 or key[0] in state.linked(table) or not state.schema.references_to(table):
        return False
    return state.columns[table][key[0]].name.ends_in(words.INDIVIDUALS | words.HOUSEHOLDS)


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


def names_individual(name: Name) -> bool:
    return name.ends_in(words.CLIENTS)
