"""An allow-list for the SQL in a table's definition. It comes from a model folder, which anyone can have edited.

A statement may define one of the output's tables, an index on it, or a type that it uses. It holds no query, refers to
no other table, and calls no function that the database marks as having effects. A view's query reads only the output's
own tables and views, and calls no such function either.
"""

import re
from collections.abc import Collection, Container, Iterator, Sequence

from tablekin.errors import TablekinError
from tablekin.storage.sql.ddl_parser import CreateTable, links_to
from tablekin.storage.sql.definition import Definition
from tablekin.storage.sql.lexer import Token, damaged_definition, dotted_name, flattened, split_at_commas, tokenize
from tablekin.storage.sql.objects import SqlObject

# Words that bring in a query or another table. No database prints them bare in a definition.
REACHING = {"SELECT", "TABLE"}
# A default is never computed while rows go in, as every column is given.
GENERATORS = re.compile(r"nextval|random|gen_random_\w+|uuid\w*|clock_timestamp|timeofday")
CLAUSES = {"DEFAULT", "CHECK", "AS", "EXCLUDE", ","}
NAME = r'(?:\w+|"(?:[^"]|"")+")'
KEY = re.compile(r"(?:PRIMARY KEY|UNIQUE|EXCLUDE) ")
OPTIONS = re.compile(
    rf"(?:\s*(?:MATCH \w+|ON (?:UPDATE|DELETE) (?:CASCADE|RESTRICT|NO ACTION|SET \w+(?: \({NAME}(?:, {NAME})*\))?)"
    r"|(?:NOT )?DEFERRABLE|INITIALLY \w+|NO INHERIT|NOT VALID|NOT ENFORCED))*\s*"
)
PREREQUISITE = re.compile(
    rf"CREATE (?:(?:TYPE|DOMAIN) {NAME}(?:\.{NAME})? AS .*|COLLATION {NAME}(?:\.{NAME})? \(.*\)"
    rf"|EXTENSION {NAME}(?: SCHEMA {NAME})?"
    rf"|SEQUENCE {NAME}(?:\.{NAME})?(?: (?:AS \w+|INCREMENT BY|MINVALUE|MAXVALUE|START|WITH|NO|CYCLE|-?\d+))*)",
    re.DOTALL,
)
SQLITE_OPTIONS = {"WITHOUT", "ROWID", "STRICT", ","}
# The system's catalogs, and functions that read a table or a file which a text names.
BEYOND = re.compile(r"(pg|sqlite|duckdb|pragma)_\w+|\w+_to_xml\w*|read_(csv|json|parquet|text|blob)\w*|readfile|fsdir")
INDEX_MODULES = {"FTS3", "FTS4", "FTS5", "RTREE", "RTREE_I32"}


def check_definition(definition: Definition) -> None:
    """Each piece of SQL must be whole by itself, so that none changes the meaning of another."""
    for piece in () if definition.statement else _pieces(definition):
        tokens = tokenize(f"({piece})", definition.dialect)
        is_whole = len(tokens) == 1 and len(split_at_commas(tokens[0].inner)) <= 1
        if not is_whole or {token.keyword for token in flattened(tokens)} & {*REACHING, "REFERENCES"}:
            raise damaged_definition(definition.name)
    for statement in definition.prerequisites:
        _check_no_query(tokenize(statement, definition.dialect), definition)
    keys = [key.clause for key in (definition.primary_key, *definition.unique) if key and key.clause]
    well_formed = [OPTIONS.fullmatch(link.actions) for link in definition.links]
    well_formed += [OPTIONS.fullmatch(check.options) for check in (*definition.checks, *definition.exclusions)]
    well_formed += [KEY.match(clause) for clause in (*keys, *(each.condition for each in definition.exclusions))]
    well_formed += [PREREQUISITE.fullmatch(statement) for statement in definition.prerequisites]
    if not all(well_formed):
        raise damaged_definition(definition.name)


def check_create_table(sql: str, definition: Definition, table: str) -> None:
    """`table` is the name that the statement must give, as SQL."""
    statement = CreateTable(sql, definition.dialect)
    head, name = statement.head[:2], dotted_name(statement.head[2:])
    ours = dotted_name(tokenize(table, definition.dialect))
    is_same = [part.name for part in name] == [part.name for part in ours]
    is_ours = [token.keyword for token in head] == ["CREATE", "TABLE"] and is_same
    tokens = tokenize(sql, definition.dialect)[len(statement.head) :]
    _check_no_query(tokens, definition)
    flat = list(flattened(tokens))
    parents = [dotted_name(flat[at + 1 : at + 6]) for at, each in enumerate(flat) if each.keyword == "REFERENCES"]
    options = {token.keyword for token in statement.options}
    if (
        not is_ours
        or len(statement.head) != 1 + 2 * len(name)
        or not all(links_to(parent, definition) for parent in parents)
        or any(item.clauses[0].kind == "LIKE" for item in statement.items if definition.dialect != "sqlite")
        or (definition.dialect != "mysql" and not options <= SQLITE_OPTIONS)  # MySQL's are written anew
    ):
        raise damaged_definition(definition.name)


def index_body(statement: str, definition: Definition) -> str:
    """What follows the table's name in CREATE INDEX. The rest is written anew."""
    tokens = tokenize(statement, definition.dialect)
    on = next((place for place, token in enumerate(tokens) if token.keyword == "ON"), len(tokens))
    body = tokens[on + 2 * len(dotted_name(tokens[on + 1 :])) :]
    if not body or body[0].keyword not in ("", "USING") or body[0].kind in ("name", "string"):
        raise damaged_definition(definition.name)
    _check_no_query(body, definition)
    return statement[body[0].start : body[-1].end]


def only_reads(view: SqlObject, dialect: str, barred: Collection[str]) -> bool:
    """Whether it is one statement that names none of the `barred` tables, nor the schemas that end in a dot."""
    try:
        tokens = tokenize(view.sql, dialect)
    except TablekinError:
        return False
    start = [token.keyword for token in tokens[:2]]
    if view.kind == "virtual table" and not (len(tokens) == 3 and start[0] == "USING" and start[1] in INDEX_MODULES):
        return False
    flat = list(flattened(tokens))
    for token, following in zip(flat, [*flat[1:], None], strict=False):
        if token.kind in ("word", "name") or (token.kind == "string" and dialect == "sqlite"):
            name, is_schema = token.name.lower(), following and following.keyword == "."
            if name in barred or (is_schema and f"{name}." in barred) or BEYOND.fullmatch(name):
                return False
    return True


def calls_with_effects(sql: str, dialect: str, having_effects: Container[str]) -> bool:
    tokens = tokenize(sql, dialect)
    if [token.keyword for token in tokens[:2]] == ["CREATE", "TABLE"]:
        tokens = list(next(token.inner for token in tokens if token.kind == "group"))
    clauses = {token.start: token.keyword for token in tokens if token.keyword in CLAUSES}
    flat, clause = list(flattened(tokens)), ""
    for place, token in enumerate(flat):
        clause, name = clauses.get(token.start, clause), token.name.lower()
        # PostgreSQL also calls `f` for `row.f`.
        is_called = flat[place - 1].keyword == "." or any(each.kind == "group" for each in flat[place + 1 : place + 2])
        if is_called and name in having_effects and not (clause == "DEFAULT" and GENERATORS.fullmatch(name)):
            return True
    return False


def _pieces(definition: Definition) -> Iterator[str]:
    for column in definition.columns:
        yield from filter(None, (column.type, column.default, column.clause, column.formula))
    for check in (*definition.checks, *definition.exclusions):
        yield check.condition
    for key in (definition.primary_key, *definition.unique):
        yield key.clause if key else ""


def _check_no_query(tokens: Sequence[Token], definition: Definition) -> None:
    if any(token.keyword in REACHING for token in flattened(tokens)):
        raise damaged_definition(definition.name)
