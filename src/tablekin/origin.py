"""What is known about a source before its rows are read."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from tablekin.record import Record
from tablekin.schema import Schema


class Footprint(Record):
    """Salted digests by which a source is known again, and from which its place cannot be read."""

    what: str
    salt: str
    digests: tuple[str, ...]


class Origin(Record):
    """What later stages need to know of the source, so that they run without it."""

    tables: tuple[str, ...]
    format: str
    location: str | None = None  # never with a password, and never in a model
    sources: tuple[Footprint, ...] = ()  # of all the real data behind it: an update adds its own

    def with_sources(self, further: Iterable[Footprint]) -> Self:
        return self.model_copy(update={"sources": tuple(dict.fromkeys((*self.sources, *further)))})


class Declarations(NamedTuple):
    origin: Origin
    by_user: Schema
    by_source: Schema
