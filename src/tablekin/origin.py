"""What is known about a source before its rows are read."""

from typing import NamedTuple

from tablekin.record import Record
from tablekin.schema import Schema


class Origin(Record):
    """What later stages need to know of the source, so that they run without it."""

    tables: tuple[str, ...]
    format: str
    location: str | None = None  # never with a password, and never in a model


class Declarations(NamedTuple):
    origin: Origin
    by_user: Schema
    by_source: Schema
