"""Settings of the ingest stage."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import field_validator

from tablekin.errors import TablekinError, unknown_name
from tablekin.record import Record
from tablekin.schema import Fraction

UNNAMED = ""  # in place of a table's name: the only table, or for a fraction whichever hold the subjects
SELECTING = ("where", "fraction", "drop", "derive")  # both parameters and keys of a table's schema


class IngestSettings(Record):
    """The choice of tables, rows and columns to learn from."""

    tables: tuple[str, ...] = ()
    """The tables to use; all of them when empty."""
    exclude: tuple[str, ...] = ()
    drop_invalid_rows: bool = False
    """Drop rows that break the source's own keys, and the rows that refer to them, instead of stopping."""
    learn_text: bool = False
    """Learn every column of free text, as the kind `language`."""
    where: dict[str, tuple[str, ...]] = {}
    """By table, SQL conditions that a row must meet. The rows below one that fails go with it."""
    fraction: dict[str, Fraction] = {}
    """The share or range of the subjects to use, for the database or by table."""
    holdout_fraction: Fraction | None = None
    """The same for the holdout, which is the source itself unless another is named."""
    drop: dict[str, tuple[str, ...]] = {}
    """By table, columns to leave out."""
    derive: dict[str, dict[str, str]] = {}
    """By table, new columns and their SQL expressions."""

    @field_validator("fraction", mode="before")
    @classmethod
    def _by_table(cls, given: Any) -> Any:
        return given if isinstance(given, Mapping) else {} if given is None else {UNNAMED: given}

    @field_validator("where", mode="before")
    @classmethod
    def _conditions(cls, given: Any) -> Any:
        return {table: [each] if isinstance(each, str) else each for table, each in cls._by_table(given).items()}

    @field_validator("drop", mode="before")
    @classmethod
    def _columns(cls, given: Any) -> Any:
        return {table: cls._names(each) for table, each in cls._by_table(given).items()}

    @field_validator("derive", mode="before")
    @classmethod
    def _expressions(cls, given: Any) -> Any:
        unnamed = isinstance(given, Mapping) and any(isinstance(each, str) for each in given.values())
        return {UNNAMED: given} if unnamed else given or {}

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
