"""Notes on how a source wrote its tables, carried in Arrow metadata. They never hold a row's values."""

from typing import TypeVar

import pyarrow as pa

from tablekin.record import Record

PREFIX = b"tablekin."
MAX_LENGTH = b"tablekin.max_length"
JSON = b"tablekin.json"
DERIVED = b"tablekin.derived"  # the SQL of a column that follows from the rest of its row
SPELLING = b"tablekin.spelling"
# Text that stands in for a type the source lacks: ANY type in a CSV file, DATES in SQLite.
UNTYPED = b"tablekin.untyped"
ANY, DATES = b"any", b"dates"
# On a table whose writer is likely to have used decimal commas.
DECIMAL_COMMA_LIKELY = b"tablekin.decimal_comma_likely"

R = TypeVar("R", bound=Record)


def mark(owner: pa.Field | pa.Schema, key: bytes) -> bytes | None:
    return (owner.metadata or {}).get(key)


def is_json(field: pa.Field) -> bool:
    return mark(field, JSON) is not None or isinstance(field.type, pa.JsonType)


def recall(owner: pa.Field | pa.Schema, key: bytes, kind: type[R]) -> R | None:
    saved = mark(owner, key)
    return None if saved is None else kind.model_validate_json(saved)


def marked(field: pa.Field, key: bytes, value: bytes | Record = b"true") -> pa.Field:
    return field.with_metadata({**(field.metadata or {}), key: _encoded(value)})


def marked_table(table: pa.Table, key: bytes, value: bytes | Record = b"true") -> pa.Table:
    return table.replace_schema_metadata({**(table.schema.metadata or {}), key: _encoded(value)})


def unmarked(table: pa.Table) -> pa.Table:
    """The table without our notes, as it is handed to other programs."""

    def foreign(owner: pa.Field | pa.Schema) -> dict[bytes, bytes]:
        return {key: value for key, value in (owner.metadata or {}).items() if not key.startswith(PREFIX)}

    fields = [field.with_metadata(foreign(field)) for field in table.schema]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields, foreign(table.schema)))


def _encoded(value: bytes | Record) -> bytes:
    return value if isinstance(value, bytes) else value.model_dump_json(exclude_defaults=True).encode()
