"""What the backends say when something is refused. No message quotes a value."""

import re
from pathlib import Path

from tablekin.errors import TablekinError
from tablekin.storage.sql.definition import Index


def without_values(message: str) -> str:
    """The first line of a database's complaint, less the values that it quotes."""
    line = message.strip().partition("\n")[0]
    line = re.sub(r"(?s)(Duplicate entry) '.*'( for key '[^']*')$", r"\1\2", line)
    line = re.sub(
        r"(?i)\b((?<!for )key|entry|value:?|string|syntax for type [\w ]+:|enum \S+:) (['\"]).*\2", r"\1", line
    )
    return line.rstrip(".: ")


def index_title(index: Index) -> str:
    return f"the {'unique ' * index.unique}index {index.name!r}"


def trigger_problem(table: str, trigger: str, remedy: str = "Drop it, and create it again after the run.") -> str:
    return f"Table {table!r}: the trigger {trigger!r} would fire, and could change these rows or others. {remedy}"


def broken_link(child: str, parent: str) -> TablekinError:
    return TablekinError(
        f"Nothing was written: rows of table {child!r} would refer to rows that {parent!r} lacks. "
        "Generate both tables with that foreign key in the schema, or choose another --output."
    )


def file_error(path: Path, writing: bool, message: str) -> TablekinError:
    return TablekinError(f"Cannot {'write' if writing else 'read'} {path.name}: {without_values(message)}.")
