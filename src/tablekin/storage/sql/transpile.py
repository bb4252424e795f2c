"""CHECK conditions and defaults, from one SQL dialect to another, by sqlglot."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

import sqlglot
from sqlglot import exp
from sqlglot.tokens import TokenType

from tablekin.storage.names import own_spelling

DIALECTS = {"postgresql": "postgres"}
SQLITE_UUID = "lower(" + " || '-' || ".join(f"hex(randomblob({size}))" for size in (4, 2, 2, 2, 6)) + ")"


def translate(sql: str, source: str, target: str, names: Mapping[str, str]) -> str | None:
    """`names` gives each column's name in the target. None if the expression has no translation."""

    def rename(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Uuid) and target == "sqlite":
            return sqlglot.parse_one(SQLITE_UUID, read="sqlite")
        if not isinstance(node, exp.Column):
            return node
        name = own_spelling(node.name, names)
        # SQLite takes "text" for a string where there is no such column.
        return exp.Literal.string(node.name) if name is None else exp.column(names[name], quoted=True)

    try:
        tree = exp.paren(sqlglot.parse_one(sql, read=DIALECTS.get(source, source)))
        for node in reversed(list(tree.walk())):
            if (simple := rename(_simplified(node, source))) is not node:
                node.replace(simple)
        dialect = DIALECTS.get(target, target)
        return tree.unnest().sql(dialect, comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except sqlglot.errors.SqlglotError:
        return None


def _simplified(node: exp.Expr, source: str) -> exp.Expr:
    """Undoes what servers add when they store an expression: casts, character sets, `= ANY (ARRAY[...])`."""
    if isinstance(node, exp.Introducer):
        return node.expression
    if isinstance(node, exp.Cast) and node.to.is_type(exp.DataType.Type.CHARACTER_SET):
        return node.this
    if isinstance(node, exp.Anonymous) and node.name.lower() == "similar_to_escape" and len(node.expressions) == 1:
        pattern = node.expressions[0]
        return exp.Literal.string(_similar_to(pattern.name)) if isinstance(pattern, exp.Literal) else node
    if isinstance(node, exp.RegexpILike) and isinstance(node.expression, exp.Literal):
        return exp.RegexpLike(this=node.this, expression=exp.Literal.string(f"(?i){node.expression.name}"))
    if isinstance(node, exp.Length) and node.args.get("null_terminated"):
        return exp.Length(this=node.this)  # SQLite stops counting at a zero byte, which no made text has
    if isinstance(node, exp.Cast) and source in ("postgresql", "duckdb"):
        inner = node.this.unnest()
        if isinstance(inner, exp.Literal) and node.to.is_type(*exp.DataType.NUMERIC_TYPES):
            return exp.Literal.number(inner.name)
        if isinstance(inner, exp.Literal) and node.to.is_type("boolean"):
            return exp.Boolean(this=inner.name.lower() in ("t", "true", "1"))
        if isinstance(inner, exp.Literal | exp.Array | exp.Null):
            return inner
        if isinstance(inner, exp.Column) and node.to.is_type("text", "decimal", "double") and source == "postgresql":
            return inner
    if isinstance(node, exp.EQ | exp.NEQ):
        wanted, side = "ANY" if isinstance(node, exp.EQ) else "ALL", node.expression
        quantifier = side.name.upper() if isinstance(side, exp.Anonymous) else side.key.upper()
        if quantifier == wanted and (array := side.find(exp.Array)):
            among = exp.In(this=node.this, expressions=array.expressions)
            return among if wanted == "ANY" else exp.not_(among)
    return node


def _similar_to(pattern: str) -> str:
    """The regular expression that a pattern of SIMILAR TO stands for."""
    plain = {"%": ".*", "_": ".", ".": r"\.", "^": r"\^", "$": r"\$"}
    return "^(?:" + re.sub(r"\\.|\[[^\]]*\]|.", lambda found: plain.get(found[0], found[0]), pattern) + ")$"


def one_of(column: str, choices: tuple[str, ...], dialect: str) -> str:
    among = exp.In(this=exp.column(column, quoted=True), expressions=list(map(exp.Literal.string, choices)))
    return among.sql(DIALECTS.get(dialect, dialect))


def index_parts(statement: str, dialect: str, names: Sequence[str]) -> tuple[tuple[str, ...], str | None]:
    """The columns that an index's key reads, and the condition of a partial one. Nothing if it cannot be read."""
    dialect, statement = DIALECTS.get(dialect, dialect), statement.replace(" NULLS NOT DISTINCT", "")
    with suppress(sqlglot.errors.SqlglotError):
        if parameters := sqlglot.parse_one(statement, read=dialect).find(exp.IndexParameters):
            read = [each.name for part in parameters.args.get("columns") or () for each in part.find_all(exp.Column)]
            columns = dict.fromkeys(filter(None, (own_spelling(name, names) for name in read)))
            where = parameters.args.get("where")
            return tuple(columns), where and where.this.sql(dialect)
    return (), None


def string_literals(sql: str, dialect: str) -> tuple[str, ...]:
    return tuple(token.text for token in sqlglot.tokenize(sql, dialect) if token.token_type == TokenType.STRING)
