"""Recognising the tables that configure an application, such as settings, plans and permissions, and its constants.

A database with a table of migrations is an application's. There, structure is evidence. Elsewhere only a name is.
"""

from tablekin.columns.fakers import gazetteer
from tablekin.frameworks import MIGRATIONS, framework_role
from tablekin.ingest.detection import words
from tablekin.ingest.detection.columns import SourceColumn, unique_together
from tablekin.ingest.detection.individuals import holds_individuals
from tablekin.ingest.detection.names import Name, vocabulary
from tablekin.ingest.detection.state import DetectionState
from tablekin.kinds import Kind
from tablekin.schema import ForeignKey, Subtypes

MOST_ROWS, MOST_NAMED_ROWS, MOST_LINKING_ROWS = 50, 1_000, 10_000
FEWEST_USES_PER_ROW = 5
MOST_SITES = 10  # more are likely the customers'
MOST_CONSTANTS = 50
FEWEST_PLACES, KNOWN_PLACES = 10, 0.25  # rows, and their share; no list of places is complete

IN_USE = "a few undated rows that an application uses"

SETTINGS = vocabulary("setting config configuration option preference parameter flag toggle metadata constance")
_ANYWHERE = vocabulary("permission privilege locale plan tier")
_IN_APPLICATIONS = _ANYWHERE | vocabulary(
    "role site workflow feature setting config configuration rate enum enumeration"
)
_EDITORS = vocabulary("by creator editor updater")
_HOSTS = vocabulary("host hostname domain")
NEVER = words.CONFIDENTIAL | words.GROUPS | words.THINGS
NEVER |= vocabulary("session team tenant workspace address query log event message note tag")
_OF_MIGRATIONS = vocabulary(
    "id migration batch name timestamp version applied executed run time at on dirty checksum hash"
)
_NAMES, VALUES = vocabulary("key name var option setting parameter code"), vocabulary("value val data content")
_ORDERING = vocabulary("position sort order rank default active enabled builtin")
_CONSTANTS = vocabulary("type kind status state action format mode operation")
_TECHNICAL = vocabulary("field content block widget object model record data value input event restriction")
IDENTIFIER = r"[a-z][a-z\d]*([_.:-][a-z\d]+)*"
CLASS_NAME = r"([A-Z][a-z\d]+|::|\\)+"


def framework_reason(state: DetectionState, table: str) -> str | None:
    """Many tools call their table `migrations`, and so may a study of birds."""
    named = state.names[table].ends_in(vocabulary("migration"))
    is_plain = named and all(set(column.name.words) <= _OF_MIGRATIONS for column in state.columns[table].values())
    return framework_role(table) or (MIGRATIONS if is_plain else None)


def is_application(state: DetectionState) -> bool:
    return any(framework_reason(state, table) for table in state.tables)


def setting_names(state: DetectionState, table: str) -> SourceColumn | None:
    """In a table of names and values, the column of the names."""
    columns = state.columns[table].values()
    if not _is_named(state, table, SETTINGS) or not any(each.name.has(VALUES) for each in columns):
        return None
    named = (each for each in columns if each.form == "text" and each.name.has(_NAMES) and not each.name.has(VALUES))
    return next((each for each in named if each.distinct_ratio > 0.5 and each.share(r"[^\s@]+") > 0.9), None)


def is_named_as_reference(state: DetectionState, table: str, in_application: bool) -> bool:
    has_host = state.names[table].ends_in(vocabulary("site")) and any(map(is_host, state.columns[table].values()))
    named = _is_named(state, table, _IN_APPLICATIONS) if in_application else state.names[table].ends_in(_ANYWHERE)
    is_exact = state.names[table].has(_IN_APPLICATIONS)  # `planes` may be the plural of the Spanish `plan`
    return (named and is_exact) or has_host or bool(setting_names(state, table))


def is_host(column: SourceColumn) -> bool:
    return column.form == "text" and column.name.has(_HOSTS) and not column.holds("@")


def reference_reason(state: DetectionState, table: str, in_application: bool) -> str | None:
    """Why the table's rows configure the application, if its parents' do. Its columns are judged by the caller."""
    schema, rows = state.tables[table], state.rows(table)
    is_subject = any(other.subject == table for other in state.declared.values()) or state.in_file(table, "protect")
    if not rows or is_subject or holds_individuals(state, table) or _names_an_individual(state, table):
        return None
    if setting_names(state, table) and rows <= MOST_LINKING_ROWS:
        return "settings by name"
    content = [
        each for each in state.columns[table].values() if each.header not in _keys(state, table) and each.present
    ]
    is_linking = len(schema.foreign_keys) > 1 or {*schema.primary_key} <= state.linked(table) != set()
    is_bare = in_application and is_linking and rows <= MOST_LINKING_ROWS and all(map(_is_flag_or_order, content))
    if is_bare and unique_together(state.pick(table, sorted(state.linked(table)))):
        return "nothing but links between copied tables"
    if is_named_as_reference(state, table, in_application):
        most = MOST_NAMED_ROWS if in_application or not state.names[table].has(vocabulary("plan tier")) else MOST_ROWS
        most = MOST_SITES if state.names[table].ends_in(vocabulary("site")) else most
        is_used = in_application or any(child != table for child, _ in state.schema.references_to(table))
        return "named like an application's reference data" if rows <= most and is_used else None
    if not in_application or rows > MOST_ROWS or state.names[table].ends_in(NEVER) or any(map(_is_content, content)):
        return None
    uses = sum(state.rows(child) for child, _ in state.schema.references_to(table) if child != table)
    is_ordered = any(each.name.has(_ORDERING) and _is_flag_or_order(each) for each in content)
    return IN_USE if uses >= rows * (is_ordered or FEWEST_USES_PER_ROW) else None


def lists_known_places(state: DetectionState, table: str) -> bool:
    """Whether the table is named for places, and has one row for each of many real countries, regions or cities."""
    is_subject = any(other.subject == table for other in state.declared.values()) or state.in_file(table, "protect")
    if is_subject or not state.names[table].ends_in(words.PLACES) or state.names[table].has(words.INDIVIDUALS):
        return False
    if not FEWEST_PLACES <= state.rows(table) <= MOST_NAMED_ROWS or holds_individuals(state, table):
        return False
    tests = (gazetteer.country_named, gazetteer.countries_with_region, gazetteer.cities_named)
    return any(
        sum(len(text) > 3 and bool(test(text)) for text in column.sample) >= KNOWN_PLACES * len(column.sample)
        for column in state.columns[table].values()
        if column.form == "text" and column.complete and column.distinct_ratio > 0.9
        for test in tests
    )


def may_point_anew(state: DetectionState, table: str, key: ForeignKey) -> bool:
    """Whether a copied table may have this link to a synthesized one: to its editor, into a tree of things, or from a
    list of places to a few larger areas.
    """
    columns = state.pick(table, key.columns)
    if len(columns) > 1 or key.columns[0] in state.schema.identifying_columns(table):
        return False
    if not columns[0].present or columns[0].name.has(_EDITORS):
        return True
    if state.names[key.parent].ends_in(words.PLACES) and lists_known_places(state, table):
        return state.rows(key.parent) <= MOST_ROWS
    is_tree = state.tables[key.parent].tree and not holds_individuals(state, key.parent)
    return bool(is_tree) and state.rows(table) <= MOST_ROWS and is_named_as_reference(state, table, True)


def find_constants(state: DetectionState, table: str) -> None:
    """The labels that the application's code has to know, such as a field's type, and links to reference data."""
    if state.in_file(table, "public") or not state.tables[table].synthesize:
        return
    keys = [key for key in state.tables[table].foreign_keys if not state.tables[key.parent].synthesize]
    known = [key for key in keys if framework_role(key.parent) or is_named_as_reference(state, key.parent, True)]
    found = [key.columns[0] for key in known]
    for header, column in state.columns[table].items():
        name, kind = column.name, state.kind(column)
        is_named = name.ends_in(_CONSTANTS) and set(name.words[:-1]) <= _TECHNICAL and column.form == "text"
        may_be = kind == Kind.CATEGORICAL or (kind == Kind.TEXT and not state.declared_kind(column))
        if is_named and may_be and 0 < len(column.distinct) <= MOST_CONSTANTS:
            is_class = name.words == ("type",) and column.share(CLASS_NAME) == 1
            if is_class and _names_classes(state, column) and not state.tables[table].subtypes:
                state.update(table, subtypes=Subtypes(by=header, tables={}))
            if is_class or (column.share(IDENTIFIER) == 1 and not holds_individuals(state, table)):
                found.append(header)
                if kind != Kind.CATEGORICAL:
                    state.set_kind(column, Kind.CATEGORICAL, "an application's constants")
    if found:
        state.update(table, constants=tuple(found))


def _names_classes(state: DetectionState, column: SourceColumn) -> bool:
    """`User`, `AnonymousUser` and `Group` in `users` are the classes that share the table."""
    table = state.names[column.table].joined
    is_own = any(Name.of_table(text).joined.endswith(table) for text in column.sample)
    return is_own and column.complete and len(column.distinct) > 1


def _is_named(state: DetectionState, table: str, names: frozenset[str]) -> bool:
    """Some frameworks join a class's words, as in `sitesettings`."""
    name = state.names[table]
    return name.ends_in(names) or any(name.joined.endswith(word) for word in names if len(word) > 5)


def _keys(state: DetectionState, table: str) -> set[str]:
    return {*state.tables[table].primary_key, *state.linked(table)}


def _names_an_individual(state: DetectionState, table: str) -> bool:
    """By an id that is no foreign key, such as that of `user_settings.user_id` with the users left out."""
    schema = state.tables[table]
    loose = [each for each in state.columns[table].values() if each.header not in state.linked(table) and each.present]
    ids = [each.name for each in loose if each.name.marker and not each.name.has(words.ROLES)]
    is_open = any(state.columns[table][key.column].present for key in schema.polymorphic_keys)
    return is_open or any(name.has(words.INDIVIDUALS | words.GROUPS - {"case"} | {"account"}) for name in ids)


def _is_flag_or_order(column: SourceColumn) -> bool:
    is_flag = column.integers is not None and set(column.integers[[0, -1]]) <= {0, 1}
    return column.form == "boolean" or is_flag or (column.form == "integer" and column.name.has(_ORDERING))


def _is_content(column: SourceColumn) -> bool:
    """What users enter: dated, long or nested values. Seeded rows were all made at one moment."""
    if column.form == "moment":
        return not column.name.has(words.HOUSEKEEPING) and len({text[:13] for text in column.sample}) > 1
    return column.form == "opaque" or (column.form == "text" and column.share(r"(?s).{200,}|.*(@|://|\d{6}).*") > 0)
