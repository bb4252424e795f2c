"""Reads SQL text into a tree, and spells the many ways to say one thing in a single way."""

import re
from collections.abc import Collection
from itertools import zip_longest

import sqlglot
from sqlglot import exp

from tablekin.errors import TablekinError, shortened

DIALECT = "duckdb"


def parse(sql: str) -> exp.Expr:
    try:
        statements = sqlglot.parse(sql, read=DIALECT)
    except sqlglot.errors.ParseError as error:
        near = f" near {shortened(error.errors[0]['highlight'])!r}" if error.errors else ""
        raise TablekinError(f"It is not valid SQL{near}. Write text as 'text' and odd names as \"my name\".") from None
    except sqlglot.errors.SqlglotError:
        raise TablekinError("It is not valid SQL: a quote or a comment is left open.") from None
    tree = statements[0] if len(statements) == 1 else None
    if tree is None or not isinstance(tree, exp.Condition | exp.Filter | exp.Escape) or tree.find(exp.Query):
        raise TablekinError("It must be one expression, such as `low <= high`, with no statement or subquery.")
    return tree


def with_table_names(tree: exp.Expr, tables: Collection[str]) -> exp.Expr:
    """The tree with each dotted name of a table as one name, as if `sales.lines.amount` had quotes around the table."""
    dotted = {name.casefold() for name in tables if "." in name}
    for column in list(tree.find_all(exp.Column)) if dotted else ():
        parts = list(column.parts)
        for at in reversed(range(len(parts) - (1 if isinstance(column.parent, exp.Count) else 2))):
            if (name := f"{parts[at].name}.{parts[at + 1].name}").casefold() in dotted:
                parts[at : at + 2] = [exp.to_identifier(name, quoted=True)]
        for place, part in zip_longest(("this", "table", "db", "catalog"), reversed(parts)):
            column.set(place, part)
    return tree


def function_name(node: exp.Expr) -> str:
    """In lower case, without underscores. Operators have names too: `add`, `lte`."""
    return (node.name if isinstance(node, exp.Anonymous) else node.key).lower().replace("_", "")


def arguments(node: exp.Expr) -> list[exp.Expr]:
    """In the order of the function's signature."""
    values = [node.args.get(name) for name in node.arg_types]
    flat = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [item for item in flat if isinstance(item, exp.Expr)]


def listed(node: exp.Expr, quantifier: str) -> list[exp.Expr] | None:
    """The items of `ANY (ARRAY[...])` or `ALL (ARRAY[...])`."""
    array = node.find(exp.Array) if function_name(node) == quantifier else None
    return array.expressions if array else None


def like_pattern(pattern: str, escape: str = "") -> str:
    """The pattern with a backslash as its escape character."""
    if not escape:
        return pattern.replace("\\", "\\\\")
    return re.sub(rf"(?s){re.escape(escape)}(.)|\\", lambda found: "\\" + (found[1] or "\\"), pattern)


def glob_regex(pattern: str) -> str:
    def piece(found: re.Match[str]) -> str:
        if len(found[0]) > 1:
            return re.sub(r"^\[!", "[^", found[0])
        return {"*": ".*", "?": "."}.get(found[0], rf"\x{{{ord(found[0]):x}}}")

    return "(?s)^" + re.sub(r"(?s)\[.[^\]]*\]|\W", piece, pattern) + "$"


def unsupported(node: exp.Expr, why: str = "is not supported") -> TablekinError:
    return TablekinError(f"`{shortened(node.sql(DIALECT))}` {why}.")


def mentioned_columns(sql: str) -> set[tuple[str, str]]:
    """Each column's last qualifier, if any, and its name, in folded case. Nothing, for text that is not valid."""
    try:
        return {(column.table.casefold(), column.name.casefold()) for column in parse(sql).find_all(exp.Column)}
    except (TablekinError, RecursionError):
        return set()
