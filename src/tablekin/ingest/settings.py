"""Settings of the ingest stage."""

from collections.abc import Sequence

from pydantic import field_validator

from tablekin.errors import TablekinError, unknown_name
from tablekin.record import Record


class IngestSettings(Record):
    tables: tuple[str, ...] = ()
    """The tables to use; all of them when empty."""
    exclude: tuple[str, ...] = ()
    drop_invalid_rows: bool = False
    """Drop rows that break the source's own keys, and the rows that refer to them, instead of stopping."""

    @field_validator("tables", "exclude", mode="before")
    @classmethod
    def _names(cls, given: object) -> object:
        if isinstance(given, str):
            return [name.strip() for name in given.split(",") if name.strip()]
        if isinstance(given, int):
            return [str(given)]
        return [str(name) for name in given] if isinstance(given, Sequence) else given or ()

    def wants(self, table: str) -> bool:
        return table not in self.exclude and (not self.tables or table in self.tables)


def select_tables(names: Sequence[str], settings: IngestSettings) -> list[str]:
    """The source's tables that `tables` and `exclude` leave, in the source's order."""
    for name in (*settings.tables, *settings.exclude):
        if name not in names:
            raise unknown_name("table", name, names)
    if not (chosen := [name for name in names if settings.wants(name)]):
        raise TablekinError("No table is left to read. Check the source, --tables and --exclude.")
    return chosen
