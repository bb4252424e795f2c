"""What is known about a source before its rows are read."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from tablekin.record import Record
from tablekin.schema import Schema

DEMO = "the demo"  # in place of a location


class Footprint(Record):
    """Salted digests by which a source is known again, and from which its place cannot be read."""

    what: str
    salt: str
    digests: tuple[str, ...]
    is_shallow: bool = False  # without the files in a folder, whose names may be values; a private model has no other


class Origin(Record):
    """What later stages need to know of the source, so that they run without it."""

    tables: tuple[str, ...]
    format: str
    location: str | None = None  # never with a password, and never in a model
    sources: tuple[Footprint, ...] = ()  # of all the real data behind it: an update adds its own
    learns_text: bool = False  # then the graph has the nodes for it

    @property
    def name(self) -> str | None:
        """What a report calls the source: the last part of its location, without folders, user or host."""
        return self.location and re.split(r"[/\\]", re.sub(r"^\w[\w.+-]+://([^?]*).*", r"\1", self.location))[-1]

    def with_sources(self, further: Iterable[Footprint]) -> Self:
        return self.model_copy(update={"sources": tuple(dict.fromkeys((*self.sources, *further)))})


class Declarations(NamedTuple):
    """The origin of a source, and the keys and kinds that the user and the source itself declare."""

    origin: Origin
    by_user: Schema
    by_source: Schema
