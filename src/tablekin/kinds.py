"""The table of column kinds. Other code asks a kind for its properties, and names one only for what is its alone."""

from enum import Enum, StrEnum, auto
from typing import Self


class Scale(Enum):
    """How a network learns a column's values."""

    NONE = auto()  # it only learns whether a value is there, and the value is made up
    NOMINAL = auto()  # as labels without an order
    ORDERED = auto()  # as points on a line


class Kind(StrEnum):
    """What a column holds, under the name that `schema.yml` gives it.

    Each row has the name, the scale, whether a value says whom or what its row is about, and the module of
    `columns/kinds/` that fits the column's codec and stand-in.
    """

    ID = "id", Scale.NONE, True, "id"
    CATEGORICAL = "categorical", Scale.NOMINAL, False, "categorical"
    NUMERICAL = "numerical", Scale.ORDERED, False, "numerical"
    DATETIME = "datetime", Scale.ORDERED, False, "datetime"
    BOOLEAN = "boolean", Scale.NOMINAL, False, "boolean"
    TEXT = "text", Scale.NONE, False, "text"
    PII = "pii", Scale.NONE, True, "pii"
    MIXED = "mixed", Scale.NONE, False, "text"  # learned as a word and a number or a date
    LANGUAGE = "language", Scale.NONE, False, "language"  # learned by a decoder of its own
    JSON = "json", Scale.NONE, False, "text"  # learned as its parts; what cannot be unfolded is made up

    is_learned: bool
    is_nominal: bool
    is_ordered: bool
    identifies: bool
    module: str

    def __new__(cls, name: str, scale: Scale = Scale.NONE, identifies: bool = False, module: str = "") -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.identifies, kind.module = name, identifies, module
        kind.is_learned = scale != Scale.NONE
        kind.is_nominal, kind.is_ordered = scale == Scale.NOMINAL, scale == Scale.ORDERED
        return kind

    @property
    def is_content(self) -> bool:
        """Whether it holds texts or documents."""
        return not self.is_learned and not self.identifies

    def __repr__(self) -> str:
        return repr(self.value)
