"""Refusing a schema that contradicts itself or the types of the data."""

import pyarrow as pa

from tablekin.errors import TablekinError, located
from tablekin.ingest.detection.columns import SourceColumn, unique_together
from tablekin.ingest.detection.reference_data import may_point_anew
from tablekin.ingest.detection.state import DetectionState
from tablekin.ingest.detection.unique_keys import id_part
from tablekin.ingest.integrity.orphans import own_columns
from tablekin.ingest.subjects import subject_path
from tablekin.kinds import Kind
from tablekin.schema import ForeignKey


def check_keys_can_compare(state: DetectionState, table: str) -> None:
    schema = state.tables[table]
    keys = [*schema.unique_keys, *schema.distinct, schema.entity, schema.sort_by, state.linked(table)]
    keys += [key.parent_columns for _, key in state.schema.references_to(table)]
    learned = [header for header, kind in schema.columns.items() if kind.is_learned]
    for column in state.pick(table, [*learned, *(header for key in keys for header in key)]):
        if pa.types.is_nested(column.values.type):
            raise TablekinError(
                f"Table {table!r}, column {column.header!r} holds lists or structures, which cannot be learned, "
                "sorted or used in a key. Declare it as text, and leave it out of keys."
            )


def resolve_foreign_keys(state: DetectionState, table: str) -> None:
    """Fill in the parent's columns where they are left out, and make sure that they are a unique key or its id."""
    resolved = []
    for key in state.tables[table].foreign_keys:
        with located(_place(table, key)):
            resolved.append(key.model_copy(update={"parent_columns": _parent_columns(state, key)}))
            if key.parent == table and key.columns == resolved[-1].parent_columns:
                raise TablekinError("It refers to itself. Remove it, or name the column that holds the reference.")
            _require_unique(state, resolved[-1])
    state.update(table, foreign_keys=tuple(dict.fromkeys(resolved)))


def _place(table: str, key: ForeignKey) -> str:
    return f"Table {table!r}, foreign key {list(key.columns)} to {key.parent!r}"


def _parent_columns(state: DetectionState, key: ForeignKey) -> tuple[str, ...]:
    columns = key.parent_columns or state.tables[key.parent].primary_key
    if not columns:
        raise TablekinError("The parent has no primary key. Declare one, or give `parent_columns`.")
    if len(columns) != len(key.columns):
        raise TablekinError(f"It must have as many columns as the parent's key {list(columns)}.")
    return columns


def _require_unique(state: DetectionState, key: ForeignKey) -> None:
    parent, columns = key.parent, key.parent_columns
    if any(set(known) == set(columns) for known in state.tables[parent].unique_keys):
        return
    if state.pick(parent, columns) == [id_part(state, parent)]:
        return  # the first row with each id stands for all that have it
    if not unique_together(state.pick(parent, columns)):
        raise TablekinError(f"{list(columns)} is not unique in the parent. Refer to its primary key or a unique key.")
    state.add(parent, "unique", columns, "a foreign key refers to it")


def check_table(state: DetectionState, table: str) -> None:
    schema = state.tables[table]
    for key in schema.foreign_keys:
        with located(_place(table, key)):
            for ours, theirs in zip(key.columns, key.parent_columns, strict=True):
                _check_comparable(state.columns[table][ours], state.columns[key.parent][theirs])
            if not key.enforced and not own_columns(schema, key):
                raise TablekinError(
                    "`enforced: false` needs a column that no other foreign key has. "
                    "Give the table `keep_invalid_rows: true` instead."
                )
            if not schema.synthesize and state.tables[key.parent].synthesize and not may_point_anew(state, table, key):
                raise TablekinError(
                    "A copied table (`synthesize: false`) cannot refer to a synthesized one, whose keys will be new. "
                    "Copy both or synthesize both."
                )
    with located(f"Table {table!r}"):
        for pair in schema.distinct:
            _check_comparable(*state.pick(table, pair))
        for header in schema.sort_by:
            if schema.columns[header] == Kind.PII or schema.columns[header].is_content:
                raise TablekinError(
                    f"`sort_by` names {header!r}, whose kind is {schema.columns[header]}: its values are made up and "
                    "have no order. Sort by another column, or declare another kind."
                )
    subject_path(state.schema, table)


def _check_comparable(first: SourceColumn, second: SourceColumn) -> None:
    def family(column: SourceColumn) -> str:
        if column.form in ("integer", "fraction"):
            return "numbers"
        return {"moment": "dates", "span": "times", "boolean": "truth values", "text": "text"}.get(column.form, "bytes")

    if not first.present or not second.present or family(first) == family(second):
        return
    if {family(first), family(second)} == {"numbers", "text"}:
        text = first if first.form == "text" else second
        if text.share(r"-?\d+(\.\d+)?") > 0:
            return
    raise TablekinError(
        f"Column {first.header!r} holds {family(first)} and {second.header!r} holds {family(second)}, so they cannot "
        "be compared. Name other columns, or declare the same kind for both."
    )
