"""Recognising JSON documents, lists and structs, by a column's type or by parsing a sample of its values."""

import json

import pyarrow as pa

from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.secrets import is_named_as_secret
from tablekin.kinds import Kind
from tablekin.storage.value_formats import field_metadata

MOSTLY = 0.95  # an export may have cut a few short


def guess_documents(column: SourceColumn) -> tuple[Kind, str] | None:
    if pa.types.is_nested(column.values.type):
        return Kind.JSON, "lists or structs, which are unfolded"
    is_text = column.form == "text" and not column.notation and column.share(r"(?s)[\[{].*") >= MOSTLY
    is_parsed = is_text and sum(map(_is_json, column.sample)) >= MOSTLY * len(column.sample)
    if field_metadata.is_json(column.field) or (is_parsed and not is_named_as_secret(column)):
        return Kind.JSON, "documents, which are unfolded"
    return None


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
