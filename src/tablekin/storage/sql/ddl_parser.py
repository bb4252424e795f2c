"""Parses the CREATE TABLE that SQLite, DuckDB and MySQL keep for a table into clauses, which can be cut out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tablekin.errors import TablekinError
from tablekin.storage.sql.definition import Definition, SqlCheck, SqlColumn, SqlForeignKey
from tablekin.storage.sql.lexer import (
    Token,
    damaged_definition,
    dotted_name,
    split_at_commas,
    tokenize,
    without_mysql_comments,
)

CONSTRAINTS = {"CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN"}
MYSQL_CONSTRAINTS = {"KEY", "INDEX", "FULLTEXT", "SPATIAL", "VECTOR", "PERIOD"}
ATTRIBUTES = {"NOT", "NULL", "DEFAULT", "COLLATE", "REFERENCES", "GENERATED", "AS"}
MYSQL_ATTRIBUTES = {"ON", "COMMENT", "AUTO_INCREMENT", "INVISIBLE", "SRID", "WITHOUT"}
# After these words, a word that would start a clause goes on with it.
UNFINISHED = {"NOT", "SET", "DEFAULT", "ALWAYS"}


@dataclass(frozen=True)
class Clause:
    """A column's name and type, one of its attributes, or a constraint. `body` is without a constraint's name."""

    tokens: list[Token]

    @property
    def name(self) -> str | None:
        return self.tokens[1].name if len(self.tokens) > 2 and self.tokens[0].keyword == "CONSTRAINT" else None

    @property
    def body(self) -> list[Token]:
        return self.tokens[2:] if self.name is not None else self.tokens

    @property
    def kind(self) -> str:
        return {"AS": "GENERATED"}.get(self.body[0].keyword, self.body[0].keyword)

    @property
    def group(self) -> Token | None:
        """Its condition, formula or own columns."""
        return next((token for token in self.body if token.kind == "group"), None)

    @property
    def parent(self) -> list[Token]:
        """The parts of the name of the table that it refers to."""
        places = [place for place, token in enumerate(self.body) if token.keyword == "REFERENCES"]
        return dotted_name(self.body[places[0] + 1 :]) if places else []


@dataclass(frozen=True)
class Item:
    """The text between two commas: a column with its attributes, or constraints of the table."""

    column: str | None
    clauses: list[Clause]

    def find(self, kind: str) -> Clause | None:
        return next((clause for clause in self.clauses[self.column is not None :] if clause.kind == kind), None)


class CreateTable:
    """A CREATE TABLE statement, split into its head, its items and its options."""

    def __init__(self, sql: str, dialect: str) -> None:
        tokens = tokenize(sql, dialect)
        body = next((place for place, token in enumerate(tokens) if token.kind == "group"), None)
        if body is None:
            raise damaged_definition()
        self.sql, self.dialect = sql, dialect
        self.head, self.body, self.options = tokens[:body], tokens[body], tokens[body + 1 :]
        self.items = [_item(part, dialect) for part in split_at_commas(tokens[body].inner)]
        self.columns = {item.column: item for item in self.items if item.column is not None}

    def text(self, tokens: Sequence[Token]) -> str:
        return self.sql[tokens[0].start : tokens[-1].end] if tokens else ""

    def attribute(self, column: str, kind: str) -> str | None:
        """What follows a word such as DEFAULT or COLLATE in a column's definition."""
        clause = self.columns[column].find(kind) if column in self.columns else None
        return self.text(clause.body[1:]) if clause else None

    def formula(self, column: str) -> str | None:
        clause = self.columns[column].find("GENERATED") if column in self.columns else None
        return self.text(clause.group.inner) if clause and clause.group else None

    def condition(self, check: Clause) -> str:
        return "" if not check.group else check.group.text if self.dialect == "mysql" else self.text(check.group.inner)

    def checks(self) -> Iterator[SqlCheck]:
        for item in self.items:
            for clause in item.clauses[item.column is not None :]:
                if clause.kind == "CHECK":
                    options = "NOT ENFORCED" * ([token.keyword for token in clause.body[-2:]] == ["NOT", "ENFORCED"])
                    yield SqlCheck(name=clause.name, condition=self.condition(clause), options=options)

    def with_items(self, items: Iterable[str], options: str) -> str:
        return f"{self.text(self.head)} (\n  " + ",\n  ".join(items) + f"\n) {options}".rstrip()


def after_name(statement: str, kind: str, dialect: str) -> str:
    """What follows the name in CREATE VIEW or the like. It is empty if the statement cannot be read."""
    try:
        tokens = tokenize(statement, dialect)[1 + len(kind.split()) :]
    except TablekinError:
        return ""
    rest = tokens[2 * len(dotted_name(tokens)) - 1 :]
    return statement[rest[0].start : rest[-1].end] if rest else ""


def links_to(parent: Sequence[Token], definition: Definition) -> list[SqlForeignKey]:
    """The links to a table, given by the parts of its name. DuckDB's lead only to tables of the same schema."""
    name = ".".join(part.name for part in parent[-1 if definition.dialect == "duckdb" else 0 :])
    whole = f"{definition.namespace}.{name}" if definition.namespace else name
    return [link for link in definition.links if link.parent.lower() == whole.lower()]


def as_stated(definition: Definition) -> Definition:
    """With the defaults, formulas and CHECKs of its statement. Catalogs print these in ways that do not read back."""
    if not definition.statement:
        return definition
    sql = without_mysql_comments(definition.statement) if definition.dialect == "mysql" else definition.statement
    statement = CreateTable(sql, definition.dialect)

    def stated(column: SqlColumn) -> SqlColumn:
        default, formula = statement.attribute(column.name, "DEFAULT"), statement.formula(column.name)
        computed = column.name in statement.columns and bool(statement.columns[column.name].find("GENERATED"))
        return column.replace(default=default, formula=formula, computed=computed)

    columns, checks = tuple(map(stated, definition.columns)), tuple(statement.checks())
    return definition.replace(statement=sql, columns=columns, checks=checks)


def _item(tokens: list[Token], dialect: str) -> Item:
    is_mysql = dialect == "mysql"
    is_column = tokens[0].keyword not in CONSTRAINTS | (MYSQL_CONSTRAINTS if is_mysql else set())
    starters = CONSTRAINTS | (ATTRIBUTES | (MYSQL_ATTRIBUTES if is_mysql else set()) if is_column else set())
    clauses = [[tokens[0]]]
    for token, following in zip(tokens[1:], [*tokens[2:], tokens[-1]], strict=False):
        open_clause = clauses[-1]
        goes_on = open_clause[-1].keyword in UNFINISHED and (len(clauses) > 1 or not is_column)
        goes_on |= open_clause[0].keyword == "CONSTRAINT" and len(open_clause) < 3
        goes_on |= token.keyword == "NOT" and following.keyword != "NULL"
        if token.keyword in starters and not goes_on:
            clauses.append([token])
        else:
            open_clause.append(token)
    return Item(tokens[0].name if is_column else None, list(map(Clause, clauses)))
