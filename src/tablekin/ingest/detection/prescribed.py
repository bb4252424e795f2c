"""The kinds that follow from a table's `public` and `generate`."""

import pyarrow as pa

from tablekin.columns.fakers.generated import drawing
from tablekin.errors import TablekinError, located
from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.secrets import holds_secrets, is_named_as_secret
from tablekin.ingest.detection.state import DetectionState
from tablekin.kinds import Kind


def apply_prescribed(state: DetectionState, table: str) -> None:
    """A public column is learned, and a generated one is made up."""
    schema = state.tables[table]
    for header in (header for header in schema.public if header in state.columns[table]):
        column = state.columns[table][header]
        with located(f"Schema of table {table!r}, public: column {header!r}"):
            _check_public(state, column)
        if not schema.columns[header].is_learned and header not in state.linked(table):
            _declare(state, column, Kind.CATEGORICAL, "public")
        else:
            _declare(state, column, schema.columns[header], "public")
    for header in schema.generate:
        if schema.columns[header].is_learned or schema.columns[header] == Kind.JSON:
            state.set_kind(state.columns[table][header], Kind.TEXT, "generated")


def check_prescribed(state: DetectionState, table: str) -> None:
    """Once the keys and the copied tables are known. In a copy, single cells can be made up."""
    schema = state.tables[table]
    for column in state.pick(table, [header for header in schema.public if header in state.columns[table]]):
        if is_named_as_secret(column) or (schema.synthesize and holds_secrets(column)):
            raise TablekinError(
                f"Schema of table {table!r}, public: column {column.header!r} holds passwords, keys or tokens, which "
                "are never kept. Use `generate` for it."
            )
    for header, generator in schema.generate.items():
        with located(f"Schema of table {table!r}, generate: column {header!r}"):
            drawing(generator, "en_US", 0)
            is_kept_key = not schema.synthesize and header in state.schema.identifying_columns(table)
            if (
                header in state.linked(table)
                or is_kept_key
                or any(header == key.column for key in schema.polymorphic_keys)
            ):
                raise TablekinError("Its values are those of a key. Generate the parent's key, in a synthesized table.")
            if pa.types.is_nested(state.columns[table][header].values.type):
                raise TablekinError("It holds lists or structs, which cannot be generated. Remove the setting.")
            if generator.value is not None and (header,) in schema.unique_keys:
                if not state.is_guess(table, "unique", (header,)):
                    raise TablekinError("It is a unique key, so it cannot be one `value`. Give a `regex` or a `faker`.")
                state.update(table, unique=tuple(key for key in state.tables[table].unique if key != (header,)))


def _check_public(state: DetectionState, column: SourceColumn) -> None:
    if column.header in state.tables[column.table].generate or state.declared_kind(column) == Kind.PII:
        raise TablekinError("It is also generated, or declared as pii. Keep one of the two settings.")
    if pa.types.is_nested(column.values.type):
        raise TablekinError("It holds lists or structs, whose parts cannot be public. Set `protect: false` instead.")


def _declare(state: DetectionState, column: SourceColumn, kind: Kind, reason: str) -> None:
    """So that no later guess changes it."""
    said = state.declared[column.table]
    if column.header not in state.linked(column.table):
        state.declared |= {column.table: said.model_copy(update={"columns": said.columns | {column.header: kind}})}
        state.set_kind(column, kind, reason)
