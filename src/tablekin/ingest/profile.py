"""A few safe words about each column, and the reason for each guess."""

from tablekin.record import Record


class TableProfile(Record):
    rows: int
    columns: dict[str, str] = {}
    """A summary of each column, free of personal and rare values."""
    kind_reasons: dict[str, str] = {}
    """Why a column got its kind, where that was a guess."""
    reasons: dict[str, tuple[str, ...]] = {}
    """Why a key of the schema got its value: one reason, or one for each item of a list of keys."""


class Profile(Record):
    tables: dict[str, TableProfile] = {}
