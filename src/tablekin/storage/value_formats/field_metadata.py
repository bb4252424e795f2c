"""Arrow metadata that says how a source stored a table or a column. It never holds a row's values."""

from typing import Any, TypeVar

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


def get(owner: pa.Field | pa.Schema, key: bytes) -> bytes | None:
    return (owner.metadata or {}).get(key)


def load(owner: pa.Field | pa.Schema, key: bytes, record: type[R]) -> R | None:
    saved = get(owner, key)
    return None if saved is None else record.model_validate_json(saved)


def put(owner: pa.Field | pa.Table, key: bytes, value: bytes | Record = b"true") -> Any:
    """A copy of the field or the table with one more entry."""
    entry = {key: value if isinstance(value, bytes) else value.model_dump_json(exclude_defaults=True).encode()}
    if isinstance(owner, pa.Field):
        return owner.with_metadata((owner.metadata or {}) | entry)
    return owner.replace_schema_metadata((owner.schema.metadata or {}) | entry)


def is_json(field: pa.Field) -> bool:
    return get(field, JSON) is not None or isinstance(field.type, pa.JsonType)


def strip(table: pa.Table) -> pa.Table:
    """The table without tablekin's entries, as it is handed to other programs."""

    def foreign(owner: pa.Field | pa.Schema) -> dict[bytes, bytes]:
        return {key: value for key, value in (owner.metadata or {}).items() if not key.startswith(PREFIX)}

    fields = [field.with_metadata(foreign(field)) for field in table.schema]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields, foreign(table.schema)))
