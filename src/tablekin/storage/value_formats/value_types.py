"""The notation, bounds and character set of a database column, which its made-up values must keep."""

import pyarrow as pa

from tablekin.record import Record
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.spelling import Spelling
from tablekin.storage.value_formats.texts import is_text

VALUE_TYPE = b"tablekin.value_type"
# Notations of which there is more to say than how a value is made up.
LABELLED = ("enum", "set")
NETWORK_ADDRESSES = ("inet", "inet4", "inet6", "macaddr", "macaddr8")
OPAQUE = ("geometry", "xml")


class ValueType(Record):
    """The demands that a database's type makes of a value beyond its Arrow type."""

    notation: str = ""  # of a value that travels as text, as `fakers/literals.py` names them; none for free text
    parts: tuple["ValueType", ...] = ()  # of an array, a range, a record or a nested Arrow type
    labels: tuple[str, ...] = ()
    least: int | float | None = None  # a number, or seconds
    most: int | float | None = None
    length: int | None = None  # the most characters, bits or bytes
    is_fixed: bool = False  # a list's length
    is_disjoint: bool = False  # a constraint forbids some of the column's ranges to overlap
    most_bytes: int | None = None  # of text
    encoding: str = "utf-8"
    separator: str = ","  # between such values in an array

    def part(self, position: int) -> "ValueType":
        return self.parts[position] if position < len(self.parts) else ANY_VALUE


ANY_VALUE = ValueType()


def value_type(field: pa.Field) -> ValueType:
    return field_metadata.load(field, VALUE_TYPE, ValueType) or ANY_VALUE


def notation(field: pa.Field) -> str:
    stored = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    return value_type(field).notation if is_text(stored) else ""


def with_value_type(field: pa.Field, kind: ValueType) -> pa.Field:
    if kind == ANY_VALUE:
        return field
    field = field_metadata.put(field, VALUE_TYPE, kind)
    # Text that has its spelling is not parsed again, which would take the bits 1010 for a number.
    is_final = notation(field) not in ("", *LABELLED) and not field_metadata.get(field, field_metadata.UNTYPED)
    return field_metadata.put(field, field_metadata.SPELLING, Spelling.of(field)) if is_final else field


def max_length(field: pa.Field) -> int | None:
    """In characters, by the column's declared type."""
    return max(int(field_metadata.get(field, field_metadata.MAX_LENGTH) or 0), 0) or value_type(field).length
