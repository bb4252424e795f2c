"""SQL as nested tokens, split exactly as each database splits it.

A general tokenizer will not do: where it and the server disagree on the end of a string, text passes for data here and
runs there. So whatever the databases do not print themselves, such as dollar quotes, is refused.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tablekin.errors import TablekinError

LETTER = r"(?:\w|[^\x00-\x7f\s])"
PLAIN_STRING, DOUBLE_QUOTED, BACKTICKED = r"'(?:[^']|'')*'", r'"(?:[^"]|"")*"', r"`(?:[^`]|``)*`"
ESCAPED_STRING = r"'(?:[^'\\]|\\.|'')*'"
BLOCK_COMMENT = r"/\*.*?\*/"


def _lexer(string: str, name: str, space: str = "(?!)", refused: str = "(?!)") -> re.Pattern[str]:
    return re.compile(
        rf"(?P<space>[ \t\r\n\f]+|{space})|(?P<refused>{refused})|(?P<string>{string})|(?P<name>{name})"
        rf"|(?P<word>{LETTER}(?:{LETTER}|\$)*)|(?P<symbol>[-+*/%<>=!~^&|?@#:,.()\[\]{{}}])",
        re.DOTALL,
    )


_STANDARD = _lexer(
    rf"[eE]{ESCAPED_STRING}(?!\s+')|{PLAIN_STRING}",
    DOUBLE_QUOTED,
    refused=rf"--|/\*|[uU]&['\"]|[eE]{ESCAPED_STRING}\s+'",
)
LEXERS = {
    "postgresql": _STANDARD,
    "duckdb": _STANDARD,
    "mysql": _lexer(rf"""{ESCAPED_STRING}|"(?:[^"\\]|\\.|"")*\"""", BACKTICKED, refused=r"--\s|/\*|#"),
    "sqlite": _lexer(PLAIN_STRING, rf"{DOUBLE_QUOTED}|{BACKTICKED}|\[[^\]]*\]", space=rf"--[^\n]*|{BLOCK_COMMENT}"),
}
MYSQL_COMMENTS = re.compile(rf"({ESCAPED_STRING}|{BACKTICKED})|/\*M?!\d*|\*/|{BLOCK_COMMENT}", re.DOTALL)


@dataclass(frozen=True)
class Token:
    """A word, a quoted name, a string, a symbol, or a group: a pair of parentheses with the tokens inside."""

    kind: str
    text: str
    start: int
    inner: tuple["Token", ...] = ()

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def keyword(self) -> str:
        return self.text.upper() if self.kind in ("word", "symbol") else ""

    @property
    def name(self) -> str:
        """Without its quotes. SQLite also takes a string for a name."""
        quote = self.text[-1]
        return self.text[1:-1].replace(quote * 2, quote) if self.kind in ("name", "string") else self.text


def damaged_definition(table: str | None = None) -> TablekinError:
    return TablekinError(
        f"The saved definition of {f'table {table!r}' if table else 'a table'} is damaged, or does more than define "
        "it, so it was not run. Fit the model again, or write to files."
    )


def tokenize(sql: str, dialect: str) -> list[Token]:
    sql, position = sql.rstrip("; \n"), 0
    open_groups: list[tuple[int, list[Token]]] = [(0, [])]
    while position < len(sql):
        found = LEXERS[dialect].match(sql, position)
        if not found or found.lastgroup == "refused" or (found[0] == ")" and len(open_groups) == 1):
            raise damaged_definition()
        if found[0] == "(":
            open_groups.append((position, []))
        elif found[0] == ")":
            start, inner = open_groups.pop()
            open_groups[-1][1].append(Token("group", sql[start : found.end()], start, tuple(inner)))
        elif found.lastgroup != "space":
            open_groups[-1][1].append(Token(str(found.lastgroup), found[0], position))
        position = found.end()
    if len(open_groups) > 1:
        raise damaged_definition()
    return open_groups[0][1]


def without_mysql_comments(sql: str) -> str:
    """MySQL runs what stands in `/*!80003 ... */`, so that stays, as ordinary SQL."""
    return MYSQL_COMMENTS.sub(lambda found: found[1] or " ", sql)


def flattened(tokens: Sequence[Token]) -> Iterator[Token]:
    """In the order of the text: each group, then what it holds."""
    waiting = list(reversed(tokens))
    while waiting:
        yield (token := waiting.pop())
        waiting += reversed(token.inner)


def split_at_commas(tokens: Sequence[Token]) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    brackets = 0
    for token in tokens:
        brackets += (token.keyword in ("[", "{")) - (token.keyword in ("]", "}"))
        if token.keyword == "," and not brackets:
            parts.append([])
        else:
            parts[-1].append(token)
    return [part for part in parts if part]


def dotted_name(tokens: Sequence[Token]) -> list[Token]:
    """The parts of the name that the tokens start with."""
    length = 1
    while length + 1 < len(tokens) and tokens[length].keyword == ".":
        length += 2
    return list(tokens[:length:2])


def mentioned(tokens: Sequence[Token]) -> set[str]:
    """The names among the tokens, in lower case, without those of functions."""
    flat = list(flattened(tokens))
    called = {token.start for token in flat if token.kind == "group"}
    return {t.name.lower() for t in flat if t.kind == "name" or (t.kind == "word" and t.end not in called)}
