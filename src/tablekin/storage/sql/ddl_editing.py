"""Edits a definition and its CREATE TABLE together, for a table that has lost or gained columns or constraints."""

from collections.abc import Collection, Sequence

from tablekin.storage.sql.ddl_guard import index_body
from tablekin.storage.sql.ddl_parser import Clause, CreateTable, Item, links_to
from tablekin.storage.sql.definition import Definition, SqlColumn, UniqueKey
from tablekin.storage.sql.lexer import mentioned, tokenize


def narrowed(source: Definition, names: Sequence[str]) -> Definition:
    """With these columns only, and without the keys, CHECKs, formulas and indexes that need another."""
    if not (gone := set(source.column_names) - set(names)):
        return source
    folded = set(map(str.lower, gone)) - set(map(str.lower, names))

    def stays(columns: Sequence[str], sql: str | None = None) -> bool:
        return gone.isdisjoint(columns) and folded.isdisjoint(mentioned(tokenize(sql or "", source.dialect)))

    def column(old: SqlColumn) -> SqlColumn:
        new = old if stays((), old.formula) else old.without_formula()
        return new if stays((), old.default) else new.replace(default=None)

    def keys(*old: UniqueKey | None) -> tuple[UniqueKey, ...]:
        kept = [key for key in old if key and stays(key.columns)]
        return tuple(key if stays((), key.clause) else UniqueKey(name=key.name, columns=key.columns) for key in kept)

    return revised(
        source,
        columns=tuple(column(each) for each in source.columns if stays([each.name])),
        primary_key=next(iter(keys(source.primary_key)), None),
        unique=keys(*source.unique),
        links=tuple(link for link in source.links if stays(link.columns)),
        checks=tuple(check for check in source.checks if stays((), check.condition)),
        exclusions=tuple(each for each in source.exclusions if stays((), each.condition)),
        indexes=tuple(i for i in source.indexes if stays(i.columns, i.statement and index_body(i.statement, source))),
    )


def revised(source: Definition, added: Sequence[str] = (), **changes: object) -> Definition:
    """With the changes made in its statement too, which keeps all else. `added` is the SQL of new columns."""
    new = source.model_copy(update=changes)
    if not source.statement or (new == source and not added):
        return new
    statement = CreateTable(source.statement, source.dialect)
    cutter = _Cutter(statement, source, new)
    texts = [(item.column is not None, cutter.remains(item)) for item in statement.items]
    columns, constraints = ([text for is_column, text in texts if text and is_column == want] for want in (True, False))
    options = statement.text(statement.options)
    if source.dialect == "sqlite" and not new.primary_key:  # WITHOUT ROWID needs one
        options = "STRICT" * ("STRICT" in options.upper())
    return new.replace(statement=statement.with_items([*columns, *added, *constraints], options))


class _Cutter:
    """A filter that keeps those clauses of a statement which the new definition still has."""

    def __init__(self, statement: CreateTable, old: Definition, new: Definition) -> None:
        self._statement, self._new = statement, new
        self._gone = _folded(old.column_names) - _folded(new.column_names)
        self._lost_checks = {each.condition for each in old.checks} - {each.condition for each in new.checks}
        self._lost_indexes = {each.name for each in old.indexes} - {each.name for each in new.indexes}

    def remains(self, item: Item) -> str:
        if item.column is not None and item.column.lower() in self._gone:
            return ""
        head, rest = (item.clauses[:1], item.clauses[1:]) if item.column is not None else ([], item.clauses)
        kept = [*head, *(clause for clause in rest if self._stays(clause, item.column))]
        return " ".join(self._statement.text(clause.tokens) for clause in kept)

    def _stays(self, clause: Clause, column: str | None) -> bool:
        group = [clause.group] if clause.group else []
        if clause.parent:
            listed = [token.name for each in group for token in each.inner if token.keyword != ","]
            columns = _folded(listed if column is None else [column])
            return any(_folded(link.columns) == columns for link in links_to(clause.parent, self._new))
        if clause.kind == "CHECK" and self._statement.condition(clause) in self._lost_checks:
            return False
        if column is None and any(token.kind == "name" and token.name in self._lost_indexes for token in clause.body):
            return False
        return self._gone.isdisjoint(mentioned(clause.body[1:] if clause.kind == "DEFAULT" else group))


def _folded(names: Collection[str]) -> set[str]:
    return set(map(str.lower, names))
