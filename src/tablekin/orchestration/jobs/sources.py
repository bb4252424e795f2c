"""The real database of a job: a location, frames in memory or the demo. It is opened only when it is needed."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Protocol, runtime_checkable

import pyarrow as pa

from tablekin import ingest, storage
from tablekin.errors import TablekinError
from tablekin.ingest import demo
from tablekin.orchestration.provided import ProvidedDataset, SourceDataset
from tablekin.origin import Declarations, Origin
from tablekin.parameters import Parameters
from tablekin.pipelines.naming import dataset_of
from tablekin.schema import Schema
from tablekin.storage.urls import public, with_credentials
from tablekin.tables.keys import Database

DEMO = "the demo"


@runtime_checkable
class ReadsAtOnce(Protocol):
    """A source that reads its tables together, as a database does, and so must know which are wanted."""

    def limit_to(self, wants: Callable[[str], bool]) -> None: ...


def match_tables(ours: Sequence[str], theirs: Sequence[str]) -> dict[str, str]:
    """Their name for each of our tables that they have. A lone table matches a lone table, whatever it is called."""
    if len(ours) == len(theirs) == 1:
        return {ours[0]: theirs[0]}
    return {name: name for name in ours if name in theirs}


class Inlet:
    def __init__(self, parameters: Parameters, credentials: Mapping, frames: Any = None, schema: Any = None) -> None:
        """`frames` and `schema`, from Python, stand in for the parameters `source` and `schema`."""
        self._parameters = parameters
        self._credentials = credentials
        self._frames = frames
        self._schema = parameters.schema_file if schema is None else schema
        self.is_demo = frames is None and parameters.source is None and not parameters.entries
        self.location = DEMO if self.is_demo else parameters.source and public(parameters.source)

    @cached_property
    def origin(self) -> Origin:
        stored = list(demo.FILES) if self.is_demo else self._source.table_names() if self._source else []
        names = ingest.select_tables(list(dict.fromkeys([*stored, *self._parameters.entries])), self._parameters.ingest)
        format = self._source.format if self._parameters.source and self._source else "frames"
        return Origin(tables=tuple(names), format=format, location=self.location)

    def datasets(self, origin: Origin) -> dict[str, SourceDataset]:
        """The catalog's entries for a graph over the tables of `origin`, which may come from an earlier run."""
        tables = {
            dataset_of(name, "source"): SourceDataset(partial(self._read, name, origin), lambda: self._fingerprint)
            for name in origin.tables
            if name not in self._parameters.entries
        }
        declared = partial(self._declarations, origin)
        return tables | {
            "declarations": SourceDataset(
                declared, lambda: repr([part.model_dump(exclude_unset=True) for part in declared()])
            ),
            "holdout": SourceDataset(
                lambda: self._read_all(self._holdout), lambda: self._holdout.fingerprint() if self._holdout else ""
            ),
        }

    def given(self, places: Mapping[str, Any]) -> ProvidedDataset:
        """The rows that sampling is to keep, by table: each from a file or a DataFrame."""
        sources = {name: self._limited(place, name.__eq__) for name, place in places.items()}

        def read(name: str, source: storage.Source) -> pa.Table:
            names = source.table_names()
            if len(names) > 1 and name not in names:
                raise TablekinError(f"The rows given for table {name!r} are in a source with no table of that name.")
            return source.read(name if name in names else names[0])

        if not sources:
            return ProvidedDataset({})
        return SourceDataset(
            lambda: {name: read(name, source) for name, source in sources.items()},
            lambda: repr({name: source.fingerprint() for name, source in sources.items()}),
        )

    def read_other(self, location: Any, role: str) -> Database:
        """The tables of another database that is meant to be like this one."""
        if isinstance(location, str):
            location = with_credentials(location, role, self._credentials)
        other = self._limited(location, self._parameters.ingest.wants)
        if role == "holdout":
            self._holdout = other
        return self._read_all(other)

    def check_holdout(self) -> None:
        if self._holdout:
            self._holdout.table_names()
        if (theirs := self._parameters.ingest.holdout_fraction) and self._holdout is self._source:
            if self._parameters.entries or not self._source:
                raise TablekinError("ingest.holdout_fraction cannot divide catalog entries. Name a `holdout`.")
            in_file = [table.fraction for table in self._declarations(self.origin).by_user.tables.values()]
            ours = list(self._parameters.ingest.fraction.values()) or list(filter(None, in_file))
            if not ours or any(start < theirs[1] and theirs[0] < stop for start, stop in ours):
                raise TablekinError(
                    "The holdout would share subjects with the real data. Give ranges that do not overlap, as in "
                    "ingest.fraction=0:0.8 and ingest.holdout_fraction=0.8:1."
                )

    @cached_property
    def _source(self) -> storage.Source | None:
        frames = demo.tables() if self.is_demo else self._frames
        return self._open("source") if frames is None else storage.open_source(frames, self._parameters.read)

    @cached_property
    def _holdout(self) -> storage.Source | None:
        return self._open("holdout") or (self._source if self._parameters.ingest.holdout_fraction else None)

    @cached_property
    def _fingerprint(self) -> str:
        return self._source.fingerprint() if self._source else ""

    def _open(self, role: str) -> storage.Source | None:
        location = getattr(self._parameters, role)
        if location is None:
            return None
        return self._limited(with_credentials(location, role, self._credentials), self._parameters.ingest.wants)

    def _limited(self, location: Any, wants: Callable[[str], bool]) -> storage.Source:
        source = storage.open_source(location, self._parameters.read)
        if isinstance(source, ReadsAtOnce):
            source.limit_to(wants)
        return source

    def _read(self, name: str, origin: Origin) -> pa.Table:
        self._check_is(origin)
        assert self._source
        if self._parameters.workspace:
            _ = self._fingerprint  # before the rows, so that a change meanwhile is seen by the next run
        return self._source.read(name)

    def _read_all(self, other: storage.Source | None) -> Database:
        if other is None:
            return {}
        matches = match_tables(self.origin.tables, other.table_names())
        return {ours: other.read(theirs) for ours, theirs in matches.items()}

    def _declarations(self, origin: Origin) -> Declarations:
        self._check_is(origin)
        schema = self._schema
        if schema is None and self._source:
            schema = demo.SCHEMA_FILE if self.is_demo else self._source.schema_file
        return Declarations(
            origin, ingest.read_schema(schema), self._source.declared_schema() if self._source else Schema()
        )

    def _check_is(self, origin: Origin) -> None:
        if origin.location != self.location:
            raise TablekinError(
                f"The workspace was made from {origin.location}. To read it again, name it as `source`."
            )
